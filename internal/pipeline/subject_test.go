package pipeline

import (
	"bytes"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func bySubject(field string) func(*catalog.Stream) {
	return func(s *catalog.Stream) { s.Subject = field }
}

func keyed(key, value string, headers ...string) record.Record {
	r := record.Record{Key: []byte(key), Value: []byte(value)}
	if value == "" {
		r.Value = nil
	}
	for ; len(headers) > 0; headers = headers[2:] {
		r.Headers.Add(headers[0], []byte(headers[1]))
	}
	return r
}

// keyPattern names each stored record's key by a letter, in order of appearance.
func (s *site) keyPattern() (pattern string) {
	letters := map[seal.KeyID]rune{}
	for _, r := range s.stored() {
		var e seal.Envelope
		if e.Find(&r); letters[e.Key] == 0 {
			letters[e.Key] = 'a' + rune(len(letters))
		}
		pattern += string(letters[e.Key])
	}
	return pattern
}

func TestEachSubjectHasItsOwnKey(t *testing.T) {
	debezium := func(s *catalog.Stream) { s.Subject, s.Payload.Envelope = "id", catalog.Debezium }
	for _, c := range []struct {
		stream  func(*catalog.Stream)
		records []record.Record
		want    string
	}{
		{bySubject("who.id"), []record.Record{keyed("1", `{"who":{"id":7}}`), keyed("2", `{"who":{"id":"8"}}`), keyed("3", `{"who":{"id":"\u0037"}}`), keyed("1", "")}, "abac"},
		{bySubject("key"), []record.Record{keyed("x", "1"), keyed("y", "2"), keyed("x", "")}, "aba"},
		{bySubject("key.id"), []record.Record{keyed(`{"id":1,"n":1}`, "1"), keyed(`{"id":1,"n":2}`, "2"), keyed(`{"id":2}`, "3")}, "aab"},
		{bySubject("header:who"), []record.Record{keyed("1", "1", "who", "x"), keyed("1", "2", "who", "y"), keyed("2", "3", "who", "x")}, "aba"},
		{debezium, []record.Record{keyed("1", `{"op":"c","before":null,"after":{"id":1}}`), keyed("2", `{"op":"c","after":{"id":2}}`), keyed("1", `{"op":"d","before":{"id":1},"after":null}`)}, "aba"},
	} {
		s := start(t, c.stream)
		must(s.write("exchange", encode(c.records)))
		if got := s.keyPattern(); got != c.want {
			t.Errorf("by %q: keys %s, want %s", s.state.Streams["quotes"].Subject, got, c.want)
		}
		s.restart()
		if batch, _, _ := wire.CutBatch(must(s.release("exchange", 0)).Batches); int(batch.Count) != len(c.records) {
			t.Errorf("%d of %d records open", batch.Count, len(c.records))
		}
	}
}

func TestRecordThatErasureWouldMissIsRefused(t *testing.T) {
	s := start(t, bySubject("id"))
	for value, says := range map[string]string{
		`{"name":"x"}`:     "names no subject",
		`{"id":null}`:      "names no subject",
		`{"id":""}`:        "names no subject",
		`{"id":7.0}`:       "whole number",
		`{"id":[7]}`:       "whole number",
		`{"id":1,"id":2}`:  "ambiguous",
		`{"id":1, "ID":2}`: "ambiguous",
		`id=7`:             "not JSON",
	} {
		_, err := s.write("exchange", encode(recordsOf(`{"id":1}`, value)))
		s.expectRefusal(err, Invalid, says)
	}
}

func TestSealedRecordKeysAreHiddenAndStable(t *testing.T) {
	s := start(t, func(s *catalog.Stream) { s.SealKeys = true })
	records := []record.Record{keyed("customer-1", "a"), keyed("customer-2", "b"), keyed("", "c"), {Value: []byte("d")}}
	must(s.write("exchange", encode(records)))
	if err := s.cfg.Keys.Rotate(t.Context(), s.state.Streams["quotes"].ID); err != nil {
		t.Fatal(err)
	}
	s.restart()
	records = append(records, keyed("customer-1", "", "why", "gone"))
	must(s.write("exchange", encode(records[4:])))

	stored := s.stored()
	if s.keyPattern() != "aaaab" || !bytes.Equal(stored[0].Key, stored[4].Key) || bytes.Equal(stored[0].Key, stored[1].Key) || stored[3].Key != nil || stored[4].Value != nil {
		t.Errorf("under the keys %s, compaction would go wrong over %x and %x", s.keyPattern(), stored[0].Key, stored[4].Key)
	}
	if bytes.Contains(bytes.Join(s.batches, nil), []byte("customer")) {
		t.Error("the broker sees a key")
	}
	for rest := must(s.release("exchange", 0)).Batches; len(rest) > 0; {
		var batch wire.Batch
		batch, rest, _ = wire.CutBatch(rest)
		for _, r := range must(new(wire.Decoder).Decode(&batch, 1<<20)) {
			if want := records[r.Offset].Key; !bytes.Equal(r.Key, want) || (r.Key == nil) != (want == nil) {
				t.Errorf("offset %d has the key %q", r.Offset, r.Key)
			}
		}
	}

	other := start(t, func(s *catalog.Stream) { s.SealKeys = true })
	if must(other.write("exchange", encode(records[:1]))); bytes.Equal(other.stored()[0].Key, stored[0].Key) {
		t.Error("the broker can link a key across streams")
	}
}
