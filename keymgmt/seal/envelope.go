// Package seal implements the envelope in which Weir stores a record at the
// broker: AES-256-GCM under a subkey that is fresh for every batch, bound to the
// record's stream, partition, label and key.
//
// docs/formats.md specifies the bytes. Every later release opens what this one seals.
package seal

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/weirproxy/weir/internal/record"
)

const (
	magic   = 0xF7 // begins no UTF-8 text and no Schema Registry frame
	version = 1

	kindAt     = 2
	saltSize   = 16
	nonceSize  = 12
	tagSize    = 16
	prefixSize = 3 + len(KeyID{}) + saltSize // the counter follows
)

// A kind says what an envelope holds and where it is carried.
type kind uint8

const (
	kindValue     kind = 1 // value and headers; it is the stored value
	kindTombstone kind = 2 // headers; carried in a header, so that the value stays null
	kindWitness   kind = 3 // only a note; carried in a header, it vouches for a clear payload
	kindBlock     kind = 4 // those of a batch's records that share a key, compressed together
	kindEntry     kind = 5 // an entry in one of Weir's own logs

	// Like the first two, but they hold the record's key as well: the stored one is an alias.
	kindKeyedValue     kind = 6
	kindKeyedTombstone kind = 7
)

// ErrInvalid reports an envelope that was altered, moved or made without the key.
var ErrInvalid = errors.New("its seal does not match: it was altered, or moved here from elsewhere")

// ErrNewer reports an envelope that only a later release can open.
var ErrNewer = errors.New("it was sealed in a format that this release does not know; upgrade Weir")

// A Note is what the gateway knew about a record when it admitted it. It is
// sealed with the record.
type Note struct {
	Op       record.Op
	Admitted uint32 // Unix seconds
	Source   []byte
	// Proof is the record's share of its source's signature, or empty.
	Proof []byte
}

func (n *Note) append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, byte(n.Op)), n.Admitted)
	return record.AppendBytes(record.AppendBytes(dst, n.Source), n.Proof)
}

func (n *Note) cut(src []byte) (rest []byte, ok bool) {
	if len(src) < 5 {
		return nil, false
	}
	n.Op, n.Admitted = record.Op(src[0]), binary.BigEndian.Uint32(src[1:])
	length, at := record.Varint(src, 5)
	n.Source, at = record.Field(src, length, at)
	length, at = record.Varint(src, at)
	if n.Proof, at = record.Field(src, length, at); at > len(src) {
		return nil, false
	}
	return src[at:], n.Op.Valid()
}

// An Envelope is a parsed, still unverified, sealed record or log entry.
type Envelope struct {
	// Key is the key that it claims to be sealed under.
	Key KeyID

	version    uint8
	kind       kind
	salt       [saltSize]byte
	counter    uint32
	prefix     []byte // all before the ciphertext
	ciphertext []byte
	inHeader   bool
	before     record.Headers // if it is in a header: the stored ones ahead of the envelope's own
}

// Parse reads b as an envelope, and reports whether it has the shape of one.
func (e *Envelope) Parse(b []byte) bool {
	if len(b) <= prefixSize+tagSize || b[0] != magic {
		return false
	}
	counter, n := binary.Uvarint(b[prefixSize:])
	if n <= 0 || counter > math.MaxUint32 {
		return false
	}
	e.version, e.kind, e.Key, e.salt, e.counter = b[1], kind(b[kindAt]), KeyID(b[kindAt+1:]), [saltSize]byte(b[prefixSize-saltSize:]), uint32(counter)
	e.prefix, e.ciphertext, e.inHeader = b[:prefixSize+n], b[prefixSize+n:], false
	return true
}

// Witness reports whether the envelope only vouches for a payload that is in the clear.
func (e *Envelope) Witness() bool { return e.kind == kindWitness }

// Block reports whether the envelope holds several records.
func (e *Envelope) Block() bool { return e.kind == kindBlock }

// Find looks for a stored record's envelope: in its weir-seal header, or else in its value.
func (e *Envelope) Find(stored *record.Record) bool {
	rest := stored.Headers.Encoded
	for i := range stored.Headers.Count {
		name, after, _ := record.CutBytes(rest)
		value, after, _ := record.CutBytes(after)
		if string(name) == record.HeaderSeal {
			ok := e.Parse(value)
			e.inHeader = true
			e.before = record.Headers{Count: i, Encoded: stored.Headers.Encoded[:len(stored.Headers.Encoded)-len(rest)]}
			return ok
		}
		rest = after
	}
	return e.Parse(stored.Value)
}
