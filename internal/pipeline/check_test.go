package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func (s *site) signRecords(records ...record.Record) []byte {
	must(s.signer.Sign("quotes", run.Place{Producer: wire.NoProducer}, records))
	return encode(records)
}

func (s *site) verify(user string) (proof.Report, error) {
	return proof.Check(s.t.Context(), "quotes", func(ctx context.Context, at proof.Cursor) (proof.Page, error) {
		return s.Check(ctx, as(user), s.state.Streams["quotes"], at)
	})
}

func (s *site) receiptFor(user string, offset int64) ([]byte, error) {
	return s.Receipt(s.t.Context(), as(user), s.state.Streams["quotes"], 0, offset)
}

// storeInstead is a broker that stores other batches than it was given.
func (s *site) storeInstead(batches ...[]record.Record) {
	s.batches, s.end = nil, 0
	for _, records := range batches {
		s.store(encode(records))
	}
}

func findings(r proof.Report) string {
	var found []string
	for _, f := range r.Findings.Findings {
		found = append(found, fmt.Sprintf("%s at %d", f.Kind, f.Offset))
	}
	return strings.Join(found, ", ")
}

func TestVerifyFindsWhatABrokerDoes(t *testing.T) {
	flipped := func(r record.Record) record.Record {
		r.Value = slices.Clone(r.Value)
		r.Value[len(r.Value)-1] ^= 1
		return r
	}
	type batches = [][]record.Record
	for name, c := range map[string]struct {
		store func(r []record.Record) batches // three runs of two
		want  string
	}{
		"nothing":          {func(r []record.Record) batches { return batches{r[:2], r[2:4], r[4:]} }, ""},
		"other batches":    {func(r []record.Record) batches { return batches{r[:1], r[1:5], r[5:]} }, ""},
		"first withheld":   {func(r []record.Record) batches { return batches{r[2:]} }, "gap at 0"},
		"run withheld":     {func(r []record.Record) batches { return batches{r[:2], r[4:]} }, "gap at 2"},
		"run repeated":     {func(r []record.Record) batches { return batches{r, r[2:4]} }, "repeat at 6"},
		"runs swapped":     {func(r []record.Record) batches { return batches{r[:2], r[4:], r[2:4]} }, "reordering at 4"},
		"record withheld":  {func(r []record.Record) batches { return batches{r[:5]} }, "bad signature at 4"},
		"follower swapped": {func(r []record.Record) batches { return batches{{r[0], r[3], r[2], r[1]}, r[4:]} }, "bad signature at 0, bad signature at 1, bad signature at 2, bad signature at 3, gap at 4"},
		"altered":          {func(r []record.Record) batches { return batches{r[:5], {flipped(r[5])}} }, "bad signature at 4, bad seal at 5"},
		"planted":          {func(r []record.Record) batches { return batches{r, recordsOf("planted")} }, "bad seal at 6"},
	} {
		s := start(t, signedOnly)
		for i := range 3 {
			batch, _ := s.sign(fmt.Sprint("a", i), fmt.Sprint("b", i))
			must(s.write("exchange", batch))
		}
		s.storeInstead(c.store(s.stored())...)
		s.restart()
		if got := must(s.verify("exchange")); findings(got) != c.want || got.OK != (c.want == "") || got.Records != s.end || got.OK && got.Signed != 6 {
			t.Errorf("%s: found %q in %+v\nwant %q", name, findings(got), got.Counts, c.want)
		}
	}
}

