package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

var (
	secret = [KeySize]byte([]byte("0123456789abcdef0123456789abcdef"))
	stream = record.ID([]byte("stream-id-16byte"))
	key    = NewKey(KeyID([]byte("key-id-8")), stream, "secret:finance", secret)
	note   = Note{Op: record.OpUpdate, Admitted: 1_700_000_000, Source: []byte("exchange"), Proof: []byte{2}}
)

const partition = 3

func headers(pairs ...string) (h record.Headers) {
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], []byte(pairs[i+1]))
	}
	return h
}

// originals are the records of testdata/v1.batch. The last is witnessed, and the others sealed.
var originals = []record.Record{
	{Offset: 0, Key: []byte("ACME"), Value: []byte(`{"price":101.25}`), Headers: headers("trace", "a", "trace", "b")},
	{Offset: 1, Key: []byte{}, Value: []byte{}},
	{Offset: 2, Value: []byte("no key")},
	{Offset: 3, Key: []byte("ACME"), Headers: headers("why", "delisted")},
	{Offset: 4, Key: []byte("INIT"), Value: []byte("in the clear"), Headers: headers("trace", "c")},
}

func clone(r record.Record) record.Record {
	r.Key, r.Value, r.Headers.Encoded = bytes.Clone(r.Key), bytes.Clone(r.Value), append([]byte(nil), r.Headers.Encoded...)
	return r
}

func sealAll() (stored []record.Record) {
	var s Sealer
	s.Begin(partition)
	for i := range originals[:4] {
		stored = append(stored, clone(s.Seal(key, &originals[i], &note)))
	}
	return append(stored, clone(s.Witness(key, &originals[4], &note)))
}

func open(k *Key, in record.ID, at int32, stored record.Record) (record.Record, Note, error) {
	var (
		e Envelope
		o Opener
		n Note
	)
	if !e.Find(&stored) || e.Key != k.ID() {
		return record.Record{}, n, ErrInvalid
	}
	o.Begin(in, at)
	r, err := o.Open(k, &e, &stored, &n)
	return clone(r), n, err
}

func checkOpens(t *testing.T, stored []record.Record) {
	t.Helper()
	if len(stored) != len(originals) {
		t.Fatalf("%d records", len(stored))
	}
	for i, want := range originals {
		if got, gotNote, err := open(key, stream, partition, stored[i]); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotNote, note) {
			t.Errorf("got %+v with %+v and %v, want %+v", got, gotNote, err, want)
		}
	}
}

func TestSealedRecordsOpenAsTheyWere(t *testing.T) { checkOpens(t, sealAll()) }

func TestVersion1StillOpens(t *testing.T) {
	golden, err := os.ReadFile("testdata/v1.batch")
	if err != nil {
		t.Fatal(err)
	}
	_, stored, err := new(wire.Decoder).DecodeProduced(golden, len(golden))
	if err != nil {
		t.Fatal(err)
	}
	checkOpens(t, stored)
}

func TestATombstoneStaysNullAndHidesItsHeaders(t *testing.T) {
	if tombstone := sealAll()[3]; tombstone.Value != nil || string(tombstone.Key) != "ACME" || bytes.Contains(tombstone.Headers.Encoded, []byte("delisted")) {
		t.Errorf("it is stored as %+v", tombstone)
	}
}

func TestNoFlippedBitOpens(t *testing.T) {
	for i, stored := range sealAll() {
		for _, field := range [][]byte{stored.Key, stored.Value, stored.Headers.Encoded} {
			for bit := range 8 * len(field) {
				field[bit/8] ^= 1 << (bit % 8)
				if _, _, err := open(key, stream, partition, stored); err == nil {
					t.Fatalf("record %d opened with bit %d of %q flipped", i, bit, field)
				}
				field[bit/8] ^= 1 << (bit % 8)
			}
		}
	}
}

func TestARecordOpensOnlyWhereItWasSealed(t *testing.T) {
	other := record.ID{1}
	for i, stored := range sealAll() {
		rekeyed := stored
		if rekeyed.Key = nil; stored.Key == nil {
			rekeyed.Key = []byte{}
		}
		for name, attempt := range map[string]func() (record.Record, Note, error){
			"another partition": func() (record.Record, Note, error) { return open(key, stream, partition+1, stored) },
			"another stream":    func() (record.Record, Note, error) { return open(key, other, partition, stored) },
			"that stream's header": func() (record.Record, Note, error) {
				return open(NewKey(key.id, other, key.label, secret), other, partition, stored)
			},
			"another label": func() (record.Record, Note, error) {
				return open(NewKey(key.id, stream, "", secret), stream, partition, stored)
			},
			"another record key": func() (record.Record, Note, error) { return open(key, stream, partition, rekeyed) },
		} {
			if _, _, err := attempt(); !errors.Is(err, ErrInvalid) {
				t.Errorf("record %d, under %s: %v", i, name, err)
			}
		}
	}
}

