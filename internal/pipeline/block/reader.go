package block

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// slack lets the decompressor copy whole words up to a block's end.
const slack = 32

var errShape = fmt.Errorf("%w: its blocks do not fit it: it was altered, or copied by a tool that regroups records", wire.ErrMalformed)

// A Reader opens the blocks of one batch after another, each when it is first needed, and
// allocates nothing per record. What it returns lasts until the next Unpack or Reset.
// Its zero value is ready.
type Reader struct {
	base    int64
	blocks  []Block
	slots   []slot
	records []record.Record // for a batch that has lost some
	arena   []byte          // the blocks that are open
	size    int             // of them all
}

// A Block is sealed until Open is called for one of its records.
type Block struct {
	layout
	envelope seal.Envelope
	stored   *record.Record // its carrier
	tried    bool
	err      error
	admitted uint32
}

// Key is the key that the block claims to be sealed under.
func (b *Block) Key() seal.KeyID { return b.envelope.Key }

// A slot is one position in the batch.
type slot struct {
	block int // from 1
	entry []byte
}

// Carried reports whether a stored record has the shape of a block's carrier, and under which key.
func Carried(stored *record.Record) (seal.KeyID, bool) {
	var e seal.Envelope
	ok := e.Parse(stored.Value) && e.Block()
	return e.Key, ok
}

// Reset forgets the batch.
func (r *Reader) Reset() {
	r.blocks, r.slots, r.arena, r.size = r.blocks[:0], r.slots[:0], r.arena[:0], 0
}

// Unpack finds the blocks among a batch's records. They must fill the batch exactly, and take
// at most limit bytes decompressed. It returns a stored record for each of the batch's offsets.
func (r *Reader) Unpack(h *wire.Header, stored []record.Record, limit int) ([]record.Record, error) {
	r.Reset()
	r.base = h.BaseOffset
	err := r.findBlocks(int(h.LastOffsetDelta)+1, stored, limit)
	if err == nil {
		err = r.fillSlots()
	}
	if err != nil {
		r.Reset()
		return nil, err
	}
	if len(stored) == len(r.slots) {
		return stored, nil
	}
	return r.restore(stored), nil
}

func (r *Reader) findBlocks(span int, stored []record.Record, limit int) error {
	for i := range stored {
		// With a key it could be a tombstone from elsewhere, which a reader of single records would open.
		if stored[i].Key == nil && stored[i].Value == nil {
			continue
		}
		n := len(r.blocks)
		r.blocks = slices.Grow(r.blocks, 1)[:n+1]
		b := &r.blocks[n]
		*b = Block{layout: layout{stretches: b.stretches}, stored: &stored[i]}
		if !b.envelope.Parse(stored[i].Value) || !b.envelope.Block() || !b.parse(stored[i].Key) ||
			b.span != span || b.batch != r.blocks[0].batch || r.base+int64(b.carrier()) != stored[i].Offset {
			return errShape
		}
		if b.size > limit-r.size {
			return fmt.Errorf("%w: its blocks decompress to more than %d bytes", wire.ErrTooLarge, limit)
		}
		r.size += b.size
	}
	if len(r.blocks) == 0 || span > r.size/minEntrySize {
		return errShape
	}
	return nil
}

func (r *Reader) fillSlots() error {
	r.slots = append(r.slots, make([]slot, r.blocks[0].span)...)
	empty := len(r.slots)
	for i := range r.blocks {
		for _, s := range r.blocks[i].stretches {
			for position := s.from; position < s.to; position++ {
				if r.slots[position].block != 0 {
					return errShape
				}
				r.slots[position].block = i + 1
			}
			empty -= s.to - s.from
		}
	}
	if empty > 0 {
		return errShape
	}
	return nil
}

// restore puts back the empty records that compaction took. Their own timestamps went with them.
func (r *Reader) restore(stored []record.Record) []record.Record {
	r.records = r.records[:0]
	for position, s := range r.slots {
		r.records = append(r.records, record.Record{Offset: r.base + int64(position), Timestamp: r.blocks[s.block-1].stored.Timestamp})
	}
	for i := range stored {
		r.records[stored[i].Offset-r.base] = stored[i]
	}
	return r.records
}

// Size is how many bytes the unpacked blocks take, decompressed.
func (r *Reader) Size() int { return r.size }

// At returns the block that holds an offset, or nil if none that was unpacked does.
func (r *Reader) At(offset int64) *Block {
	if position := uint64(offset - r.base); position < uint64(len(r.slots)) {
		return &r.blocks[r.slots[position].block-1]
	}
	return nil
}

// Open fills opened and note for a stored record that At finds a block for.
func (r *Reader) Open(opener *seal.Opener, key *seal.Key, stored, opened *record.Record, note *seal.Note) error {
	s := &r.slots[stored.Offset-r.base]
	b := &r.blocks[s.block-1]
	if !b.tried {
		b.tried, b.err = true, r.open(opener, key, b)
	}
	if b.err != nil {
		return b.err
	}
	opened.Offset, opened.Timestamp, note.Admitted = stored.Offset, stored.Timestamp, b.admitted
	cutEntry(s.entry, opened, note)
	return nil
}

// open checks every entry, so that a block opens whole or not at all.
func (r *Reader) open(opener *seal.Opener, key *seal.Key, b *Block) error {
	compressed, err := opener.OpenBlock(key, &b.envelope, b.stored.Key)
	if err != nil {
		return err
	}
	if len(r.arena) == 0 {
		r.arena = slices.Grow(r.arena, r.size+slack)
	}
	rest, err := wire.Zstd.Decompress(r.arena[len(r.arena):], compressed, b.size+slack)
	if err != nil || len(rest) != b.size {
		return errShape
	}
	r.arena = r.arena[:len(r.arena)+b.size]
	b.admitted, rest = binary.BigEndian.Uint32(rest), rest[admittedSize:]
	var (
		opened record.Record
		note   seal.Note
		ok     bool
	)
	for _, s := range b.stretches {
		for position := s.from; position < s.to; position++ {
			r.slots[position].entry = rest
			if rest, ok = cutEntry(rest, &opened, &note); !ok {
				return errShape
			}
		}
	}
	if len(rest) > 0 {
		return errShape
	}
	return nil
}

func cutEntry(src []byte, r *record.Record, note *seal.Note) (rest []byte, ok bool) {
	if len(src) == 0 {
		return nil, false
	}
	note.Op = record.Op(src[0])
	length, at := record.Varint(src, 1)
	note.Source, at = record.Field(src, length, at)
	length, at = record.Varint(src, at)
	note.Proof, at = record.Field(src, length, at)
	length, at = record.Varint(src, at)
	if r.Key, at = record.Field(src, length, at); at > len(src) {
		return nil, false
	}
	rest, _ = r.Headers.CutList(src[at:])
	r.Value, rest, ok = record.CutBytes(rest)
	return rest, ok && note.Op.Valid()
}
