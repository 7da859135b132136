package pipeline

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

func byBatch(s *catalog.Stream) { s.Seal = catalog.SealBatch }

func (s *site) read(user string, from int64) string {
	return strings.ReplaceAll(describe(must(s.release(user, from)).Batches), " source=exchange op=insert", "")
}

func TestAReadBeginsAnywhereInABlock(t *testing.T) {
	s := start(t, byBatch)
	must(s.write("exchange", encode(recordsOf("a", "b", "c"))))
	s.alter(func(s *catalog.Stream) { s.Seal = catalog.SealRecord })
	must(s.write("exchange", encode(recordsOf("d"))))
	for from, want := range []string{"0:a, 1:b, 2:c, 3:d", "1:b, 2:c, 3:d", "2:c, 3:d", "3:d"} {
		if got := s.read("exchange", int64(from)); got != want {
			t.Errorf("from %d: %s", from, got)
		}
	}
}

func TestEachLabelHasABlockOfItsOwn(t *testing.T) {
	s := start(t, byBatch)
	s.clear("chief", "secret", record.Read)
	must(s.write("exchange", s.signRecords(labelled("a", ""), labelled("b", "secret"), labelled("c", ""), labelled("d", "secret"))))
	s.restart()
	if got := s.read("exchange", 0); got != "0:a, 2:c" {
		t.Errorf("the owner reads %s", got)
	}
	if got := s.read("chief", 0); got != "0:a, 1:b label=secret, 2:c, 3:d label=secret" {
		t.Errorf("the chief reads %s", got)
	}
	if report, err := s.verify("chief"); err != nil || report.Signed != 4 {
		t.Errorf("verify gives %+v, %v", report, err)
	}
}

func TestARunInABlockIsNotStoredAgainAfterARestart(t *testing.T) {
	s := start(t, byBatch)
	batch, _ := s.sign("a", "b")
	must(s.write("exchange", batch))
	s.now = s.now.Add(time.Second)
	s.restart()
	_, err := s.write("exchange", batch)
	s.expectRefusal(err, Invalid, "replay")
}

func TestABlockThatIsRegroupedHaltsOrIsSkipped(t *testing.T) {
	for _, regroup := range []func([]record.Record) []record.Record{
		func(r []record.Record) []record.Record { return r[1:] },
		func(r []record.Record) []record.Record { return r[:1] },
		func(r []record.Record) []record.Record { return append(r, record.Record{}) },
		func(r []record.Record) []record.Record { return append(recordsOf("planted"), r[1]) },
	} {
		s := start(t, byBatch)
		must(s.write("exchange", encode(recordsOf("a", "b"))))
		s.storeInstead(regroup(s.stored()))
		next := must(s.write("exchange", encode(recordsOf("c"))))
		if released, err := s.release("exchange", 0); CauseOf(err) != Invalid || len(released.Batches) > 0 {
			t.Errorf("got %q, %v", describe(released.Batches), err)
		}
		if s.alter(skipping); s.read("exchange", 0) != fmt.Sprintf("%d:c", next) {
			t.Errorf("skipping gives %q", s.read("exchange", 0))
		}
	}
}

func TestAPlainRecordThatLooksLikeABlockIsServed(t *testing.T) {
	lookalike := "\xf7\x01\x04" + strings.Repeat("x", 60)
	for _, kind := range []func(*catalog.Stream){witnessed, func(s *catalog.Stream) { plain(s); s.WasProtected = true }} {
		s := start(t, kind)
		batch, _ := s.sign(lookalike)
		must(s.write("exchange", batch))
		if got := s.read("exchange", 0); got != "0:"+lookalike {
			t.Errorf("got %q", got)
		}
	}
}

func TestNoBlockIsStoredThatIsTooLargeToRead(t *testing.T) {
	s := start(t, byBatch)
	stored := 0
	for count := 4000; count < 4200; count += 20 { // notes make a batch that fits too large
		batch := wire.AppendProduced(nil, wire.NoProducer, wire.Zstd, recordsOf(slices.Repeat([]string{strings.Repeat("x", 1000)}, count)...))
		s.storeInstead()
		if _, err := s.write("exchange", batch); err != nil {
			s.expectRefusal(err, TooLarge, "smaller batches")
		} else if stored++; bytes.Count(must(s.release("exchange", 0)).Batches, []byte("weir-op")) != count {
			t.Errorf("not all of %d records are read", count)
		}
	}
	if stored == 0 || stored == 10 {
		t.Errorf("%d of 10 batches were stored, so the limit is not among them", stored)
	}
}

func TestAKeyholderOpensBlocksFromAnyRecordThatIsLeft(t *testing.T) {
	s := start(t, byBatch)
	must(s.write("exchange", encode(recordsOf("a", "b", "c"))))
	must(s.write("exchange", encode(recordsOf("d", "e"))))
	stored := s.stored()
	for want, c := range map[string]struct {
		from     int64
		consumed []record.Record
	}{
		"abcde": {0, stored},
		"bcde":  {1, stored[1:]},
		"bc":    {1, stored[2:3]}, // compaction has left only the carrier
	} {
		opener, got := must(NewKeyholder(s.cfg).Opener(t.Context(), "quotes", c.from)), ""
		for _, consumed := range c.consumed {
			for _, r := range must(opener.Expand(t.Context(), 0, &consumed)) {
				got += string(must(opener.Open(t.Context(), &r)).Value)
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
