package block

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	partition = 3
	limit     = 1 << 20
)

var (
	writeGolden = flag.Bool("write-golden", false, "write testdata/v1.batch, which must not exist")

	stream = record.ID([]byte("stream-id-16byte"))
	keys   = []*seal.Key{
		seal.NewKey(seal.KeyID([]byte("key-id-0")), stream, "", [32]byte([]byte("0123456789abcdef0123456789abcdef"))),
		seal.NewKey(seal.KeyID([]byte("key-id-1")), stream, "secret", [32]byte([]byte("fedcba9876543210fedcba9876543210"))),
	}
)

type entry struct {
	key    int
	record record.Record
	note   seal.Note
}

func traced(value string) (h record.Headers) {
	h.Add("trace", []byte(value))
	h.Add("trace", nil)
	return h
}

func noted(op record.Op, source string, proof ...byte) seal.Note {
	return seal.Note{Op: op, Admitted: 1_700_000_000, Source: []byte(source), Proof: proof}
}

// originals are the records of testdata/v1.batch.
var originals = []entry{
	{0, record.Record{Offset: 0, Timestamp: 1000, Key: []byte("ACME"), Value: []byte(`{"price":101.25}`), Headers: traced("a")}, noted(record.OpInsert, "exchange", 1, 7)},
	{0, record.Record{Offset: 1, Timestamp: 1005, Key: []byte{}, Value: []byte{}}, noted(record.OpUpdate, "exchange", 2)},
	{1, record.Record{Offset: 2, Timestamp: 990, Value: []byte("no key")}, noted(record.OpInsert, "relayed")},
	{0, record.Record{Offset: 3, Timestamp: 1005, Key: []byte("ACME"), Headers: traced("b")}, noted(record.OpDelete, "exchange")},
	{1, record.Record{Offset: 4, Timestamp: 1010}, noted(record.OpDelete, "relayed")},
}

func write(w *Writer, entries []entry) []byte {
	var sealer seal.Sealer
	sealer.Begin(partition)
	w.Begin(0)
	for i := range entries {
		w.Add(keys[entries[i].key], &entries[i].record, &entries[i].note)
	}
	h := wire.Header{LastOffsetDelta: int32(len(entries) - 1), Producer: wire.NoProducer}
	h.SetCodec(wire.Zstd)
	out := wire.NewBatchWriter(nil, h)
	w.Seal(&sealer, &out)
	return out.Finish()
}

func decode(t testing.TB, encoded []byte) (wire.Header, []record.Record) {
	batch, records, err := new(wire.Decoder).DecodeProduced(encoded, limit)
	if err != nil {
		t.Fatal(err)
	}
	return batch.Header, records
}

