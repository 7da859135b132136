package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

const limit = 1 << 20

var codecs = []Codec{Uncompressed, Gzip, Snappy, LZ4, Zstd}

func sample() []record.Record {
	var h record.Headers
	h.Add("null", nil)
	h.Add("empty", []byte{})
	none := record.Headers{Encoded: []byte{}}
	return []record.Record{
		{Offset: 0, Timestamp: 1000, Key: []byte("k"), Value: bytes.Repeat([]byte("v"), 70_000), Headers: h},
		{Offset: 1, Timestamp: 900, Key: []byte{}, Headers: none},
		{Offset: 2, Timestamp: 1 << 50, Value: []byte{}, Headers: none},
	}
}

// withBody puts other records behind a batch's header, with a length and checksum to match.
func withBody(batch []byte, codec Codec, body []byte) []byte {
	b := append(bytes.Clone(batch[:headerSize]), body...)
	b[22] = b[22]&^codecBits | byte(codec)
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-lengthEnd))
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[checkedAt:], castagnoli))
	return b
}

func TestBatchesRoundTripAndAnotherClientReadsThem(t *testing.T) {
	for _, codec := range codecs {
		encoded := AppendProduced([]byte("before"), Producer{7, 2, 40}, codec, sample())[len("before"):]
		b, records, err := new(Decoder).DecodeProduced(encoded, limit)
		if err != nil || !reflect.DeepEqual(records, sample()) || b.Producer != (Producer{7, 2, 40}) || b.Codec() != codec {
			t.Fatalf("codec %d: %v, with the header %+v", codec, err, b.Header)
		}
		read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: encoded}, kgo.DefaultDecompressor(), nil)
		if read.Err != nil || len(read.Records) != 3 || len(read.Records[0].Value) != 70_000 || read.Records[1].Timestamp.UnixMilli() != 900 {
			t.Errorf("codec %d: franz-go read %d records: %v", codec, len(read.Records), read.Err)
		}
	}
}

func TestJavasFramingsAreRead(t *testing.T) {
	plain := AppendProduced(nil, NoProducer, Uncompressed, sample())
	var streamed bytes.Buffer // with no stated size, and the window of level 22
	w, _ := zstd.NewWriter(&streamed, zstd.WithWindowSize(1<<27))
	for _, b := range plain[headerSize:] {
		if _, _ = w.Write([]byte{b}); streamed.Len() == 0 {
			_ = w.Flush()
		}
	}
	w.Close()
	for codec, body := range map[Codec][]byte{Snappy: xerial.Encode(nil, plain[headerSize:]), Zstd: streamed.Bytes()} {
		if _, records, err := new(Decoder).DecodeProduced(withBody(plain, codec, body), limit); err != nil || !reflect.DeepEqual(records, sample()) {
			t.Errorf("codec %d: %v", codec, err)
		}
	}
}

func TestADecompressionBombIsRefusedAtTheLimit(t *testing.T) {
	for _, codec := range codecs[1:] {
		for size, want := range map[int]error{limit - 100: nil, 8 * limit: ErrTooLarge} {
			batch := AppendProduced(nil, NoProducer, codec, []record.Record{{Value: make([]byte, size)}})
			var d Decoder
			if _, _, err := d.DecodeProduced(batch, limit); !errors.Is(err, want) {
				t.Errorf("codec %d, %d bytes: got %v, want %v", codec, size, err, want)
			}
		}
	}
}

func TestABadBatchIsRefusedWithItsCause(t *testing.T) {
	good := AppendProduced(nil, NoProducer, Uncompressed, sample())
	set := func(at int, value uint32) []byte {
		b := bytes.Clone(good)
		binary.BigEndian.PutUint32(b[at:], value)
		return withBody(b, Uncompressed, b[headerSize:])
	}
	flipped, old := bytes.Clone(good), bytes.Clone(good)
	flipped[100] ^= 1
	old[magicAt] = 1
	for name, c := range map[string]struct {
		batch []byte
		want  error
	}{
		"a flipped bit":      {flipped, ErrChecksum},
		"cut short":          {good[:len(good)-1], ErrPartial},
		"null":               {nil, ErrPartial},
		"format 1":           {old, ErrOldFormat},
		"two batches":        {append(bytes.Clone(good), good...), ErrMalformed},
		"one record fewer":   {set(57, 2), ErrMalformed},
		"one record more":    {set(57, 4), ErrMalformed},
		"a billion records":  {set(57, 1<<30), ErrMalformed},
		"a negative count":   {set(57, 1<<31), ErrMalformed},
		"a gap in offsets":   {set(23, 3), ErrMalformed},
		"too few offsets":    {set(23, 1), ErrMalformed},
		"no records":         {AppendProduced(nil, NoProducer, Uncompressed, nil), ErrMalformed},
		"an unknown codec":   {withBody(good, 7, good[headerSize:]), ErrMalformed},
		"not what it claims": {withBody(good, Gzip, good[headerSize:]), ErrMalformed},
		"a marker":           {AppendMarker(nil, Header{}, Marker{}), ErrMalformed},
		"too many records":   {AppendProduced(nil, NoProducer, Uncompressed, make([]record.Record, MaxRecords+1)), ErrTooLarge},
	} {
		if _, _, err := new(Decoder).DecodeProduced(c.batch, limit); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAMarkerCarriesNothingButItsOutcome(t *testing.T) {
	b, _, _ := CutBatch(AppendMarker(nil, Header{BaseOffset: 9, Producer: Producer{ID: 4}}, Marker{true, 3}))
	records, err := new(Decoder).Decode(&b, limit)
	if err != nil || !b.Control() || b.NextOffset() != 10 {
		t.Fatalf("%v, with the header %+v", err, b.Header)
	}
	if m, err := ParseMarker(&records[0]); err != nil || m != (Marker{true, 3}) {
		t.Errorf("got %+v, %v", m, err)
	}
	if _, err := ParseMarker(&record.Record{Key: []byte("planted")}); err == nil {
		t.Error("a control record with any key was taken for a marker")
	}
}

func FuzzBatch(f *testing.F) {
	small := sample()[1:]
	for _, codec := range codecs {
		batch := AppendProduced(nil, NoProducer, codec, small)
		f.Add(batch[:headerSize], batch[headerSize:])
	}
	f.Add([]byte{0, 0, 0, 1}, make([]byte, 6))
	f.Fuzz(func(t *testing.T, header, body []byte) {
		_, _, _ = CutBatch(header)
		if m, err := ParseMarker(&record.Record{Key: header, Value: body}); err == nil && m.Commit != bytes.Equal(header, []byte{0, 0, 0, 1}) {
			t.Errorf("as a marker, it is %+v", m)
		}
		if len(header) < headerSize {
			return
		}
		b, records, err := new(Decoder).DecodeProduced(withBody(header, Codec(header[22]&codecBits), body), limit)
		if err != nil {
			return
		}
		w := NewBatchWriter(nil, b.Header)
		for i := range records {
			w.Add(&records[i])
		}
		if _, again, err := new(Decoder).DecodeProduced(w.Finish(), 2*limit); err != nil || !reflect.DeepEqual(again, records) {
			t.Errorf("a batch changed when it was written again: %v", err)
		}
	})
}