func TestOneKindOfEnvelopeCannotPassForAnother(t *testing.T) {
	stored := sealAll()
	value, tombstone := stored[0], stored[3]
	var inHeader []byte
	for _, inHeader = range tombstone.Headers.All() {
	}
	var carried record.Headers
	carried.Add(record.HeaderSeal, value.Value)
	for name, r := range map[string]record.Record{
		"a value made a tombstone":  {Key: value.Key, Headers: carried},
		"a tombstone made a value":  {Key: tombstone.Key, Value: inHeader},
		"a tombstone given a value": {Key: tombstone.Key, Value: []byte("planted"), Headers: tombstone.Headers},
		"a witnessed value deleted": {Key: stored[4].Key, Headers: stored[4].Headers},
		"a log entry":               {Key: []byte("catalog"), Value: key.SealEntry([]byte("catalog"), note.append(nil))},
	} {
		for _, at := range []int32{0, partition} {
			if _, _, err := open(key, stream, at, r); !errors.Is(err, ErrInvalid) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestAnEntryOpensOnlyInItsContext(t *testing.T) {
	var e Envelope
	if !e.Parse(key.SealEntry([]byte("catalog 7"), []byte("entry"))) {
		t.Fatal("it is no envelope")
	}
	if got, err := key.OpenEntry([]byte("catalog 7"), &e); err != nil || string(got) != "entry" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := key.OpenEntry([]byte("catalog 8"), &e); !errors.Is(err, ErrInvalid) {
		t.Errorf("in another context: %v", err)
	}
}

// This follows docs/formats.md with nothing but the standard library.
func TestTheEnvelopeIsHKDFAndGCMAsSpecified(t *testing.T) {
	envelope := sealAll()[2].Value
	subkey, _ := hkdf.Expand(sha256.New, secret[:], "weir seal v1"+string(envelope[11:27]), 32)
	block, _ := aes.NewCipher(subkey)
	gcm, _ := cipher.NewGCM(block)
	binding := string(envelope[:28]) + "stream-id-16byte" + "\x00\x00\x00\x03" + "\x1csecret:finance" + "\x01"
	got, err := gcm.Open(nil, []byte{11: 2}, envelope[28:], []byte(binding))
	if want := "\x02\x65\x53\xf1\x00" + "\x10exchange" + "\x02\x02" + "\x00" + "no key"; err != nil || string(got) != want || string(envelope[:11]) != "\xf7\x01\x01key-id-8" {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestNoTwoRecordsShareASaltAndCounter(t *testing.T) {
	var s Sealer
	seen, other := map[string]bool{}, NewKey(KeyID{9}, stream, "", secret)
	for range 50 {
		s.Begin(partition)
		for _, k := range []*Key{key, key, other, key} {
			var e Envelope
			e.Parse(s.Seal(k, &originals[0], &note).Value)
			seen[fmt.Sprint(e.salt, e.counter)] = true
		}
	}
	if len(seen) != 200 {
		t.Errorf("200 records used %d nonces", len(seen))
	}
}

func TestSealingAddsAtMost64BytesProvenanceAside(t *testing.T) {
	bare := Note{Op: record.OpInsert}
	for _, r := range originals {
		var s Sealer
		s.Begin(0)
		var stored record.Record
		for range 1000 {
			stored = s.Seal(key, &r, &bare)
		}
		size := func(r record.Record) int {
			return len(wire.AppendProduced(nil, wire.NoProducer, 0, []record.Record{r}))
		}
		if added := size(stored) - size(r) - len(bare.append(nil)[1:]); added > 64 {
			t.Errorf("%d bytes were added to %+v", added, r)
		}
	}
}

func TestAKeyNeverPrintsItsSecret(t *testing.T) {
	if text := fmt.Sprintf("%v %+v %#v", key, *key, *key); strings.Contains(text, "0123456789") || strings.Contains(text, "48 49 50") || strings.Contains(text, "0x30, 0x31") {
		t.Error(text)
	}
}

func FuzzOpen(f *testing.F) {
	for _, r := range sealAll() {
		f.Add(r.Key, r.Value, r.Headers.Count, r.Headers.Encoded)
	}
	f.Fuzz(func(t *testing.T, k, value []byte, count int, encoded []byte) {
		stored := record.Record{Key: k, Value: value, Headers: record.Headers{Count: count, Encoded: encoded}}
		if !stored.Headers.Valid() {
			return
		}
		got, _, err := open(key, stream, partition, stored)
		for _, r := range originals {
			if r.Offset = 0; err != nil || reflect.DeepEqual(got, r) {
				return
			}
		}
		t.Errorf("opened %+v, which was never sealed", got)
	})
}
