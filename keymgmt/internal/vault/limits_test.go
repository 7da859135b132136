package vault

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallToASilentVaultEndsAfterTenSeconds(t *testing.T) {
	t.Setenv("VAULT_TOKEN", "a token")
	synctest.Test(t, func(t *testing.T) {
		p, err := Open(Scheme+"weir", Settings{Address: "http://vault.invalid"})
		if err != nil {
			t.Fatal(err)
		}
		transport := p.client.CloneConfig().HttpClient.Transport.(*http.Transport)
		transport.Proxy, transport.DialContext = nil, func(context.Context, string, string) (net.Conn, error) {
			client, vault := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, vault) }()
			return client, nil
		}
		start := time.Now()
		if err := p.call(t.Context(), "transit/keys/weir", nil, nil); err == nil || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
