package node

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"time"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

// Queries bounds what continuous queries may use on one replica, and whom sinks may call.
type Queries struct {
	Memory       Size          `yaml:"memory"`
	MaxState     Size          `yaml:"max_state"`
	Workers      int           `yaml:"workers"` // 0 for half of the cores
	Idle         time.Duration `yaml:"idle"`
	WebhookHosts []string      `yaml:"webhook_hosts"`
	WebhookCA    string        `yaml:"webhook_ca"`
}

var defaultQueries = Queries{Memory: 256 * mib, MaxState: 8192 * mib, Idle: 10 * time.Second}

func (q Queries) check(p *problems) {
	atLeast(p, "queries.memory", q.Memory, mib)
	atLeast(p, "queries.max_state", q.MaxState, mib)
	atLeast(p, "queries.workers", q.Workers, 0)
	atLeast(p, "queries.idle", q.Idle, 100*time.Millisecond)
	for _, host := range q.WebhookHosts {
		if err := engine.CheckWebhookHost(host); err != nil {
			p.add("queries.webhook_hosts", fmt.Sprintf("cannot have %q", host), err.Error())
		}
	}
}

func (q *Queries) paths() []*string { return []*string{&q.WebhookCA} }

func (q Queries) transport() (transport *http.Transport, err error) {
	transport = http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, err = trusting("queries.webhook_ca", q.WebhookCA)
	return transport, err
}

func (n *Node) openEngine() error {
	c := n.config
	transport, err := c.Queries.transport()
	if err != nil {
		return err
	}
	workers := c.Queries.Workers
	if workers == 0 {
		workers = runtime.GOMAXPROCS(0) / 2
	}
	n.stops = append(n.stops, transport.CloseIdleConnections)
	engines, err := n.openEngines()
	if err != nil {
		return err
	}
	offload, err := c.Workers.open()
	if err != nil {
		return err
	}
	secret := n.keys.Secret(jobLogins)
	n.engine = engine.NewService(engine.ServiceConfig{
		Catalog: n.journal.State, Changed: n.journal.Changed, Sync: n.journal.Sync, Policy: n.policy, Pipeline: n.pipeline, Keys: n.keys, Schemas: n.schemas,
		Broker: n.cluster, Events: n.emit, Serving: n.lease.Held,
		Prefix: c.Upstream.TopicPrefix, Replica: n.name, Dir: c.StateDir, Memory: int64(c.Queries.Memory), MaxState: int64(c.Queries.MaxState),
		Workers: workers, Idle: c.Queries.Idle, WebhookHosts: c.Queries.WebhookHosts, Transport: transport,
		Audited: n.audited, Volumes: c.History.volumes(c.StateDir), Offload: offload, Engines: engines, Commit: n.journal.Commit,
		JobLogin: func(q *catalog.Query, source int) (string, record.Secret) {
			return login.JobCredentials(secret, q, source)
		},
	})
	n.pipeline.ServeJobs(n.engine)
	return nil
}

func (n *Node) runQueries(context.Context) error {
	n.run(n.engine.Serve)
	return nil
}
