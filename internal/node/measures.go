package node

// Every label here has a fixed set of values, so a replica has as many series with a million streams as with one.

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/progress"
)

const countQueriesEvery = 30 * time.Second

// counts are the metrics that the hot path adds to.
type counts struct {
	events, records map[record.EventKind]prometheus.Counter
	requests        map[kmsg.Key]prometheus.Observer
	otherRequests   prometheus.Observer
}

func newCounts(registry prometheus.Registerer) counts {
	auto := promauto.With(registry)
	events := auto.NewCounterVec(prometheus.CounterOpts{Name: "weir_events_total", Help: "Events, by their kind in the audit log."}, []string{"kind"})
	records := auto.NewCounterVec(prometheus.CounterOpts{Name: "weir_records_total", Help: "Records, by what became of them."}, []string{"kind"})
	requests := auto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "weir_request_duration_seconds", Help: "From a Kafka request's arrival until its answer is ready.",
		Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
	}, []string{"api"})
	c := counts{
		events: map[record.EventKind]prometheus.Counter{}, records: map[record.EventKind]prometheus.Counter{},
		requests: map[kmsg.Key]prometheus.Observer{}, otherRequests: requests.WithLabelValues("other"),
	}
	for _, kind := range audit.Kinds {
		if !slices.Contains([]record.EventKind{audit.Started, audit.Stopped, audit.Trimmed, audit.Checkpoint}, kind) {
			c.events[kind] = events.WithLabelValues(string(kind))
		}
	}
	for _, kind := range []record.EventKind{record.WasRead, record.WasWritten, record.Withheld, record.InvalidRecord, record.Declassified} {
		c.records[kind] = records.WithLabelValues(string(kind))
	}
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata} {
		c.requests[key] = requests.WithLabelValues(key.Name())
	}
	return c
}

func (c counts) note(e record.Event) {
	if events := c.events[e.Kind]; events != nil {
		events.Inc()
	}
	if records := c.records[e.Kind]; records != nil && e.Count > 0 {
		records.Add(float64(e.Count))
	}
}

func (c counts) answered(key kmsg.Key, took time.Duration) {
	requests := c.requests[key]
	if requests == nil {
		requests = c.otherRequests
	}
	requests.Observe(took.Seconds())
}

// measure adds the metrics that are read from the replica's parts at each scrape.
func (n *Node) measure() {
	auto := promauto.With(n.metrics)
	gauge := func(name, help string, read func() int64) {
		auto.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	counter := func(name, help string, read func() int64) {
		auto.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	one := map[bool]int64{true: 1}
	counter("weir_received_bytes_total", "Bytes of Kafka clients' requests.", func() int64 { return n.gateway.Load().Received })
	counter("weir_sent_bytes_total", "Bytes of the answers to them.", func() int64 { return n.gateway.Load().Sent })
	gauge("weir_connections", "Open connections of Kafka clients.", func() int64 { return n.gateway.Load().Connections })
	gauge("weir_connections_limit", "The config's limits.connections.", func() int64 { return int64(n.config.Limits.Connections) })
	gauge("weir_buffered_bytes", "Bytes held for requests and answers.", func() int64 { return n.gateway.Load().Buffered })
	gauge("weir_buffered_limit_bytes", "The config's limits.buffers.", func() int64 { return int64(n.config.Limits.Buffers) })
	gauge("weir_lease_held", "1 while the replica has its lease, and so serves.", func() int64 { return one[n.lease.Held()] })
	gauge("weir_ready", "1 while /readyz passes.", func() int64 { return one[n.service.Ready() == nil] })
	gauge("weir_catalog_revision", "The revision of the catalog that the replica has reached.", func() int64 { return int64(n.journal.State().Revision) })
	gauge("weir_policy_stale", "1 if the bundle's source is broken or away, so that older rules decide.", func() int64 { return one[n.policy.Status().Problem != ""] })
	gauge("weir_key_provider_last_success_timestamp_seconds", "When the key provider last answered the regular check, in Unix time.", func() int64 { return n.keys.Checked().Unix() })
	gauge("weir_certificate_expiry_timestamp_seconds", "When the gateway's TLS certificate ends, in Unix time.", func() int64 {
		certificate, _ := n.tls.GetCertificate(nil) // it keeps the last good one
		return certificate.Leaf.NotAfter.Unix()
	})
	gauge("weir_history_stopped", "Histories that cannot store or delete events, as when a disk is full.", func() int64 { return int64(n.engine.History().Stopped()) })
}

// countQueries works apart from scrapes, since it reads checkpoints from Kafka. If that fails, the last counts stand.
func (n *Node) countQueries() func(context.Context) {
	byState := promauto.With(n.metrics).NewGaugeVec(prometheus.GaugeOpts{Name: "weir_queries", Help: "The installation's queries, by state."}, []string{"state"})
	set := func(statuses []progress.Status) {
		counted := map[string]float64{}
		for _, status := range statuses {
			counted[status.State]++
		}
		for _, state := range []string{progress.Starting, progress.Running, progress.Waiting, progress.Stopped} {
			byState.WithLabelValues(state).Set(counted[state])
		}
	}
	set(nil)
	return func(ctx context.Context) {
		for ticks := time.Tick(countQueriesEvery); ctx.Err() == nil; {
			asking, cancel := context.WithTimeout(ctx, countQueriesEvery)
			if statuses, err := n.engine.Status(asking, slices.Collect(maps.Values(n.journal.State().Queries))...); err == nil {
				set(statuses)
			}
			cancel()
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	}
}
