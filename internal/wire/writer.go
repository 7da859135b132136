package wire

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

// A BatchWriter appends one batch to a buffer.
type BatchWriter struct {
	// Header may be changed until Finish, but for its base offset and first
	// timestamp. The writer keeps its count.
	Header Header
	buf    []byte
	start  int
}

// NewBatchWriter starts a batch at the end of dst.
func NewBatchWriter(dst []byte, h Header) BatchWriter {
	h.Count = 0
	return BatchWriter{Header: h, buf: append(dst, make([]byte, headerSize)...), start: len(dst)}
}

// Add appends a record.
func (w *BatchWriter) Add(r *record.Record) {
	size := len(r.Value)
	if r.Value == nil {
		size = -1
	}
	copy(w.add(r, r.Key, size, &r.Headers), r.Value)
}

// Reserve appends a record with r's offset and timestamp, a key, and no headers. The caller
// appends its value, of exactly size bytes, to what is returned.
func (w *BatchWriter) Reserve(r *record.Record, key []byte, size int) []byte {
	return w.add(r, key, size, &record.Headers{})[:0]
}

// add returns the room that it leaves for the value, whose size is -1 for null.
func (w *BatchWriter) add(r *record.Record, key []byte, valueSize int, headers *record.Headers) (value []byte) {
	timestamp, offset, room := r.Timestamp-w.Header.FirstTimestamp, r.Offset-w.Header.BaseOffset, max(valueSize, 0)
	size := 1 + varintSize(timestamp) + varintSize(offset) + varintSize(int64(len(key))) + len(key) +
		varintSize(int64(valueSize)) + room + varintSize(int64(headers.Count)) + len(headers.Encoded)

	b := append(record.AppendVarint(slices.Grow(w.buf, binary.MaxVarintLen32+size), int64(size)), 0)
	b = record.AppendVarint(record.AppendVarint(b, timestamp), offset)
	b = record.AppendVarint(record.AppendBytes(b, key), int64(valueSize))
	start, end := len(b), len(b)+room
	if b = record.AppendVarint(b[:end], int64(headers.Count)); len(headers.Encoded) > 0 {
		b = append(b, headers.Encoded...)
	}
	w.buf = b
	w.Header.Count++
	return b[start:end:end]
}

// Size is the length of the batch so far, before compression.
func (w *BatchWriter) Size() int { return len(w.buf) - w.start }

// Discard returns the buffer without the batch.
func (w *BatchWriter) Discard() []byte { return w.buf[:w.start] }

// Finish compresses the records as the header says, and returns the buffer with
// the batch at its end.
func (w *BatchWriter) Finish() []byte {
	h := &w.Header
	if body := w.start + headerSize; h.Codec() != Uncompressed {
		compressed := h.Codec().Compress(Borrow(w.Size()), w.buf[body:])
		w.buf = append(w.buf[:body], compressed...)
		Return(compressed)
	}
	be, b := binary.BigEndian, w.buf[w.start:]
	be.PutUint64(b, uint64(h.BaseOffset))
	be.PutUint32(b[8:], uint32(len(b)-lengthEnd))
	be.PutUint32(b[12:], uint32(h.LeaderEpoch))
	b[magicAt] = 2
	be.PutUint16(b[21:], uint16(h.Attributes))
	be.PutUint32(b[23:], uint32(h.LastOffsetDelta))
	be.PutUint64(b[27:], uint64(h.FirstTimestamp))
	be.PutUint64(b[35:], uint64(h.MaxTimestamp))
	be.PutUint64(b[43:], uint64(h.Producer.ID))
	be.PutUint16(b[51:], uint16(h.Producer.Epoch))
	be.PutUint32(b[53:], uint32(h.Producer.Sequence))
	be.PutUint32(b[57:], uint32(h.Count))
	be.PutUint32(b[checksumAt:], crc32.Checksum(b[checkedAt:], castagnoli))
	return w.buf
}

// AppendProduced appends records as a producer's batch, numbering their offsets from 0.
func AppendProduced(dst []byte, producer Producer, codec Codec, records []record.Record) []byte {
	h := Header{LeaderEpoch: -1, LastOffsetDelta: int32(len(records) - 1), Producer: producer}
	h.SetCodec(codec)
	if len(records) > 0 {
		h.FirstTimestamp = records[0].Timestamp
	}
	w := NewBatchWriter(dst, h)
	for i, r := range records {
		r.Offset, w.Header.MaxTimestamp = int64(i), max(w.Header.MaxTimestamp, r.Timestamp)
		w.Add(&r)
	}
	return w.Finish()
}

// A Marker is the content of a control batch: how a transaction ended.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// ParseMarker reads a control record. It accepts exactly what brokers write, so
// that a marker cannot smuggle bytes to a client that shows it as a message.
func ParseMarker(r *record.Record) (Marker, error) {
	if len(r.Key) != 4 || binary.BigEndian.Uint32(r.Key) > 1 || len(r.Value) != 0 && len(r.Value) < 6 {
		return Marker{}, fmt.Errorf("%w: its control record is not a transaction's marker", ErrMalformed)
	}
	m := Marker{Commit: r.Key[3] == 1}
	if len(r.Value) > 0 {
		m.CoordinatorEpoch = int32(binary.BigEndian.Uint32(r.Value[2:]))
	}
	return m, nil
}

// AppendMarker appends a control batch at h's base offset.
func AppendMarker(dst []byte, h Header, m Marker) []byte {
	h.Attributes, h.LastOffsetDelta, h.FirstTimestamp = controlBit|transactionalBit, 0, h.MaxTimestamp
	var key [4]byte
	if m.Commit {
		key[3] = 1
	}
	var value [6]byte
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	w := NewBatchWriter(dst, h)
	w.Add(&record.Record{Offset: h.BaseOffset, Timestamp: h.FirstTimestamp, Key: key[:], Value: value[:]})
	return w.Finish()
}

// varintSize divides by 7 by multiplying.
func varintSize(n int64) int { return (9*bits.Len64(uint64(n<<1^n>>63)|1) + 64) >> 6 }
