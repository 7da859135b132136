// Package gateway gives each Kafka request its meaning under Weir: who may make it,
// what of it reaches the broker, and what of the answer comes back.
//
// table.go lists every API. A record goes in through produce.go and out through fetch.go.
package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/policies"
	"github.com/weirproxy/weir/proxy/internal/relay"
)

// Config describes a gateway.
type Config struct {
	Listen   relay.Listen
	Upstream wire.Endpoint
	Limits   relay.Limits
	Logins   *login.Service
	Log      *zap.Logger
	// Answered, if it is set, hears how long each request took.
	Answered func(kmsg.Key, time.Duration)

	Catalog  func() *catalog.State
	Policy   *policies.Engine
	Pipeline *pipeline.Pipeline
	Streams  Streams
	Events   record.Sink
	// Serving reports whether this replica's catalog is known to be current.
	Serving func() bool

	// HiddenMarker is "always", "never", or otherwise left to a guess from the client's name.
	HiddenMarker string
	// SealsNewStreams says that topics which clients create will be sealed.
	SealsNewStreams bool
	// AutoCreate says that the brokers create a topic when a client asks about it.
	AutoCreate bool
}

// Streams keeps the catalog in step with what clients do to topics.
type Streams interface {
	Created(ctx context.Context, p *record.Principal, topic string, topicID record.ID, compacted bool) error
	Deleted(ctx context.Context, p *record.Principal, stream *catalog.Stream) error
	Compacted(ctx context.Context, p *record.Principal, topic string, compacted bool) error
	// Grown gives the views of a stream as many partitions as it has now.
	Grown(ctx context.Context, base *catalog.Stream, partitions int) error
}

// A Gateway is the state that all connections share. It implements relay.Service.
type Gateway struct {
	cfg       Config
	pools     pools
	hidden    recent[position, int64] // where each hidden stretch ends
	producers recent[int64, string]   // who was given each producer id
	stalls    stalls

	mu       sync.Mutex
	inFlight map[uint64]int // produce requests, by the catalog revision that admitted them
}

// New returns a gateway.
func New(cfg Config) *Gateway { return &Gateway{cfg: cfg, inFlight: map[uint64]int{}} }

// Versions implements relay.Service.
func (*Gateway) Versions(key kmsg.Key) (oldest, newest int16, ok bool) {
	api := table[key]
	return api.oldest, api.newest, api.served
}

// Open implements relay.Service.
func (g *Gateway) Open(c *relay.Conn) relay.Handler { return &session{Gateway: g, conn: c} }

// Settled is the oldest catalog revision under which a write may still reach a broker.
func (g *Gateway) Settled() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	oldest := g.cfg.Catalog().Revision
	for revision := range g.inFlight {
		oldest = min(oldest, revision)
	}
	return oldest
}

// pin returns the catalog for a write, and holds Settled back until unpin.
func (g *Gateway) pin() *catalog.State {
	g.mu.Lock()
	defer g.mu.Unlock()
	state := g.cfg.Catalog()
	g.inFlight[state.Revision]++
	return state
}

func (g *Gateway) unpin(state *catalog.State) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inFlight[state.Revision]--; g.inFlight[state.Revision] == 0 {
		delete(g.inFlight, state.Revision)
	}
}

// A session is one logged-in connection.
type session struct {
	*Gateway
	conn *relay.Conn

	pool       *pool
	hadTurn    bool
	fetches    fetchSession
	passed     stretches
	swellings  map[record.ID]swelling // by stream
	members    map[member]*subscription
	shares     map[member]*shareSession
	lostShares []kmsg.ShareFetchRequestForgottenTopicsData
}

// An exchange is one request of a session.
type exchange struct {
	*session
	ctx     context.Context
	request *relay.Request
	caller  pipeline.Caller
	state   *catalog.State
	limits  policies.Limits
	denials int
	adjusts bool // and the audit log has been told
}

var errNoLease = errors.New("this replica cannot renew its lease, so its catalog may be out of date")

func (s *session) begin(ctx context.Context, r *relay.Request) (*exchange, error) {
	x := &exchange{session: s, ctx: ctx, request: r, caller: pipeline.Caller{Principal: s.conn.Principal(), Peer: s.conn.Peer()}}
	if err := x.joinPool(); err != nil {
		return nil, err
	}
	if err := x.awaitTurn(); err != nil {
		return nil, err
	}
	if !s.cfg.Serving() {
		return nil, errNoLease
	}
	x.state = s.cfg.Catalog()
	return x, nil
}

// Handle implements relay.Handler.
func (s *session) Handle(ctx context.Context, r *relay.Request) (kmsg.Response, error) {
	x, err := s.begin(ctx, r)
	if err != nil {
		return nil, err
	}
	resp, err := table[r.Key].handle(x)
	x.reportRest()
	if err != nil {
		return nil, err
	}
	tellThrottle(resp, x.throttle(0, recordBytes(resp)))
	return resp, nil
}

// Close implements relay.Handler.
func (s *session) Close() { s.pools.leave(s.pool) }

// Request sends a request to the session's broker. It makes an exchange a kmsg.Requestor.
func (x *exchange) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	return x.conn.Call(ctx, x.request, req)
}
