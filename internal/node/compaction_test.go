package node

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weirproxy/weir/internal/control"
)

func TestCompactionIsCountedAtEveryIntervalAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var compacted, down atomic.Bool
		core, logged := observer.New(zap.WarnLevel)
		w := newCompactionWatch(func(context.Context) (map[string]control.Misfit, error) {
			switch {
			case down.Load():
				return nil, errors.New("no broker answers")
			case compacted.Load():
				return map[string]control.Misfit{"ticks": {Problem: "it is compacted"}}, nil
			}
			return nil, nil
		}, zap.New(core), newRegistry())
		go w.run(t.Context())
		synctest.Wait()

		for i, step := range []struct {
			compacted, down bool
			count           float64
			lines           int
			stale           time.Duration
		}{
			{},
			{compacted: true, count: 1, lines: 1},
			{compacted: true, count: 1, lines: 1},
			{down: true, count: 1, lines: 2, stale: checkCompactionEvery},
			{down: true, count: 1, lines: 2, stale: 2 * checkCompactionEvery},
			{lines: 2},
			{compacted: true, count: 1, lines: 3},
		} {
			compacted.Store(step.compacted)
			down.Store(step.down)
			time.Sleep(checkCompactionEvery)
			synctest.Wait()
			count, stale := testutil.ToFloat64(w.count), time.Since(time.Unix(int64(testutil.ToFloat64(w.checked)), 0))
			if count != step.count || stale != step.stale || logged.Len() != step.lines {
				t.Errorf("step %d: counted %v, %v ago, and logged %v", i, count, stale, logged.All())
			}
		}
	})
}
