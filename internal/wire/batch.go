// Package wire reads and writes Kafka's frames and record batches, and finds
// the broker addresses in its messages. The messages themselves are kmsg's.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

// The layout of a batch in message format 2.
const (
	lengthEnd  = 12 // the length counts the bytes after itself
	magicAt    = 16
	checksumAt = 17
	checkedAt  = 21 // the checksum covers all from the attributes on
	headerSize = 61

	codecBits        = 0x07
	transactionalBit = 0x10
	controlBit       = 0x20

	minRecordSize = 7
)

// MaxRecords is the most records that a batch may hold.
const MaxRecords = 1 << 18

// The ways in which a batch can be unreadable.
var (
	ErrPartial   = errors.New("the batch is cut short")
	ErrOldFormat = errors.New("the batch is in a message format before 2")
	ErrChecksum  = errors.New("the batch's checksum does not match")
	ErrMalformed = errors.New("the batch is malformed")
	ErrTooLarge  = errors.New("the batch is too large")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Producer is what a broker knows an idempotent producer's batch by.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// NoProducer marks the batches of a producer that is not idempotent.
var NoProducer = Producer{-1, -1, -1}

// Idempotent reports whether the broker would recognize a repeat of the batch.
func (p Producer) Idempotent() bool { return p.ID >= 0 }

// A Header is all of a batch but its records.
type Header struct {
	BaseOffset      int64
	LeaderEpoch     int32
	Attributes      int16
	LastOffsetDelta int32
	FirstTimestamp  int64
	MaxTimestamp    int64
	Producer        Producer
	Count           int32
}

// Codec is how the records are compressed.
func (h *Header) Codec() Codec { return Codec(h.Attributes & codecBits) }

// SetCodec changes how a BatchWriter will compress the records.
func (h *Header) SetCodec(c Codec) { h.Attributes = h.Attributes&^codecBits | int16(c) }

// Transactional reports whether the batch is part of a transaction.
func (h *Header) Transactional() bool { return h.Attributes&transactionalBit != 0 }

// Control reports whether the batch holds a transaction's marker in place of data.
func (h *Header) Control() bool { return h.Attributes&controlBit != 0 }

// NextOffset is the first offset after the batch.
func (h *Header) NextOffset() int64 { return h.BaseOffset + int64(h.LastOffsetDelta) + 1 }

// A Batch is a parsed header and the bytes that it came from.
type Batch struct {
	Header
	Raw []byte
}

// CutBatch parses the header of the first batch in src. A fetch response may
// end in part of a batch, which gives ErrPartial. With ErrOldFormat, the batch's
// Raw and BaseOffset are set, and so is rest.
func CutBatch(src []byte) (b Batch, rest []byte, err error) {
	if len(src) <= magicAt {
		return b, nil, ErrPartial
	}
	be := binary.BigEndian
	size := lengthEnd + int64(be.Uint32(src[8:]))
	if size > int64(len(src)) {
		return b, nil, ErrPartial
	}
	b.Raw, rest = src[:size], src[size:]
	b.BaseOffset = int64(be.Uint64(src))
	switch magic := src[magicAt]; {
	case magic < 2 && size > magicAt:
		return b, rest, ErrOldFormat
	case magic != 2 || size < headerSize:
		return b, nil, fmt.Errorf("%w: its header is not that of message format 2", ErrMalformed)
	}
	b.LeaderEpoch = int32(be.Uint32(src[12:]))
	b.Attributes = int16(be.Uint16(src[21:]))
	b.LastOffsetDelta = int32(be.Uint32(src[23:]))
	b.FirstTimestamp = int64(be.Uint64(src[27:]))
	b.MaxTimestamp = int64(be.Uint64(src[35:]))
	b.Producer = Producer{int64(be.Uint64(src[43:])), int16(be.Uint16(src[51:])), int32(be.Uint32(src[53:]))}
	b.Count = int32(be.Uint32(src[57:]))
	return b, rest, nil
}

// A Decoder takes batches apart, reusing its memory: what it returns is valid
// until its next call. The zero value is ready.
type Decoder struct {
	inflated []byte
	records  []record.Record
	size     int
}

// Size is how many bytes the records of the last batch took, decompressed.
func (d *Decoder) Size() int { return d.size }

// body checks b's checksum and returns its encoded records, decompressed to at
// most limit bytes.
func (d *Decoder) body(b *Batch, limit int) ([]byte, error) {
	if crc32.Checksum(b.Raw[checkedAt:], castagnoli) != binary.BigEndian.Uint32(b.Raw[checksumAt:]) {
		return nil, ErrChecksum
	}
	body := b.Raw[headerSize:]
	if b.Codec() == Uncompressed || len(body) == 0 {
		return body, nil
	}
	inflated, err := b.Codec().Decompress(d.inflated[:0], body, limit)
	if err != nil {
		return nil, err
	}
	d.inflated = inflated
	return inflated, nil
}

// parse parses the body of a batch. It must hold exactly the records that the
// header counts, with rising offsets inside the header's range.
func (d *Decoder) parse(h *Header, body []byte) ([]record.Record, error) {
	if h.Count < 0 || int(h.Count) > len(body)/minRecordSize {
		return nil, fmt.Errorf("%w: it claims %d records in %d bytes", ErrMalformed, h.Count, len(body))
	}
	if h.Count > MaxRecords {
		return nil, fmt.Errorf("%w: it has %d records, and the limit is %d", ErrTooLarge, h.Count, MaxRecords)
	}
	d.records = slices.Grow(d.records[:0], int(h.Count))[:h.Count]
	previous, at := int64(-1), 0
	for i := range d.records {
		r := &d.records[i]
		length, next := record.Varint(body, at)
		encoded, end := record.Field(body, length, next)
		if !parseRecord(r, encoded) {
			return nil, fmt.Errorf("%w: record %d of %d cannot be parsed", ErrMalformed, i+1, h.Count)
		}
		if r.Offset <= previous || r.Offset > int64(h.LastOffsetDelta) {
			return nil, fmt.Errorf("%w: the offset of record %d is out of order", ErrMalformed, i+1)
		}
		previous, at = r.Offset, end
		r.Offset += h.BaseOffset
		r.Timestamp += h.FirstTimestamp
	}
	if at < len(body) {
		return nil, fmt.Errorf("%w: it holds more than the %d records that it claims", ErrMalformed, h.Count)
	}
	return d.records, nil
}

// Decode returns a batch's records, if it is sound and takes at most limit bytes decompressed.
func (d *Decoder) Decode(b *Batch, limit int) ([]record.Record, error) {
	body, err := d.body(b, limit)
	d.size = len(body)
	if err != nil {
		return nil, err
	}
	return d.parse(&b.Header, body)
}

// DecodeProduced decodes one partition's part of a produce request, which must be
// a single batch of data with no gaps in its offsets.
func (d *Decoder) DecodeProduced(src []byte, limit int) (Batch, []record.Record, error) {
	d.size = 0
	b, rest, err := CutBatch(src)
	switch {
	case err != nil:
		return b, nil, err
	case len(rest) > 0:
		return b, nil, fmt.Errorf("%w: a request may carry only one batch per partition", ErrMalformed)
	case b.Control():
		return b, nil, fmt.Errorf("%w: only brokers write control records", ErrMalformed)
	}
	records, err := d.Decode(&b, limit)
	if err == nil && (b.Count == 0 || b.LastOffsetDelta != b.Count-1) {
		err = fmt.Errorf("%w: it has %d records and spans %d offsets", ErrMalformed, b.Count, int64(b.LastOffsetDelta)+1)
	}
	return b, records, err
}

// parseRecord leaves the offset and the timestamp relative to the batch's.
func parseRecord(r *record.Record, src []byte) bool {
	at := 1 // after the attributes, which are unused
	r.Timestamp, at = record.Varint(src, at)
	r.Offset, at = record.Varint(src, at)
	length, at := record.Varint(src, at)
	r.Key, at = record.Field(src, length, at)
	length, at = record.Varint(src, at)
	r.Value, at = record.Field(src, length, at)
	count, at := record.Varint(src, at)
	if at > len(src) || count > int64(len(src)) {
		return false
	}
	r.Headers.Count, r.Headers.Encoded = int(count), src[at:]
	return count == 0 && at == len(src) || r.Headers.Valid()
}
