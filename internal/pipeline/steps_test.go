package pipeline

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/pipeline/replay"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// Each step prepares for one run of records, and returns the work to measure.
var steps = []struct {
	name    string
	prepare func(s *site, records []record.Record) func()
}{
	{"sign", func(s *site, records []record.Record) func() {
		return func() {
			records[0].Headers.Reset()
			must(s.signer.Sign("quotes", run.Place{Producer: wire.NoProducer}, records))
		}
	}},
	{"verify", func(s *site, records []record.Record) func() {
		a := s.admitterOf(records)
		must(s.signer.Sign("quotes", run.Place{Producer: wire.NoProducer}, records))
		return func() {
			var r run.Run
			sessionHeader, runHeader := signatureHeaders(&records[0])
			must(0, r.Parse(runHeader))
			must(0, a.verifier.Verify(must(a.session(sessionHeader)).Session, &r, "quotes", records))
		}
	}},
	{"replay check", func(s *site, records []record.Record) func() {
		r := replay.Run{Source: "exchange", Run: run.Run{Signed: s.now.UnixMilli(), Count: uint32(len(records)), Attempt: 1, Bound: true}}
		return func() {
			var ticket replay.Ticket
			if s.replays.Claim(&ticket, &r, false).Answer != replay.Fresh {
				panic("a new run is not fresh")
			}
			s.replays.Settle(&ticket, Stored, int64(r.First))
			r.First += uint64(r.Count)
		}
	}},
	{"authorize", func(s *site, records []record.Record) func() {
		a := s.admitterOf(records)
		return func() {
			must(0, a.mayWriteAtAll())
			must(0, a.judge(records, a.Caller))
		}
	}},
	{"seal", func(s *site, records []record.Record) func() {
		var sealer seal.Sealer
		stream, note := s.state.Streams["quotes"].ID, seal.Note{Op: record.OpInsert, Source: []byte("exchange")}
		return func() {
			key := must(s.cfg.Keys.StreamKey(s.t.Context(), stream, "", len(records)))
			sealer.Begin(0)
			for i := range records {
				sealer.Seal(key, &records[i], &note)
			}
		}
	}},
	{"open", func(s *site, records []record.Record) func() {
		must(s.write("exchange", encode(records)))
		must(s.write("exchange", encode(records)))
		stored, b, finder, turn := s.stored(), s.takeBench(), keyFinder{keys: s.cfg.Keys}, 0
		from := shelf{s.Pipeline, b, s.state.Streams["quotes"], 0, finder.find}
		return func() { // two batches in turn, so that each needs its subkey derived
			turn = len(records) - turn
			for i := range records {
				var o opened
				must(0, from.open(s.t.Context(), &stored[turn+i], &o))
			}
		}
	}},
}

func (s *site) admitterOf(records []record.Record) *admitter {
	w := Write{Caller: as("exchange"), Stream: s.state.Streams["quotes"]}
	return &admitter{Pipeline: s.Pipeline, bench: s.takeBench(), Write: w, admission: new(Admission), records: records}
}

// BenchmarkSteps gives each step's cost for one record of 1 KiB, by the length of its run.
func BenchmarkSteps(b *testing.B) {
	for _, step := range steps {
		for _, length := range []int{1, 100, 1000} {
			b.Run(fmt.Sprintf("%s/run=%d", step.name, length), func(b *testing.B) {
				work := step.prepare(start(b), recordsOf(slices.Repeat([]string{quote(1024)}, length)...))
				work() // pays for the session and the key
				for b.Loop() {
					work()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*length), "ns/record")
			})
		}
	}
}
