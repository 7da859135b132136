package node

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"golang.org/x/net/netutil"
)

const (
	maxMetricsConnections = 32
	maxScrapes            = 4 // at once
	scrapeTimeout         = 10 * time.Second
)

// Metrics says where Prometheus finds this replica's metrics. Nobody logs in there,
// so no metric or label may hold the name of a stream, user or group.
type Metrics struct {
	Listen string `yaml:"listen"` // empty for nowhere
}

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func (n *Node) serveMetrics(ctx context.Context) error {
	if n.config.Metrics.Listen == "" {
		return nil
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", n.config.Metrics.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen for metrics: %w\nhint: metrics.listen sets the address", err)
	}
	n.measure()
	n.run(n.countQueries())
	n.answerScrapes(l)
	n.log.Info("serving metrics", zap.String("url", "http://"+l.Addr().String()+"/metrics"))
	return nil
}

func (n *Node) answerScrapes(l net.Listener) {
	routes := http.NewServeMux()
	n.service.AddProbes(routes)
	routes.Handle("GET /metrics", promhttp.HandlerFor(n.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	n.serveHTTP("metrics", netutil.LimitListener(l, maxMetricsConnections), &http.Server{
		Handler: routes, MaxHeaderBytes: 8 << 10, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, IdleTimeout: scrapeTimeout,
	})
}
