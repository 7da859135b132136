package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
)

// ServeRelay is the least that a proxy can do. It gives each broker a loopback port, ends
// TLS there as the gateway of config would, and copies bytes until ctx ends. A tuned one
// moves many TLS records in each system call.
func ServeRelay(ctx context.Context, config *node.Config, brokers []string, tuned bool, ready func(ports map[string]string) error) error {
	front, err := login.ServerTLS(config.Gateway.TLS, nil)
	if err != nil {
		return err
	}
	upstream, err := config.Upstream.Endpoint()
	if err != nil {
		return err
	}
	if own := certificatesOf(upstream.TLS); own != nil {
		admitOnly(front, own[0])
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ports := map[string]string{}
	for _, broker := range brokers {
		listener, err := net.Listen("tcp", anyPort)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		ports[broker] = listener.Addr().String()
		running.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				running.Go(func() {
					defer client.Close()
					secured, err := secure(ctx, client, tls.Server, front, tuned)
					if err != nil {
						return
					}
					if server, err := dialLeg(ctx, broker, upstream.TLS, tuned); err == nil {
						join(ctx, secured, server)
					}
				})
			}
		})
	}
	if err := ready(ports); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// certificatesOf returns what the brokers know a client by, if that is a certificate.
func certificatesOf(upstream *tls.Config) []tls.Certificate {
	if upstream == nil {
		return nil
	}
	return upstream.Certificates
}

// admitOnly keeps the relay from lending its certificate for the brokers to everyone on the machine.
func admitOnly(front *tls.Config, holder tls.Certificate) {
	front.ClientAuth = tls.RequireAnyClientCert
	front.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || !bytes.Equal(state.PeerCertificates[0].Raw, holder.Certificate[0]) {
			return errors.New("the client's certificate is not the relay's own")
		}
		return nil
	}
}

func dialLeg(ctx context.Context, broker string, config *tls.Config, tuned bool) (leg, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", broker)
	if err != nil || config == nil {
		return leg{Conn: socket}, err
	}
	if config = config.Clone(); config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(broker) // it has just been dialled
	}
	server, err := secure(ctx, socket, tls.Client, config, tuned)
	if err != nil {
		socket.Close()
	}
	return server, err
}

// A relayChild is ServeRelay in a process of its own.
type relayChild struct {
	*child
	ports map[string]string // by the broker's address
	tls   *tls.Config
}

func (in *installation) startRelay(ctx context.Context, tuned bool) (r *relayChild, err error) {
	r = &relayChild{tls: in.tls.Clone()}
	r.tls.Certificates = certificatesOf(in.upstream.TLS)
	args := append([]string{"bench", "relay", "-c", in.configFile, fmt.Sprintf("--tuned=%t", tuned), "--"}, slices.Collect(maps.Values(in.brokers))...)
	if r.child, err = startChild(ctx, exec.Command(in.executable, args...), &r.ports); err != nil {
		return nil, fmt.Errorf("cannot start the relay: %w", err)
	}
	in.say("a relay has PID %d", r.pid())
	return r, nil
}

// dial reaches a broker through the relay, which does not rewrite the addresses in answers.
func (r *relayChild) dial(ctx context.Context, network, broker string) (net.Conn, error) {
	port, known := r.ports[broker]
	if !known {
		return nil, fmt.Errorf("the broker at %s joined after the run began", broker)
	}
	return (&tls.Dialer{Config: r.tls}).DialContext(ctx, network, port)
}