func TestVerifyChecksCompactedRecordsAlone(t *testing.T) {
	s := start(t, compacted)
	batch, _ := s.sign("a", "b", "c", "d", "e")
	must(s.write("exchange", batch))
	must(s.write("exchange", encode(recordsOf("unsigned"))))
	r := s.stored()
	s.storeInstead([]record.Record{r[1], r[4], r[5]})
	if got := must(s.verify("exchange")); !got.OK || got.GapsChecked || got.Signed != 2 || got.Unsigned != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestSignatureOutlivesItsKeysRevocationButNotItsRemoval(t *testing.T) {
	s := start(t)
	batch, _ := s.sign("a")
	must(s.write("exchange", batch))
	s.change(catalog.Change{PutUser: s.state.Users["exchange"].WithKeysRevoked(s.now)})
	if got := must(s.verify("exchange")); got.Signed != 1 {
		t.Errorf("revoked: %+v", got)
	}
	s.clear("exchange", "")
	if got := must(s.verify("exchange")); got.Signed != 0 || got.Unproven != 1 {
		t.Errorf("removed: %+v", got)
	}
}

func TestEveryKindOfRecordHasAReceipt(t *testing.T) {
	records := func() []record.Record {
		return []record.Record{
			keyed("k", `{"op":"u","before":{},"after":{}}`, "h", "1", "h", ""), keyed("k", "", "why", "gone"),
			keyed("", `{"op":"c","after":{}}`, record.HeaderLabel, "Public"), {Value: []byte(`{"op":"c","after":{}}`)},
			keyed("k", `{"op":"u","after":{}}`, record.HeaderOp, "update"),
		}
	}
	for name, kind := range map[string]func(*catalog.Stream){
		"sealed": signedOnly, "compacted": compacted, "witnessed": witnessed,
		"sealed keys": func(s *catalog.Stream) { s.SealKeys = true },
		"debezium":    func(s *catalog.Stream) { s.Payload.Envelope = catalog.Debezium },
	} {
		s := start(t, kind)
		must(s.write("exchange", s.signRecords(records()...)))
		for i, want := range records() {
			got := must(proof.Verify(must(s.receiptFor("exchange", int64(i))), sourceKey().Public()))
			if got.Source != "exchange" || got.Number != uint64(i) || got.Op != string(must(want.Op()).Name()) ||
				fmt.Sprintf("%#v %#v", got.Key, got.Value) != fmt.Sprintf("%#v %#v", want.Key, want.Value) {
				t.Errorf("%s, record %d: %+v", name, i, got)
			}
		}
	}
}

func TestProofIsOnlyForThoseWhoMayReadAllOfIt(t *testing.T) {
	s := start(t)
	must(s.write("exchange", s.signRecords(labelled(acme, ""), labelled(acme, "secret"))))
	must(s.write("exchange", encode(recordsOf(acme))))
	s.clear("chief", "secret", record.Read)
	must(s.receiptFor("exchange", 0))
	must(s.receiptFor("chief", 1))
	must(s.verify("chief"))

	for _, c := range []struct {
		user   string
		offset int64
		says   string
	}{{"outsider", 0, ""}, {"basic", 0, "policy hides"}, {"exchange", 1, "clearance"}} {
		_, err := s.receiptFor(c.user, c.offset)
		s.expectRefusal(err, Denied, c.says)
		_, err = s.verify(c.user)
		s.expectRefusal(err, Denied, c.says)
	}
	_, err := s.receiptFor("exchange", 2)
	s.expectRefusal(err, Invalid, "did not sign it")
	_, err = s.receiptFor("exchange", 3)
	s.expectRefusal(err, Invalid, "has no offset 3")
}

func TestRunsThatCompactionCutShortAreUnprovenAndNotJoined(t *testing.T) {
	s := start(t)
	for range 2 {
		batch, _ := s.sign("a", "b", "c")
		must(s.write("exchange", batch))
	}
	r := s.stored()
	s.storeInstead(r[:2], r[5:])
	s.alter(func(s *catalog.Stream) { s.WasCompacted = true })
	if got := must(s.verify("exchange")); !got.OK || got.Unproven != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestSubscriberGetsProofsOfASourceThatIsGoneAndUnwrapsNothingAboveItsClearance(t *testing.T) {
	s := start(t)
	must(s.write("exchange", s.signRecords(labelled("a", ""), labelled("b", "secret"))))
	s.clear("exchange", "")
	s.restart()
	released := must(s.Release(t.Context(), Read{Caller: as("exchange"), Stream: s.state.Streams["quotes"], Batches: s.batches[0], Limit: 1 << 20, Proofs: true}))
	var e seal.Envelope
	e.Find(&s.stored()[1])
	if _, unwrapped := s.cfg.Keys.Key(e.Key); unwrapped || strings.Count(describe(released.Batches), "proof=") != 1 {
		t.Errorf("unwrapped %v, and released %q", unwrapped, describe(released.Batches))
	}
}
