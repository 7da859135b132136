// Package node puts one replica of Weir together: its config, its first files, and
// the wiring between the parts, none of which know how the others are made.
package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/journal/archive"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/policies"
	"github.com/weirproxy/weir/proxy"
)

// Weir's own topics, after upstream.topic_prefix.
const (
	keysTopic     = "keys"
	catalogTopic  = "catalog"
	sessionsTopic = "sessions"
	leasesTopic   = "leases"
)

// Topics lists the topics in which this installation keeps its state.
func (c *Config) Topics() []string {
	p := c.Upstream.TopicPrefix
	topics := []string{p + keysTopic, p + catalogTopic, p + sessionsTopic, p + leasesTopic, p + "bundles", p + "audit"}
	if c.Schemas.URL != "" {
		topics = append(topics, p+"schemas")
	}
	for _, name := range c.Sites.names() {
		topics = append(topics, p+siteTopic+name)
	}
	return topics
}

// QueryTopics lists those that it gains with its first query.
func (c *Config) QueryTopics() (topics []string) {
	for _, name := range engine.Topics() {
		topics = append(topics, c.Upstream.TopicPrefix+name)
	}
	return topics
}

// A Node is a running replica.
type Node struct {
	// Bootstrap is where the gateway listens, as host:port, and Control the control API's URL.
	Bootstrap, Control string

	name     string
	config   *Config
	log      *zap.Logger
	events   *eventLog
	metrics  *prometheus.Registry
	counts   counts
	observed control.Observations
	failed   chan error
	stops    []func() // in the order of starting

	upstream  wire.Endpoint
	tls       *tls.Config
	cluster   *kafka.Cluster
	provider  keymgmt.Provider
	keys      *keymgmt.Keyring
	schemas   *schema.Resolver
	bundles   *archive.Archive
	audit     *audit.Chain
	auditor   auditor
	audited   chan []*audit.Entry
	sites     []*site
	pipeline  *pipeline.Pipeline
	sourceCAs *x509.CertPool
	journal   *journal.Journal
	policy    *policies.Engine
	logins    *login.Service
	lease     *journal.Lease
	engine    *engine.Service
	service   *control.Service
	gateway   *proxy.Gateway
}

// Start returns once the replica serves. Without its keys, its policy or a catalog that
// verifies, it serves nothing. The context bounds only the start.
func Start(ctx context.Context, config *Config, log *zap.Logger) (*Node, error) {
	n := &Node{config: config, log: log, events: newEventLog(log), metrics: newRegistry(), failed: make(chan error, 1)}
	n.counts = newCounts(n.metrics)
	n.run(n.events.flushEvery)
	for _, step := range []func(context.Context) error{
		n.loadSourceCAs, n.connect, n.openCatalog, n.openSchemas, n.loadPolicy, n.openAudit, n.openLogins,
		n.followSites, n.serveKafka, n.tendViews, n.runQueries, n.tendKeys, n.watchCompaction, n.serveMetrics, n.serveControl,
	} {
		if err := step(ctx); err != nil {
			n.Close()
			return nil, err
		}
	}
	debug.FreeOSMemory() // compiling Rego and unlocking the keystore take far more than serving does
	return n, nil
}

// Failed delivers the error after which the replica must be closed.
func (n *Node) Failed() <-chan error { return n.failed }

// Close drains the connections and stops.
func (n *Node) Close() {
	for _, stop := range slices.Backward(n.stops) {
		stop()
	}
	n.stops = nil
}

// run starts work in the background. Close ends it, after all that was started later.
func (n *Node) run(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	n.stops = append(n.stops, running.Wait, cancel)
}

func (n *Node) fail(err error) {
	select {
	case n.failed <- err:
	default:
	}
}

func (n *Node) openLog(ctx context.Context, name string) (record.Log, error) {
	return n.cluster.Log(ctx, n.config.Upstream.TopicPrefix+name, name == leasesTopic)
}

// connect reads the files first, so that a mistake in one is found without a broker.
func (n *Node) connect(ctx context.Context) (err error) {
	c := n.config
	if err := os.MkdirAll(c.StateDir, 0o700); err != nil {
		return fmt.Errorf("cannot make the state folder: %w", err)
	}
	if n.name, err = replicaName(filepath.Join(c.StateDir, "replica")); err != nil {
		return err
	}
	if n.tls, err = login.ServerTLS(c.Gateway.TLS, n.emit); err != nil {
		return err
	}
	if err := n.openProvider(ctx); err != nil {
		return err
	}
	if n.upstream, err = c.Upstream.Endpoint(); err != nil {
		return err
	}
	if n.cluster, err = kafka.Connect(ctx, n.upstream); err != nil {
		return err
	}
	n.stops = append(n.stops, n.cluster.Close)

	return nil
}

