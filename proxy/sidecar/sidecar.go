// Package sidecar signs for producers that know nothing of Weir. It looks like a
// Kafka cluster to them, signs each batch as a source, and logs in to the gateway on
// their behalf. It is the command "weir sign".
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/proxy/internal/relay"
)

// Config describes a Sidecar.
type Config struct {
	Gateway wire.Endpoint
	Source  string
	Key     *run.Key
	// For streams that are sealed end to end. With an Opener, it needs no Key.
	Sealer *endtoend.Sealer
	Opener *endtoend.Opener

	// The rest matters only to Listen.
	Listen Listen
	Logins *login.Service // for its own clients
	Log    *zap.Logger
}

// Listen says where producers reach a Sidecar.
type Listen = relay.Listen

// A Sidecar signs whatever is produced through it.
type Sidecar struct {
	cfg    Config
	server *relay.Server
}

var errNoKey = errors.New("cannot sign without a source's name and key\n" +
	`hint: "weir user create NAME --source-key --write-profile FILE" makes a profile that has both`)

// New returns a sidecar that is reached through Dial, or through Listen.
func New(cfg Config) (*Sidecar, error) {
	s := service{sealer: cfg.Sealer, opener: cfg.Opener, log: cmp.Or(cfg.Log, zap.NewNop())}
	switch {
	case cfg.Key != nil && cfg.Source != "":
		s.signer = run.NewSigner(cfg.Source, cfg.Key, time.Now)
	case cfg.Opener == nil:
		return nil, errNoKey
	}
	return &Sidecar{cfg, relay.New(relay.Config{
		Patience: 10 * time.Second, // for a gateway that restarts
		Listen:   cfg.Listen, Upstream: cfg.Gateway, Logins: cfg.Logins, Log: cfg.Log,
		Service: s,
	})}, nil
}

// Listen logs in to the gateway, starts to serve, and returns the bootstrap address.
// Whoever can connect can publish as the source, so beyond loopback its clients must log in.
func (s *Sidecar) Listen(ctx context.Context) (net.Addr, error) {
	if s.cfg.Logins == nil {
		addr, err := net.ResolveTCPAddr("tcp", s.cfg.Listen.Address)
		if err != nil {
			return nil, err
		}
		if !addr.IP.IsLoopback() {
			return nil, fmt.Errorf("cannot listen on %s: anyone who reached it could publish as %q\n"+
				"hint: listen on 127.0.0.1, or make clients log in with --client-user and --client-password-file", s.cfg.Listen.Address, s.cfg.Source)
		}
	}
	return s.server.Listen(ctx)
}

// Dial is a dialer for a Kafka client in the same process: it connects to the
// gateway at address through the sidecar, and opens no port.
func (s *Sidecar) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	return s.server.Dial(ctx, address)
}

// Close lets the writes in flight finish, and ends all connections.
func (s *Sidecar) Close() { s.server.Close() }
