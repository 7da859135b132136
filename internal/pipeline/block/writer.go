package block

import (
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A Writer gathers one batch's records into blocks, and allocates nothing per record.
// Its zero value is ready.
type Writer struct {
	drafts []draft
	places []place
	size   int
	room   int
	layout []byte
}

// A draft is a block that is not sealed yet.
type draft struct {
	layout
	key     *seal.Key
	entries []byte // borrowed
}

// A place is what stays of a record outside its block.
type place struct {
	timestamp int64
	draft     int
}

// Begin starts a batch of about so many bytes.
func (w *Writer) Begin(size int) {
	w.Reset()
	w.room = size
}

// Reset gives up the batch, and lets go of its keys and buffers.
func (w *Writer) Reset() {
	for i := range w.drafts {
		d := &w.drafts[i]
		wire.Return(d.entries)
		*d = draft{layout: layout{stretches: d.stretches[:0]}}
	}
	w.drafts, w.places, w.size, w.room = w.drafts[:0], w.places[:0], 0, 0
}

// Size is how many bytes the blocks take before compression.
func (w *Writer) Size() int { return w.size }

// Add puts the batch's next record into the block of its key.
func (w *Writer) Add(key *seal.Key, r *record.Record, note *seal.Note) {
	i := len(w.drafts) - 1
	for i >= 0 && w.drafts[i].key != key {
		i--
	}
	if i < 0 {
		i = w.start(key, note.Admitted)
	}
	d := &w.drafts[i]
	b := record.AppendBytes(record.AppendBytes(append(d.entries, byte(note.Op)), note.Source), note.Proof)
	b = record.AppendBytes(r.Headers.AppendList(record.AppendBytes(b, r.Key)), r.Value)
	w.size, d.entries = w.size+len(b)-len(d.entries), b
	d.add(len(w.places))
	w.places = append(w.places, place{r.Timestamp, i})
}

func (w *Writer) start(key *seal.Key, admitted uint32) int {
	i := len(w.drafts)
	w.drafts = slices.Grow(w.drafts, 1)[:i+1] // with the memory of an earlier batch
	w.drafts[i].key, w.drafts[i].entries = key, binary.BigEndian.AppendUint32(wire.Borrow(w.room), admitted)
	w.size, w.room = w.size+admittedSize, 0 // most batches have one block; others grow as they must
	return i
}

// Seal compresses and seals the blocks, and gives out a record for each that was added.
func (w *Writer) Seal(sealer *seal.Sealer, out *wire.BatchWriter) {
	var batch [batchIDSize]byte
	rand.Read(batch[:])
	for position, p := range w.places {
		r := record.Record{Offset: out.Header.BaseOffset + int64(position), Timestamp: p.timestamp}
		if d := &w.drafts[p.draft]; d.carrier() == position {
			d.batch, d.span, d.size = batch, len(w.places), len(d.entries)
			w.layout = d.append(w.layout[:0])
			compressed := wire.Zstd.Compress(wire.Borrow(len(d.entries)), d.entries)
			r.Key, r.Value = w.layout, sealer.SealBlock(d.key, w.layout, compressed)
			wire.Return(compressed)
		}
		out.Add(&r)
	}
}