func (n *Node) serveKafka(ctx context.Context) error {
	c := n.config
	sessions, err := n.openLog(ctx, sessionsTopic)
	if err != nil {
		return err
	}
	n.pipeline = pipeline.New(pipeline.Config{
		Catalog: n.journal.State, Policy: n.policy, Keys: n.keys, Schemas: n.schemas, Sessions: sessions, Store: n.cluster, Sites: byName(n.sites),
		Events: n.emit, Now: time.Now, Freshness: c.Sources.Freshness, ClockSkew: c.Sources.ClockSkew, MaxBatch: int(c.Limits.Batch),
	})
	n.gateway = proxy.New(proxy.Config{
		Listen: n.listen(), Upstream: n.upstream, Logins: n.logins, Log: n.log, Events: n.emit, Answered: n.counts.answered,
		Limits: proxy.Limits{
			Buffers: int(c.Limits.Buffers), Request: int(c.Limits.Request), Connections: c.Limits.Connections,
			Idle: c.Limits.Idle, Stall: c.Limits.Stall, Drain: c.Gateway.Drain,
		},
		Catalog: n.journal.State, Policy: n.policy, Streams: streams{n},
		Pipeline:        n.pipeline,
		Serving:         func() bool { return n.lease.Held() },
		HiddenMarker:    c.Gateway.HiddenMarker,
		SealsNewStreams: c.Streams.DefaultSeal != string(catalog.SealNone),
		AutoCreate:      n.brokersCreateTopics(ctx),
	})
	// The lease is released after the gateway has drained: that tells the others that nothing is in flight.
	if err := n.takeLease(ctx); err != nil {
		return err
	}
	n.warnOfFewCopies(ctx)
	if err := n.openService(ctx); err != nil {
		return err
	}
	n.stops = append(n.stops, n.gateway.Close)
	addr, err := n.gateway.Listen(ctx)
	if err != nil {
		return err
	}
	n.Bootstrap = addr.String()
	return nil
}

func (n *Node) listen() proxy.Listen {
	g := n.config.Gateway
	l := proxy.Listen{
		Address: g.Listen, Advertise: g.Advertise, Routing: proxy.Routing(g.Routing), Peers: g.Peers,
		PortBase: g.BrokerPortBase, PortsFile: filepath.Join(n.config.StateDir, "ports"), ProxyFrom: g.ProxyProtocolFrom.Prefixes(),
	}
	if g.BrokerID != nil {
		l.BrokerID = *g.BrokerID
	}
	if !g.Plaintext {
		l.TLS = n.tls
	}
	return l
}

func (n *Node) takeLease(ctx context.Context) error {
	leases, err := n.openLog(ctx, leasesTopic)
	if err != nil {
		return err
	}
	n.lease, err = journal.Acquire(ctx, journal.LeaseConfig{
		Log: leaseLog{leases, n.fail}, Keys: n.keys, Journal: n.journal, Replica: n.name, TTL: n.config.Lease, Settled: n.gateway.Settled, Events: n.emit,
	})
	if err == nil {
		n.run(n.lease.Keep)
	}
	return err
}

// replicaName lasts across restarts, because the leases' log keeps an entry for every name.
func replicaName(path string) (string, error) {
	var id record.ID
	if stored, err := os.ReadFile(path); err == nil && id.UnmarshalText(stored) == nil {
		return id.String(), nil
	}
	name := record.NewID().String()
	if err := os.WriteFile(path, []byte(name), privateFile); err != nil {
		return "", fmt.Errorf("cannot write to the state folder: %w", err)
	}
	return name, nil
}

func (n *Node) openService(ctx context.Context) error {
	if err := n.openEngine(); err != nil {
		return err
	}
	n.service = control.New(control.Config{
		Journal: n.journal, Lease: n.lease, Policy: n.policy, Cluster: n.cluster, Logins: n.logins, Events: n.emit, Now: time.Now,
		DefaultSeal: catalog.SealMode(n.config.Streams.DefaultSeal), Freshness: n.config.Sources.Freshness, Observed: &n.observed,
		Keys: n.keys, Audit: n.audit, Bundles: n.bundles, Schemas: n.schemas, Pipeline: n.pipeline, Engine: n.engine, SourceCAs: n.sourceCAs,
		Sites: n.config.Sites.names(), Stop: n.stopFor, Replica: n.name, LogLevel: LogLevel(n.log),
	})
	if n.journal.State().Revision > 0 {
		return nil
	}
	name, credentials, err := n.config.ReadFirstAdmin()
	if err == nil {
		err = n.service.Bootstrap(ctx, name, credentials)
	}
	if errors.Is(err, control.ErrBootstrapped) {
		return nil
	}
	return err
}

func (n *Node) serveControl(ctx context.Context) error {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", n.config.Control.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen for the control API: %w\nhint: control.listen sets the address", err)
	}
	server := controlServer(n.service.Handler())
	server.RegisterOnShutdown(n.service.EndRuns)
	n.serveHTTP("control", tls.NewListener(l, n.tls), server)
	n.Control = "https://" + l.Addr().String()
	return nil
}

func controlServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
}

// serveHTTP runs a server until Close, which lets its requests finish.
func (n *Node) serveHTTP(name string, l net.Listener, server *http.Server) {
	server.ErrorLog, _ = zap.NewStdLogAt(n.log.Named(name), zap.DebugLevel) // a valid level
	n.run(func(ctx context.Context) {
		var serving sync.WaitGroup
		serving.Go(func() {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				n.fail(fmt.Errorf("the %s API stopped: %w", name, err))
			}
		})
		<-ctx.Done()
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.config.Gateway.Drain)
		defer cancel()
		if server.Shutdown(drain) != nil {
			server.Close()
		}
		serving.Wait()
	})
}
