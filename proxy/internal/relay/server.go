// Package relay is what the gateway and the sidecar share: it accepts Kafka clients,
// logs them in, carries their requests to a broker and the answers back in order, and
// rewrites every broker address on the way. What a request means is its Service's affair.
package relay

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// Config describes a Server.
type Config struct {
	Listen   Listen
	Upstream wire.Endpoint
	Logins   *login.Service // nil lets anyone in
	Service  Service
	// Priority, if set, gives a connection its priority until its handler does.
	Priority func(*record.Principal) Priority
	// Patience is how long a client is kept waiting for an upstream that cannot be reached.
	// Some clients give up for good on a server that accepts them and then hangs up.
	Patience time.Duration
	Limits   Limits
	Log      *zap.Logger
	// Answered, if it is set, hears how long each request took until its answer was ready.
	Answered func(kmsg.Key, time.Duration)
}

// A Service gives requests their meaning.
type Service interface {
	// Versions says which versions of an API the service handles, if any.
	Versions(key kmsg.Key) (oldest, newest int16, ok bool)
	// Open is called for a connection's first request after its login.
	Open(c *Conn) Handler
}

// A Handler serves one connection. An error from it closes the connection.
type Handler interface {
	// Handle answers any request but Produce. All earlier ones have been answered.
	// A broker takes one request of a connection at a time, so this costs nothing.
	Handle(ctx context.Context, r *Request) (kmsg.Response, error)
	// Produce prepares a write, while earlier ones may still be at the broker.
	Produce(ctx context.Context, r *Request) (*Flight, error)
	Close()
}

// A Server relays connections.
type Server struct {
	cfg               Config
	budget, strangers *budget
	parsing           sync.Mutex
	brokers           *brokers
	routes            *routes

	draining, stopped context.Context
	drain, stop       context.CancelFunc
	running           sync.WaitGroup
	connections       atomic.Int64
	received, sent    atomic.Int64
}

// Load is what a Server holds now, and the bytes of its clients' requests and answers so far.
type Load struct{ Connections, Buffered, Received, Sent int64 }

// Load measures the server.
func (s *Server) Load() Load {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return Load{s.connections.Load(), int64(s.budget.used), s.received.Load(), s.sent.Load()}
}

// New returns a server that is not listening yet.
func New(cfg Config) *Server {
	cfg.Limits = cfg.Limits.withDefaults()
	cfg.Log = cmp.Or(cfg.Log, zap.NewNop())
	s := &Server{cfg: cfg, budget: newBudget(cfg.Limits.Buffers), strangers: newBudget(strangersBudget), brokers: newBrokers(cfg.Upstream)}
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.draining, s.drain = context.WithCancel(s.stopped)
	return s
}

// Listen learns the cluster's brokers, opens a way to each, and starts to serve.
// It returns the address that clients bootstrap from.
func (s *Server) Listen(ctx context.Context) (net.Addr, error) {
	if err := s.brokers.refresh(ctx); err != nil {
		return nil, err
	}
	s.routes = newRoutes(s.cfg.Listen, s.startAccepting, s.cfg.Log)
	addr, err := s.routes.open(s.brokers.nodes())
	if err != nil {
		return nil, err
	}
	s.running.Go(s.followBrokers)
	return addr, nil
}

// Dial returns a connection in memory that is relayed to one upstream address. Its
// client needs no login, and is told the upstream's own addresses.
func (s *Server) Dial(ctx context.Context, address string) (net.Conn, error) {
	link, err := s.brokers.dialAddress(ctx, address)
	if err != nil {
		return nil, err
	}
	client, server := net.Pipe()
	c := &Conn{server: s, socket: server, link: link, address: address}
	s.running.Go(c.run)
	return client, nil
}

// Close stops accepting, lets each connection finish what it has begun, and cuts off
// those that take longer than the drain limit.
func (s *Server) Close() {
	if s.routes != nil {
		s.routes.close()
	}
	s.drain()
	cutOff := time.AfterFunc(s.cfg.Limits.Drain, s.stop)
	s.running.Wait()
	cutOff.Stop()
	s.stop()
}

func (s *Server) startAccepting(l net.Listener, node int32) {
	s.running.Go(func() {
		for {
			socket, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // out of file descriptors, most likely
				s.cfg.Log.Error("cannot accept a connection", zap.Error(err))
				sleep(s.draining, time.Second)
				continue
			}
			s.running.Go((&Conn{server: s, socket: socket, node: node}).run)
		}
	})
}

// followBrokers opens a way to brokers that join, even if no client has asked this
// replica about them.
func (s *Server) followBrokers() {
	for sleep(s.draining, refreshEvery) {
		if err := s.brokers.refresh(s.draining); err != nil && s.draining.Err() == nil {
			s.cfg.Log.Warn("cannot list the brokers", zap.Error(err))
		}
		for _, node := range s.brokers.nodes() {
			s.routes.advertise(node)
		}
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
