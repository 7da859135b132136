package pipeline

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	recordSize = 1024
	batchSize  = 250 // records: about 256 KiB
)

func kibibyte() string {
	return fmt.Sprintf(`{"symbol":"ACME","price":101.25,"volume":300,"trader":"desk-north","note":"%s"}`, strings.Repeat("x", recordSize-77))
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
			wire.Return(released.Batches)
		}
	}
}

var paths = []path{
	{"produce/sealed", producing(false)},
	{"produce/signed", producing(true)},
	{"fetch/sealed", fetching("exchange")},
	{"fetch/filtered", fetching("basic")},
}

// An RSA operation and an evaluation by OPA each allocate many times, so a path that
// allocates less than once per record does neither per record.
func TestNoPathAllocatesPerRecord(t *testing.T) {
	const records = 2000
	// Pools are emptied by collections and kept for each processor, and refilling one would count.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, kind := range []func(*catalog.Stream){func(*catalog.Stream) {}, compacted, byBatch, plain} {
		for _, p := range paths {
			s, least := start(t, kind), uint64(math.MaxUint64)
			for range 8 { // the first fills the caches, and the race detector drops from pools at random
				step := p.prepare(s, slices.Repeat([]string{acme}, records))
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				step()
				runtime.ReadMemStats(&after)
				least = min(least, after.Mallocs-before.Mallocs)
			}
			if least > 30 {
				t.Errorf("%s: %d allocations for a batch of %d records", p.name, least, records)
			}
		}
	}
}

// BenchmarkPaths takes a batch from the bytes that arrive to the bytes that leave, checksums
// included. Its operation is one batch.
func BenchmarkPaths(b *testing.B) {
	for _, records := range []int{batchSize, 1} {
		for _, p := range paths {
			b.Run(fmt.Sprintf("%s/records=%d", p.name, records), func(b *testing.B) {
				s, values := start(b), slices.Repeat([]string{kibibyte()}, records)
				p.prepare(s, values)()
				step := p.prepare(s, values)
				b.SetBytes(int64(records * len(values[0])))
				b.ReportAllocs()
				for b.Loop() {
					if step(); p.name == "produce/signed" { // a run is admitted only once
						b.StopTimer()
						step = p.prepare(s, values)
						b.StartTimer()
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
			})
		}
	}
}

// BenchmarkBareGCM is the cipher alone, over the same records.
func BenchmarkBareGCM(b *testing.B) {
	gcm, nonce := must(cipher.NewGCM(must(aes.NewCipher(make([]byte, 32))))), make([]byte, 12)
	value := []byte(kibibyte())
	sealed, out := gcm.Seal(nil, nonce, value, nil), make([]byte, 0, 2*recordSize)
	b.Run("seal", func(b *testing.B) {
		for b.SetBytes(int64(len(value))); b.Loop(); {
			gcm.Seal(out, nonce, value, nil)
		}
	})
	b.Run("open", func(b *testing.B) {
		for b.SetBytes(int64(len(value))); b.Loop(); {
			must(gcm.Open(out, nonce, sealed, nil))
		}
	})
}
