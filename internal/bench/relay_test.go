package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
)

func relayConfig(t *testing.T) (config *node.Config, trust *tls.Config) {
	t.Helper()
	made, err := node.Init(t.TempDir(), node.InitOptions{Keystore: filepath.Join(weirtest.Root(), "keymgmt", "testdata", "keystore.pem")})
	check(t, err)
	config, err = node.LoadConfig(made.Config)
	check(t, err)
	config.Upstream.TLS.CA = made.CA
	trust, err = (&client.Profile{CA: made.CA}).TLS()
	check(t, err)
	return config, trust
}

func TestTheRelayCarriesBytesBothWaysUnderTheGatewaysTLS(t *testing.T) {
	config, trust := relayConfig(t)
	serverTLS, err := login.ServerTLS(config.Gateway.TLS, nil)
	check(t, err)

	for _, c := range []struct{ upstreamTLS, tuned bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		echo, err := net.Listen("tcp", anyPort)
		check(t, err)
		if c.upstreamTLS {
			echo, config.Upstream.TLS.Enabled = tls.NewListener(echo, serverTLS), true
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
		check(t, ServeRelay(ctx, config, []string{echo.Addr().String()}, c.tuned, func(ports map[string]string) error {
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
			t.Errorf("%+v: other bytes came back", c)
		}
	}
}

func TestTheRelayLendsItsCertificateToNobody(t *testing.T) {
	config, trust := relayConfig(t)
	other, _ := relayConfig(t)
	own := config.Gateway.TLS
	config.Upstream.TLS.Enabled, config.Upstream.TLS.Cert, config.Upstream.TLS.Key = true, own.Cert, own.Key
	serverTLS, err := login.ServerTLS(own, nil)
	check(t, err)
	broker, err := tls.Listen("tcp", anyPort, serverTLS)
	check(t, err)
	var running sync.WaitGroup
	defer running.Wait()
	defer broker.Close()
	running.Go(func() {
		for conn, err := broker.Accept(); err == nil; conn, err = broker.Accept() {
			_, _ = io.CopyN(conn, conn, 1) // a stranger's byte never comes
			conn.Close()
		}
	})
	served := func(ports map[string]string, files login.TLSFiles) bool {
		relay := relayChild{ports: ports, tls: trust.Clone()}
		if files.Cert != "" {
			pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
			check(t, err)
			relay.tls.Certificates = []tls.Certificate{pair}
		}
		conn, err := relay.dial(t.Context(), "tcp", broker.Addr().String())
		if err != nil {
			return false
		}
		defer conn.Close()
		_, _ = conn.Write([]byte{1}) // the read tells
		_, err = io.ReadFull(conn, make([]byte, 1))
		return err == nil
	}
	for _, tuned := range []bool{false, true} {
		ctx, stop := context.WithCancel(t.Context())
		check(t, ServeRelay(ctx, config, []string{broker.Addr().String()}, tuned, func(ports map[string]string) error {
			defer stop()
			for _, files := range []login.TLSFiles{own, other.Gateway.TLS, {}} {
				if got := served(ports, files); got != (files == own) {
					t.Errorf("tuned %t, certificate %q: served is %t", tuned, files.Cert, got)
				}
			}
			return nil
		}))
	}
}
