package pipeline

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	acme, globex = `{"symbol":"ACME","trader":"t"}`, `{"symbol":"GLOBEX"}`
	masked       = `{"symbol":"ACME","trader":"***"}`
	fromExchange = " source=exchange op=insert"
)

// rewrite edits a stored batch's records, and mends its checksum as a broker would.
func (s *site) rewrite(i int, edit func([]record.Record) []record.Record) {
	b, _, _ := wire.CutBatch(s.batches[i])
	w := wire.NewBatchWriter(nil, b.Header)
	for _, r := range edit(must(new(wire.Decoder).Decode(&b, math.MaxInt32))) {
		w.Add(&r)
	}
	s.batches[i] = w.Finish()
}

func TestAFilterKeepsOffsetsAndSendsNoEmptyBatch(t *testing.T) {
	s := start(t)
	for _, values := range [][]string{{globex}, {globex, acme, "<private>", globex}, {globex, globex}} {
		must(s.write("exchange", encode(recordsOf(values...))))
	}
	released := must(s.release("basic", 0))
	b, rest, _ := wire.CutBatch(released.Batches)
	if got := describe(released.Batches); got != "2:"+masked+fromExchange || len(rest) > 0 || b.NextOffset() != 5 || released.Shown != 5 || released.Next != 7 {
		t.Errorf("got %s in %+v, shown to %d, read to %d", got, b.Header, released.Shown, released.Next)
	}
	if events := s.reported(record.Withheld); len(events) != 1 || events[0].Count != 1 || strings.Contains(events[0].Reason, "<private>") {
		t.Errorf("it reported %v", events)
	}
	if inside := must(s.release("basic", 3)); len(inside.Batches) > 0 || inside.Next != 7 {
		t.Errorf("from inside the batch: %s, read to %d", describe(inside.Batches), inside.Next)
	}
}

func TestAReadUnderRulesThatIsOutOfTimeGetsOnAndLosesNothing(t *testing.T) {
	s := start(t)
	must(s.write("exchange", encode(recordsOf(acme, globex, acme))))
	for offset, want := range []string{"0:" + masked + fromExchange, "", "2:" + masked + fromExchange} {
		released := must(s.Release(t.Context(), Read{
			Caller: as("basic"), Stream: s.state.Streams["quotes"], From: int64(offset), Batches: s.batches[0], Limit: math.MaxInt, Until: time.Unix(1, 0),
		}))
		if got := describe(released.Batches); got != want || released.Next != int64(offset)+1 || !released.Full {
			t.Errorf("from %d: got %q, read to %d", offset, got, released.Next)
		}
	}
}

func TestRecordsOpenWithoutTheirNeighbours(t *testing.T) {
	s := start(t, compacted)
	batch, _ := s.sign("a", "b", "c")
	must(s.write("exchange", batch))
	must(s.write("exchange", encode(withHeader(nil, "why", "gone"))))
	s.rewrite(0, func(r []record.Record) []record.Record { return r[1:2] })
	s.expect("exchange", "1:b"+fromExchange+", 3: why=gone source=exchange op=delete")

	s.restart()
	_, err := s.write("exchange", batch)
	s.expectRefusal(err, Invalid, "replay")
}

func TestATamperedRecordHaltsItsPartitionOrIsSkippedByChoice(t *testing.T) {
	elsewhere := start(t)
	must(elsewhere.write("exchange", encode(recordsOf("foreign"))))
	_, foreign, _ := new(wire.Decoder).DecodeProduced(elsewhere.batches[0], math.MaxInt32)

	for name, tamper := range map[string]func(*record.Record){
		"a flipped bit":      func(r *record.Record) { r.Value[len(r.Value)-1] ^= 1 },
		"another record key": func(r *record.Record) { r.Key = []byte("other") },
		"an unknown key":     func(r *record.Record) { r.Value = foreign[0].Value },
		"plaintext":          func(r *record.Record) { r.Value, r.Headers = []byte("planted"), record.Headers{} },
		"a tombstone":        func(r *record.Record) { r.Value, r.Headers = nil, record.Headers{} },
	} {
		for _, kind := range []func(*catalog.Stream){signedOnly, witnessed} {
			for _, onInvalid := range []catalog.OnInvalid{catalog.Halt, catalog.Skip} {
				s := start(t, kind, func(s *catalog.Stream) { s.OnInvalid = onInvalid })
				batch, _ := s.sign("a", "b", "c")
				must(s.write("exchange", batch))
				s.rewrite(0, func(r []record.Record) []record.Record { tamper(&r[1]); return r })

				released, err := s.release("exchange", 0)
				want, next := "0:a"+fromExchange+", 2:c"+fromExchange, int64(3)
				if onInvalid == catalog.Halt {
					want, next = "0:a"+fromExchange, 1
					s.expectRefusal(err, Invalid, "halts at offset 1")
				}
				b, _, _ := wire.CutBatch(released.Batches)
				if got := describe(released.Batches); got != want || b.NextOffset() != next || len(s.reported(record.InvalidRecord)) != 1 {
					t.Errorf("%s, %s: got %q up to %d, and the events %v", name, onInvalid, got, b.NextOffset(), s.events)
				}
				if past := describe(must(s.release("exchange", 2)).Batches); past != "2:c"+fromExchange {
					t.Errorf("%s: a reader that steps over it gets %q", name, past)
				}
			}
		}
	}
}

