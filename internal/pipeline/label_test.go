package pipeline

import (
	"fmt"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func labelled(value, label string) record.Record {
	r := record.Record{Key: []byte("k"), Value: []byte(value)}
	if label != "" {
		r.Headers.Add(record.HeaderLabel, []byte(label))
	}
	return r
}

func (s *site) clear(user string, clearance record.Label, rights ...record.Right) {
	s.change(catalog.Change{PutUser: &catalog.User{Name: user, Clearance: clearance}})
	s.grant(user, rights...)
}

func (s *site) alter(edit func(*catalog.Stream)) {
	stream := *s.state.Streams["quotes"]
	edit(&stream)
	s.change(catalog.Change{PutStream: &stream})
}

func (s *site) stored() (records []record.Record) {
	for _, raw := range s.batches {
		batch, _, _ := wire.CutBatch(raw)
		records = append(records, must(new(wire.Decoder).Decode(&batch, 8<<20))...)
	}
	return records
}

func TestNobodyReadsUp(t *testing.T) {
	s := start(t)
	s.clear("clerk", "internal", record.Read)
	s.clear("chief", "secret", record.Read)
	must(s.write("exchange", encode([]record.Record{labelled("a", ""), labelled("b", "Secret"), labelled("c", "internal"), labelled("d", "public")})))

	const a, b, c, d = "0:a source=exchange op=insert", "1:b source=exchange op=insert label=secret", "2:c source=exchange op=insert label=internal", "3:d source=exchange op=insert"
	s.expect("exchange", a+", "+d) // not even the owner
	s.expect("clerk", a+", "+c+", "+d)
	s.expect("chief", a+", "+b+", "+c+", "+d)

	keys := map[seal.KeyID]bool{}
	for _, r := range s.stored() {
		var e seal.Envelope
		e.Find(&r)
		keys[e.Key] = true
	}
	if len(keys) != 3 {
		t.Errorf("three labels are sealed under %d keys", len(keys))
	}
}

func TestKeyAboveTheReadersClearanceIsNotUnwrapped(t *testing.T) {
	s := start(t)
	must(s.write("exchange", encode([]record.Record{labelled("b", "secret")})))
	s.restart()
	s.expect("exchange", "")
	var e seal.Envelope
	e.Find(&s.stored()[0])
	if _, unwrapped := s.cfg.Keys.Key(e.Key); unwrapped {
		t.Error("the key is in memory")
	}
}

func TestRaisingAStreamsLabelCoversItsOldRecords(t *testing.T) {
	s := start(t)
	s.clear("chief", "secret", record.Read)
	must(s.write("exchange", encode(recordsOf("old"))))
	s.alter(func(s *catalog.Stream) { s.Label = "confidential" })
	must(s.write("exchange", encode([]record.Record{labelled("new", "public")})))

	_, err := s.release("exchange", 0)
	s.expectRefusal(err, Denied, "clearance")
	s.expect("chief", "0:old source=exchange op=insert label=confidential, 1:new source=exchange op=insert label=confidential")

	s.alter(func(s *catalog.Stream) { s.Label = "" })
	s.expect("exchange", "0:old source=exchange op=insert")
}

func TestWritingDownTakesTheRightToDeclassifyAndIsAudited(t *testing.T) {
	for _, kind := range []func(*catalog.Stream){func(*catalog.Stream) {}, plain} {
		s := start(t, kind)
		s.clear("chief", "secret", record.Insert)
		_, err := s.write("chief", encode(recordsOf("a", "b")))
		s.expectRefusal(err, Denied, "declassify")

		s.grant("chief", record.Declassify)
		must(s.write("chief", encode(recordsOf("a", "b"))))
		if got := s.reported(record.Declassified); len(got) != 1 || got[0].User != "chief" || got[0].Count != 2 || got[0].Range.To != 2 {
			t.Errorf("reported %+v", got)
		}
	}
}

func TestLabelThatCannotBeKeptIsRefused(t *testing.T) {
	s := start(t)
	_, err := s.write("exchange", encode([]record.Record{labelled("a", ""), labelled("b", "cosmic")}))
	s.expectRefusal(err, Invalid, `record 2: its header weir-label: "cosmic" is not a level`)

	for _, kind := range []func(*catalog.Stream){plain, witnessed} {
		s = start(t, kind)
		_, err = s.write("exchange", s.signRecords(labelled("b", "secret")))
		s.expectRefusal(err, Invalid, "the stream is not sealed")
	}
}

func TestLabelsOfOneStreamAreBounded(t *testing.T) {
	var labels labelsInUse
	stream := record.NewID()
	for i := range maxLabels + 1 {
		if got := labels.admit(stream, record.Label(fmt.Sprint(i))); got != (i < maxLabels) {
			t.Fatalf("label %d: admitted %v", i, got)
		}
	}
	if !labels.admit(stream, "0") || !labels.admit(record.NewID(), "new") {
		t.Error("the limit reaches a label in use, or another stream")
	}
}

func TestReadersOfOtherClearancesHaveOtherSights(t *testing.T) {
	s := start(t)
	s.clear("chief", "secret", record.Read)
	sight := func(user string) Sight { return must(s.Sight(as(user), s.state.Streams["quotes"], nil)) }
	before := sight("exchange")
	if before != sight("exchange") || before == sight("chief") {
		t.Error("a sight is not its reader's")
	}
	if s.clear("exchange", "secret"); before == sight("exchange") {
		t.Error("a sight outlives a clearance")
	}
}

func TestReadsAndWritesAreReportedByRange(t *testing.T) {
	s := start(t)
	must(s.write("exchange", encode(recordsOf(acme, acme))))
	must(s.write("exchange", encode(recordsOf(acme, `{"symbol":"HIDDEN"}`, acme))))
	must(s.release("basic", 1))
	must(s.release("basic", 5))

	if got := s.reported(record.WasWritten); len(got) != 2 || got[1].Range != (record.Range{From: 2, To: 5}) || got[1].User != "exchange" {
		t.Errorf("writes: %+v", got)
	}
	if got := s.reported(record.WasRead); len(got) != 1 || got[0].Range != (record.Range{From: 1, To: 5}) || got[0].Count != 3 || got[0].User != "basic" {
		t.Errorf("reads: %+v", got)
	}
}
