package pipeline

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// quote is a JSON record of the given size.
func quote(size int) string {
	return fmt.Sprintf(`{"symbol":"ACME","price":101.25,"volume":300,"trader":"desk-north","note":"%s"}`, strings.Repeat("x", size-77))
}

// A path is one way through the pipeline. Its prepare step is the client's work, and is not measured.
type path struct {
	name    string
	prepare func(s *site, values []string) (step func())
}

func producing(signed bool) func(*site, []string) func() {
	return func(s *site, values []string) func() {
		w := Write{Caller: as("exchange"), Stream: s.state.Streams["quotes"], Batch: encode(recordsOf(values...)), Limit: math.MaxInt32}
		if signed {
			w.Batch, _ = s.sign(values...)
		}
		return func() { must(s.Admit(s.t.Context(), w)).Settle(Stored, 0) }
	}
}

func fetching(user string) func(*site, []string) func() {
	return func(s *site, values []string) func() {
		var stored [2][]byte // in turn, so that each needs its subkey derived
		for i := range stored {
			batch, _ := s.sign(values...)
			a := must(s.admit("exchange", batch))
			stored[i] = slices.Clone(a.Batch)
			a.Settle(Stored, 0)
		}
		r := Read{Caller: as(user), Stream: s.state.Streams["quotes"], Limit: math.MaxInt}
		return func() {
			r.Batches, stored[0], stored[1] = stored[0], stored[1], stored[0]
			released := must(s.Release(s.t.Context(), r))
			if b, _, _ := wire.CutBatch(released.Batches); int(b.Count) != len(values) {
				panic("records are missing")
			}
			wire.Return(released.Buffer)
		}
	}
}

var paths = []path{
	{"produce", producing(false)},
	{"signed", producing(true)},
	{"fetch", fetching("exchange")},
	{"filtered", fetching("basic")},
}

var kinds = []struct {
	name string
	edit func(*catalog.Stream)
}{{"plain", plain}, {"record", func(*catalog.Stream) {}}, {"compacted", compacted}, {"batch", byBatch}}

// An RSA operation and an evaluation by OPA each allocate many times, so a path that
// allocates less than once per record does neither per record.
func TestNoPathAllocatesPerRecord(t *testing.T) {
	const records, most = 2000, 30
	// Pools are emptied by collections and kept for each processor, and refilling one would count.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, kind := range kinds {
		for _, p := range paths {
			s, least := start(t, kind.edit), uint64(math.MaxUint64)
			// The first try fills the caches, and the race detector spoils about every other by dropping from pools.
			for try := 0; try < 64 && least > most; try++ {
				step := p.prepare(s, slices.Repeat([]string{acme}, records))
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				step()
				runtime.ReadMemStats(&after)
				least = min(least, after.Mallocs-before.Mallocs)
			}
			if least > most {
				t.Errorf("%s, %s: %d allocations for a batch of %d records", kind.name, p.name, least, records)
			}
		}
	}
}

// BenchmarkPaths takes a batch from the bytes that arrive to the bytes that leave, checksums
// included. Its operation is one batch.
func BenchmarkPaths(b *testing.B) {
	for _, kind := range kinds {
		for _, p := range paths {
			for _, shape := range []struct{ size, records int }{{100, 150}, {1024, 250}, {1024, 1}} {
				b.Run(fmt.Sprintf("%s/%s/%dx%d", kind.name, p.name, shape.records, shape.size), func(b *testing.B) {
					s, values := start(b, kind.edit), slices.Repeat([]string{quote(shape.size)}, shape.records)
					s.cfg.Events = func(record.Event) {}
					p.prepare(s, values)()
					step := p.prepare(s, values)
					b.SetBytes(int64(shape.records * shape.size))
					b.ReportAllocs()
					for b.Loop() {
						if step(); p.name == "signed" { // a run is admitted only once
							b.StopTimer()
							step = p.prepare(s, values)
							b.StartTimer()
						}
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*shape.records), "ns/record")
				})
			}
		}
	}
}
