package batch

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

// mode tells from a stored batch of several records how it was sealed.
func mode(stored []record.Record) string {
	switch {
	case stored[0].Value == nil:
		return "batch"
	case bytes.HasPrefix(stored[0].Value, []byte("number ")):
		return "none"
	}
	return "record"
}

func TestChangingTheModeUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	f := start(t, api.Settings{Seal: "none"})
	const together = 5
	value := func(n int64) string { return "number " + strconv.FormatInt(n, 10) }
	var written, read atomic.Int64
	var stopped atomic.Bool
	producer, consumer := f.owner.Client(), f.owner.Client(kgo.ConsumeTopics(f.topic))
	reading, stopReading := context.WithCancel(f.Context())
	load, ctx := errgroup.WithContext(reading)
	t.Cleanup(func() { stopReading(); _ = load.Wait() }) // for an early end; it is judged below
	load.Go(func() error {
		for !stopped.Load() {
			var records []*kgo.Record
			for i := range int64(together) {
				records = append(records, &kgo.Record{Topic: f.topic, Value: []byte(value(written.Load() + i))})
			}
			if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
				return err
			}
			written.Add(together)
		}
		return producer.ProduceSync(ctx, &kgo.Record{Topic: f.topic, Value: []byte("end")}).FirstErr()
	})
	load.Go(func() error {
		for {
			fetches := consumer.PollFetches(ctx)
			for r := range fetches.RecordsAll() {
				if string(r.Value) == "end" {
					return nil
				}
				if n := read.Add(1) - 1; r.Offset != n || string(r.Value) != value(n) {
					t.Errorf("record %d is %q, at offset %d", n, r.Value, r.Offset)
					stopReading()
				}
			}
			if err := fetches.Err(); err != nil {
				return err
			}
		}
	})

	modes := []string{"none", "batch", "record", "batch", "none"}
	for i, seal := range modes {
		if i > 0 {
			f.alter(f.topic, api.Settings{Seal: seal})
		}
		enough := written.Load() + 4*together
		weirtest.Eventually(t, "records in the mode "+seal, func() bool { return read.Load() >= enough || ctx.Err() != nil })
	}
	stopped.Store(true)
	f.Must(load.Wait())
	if read.Load() != written.Load() {
		t.Errorf("%d records were read, of %d", read.Load(), written.Load())
	}
	for n, r := range f.owner.Read(f.topic, int(written.Load()))[:written.Load()] {
		if string(r.Value) != value(int64(n)) {
			t.Fatalf("afterwards, record %d is %q", n, r.Value)
		}
	}

	var stored []string
	for _, batch := range f.StoredBatches(f.topic, 0) {
		if batch.Count > 1 {
			stored = append(stored, mode(f.unpack(batch)))
		}
	}
	same(t, "the modes at the broker", slices.Compact(stored), modes)
	f.verify(f.topic, 0)
}
