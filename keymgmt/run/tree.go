package run

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

const (
	leafPrefix = 0
	nodePrefix = 1
	saltSize   = 16
)

type digest = [sha256.Size]byte

// A tree is the Merkle tree of RFC 6962 over a run's records. The leaves are salted,
// so that one record's path tells nothing of its neighbours.
type tree struct {
	leaves int
	nodes  []digest // level after level, from the leaves to the root
	salts  []byte

	hash    hash.Hash
	scratch []byte
}

func (t *tree) build(seed *[seedSize]byte, records []record.Record) (root *digest, err error) {
	if t.hash == nil {
		t.hash = sha256.New()
	}
	block, err := aes.NewCipher(seed[:])
	if err != nil {
		return nil, err
	}
	var iv [aes.BlockSize]byte
	t.salts = append(t.salts[:0], make([]byte, saltSize*len(records))...)
	cipher.NewCTR(block, iv[:]).XORKeyStream(t.salts, t.salts)

	t.leaves, t.nodes = len(records), slices.Grow(t.nodes[:0], len(records))[:len(records)]
	for i := range records {
		if err := t.hashLeaf(&t.nodes[i], t.salt(i), &records[i]); err != nil {
			return nil, err
		}
	}
	for start := 0; len(t.nodes)-start > 1; {
		level := t.nodes[start:]
		start = len(t.nodes)
		for ; len(level) > 1; level = level[2:] {
			t.nodes = append(t.nodes, hashNode(&level[0], &level[1]))
		}
		t.nodes = append(t.nodes, level...) // an odd node moves up as it is
	}
	return &t.nodes[len(t.nodes)-1], nil
}

func (t *tree) salt(i int) []byte { return t.salts[i*saltSize:][:saltSize] }

// hashLeaf puts the value last, so that it is hashed where it lies.
func (t *tree) hashLeaf(leaf *digest, salt []byte, r *record.Record) error {
	op, err := r.Op()
	if err != nil {
		return err
	}
	label, err := StatedLabel(r)
	if err != nil {
		return err
	}
	b := append(append(append(t.scratch[:0], leafPrefix), salt...), byte(op))
	b = appendField(b, label)
	b = appendField(b, r.Key)
	for name, value := range r.Headers.All() {
		if !record.Reserved(name) {
			b = appendField(appendField(b, name), value)
		}
	}
	b = appendField(b, nil) // a null name ends the headers
	t.scratch = appendLength(b, r.Value)

	t.hash.Reset()
	t.hash.Write(t.scratch)
	t.hash.Write(r.Value)
	t.hash.Sum(leaf[:0])
	return nil
}

func hashNode(left, right *digest) digest {
	b := [1 + 2*sha256.Size]byte{nodePrefix}
	copy(b[1:], left[:])
	copy(b[1+sha256.Size:], right[:])
	return sha256.Sum256(b[:])
}

// appendPath appends the siblings on the way from leaf i to the root.
func (t *tree) appendPath(dst []byte, i int) []byte {
	for start, width := 0, t.leaves; width > 1; start, width, i = start+width, (width+1)/2, i/2 {
		if sibling := i ^ 1; sibling < width {
			dst = append(dst, t.nodes[start+sibling][:]...)
		}
	}
	return dst
}

func appendField(dst, field []byte) []byte { return append(appendLength(dst, field), field...) }

func appendLength(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0xFF, 0xFF, 0xFF, 0xFF)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(len(field)))
}
