package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
)

func TestTheRelayCarriesBytesBothWaysUnderTheGatewaysTLS(t *testing.T) {
	made, err := node.Init(t.TempDir(), node.InitOptions{Keystore: filepath.Join(weirtest.Root(), "keymgmt", "testdata", "keystore.pem")})
	check(t, err)
	config, err := node.LoadConfig(made.Config)
	check(t, err)
	trust, err := (&client.Profile{CA: made.CA}).TLS()
	check(t, err)
	serverTLS, err := login.ServerTLS(config.Gateway.TLS, nil)
	check(t, err)

	for _, upstreamTLS := range []bool{false, true} {
		echo, err := net.Listen("tcp", anyPort)
		check(t, err)
		if upstreamTLS {
			echo, config.Upstream.TLS = tls.NewListener(echo, serverTLS), node.UpstreamTLS{Enabled: true, CA: made.CA}
		}
		defer echo.Close()
		var running errgroup.Group
		running.Go(func() error {
			conn, err := echo.Accept()
			if err == nil {
				_, _ = io.Copy(conn, conn) // until the relay hangs up
				conn.Close()
			}
			return err
		})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		sent, got := bytes.Join(newSample(1000).values[:1000], nil), make([]byte, 1000*1000)
		check(t, ServeRelay(ctx, config, []string{echo.Addr().String()}, func(ports map[string]string) error {
			defer stop()
			relay := relayChild{ports: ports, tls: trust}
			if _, err := relay.dial(ctx, "tcp", "newcomer:9092"); err == nil {
				t.Error("a broker that has no port was reached around the relay")
			}
			conn, err := relay.dial(ctx, "tcp", echo.Addr().String())
			if err != nil {
				return err
			}
			defer conn.Close()
			running.Go(func() error { _, err := conn.Write(sent); return err })
			_, err = io.ReadFull(conn, got)
			return err
		}))
		if check(t, running.Wait()); !bytes.Equal(got, sent) {
			t.Errorf("with upstream TLS %v, other bytes came back", upstreamTLS)
		}
	}
}
