package bench

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"os/exec"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
)

const relayBuffer = 256 << 10

// ServeRelay is the least that a proxy can do. It gives each broker a loopback port, ends
// TLS there as the gateway of config would, and copies bytes until ctx ends.
func ServeRelay(ctx context.Context, config *node.Config, brokers []string, ready func(ports map[string]string) error) error {
	front, err := login.ServerTLS(config.Gateway.TLS, nil)
	if err != nil {
		return err
	}
	upstream, err := config.Upstream.Endpoint()
	if err != nil {
		return err
	}
	dial := new(net.Dialer).DialContext
	if upstream.TLS != nil {
		dial = (&tls.Dialer{Config: upstream.TLS}).DialContext
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ports := map[string]string{}
	for _, broker := range brokers {
		listener, err := tls.Listen("tcp", anyPort, front)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		ports[broker] = listener.Addr().String()
		running.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				running.Go(func() {
					defer client.Close()
					if server, err := dial(ctx, "tcp", broker); err == nil {
						join(ctx, client, server)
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

// join copies both ways until either side ends.
func join(ctx context.Context, a, b net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	var copying sync.WaitGroup
	for _, pair := range [][2]net.Conn{{a, b}, {b, a}} {
		copying.Go(func() {
			defer cancel()
			// The wrappers hide ReadFrom and WriteTo, which would bring a smaller buffer of their own.
			_, _ = io.CopyBuffer(struct{ io.Writer }{pair[0]}, struct{ io.Reader }{pair[1]}, make([]byte, relayBuffer))
		})
	}
	<-ctx.Done()
	a.Close()
	b.Close()
	copying.Wait()
}

// A relayChild is ServeRelay in a process of its own.
type relayChild struct {
	*child
	ports map[string]string // by the broker's address
	tls   *tls.Config
}

func (in *installation) startRelay(ctx context.Context) (r *relayChild, err error) {
	r = &relayChild{tls: in.tls}
	args := append([]string{"bench", "relay", "-c", in.configFile, "--"}, slices.Collect(maps.Values(in.brokers))...)
	if r.child, err = startChild(ctx, exec.Command(in.executable, args...), &r.ports); err != nil {
		return nil, fmt.Errorf("cannot start the relay: %w", err)
	}
	in.say("the relay has PID %d", r.pid())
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
