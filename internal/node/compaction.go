package node

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/control"
)

const checkCompactionEvery = 30 * time.Second

// A compactionWatch looks out for topics that may hold blocks, and were made compacted at
// the broker. Their number goes to the metrics, and their names only to the log.
type compactionWatch struct {
	find           func(context.Context) (map[string]control.Misfit, error)
	log            *zap.Logger
	count, checked prometheus.Gauge

	reported map[string]control.Misfit
	failing  bool
}

func (n *Node) watchCompaction(context.Context) error {
	n.run(newCompactionWatch(n.service.CompactedBlocks, n.log, n.metrics).run)
	return nil
}

func newCompactionWatch(find func(context.Context) (map[string]control.Misfit, error), log *zap.Logger, metrics prometheus.Registerer) *compactionWatch {
	return &compactionWatch{
		find: find, log: log,
		count: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
			Name: "weir_batch_sealed_streams_compacted",
			Help: "Streams that are or were sealed by batch, and whose topics were made compacted at the broker.",
		}),
		checked: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
			Name: "weir_compaction_check_last_success_timestamp_seconds",
			Help: "When weir_batch_sealed_streams_compacted was last counted, in Unix time; 0 if never.",
		}),
	}
}

func (w *compactionWatch) run(ctx context.Context) {
	for ticks := time.Tick(checkCompactionEvery); ctx.Err() == nil; {
		w.check(ctx)
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// check logs only what has changed. If the brokers do not answer, the last count stands.
func (w *compactionWatch) check(ctx context.Context) {
	asking, cancel := context.WithTimeout(ctx, checkCompactionEvery)
	defer cancel()
	found, err := w.find(asking)
	if err != nil && !w.failing && ctx.Err() == nil {
		w.log.Warn("cannot check whether streams that are sealed by batch were made compacted", zap.Error(err))
	}
	if w.failing = err != nil; w.failing {
		return
	}
	w.count.Set(float64(len(found)))
	w.checked.SetToCurrentTime()
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if misfit := found[name]; w.reported[name] != misfit {
			w.log.Warn(misfit.Problem, zap.String("stream", name), zap.String("remedy", misfit.Remedy))
		}
	}
	w.reported = found
}
