// Package block stores a batch's records compressed and sealed together: one block for
// each key, carried by the last of its records. The others are left empty, and keep the
// offsets and timestamps that the broker needs for sequence numbers and lookup by time.
//
// docs/formats.md specifies the bytes.
package block

import (
	"encoding/binary"

	"github.com/weirproxy/weir/internal/wire"
)

const (
	batchIDSize  = 12
	admittedSize = 4
	// An entry has an operation, and a length for its source, proof, key, headers and value.
	minEntrySize = 6
)

// A layout says where a block's records lie in their batch. It is the carrier's record key,
// which the seal covers, so a reader who may not open the block still knows what it hides.
type layout struct {
	// batch ties the blocks of a batch together. It also makes every carrier's key
	// unique, so compaction that is switched on at the broker destroys no block.
	batch     [batchIDSize]byte
	span      int // offsets in the batch
	size      int // bytes in the block, decompressed
	stretches []stretch
}

// A stretch is consecutive positions in a batch, from 0, with to left out.
type stretch struct{ from, to int }

// add takes positions in rising order.
func (l *layout) add(position int) {
	if n := len(l.stretches); n > 0 && l.stretches[n-1].to == position {
		l.stretches[n-1].to++
		return
	}
	l.stretches = append(l.stretches, stretch{position, position + 1})
}

// carrier is the position of the record that holds the block.
func (l *layout) carrier() int { return l.stretches[len(l.stretches)-1].to - 1 }

func (l *layout) append(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, l.batch[:]...), uint64(l.span)), uint64(l.size))
	end := 0
	for _, s := range l.stretches {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(s.from-end)), uint64(s.to-s.from))
		end = s.to
	}
	return dst
}

// parse reports whether src is a layout with at least one position, all within its span,
// and no more of them than its size has room for.
func (l *layout) parse(src []byte) bool {
	if len(src) < batchIDSize {
		return false
	}
	l.batch, src, l.stretches = [batchIDSize]byte(src), src[batchIDSize:], l.stretches[:0]
	ok := true
	number := func(most int) int {
		n, width := binary.Uvarint(src)
		if ok = ok && width > 0 && n <= uint64(most); !ok {
			return 0
		}
		src = src[width:]
		return int(n)
	}
	l.span, l.size = number(wire.MaxRecords), number(1<<31-1)
	end, count := 0, 0
	for ok && len(src) > 0 {
		from := end + number(l.span-end)
		end = from + number(l.span-from)
		l.stretches, count, ok = append(l.stretches, stretch{from, end}), count+end-from, ok && end > from
	}
	return ok && count > 0 && l.size >= admittedSize+count*minEntrySize
}