func TestAKeyThatCannotBeFetchedSkipsNothing(t *testing.T) {
	s := start(t, skipping)
	reader := s.Pipeline // a replica that has not seen the key
	s.restart()
	must(s.write("exchange", encode(recordsOf("a"))))
	s.Pipeline = reader

	s.keysLog.down.Store(true)
	released, err := s.release("exchange", 0)
	if s.expectRefusal(err, Fault, "offset 0"); released.Next != 0 {
		t.Errorf("it read on to %d", released.Next)
	}
	s.keysLog.down.Store(false)
	s.expect("exchange", "0:a"+fromExchange)
}

func TestPlaintextIsServedOnlyFromBeforeTheBoundary(t *testing.T) {
	s := start(t, skipping, func(s *catalog.Stream) { s.Unprotected = []catalog.Period{{To: []int64{3}}} })
	lookalike := "\xf7\x01\x01" + strings.Repeat("x", 60)
	s.store(encode(recordsOf("old", strings.ReplaceAll(lookalike, "x", "\x01"))))
	must(s.write("exchange", encode(recordsOf("sealed early"))))
	s.store(encode(recordsOf("planted")))
	const unauthenticated = " unauthenticated=true op=insert"
	s.expect("exchange", "0:old"+unauthenticated+", 1:"+strings.ReplaceAll(lookalike, "x", "\x01")+unauthenticated+", 2:sealed early"+fromExchange)
}

func TestAbortedRecordsAreLeftOutAndCommittedOnesNever(t *testing.T) {
	transactions := func(kind func(*catalog.Stream)) *site {
		s := start(t, kind)
		for _, commit := range []bool{false, true} {
			h := wire.Header{Attributes: 0x10, Producer: wire.Producer{ID: 7}}
			w := wire.NewBatchWriter(nil, h)
			w.Add(&withHeader([]byte(acme), "weir-op", "insert")[0])
			must(s.write("exchange", w.Finish()))
			s.store(wire.AppendMarker(nil, h, wire.Marker{Commit: commit}))
		}
		return s
	}
	aborted := Aborted{Producer: 7}
	s := transactions(func(*catalog.Stream) {})
	s.expect("exchange", "1:marker, 2:"+acme+fromExchange+", 3:marker", aborted)
	s.expect("basic", "2:"+masked+fromExchange, aborted)
	s.expect("basic", "0:"+masked+fromExchange+", 2:"+masked+fromExchange)

	const unauthenticated = " unauthenticated=true op=insert"
	transactions(plain).expect("exchange", "0:"+acme+unauthenticated+", 1:marker, 2:"+acme+unauthenticated+", 3:marker", aborted)
}

func TestAControlRecordSmugglesNothing(t *testing.T) {
	s := start(t)
	s.store(wire.AppendMarker(nil, wire.Header{}, wire.Marker{Commit: true}))
	s.rewrite(0, func(r []record.Record) []record.Record {
		r[0].Value = append(r[0].Value, "planted"...)
		r[0].Headers = withHeader(nil, "planted", "planted")[0].Headers
		return r
	})
	if released := must(s.release("exchange", 0)); describe(released.Batches) != "0:marker" || bytes.Contains(released.Batches, []byte("planted")) {
		t.Errorf("released %q", released.Batches)
	}
}

func TestAReadStopsAtItsLimitButAlwaysGivesOneBatch(t *testing.T) {
	s := start(t)
	for range 3 {
		must(s.write("exchange", encode(recordsOf(strings.Repeat("v", 1000)))))
	}
	stored := slices.Concat(s.batches...)
	for _, c := range []struct {
		limit, first int
		next         int64
	}{{1, math.MaxInt, 1}, {1, 1, 0}, {2500, 0, 2}, {9000, 0, 2}} {
		released := must(s.Release(t.Context(), Read{
			Caller: as("exchange"), Stream: s.state.Streams["quotes"], Batches: stored[:len(stored)-1], Limit: c.limit, FirstLimit: c.first,
		}))
		if got := strings.Count(describe(released.Batches), "source="); released.Next != c.next || int64(got) != c.next {
			t.Errorf("%+v: %d records, read to %d", c, got, released.Next)
		}
	}
}

func FuzzRelease(f *testing.F) {
	s := start(f, skipping)
	must(s.write("exchange", encode(recordsOf(acme))))
	f.Add(s.batches[0][61:])
	f.Add(encode(recordsOf(acme))[61:])
	f.Fuzz(func(t *testing.T, body []byte) {
		w := wire.NewBatchWriter(nil, wire.Header{})
		w.Add(&record.Record{Key: []byte("k"), Value: body})
		s.t, s.events, s.batches = t, nil, [][]byte{w.Finish(), body}
		released, _ := s.release("basic", 0)
		if got := describe(released.Batches); got != "" && !strings.HasSuffix(got, ":"+masked+fromExchange) {
			t.Errorf("released %q", got)
		}
	})
}
