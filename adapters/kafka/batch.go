package kafka

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

// Places in a record batch, and bits of its attributes.
const (
	lengthAt = 8
	bodyAt   = 12
	magicAt  = 16
	crcAt    = 17
	crcFrom  = 21

	codecBits  = 0x07
	controlBit = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func batchOfOne(key, value []byte, now time.Time) []byte {
	r := []byte{0, 0, 0} // attributes, timestamp delta, offset delta
	r = append(record.AppendBytes(record.AppendBytes(r, key), value), 0)
	b := (&kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2,
		FirstTimestamp: now.UnixMilli(), MaxTimestamp: now.UnixMilli(),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendBytes(nil, r),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-bodyAt))
	binary.BigEndian.PutUint32(b[crcAt:], crc32.Checksum(b[crcFrom:], castagnoli))
	return b
}

// A batch is a stored record batch whose checksum is right.
type batch struct {
	first, next int64
	codec       kgo.CompressionCodecType
	records     []byte // empty for transaction markers and older formats, which Weir never writes
}

// splitBatches returns the whole batches of a fetch. A bad checksum is an error
// and not a batch to pass over, because the batch may have been one of Weir's.
func splitBatches(src []byte) ([]batch, error) {
	var batches []batch
	for len(src) >= crcFrom {
		first := int64(binary.BigEndian.Uint64(src))
		size := bodyAt + int64(binary.BigEndian.Uint32(src[lengthAt:]))
		if size > int64(len(src)) {
			break
		}
		b := batch{first: first, next: first + 1}
		if size < crcFrom || src[magicAt] >= 2 {
			var stored kmsg.RecordBatch
			if stored.ReadFrom(src[:size]) != nil || stored.Magic != 2 ||
				binary.BigEndian.Uint32(src[crcAt:]) != crc32.Checksum(src[crcFrom:size], castagnoli) {
				return nil, fmt.Errorf("the batch at offset %d is damaged", first)
			}
			b.next += int64(stored.LastOffsetDelta)
			if stored.Attributes&controlBit == 0 {
				b.codec, b.records = kgo.CompressionCodecType(stored.Attributes&codecBits), stored.Records
			}
		}
		batches, src = append(batches, b), src[size:]
	}
	return batches, nil
}

// entries yields the records from an offset on, whatever became of their
// transaction: an open one must not hold up the log, and all readers must agree
// on what it holds. A batch that has its checksum and still cannot be taken apart
// was planted, and yields nothing more.
func (b batch) entries(from int64, inflate kgo.Decompressor) iter.Seq[record.Entry] {
	return func(yield func(record.Entry) bool) {
		rest, err := inflate.Decompress(b.records, b.codec)
		for err == nil && len(rest) > 0 {
			var r []byte
			r, rest, _ = record.CutBytes(rest)
			entry, ok := parseRecord(r)
			if !ok {
				return
			}
			if entry.Offset += b.first; entry.Offset < from || entry.Offset >= b.next {
				continue
			}
			from = entry.Offset + 1
			// Copies, so that an entry that is kept does not keep the whole fetch.
			entry.Key, entry.Value = bytes.Clone(entry.Key), bytes.Clone(entry.Value)
			if !yield(entry) {
				return
			}
		}
	}
}

// parseRecord returns a record's key, value and offset within its batch.
func parseRecord(r []byte) (entry record.Entry, ok bool) {
	if len(r) == 0 {
		return entry, false
	}
	r = r[1:]     // attributes
	for range 2 { // the timestamp's delta, then the offset's
		var n int
		if entry.Offset, n = binary.Varint(r); n <= 0 {
			return entry, false
		}
		r = r[n:]
	}
	entry.Key, r, _ = record.CutBytes(r)
	entry.Value, _, ok = record.CutBytes(r)
	return entry, ok
}
