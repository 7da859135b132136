package adoption

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A ledger has every record that was acknowledged, and what each reader made of it.
type ledger struct {
	t     *testing.T
	topic string

	mu      sync.Mutex
	written map[string]bool
}

func newLedger(t *testing.T, topic string) *ledger {
	return &ledger{t: t, topic: topic, written: map[string]bool{}}
}

// A loop is an application, which can be restarted with another client.
type loop struct {
	t     *testing.T
	round func(context.Context, *kgo.Client) error
	done  atomic.Int64 // records
	stop  func()
}

// runOn stops the application, between two rounds, and starts it on a client.
func (l *loop) runOn(c *kgo.Client) {
	l.stop()
	ctx, cancel := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer c.CloseAllowingRebalance()
		for ctx.Err() == nil {
			if err := l.round(ctx, c); err != nil && l.t.Context().Err() == nil {
				l.t.Error(err)
				return
			}
		}
	})
	l.stop = func() { cancel(); running.Wait() }
	l.t.Cleanup(l.stop)
}

// progress waits until each application has dealt with some more records.
func progress(loops ...*loop) {
	for _, l := range loops {
		l.t.Helper()
		target := l.done.Load() + 50
		weirtest.Eventually(l.t, "an application to make progress", func() bool { return l.t.Failed() || l.done.Load() >= target })
		if l.t.Failed() {
			l.t.FailNow()
		}
	}
}

var spread = []kgo.Opt{kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(0)}

func (l *ledger) writer(name string) *loop {
	w := &loop{t: l.t, stop: func() {}}
	pace := time.NewTicker(3 * time.Millisecond) // leaves the others some processor
	w.round = func(_ context.Context, c *kgo.Client) error {
		<-pace.C
		records := make([]*kgo.Record, 6)
		for i := range records {
			records[i] = &kgo.Record{Topic: l.topic, Value: fmt.Appendf(nil, "order %s %d", name, w.done.Add(1))}
		}
		if err := c.ProduceSync(l.t.Context(), records...).FirstErr(); err != nil {
			return fmt.Errorf("%s cannot write: %w", name, err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, r := range records {
			l.written[string(r.Value)] = true
		}
		return nil
	}
	return w
}

type reader struct {
	*loop
	ledger *ledger
	name   string
	seen   map[string]int
}

// reader takes any error, and anything that no writer wrote, for a failure. In a group it
// commits after each round.
func (l *ledger) reader(name string) *reader {
	r := &reader{&loop{t: l.t, stop: func() {}}, l, name, map[string]int{}}
	r.round = func(ctx context.Context, c *kgo.Client) error {
		fetches := c.PollFetches(ctx)
		defer c.AllowRebalance()
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s cannot read: %w", name, err)
		}
		for _, rec := range fetches.Records() {
			if !strings.HasPrefix(string(rec.Value), "order ") {
				return fmt.Errorf("%s read %q at offset %d", name, rec.Value, rec.Offset)
			}
			l.mu.Lock()
			r.seen[string(rec.Value)]++
			l.mu.Unlock()
			r.done.Add(1)
		}
		if c.OptValue(kgo.ConsumerGroup) == "" {
			return nil
		}
		return c.CommitRecords(l.t.Context(), fetches.Records()...)
	}
	return r
}

// checkAllOnce is for when the writers have stopped.
func (r *reader) checkAllOnce() {
	r.t.Helper()
	written := r.ledger.written
	weirtest.Eventually(r.t, r.name+" to read everything", func() bool { return r.t.Failed() || r.done.Load() >= int64(len(written)) })
	r.stop()
	for value := range written {
		if r.seen[value] != 1 {
			r.t.Fatalf("%s read %q %d times", r.name, value, r.seen[value])
		}
	}
	if len(r.seen) != len(written) {
		r.t.Fatalf("%s read %d records, and %d were written", r.name, len(r.seen), len(written))
	}
}

// stored returns the values that the brokers hold in plaintext, and how many others they hold.
func (l *ledger) stored(r *rig.Rig) (plain map[string]bool, sealed int) {
	records, err := r.Poll(r.Direct(kgo.ConsumeTopics(l.topic)), len(l.written))
	r.Must(err)
	plain = map[string]bool{}
	for _, rec := range records {
		if l.written[string(rec.Value)] {
			plain[string(rec.Value)] = true
		}
	}
	return plain, len(records) - len(plain)
}