func read(r *Reader, at int32, h wire.Header, stored []record.Record) (entries []entry, err error) {
	var opener seal.Opener
	opener.Begin(stream, at)
	if stored, err = r.Unpack(&h, stored, limit); err != nil {
		return nil, err
	}
	for i := range stored {
		e := entry{key: slices.IndexFunc(keys, func(k *seal.Key) bool { return k.ID() == r.At(stored[i].Offset).Key() })}
		if e.key < 0 {
			return nil, seal.ErrInvalid
		}
		if err := r.Open(&opener, keys[e.key], &stored[i], &e.record, &e.note); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func expect(t *testing.T, r *Reader, encoded []byte, want []entry) {
	t.Helper()
	h, stored := decode(t, encoded)
	if got, err := read(r, partition, h, stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestVersion1StillOpens(t *testing.T) {
	const path = "testdata/v1.batch"
	if _, err := os.Stat(path); *writeGolden && err != nil {
		if err := os.WriteFile(path, write(new(Writer), originals), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, new(Reader), golden, originals)
}

func TestRandomBatchesOpenAsTheyWere(t *testing.T) {
	var (
		w Writer
		r Reader
	)
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		entries := make([]entry, 1+random.IntN(300))
		for i := range entries {
			e := &entries[i]
			*e = originals[random.IntN(len(originals))]
			e.record.Offset, e.record.Timestamp = int64(i), random.Int64N(1000)
			if random.IntN(2) == 0 {
				e.record.Value = fmt.Appendf(nil, "%0*d", random.IntN(300), random.Uint64())
			}
		}
		expect(t, &r, write(&w, entries), entries)
	}
}

// This follows docs/formats.md.
func TestTheBrokerSeesOnlyTimestampsAndLayouts(t *testing.T) {
	_, stored := decode(t, write(new(Writer), originals))
	layouts := map[int]string{3: "\x05\x69\x00\x02\x01\x01", 4: "\x05\x24\x02\x01\x01\x01"}
	for i, r := range stored {
		if r.Timestamp != originals[i].record.Timestamp || r.Headers.Count > 0 || bytes.Contains(r.Value, []byte("ACME")) {
			t.Errorf("record %d is stored as %+v", i, r)
		}
		if want, carries := layouts[i]; carries && string(r.Key[batchIDSize:]) != want || !carries && (r.Key != nil || r.Value != nil) {
			t.Errorf("record %d has the key %q and the value %q", i, r.Key, r.Value)
		}
	}
}

func TestNoFlippedBitOpens(t *testing.T) {
	h, stored := decode(t, write(new(Writer), originals))
	for _, field := range [][]byte{stored[3].Key, stored[3].Value, stored[4].Key, stored[4].Value} {
		for bit := range 8 * len(field) {
			field[bit/8] ^= 1 << (bit % 8)
			if _, err := read(new(Reader), partition, h, stored); err == nil {
				t.Fatalf("it opened with bit %d of %q flipped", bit, field)
			}
			field[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestBlocksOpenOnlyInTheirOwnBatch(t *testing.T) {
	_, twin := decode(t, write(new(Writer), originals))
	for name, alter := range map[string]func(*wire.Header, []record.Record) []record.Record{
		"with a record appended": func(h *wire.Header, s []record.Record) []record.Record {
			h.LastOffsetDelta++
			return append(s, record.Record{Offset: 5})
		},
		"with a record put in front": func(h *wire.Header, s []record.Record) []record.Record {
			h.BaseOffset, h.LastOffsetDelta = -1, h.LastOffsetDelta+1
			return append([]record.Record{{Offset: -1}}, s...)
		},
		"with a value planted": func(_ *wire.Header, s []record.Record) []record.Record {
			s[0].Value = []byte("planted")
			return s
		},
		"without one block": func(_ *wire.Header, s []record.Record) []record.Record { return slices.Delete(s, 3, 4) },
		"with the carriers swapped": func(_ *wire.Header, s []record.Record) []record.Record {
			s[3].Key, s[3].Value, s[4].Key, s[4].Value = s[4].Key, s[4].Value, s[3].Key, s[3].Value
			return s
		},
		"with a block of another batch": func(_ *wire.Header, s []record.Record) []record.Record {
			s[3] = twin[3]
			return s
		},
	} {
		h, stored := decode(t, write(new(Writer), originals))
		stored = alter(&h, stored)
		if _, err := read(new(Reader), partition, h, stored); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	h, stored := decode(t, write(new(Writer), originals))
	if _, err := read(new(Reader), partition+1, h, stored); !errors.Is(err, seal.ErrInvalid) {
		t.Errorf("in another partition: %v", err)
	}
}

func TestCompactionAtTheBrokerTakesOnlyTimestamps(t *testing.T) {
	h, stored := decode(t, write(new(Writer), originals))
	want := slices.Clone(originals)
	want[0].record.Timestamp, want[2].record.Timestamp = 1005, 1010
	if got, err := read(new(Reader), partition, h, stored[3:]); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBlocksPastTheLimitAreRefusedUnopened(t *testing.T) {
	var w Writer
	h, stored := decode(t, write(&w, originals))
	if _, err := new(Reader).Unpack(&h, stored, w.Size()); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := new(Reader).Unpack(&h, stored, w.Size()-1); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	h, stored := decode(f, write(new(Writer), originals))
	f.Add(h.LastOffsetDelta, stored[3].Key, stored[3].Value, stored[4].Key, stored[4].Value)
	f.Fuzz(func(t *testing.T, last int32, key3, value3, key4, value4 []byte) {
		altered := slices.Clone(stored)
		altered[3].Key, altered[3].Value, altered[4].Key, altered[4].Value = key3, value3, key4, value4
		if got, err := read(new(Reader), partition, wire.Header{LastOffsetDelta: max(last, 4)}, altered); err == nil && !reflect.DeepEqual(got, originals) {
			t.Errorf("opened %+v, which was never sealed", got)
		}
	})
}

// FuzzEntries gets past the seal, which FuzzUnpack cannot.
func FuzzEntries(f *testing.F) {
	var w Writer
	write(&w, originals[:2])
	f.Add(w.drafts[0].entries)
	f.Fuzz(func(t *testing.T, entries []byte) {
		var sealer seal.Sealer
		sealer.Begin(partition)
		l := (&layout{span: 2, size: len(entries), stretches: []stretch{{0, 2}}}).append(nil)
		stored := []record.Record{{}, {Offset: 1, Key: l, Value: sealer.SealBlock(keys[0], l, wire.Zstd.Compress(nil, entries))}}
		got, _ := read(new(Reader), partition, wire.Header{LastOffsetDelta: 1}, stored)
		for _, e := range got {
			if !e.note.Op.Valid() || !e.record.Headers.Valid() {
				t.Errorf("opened %+v", e)
			}
		}
	})
}
