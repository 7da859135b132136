package node

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/xdg-go/scram"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

func TestUpstreamLogsInOverTLS(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	for _, dir := range []string{ours, theirs} {
		if err := writeCertificates(dir, []string{"kafka.example"}, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	certificate, err := tls.LoadX509KeyPair(filepath.Join(ours, certFile), filepath.Join(ours, keyFile))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("BROKER_PASSWORD", "pencil")
	for _, mechanism := range []string{login.SCRAMSHA256, login.SCRAMSHA512, login.Plain} {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}}),
			kfake.EnableSASL(), kfake.Superuser(mechanism, "weir", "pencil"))
		if err != nil {
			t.Fatal(err)
		}
		defer cluster.Close()
		for authority, trusted := range map[string]bool{ours: true, theirs: false} {
			endpoint, err := Upstream{
				Brokers: cluster.ListenAddrs(),
				TLS:     UpstreamTLS{Enabled: true, CA: filepath.Join(authority, caFile), ServerName: "kafka.example"},
				SASL:    UpstreamSASL{Mechanism: mechanism, User: "weir", PasswordEnv: "BROKER_PASSWORD"},
			}.Endpoint()
			if err != nil {
				t.Fatal(err)
			}
			client, err := kgo.NewClient(kgo.SeedBrokers(endpoint.Seeds...), kgo.DialTLSConfig(endpoint.TLS), kgo.SASL(endpoint.SASL))
			if err != nil {
				t.Fatal(err)
			}
			if err := client.Ping(t.Context()); (err == nil) != trusted {
				t.Errorf("%s, with the broker trusted %v: %v", mechanism, trusted, err)
			}
			client.Close()
		}
	}
}

func TestNamedSecretIsNeverTakenForNone(t *testing.T) {
	t.Setenv("SET", " a b ")
	t.Setenv("EMPTY", "")
	for keys, want := range map[Keys]record.Secret{
		{PassphraseEnv: "SET"}:                            " a b ",
		{PassphraseFile: configIn(t, "\ufeff a b \r\n")}:  " a b ",
		{PassphraseEnv: "EMPTY"}:                          "",
		{PassphraseFile: configIn(t, "\n")}:               "",
		{PassphraseFile: filepath.Join(t.TempDir(), "x")}: "",
	} {
		if got, err := keys.Passphrase(); got != want || (err != nil) != (want == "") {
			t.Errorf("%+v: got %q (%v), want %q", keys, got.Reveal(), err, want.Reveal())
		}
	}
}

func isVerifierOf(t *testing.T, password string, credential catalog.Credential) bool {
	t.Helper()
	client, err := scram.SHA256.NewClient("admin", password, "")
	if err != nil {
		t.Fatal(err)
	}
	want, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(credential.Salt), Iters: credential.Iterations})
	return err == nil && bytes.Equal(want.StoredKey, credential.StoredKey) && bytes.Equal(want.ServerKey, credential.ServerKey)
}

func TestFirstAdminOfVersion1StaysReadable(t *testing.T) {
	name, credentials, err := (&Config{FirstAdmin: "testdata/first-admin-v1.json"}).ReadFirstAdmin()
	if err != nil || name != "admin" || !isVerifierOf(t, "pencil", credentials[login.SCRAMSHA256]) {
		t.Errorf("got %q, %v, %v", name, credentials, err)
	}
	for text, want := range map[string]string{`{"version": 2}`: "version 2", `{"version": 1, "name": "a"}`: "no credentials", "admin": "not JSON"} {
		if _, _, err := (&Config{FirstAdmin: configIn(t, text)}).ReadFirstAdmin(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzFirstAdmin(f *testing.F) {
	golden, err := os.ReadFile("testdata/first-admin-v1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(golden)
	f.Fuzz(func(t *testing.T, data []byte) {
		if admin, err := parseFirstAdmin(data); err == nil && (admin.Name == "" || len(admin.Credentials) == 0) {
			t.Errorf("accepted %+v", admin)
		}
	})
}
