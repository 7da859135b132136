package seal

import (
	"crypto/rand"
	"encoding/binary"
	"math"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// A Sealer seals the records of one batch after another, and allocates nothing
// per record. Its zero value is ready. It is not safe for concurrent use, and
// each record that it returns is valid until the next call.
type Sealer struct {
	subkey    subkey
	current   bool // the subkey was drawn for this batch
	counter   uint32
	partition int32

	// The parts of the envelope at hand.
	nonce     [nonceSize]byte
	prefix    []byte
	binding   binding
	plaintext []byte

	envelope []byte
	headers  record.Headers
}

// Begin starts a batch. Its records share a subkey drawn from fresh randomness, so
// that nonces do not repeat even if the machine is cloned between batches.
func (s *Sealer) Begin(partition int32) { s.partition, s.current = partition, false }

// Seal returns r as it is to be stored: the value and headers encrypted, the key as it was.
func (s *Sealer) Seal(key *Key, r *record.Record, note *Note) record.Record {
	return s.SealAs(nil, key, r, note)
}

// SealAs is Seal, but unless alias is nil it encrypts r's key too, and stores the
// record under the alias.
func (s *Sealer) SealAs(alias []byte, key *Key, r *record.Record, note *Note) record.Record {
	stored := record.Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: s.compose(alias, key, r, note)}
	if s.envelope = s.finish(s.envelope[:0], s.plaintext); r.Value != nil {
		stored.Value = s.envelope
	} else {
		stored.Headers = s.carryAfter(record.Headers{})
	}
	return stored
}

// SealInto is SealAs, with the ciphertext written straight into a batch.
func (s *Sealer) SealInto(w *wire.BatchWriter, alias []byte, key *Key, r *record.Record, note *Note) {
	if r.Value == nil {
		stored := s.SealAs(alias, key, r, note)
		w.Add(&stored)
		return
	}
	storedKey := s.compose(alias, key, r, note)
	s.finish(w.Reserve(r, storedKey, len(s.prefix)+len(s.plaintext)+tagSize), s.plaintext)
}

// compose starts a record's envelope, and returns the key to store it under.
func (s *Sealer) compose(alias []byte, key *Key, r *record.Record, note *Note) (storedKey []byte) {
	k, plaintext := kindValue, note.append(s.plaintext[:0])
	if r.Value == nil {
		k = kindTombstone
	}
	if storedKey = r.Key; alias != nil {
		storedKey, k, plaintext = alias, k-kindValue+kindKeyedValue, record.AppendBytes(plaintext, r.Key)
	}
	s.plaintext = append(r.Headers.AppendList(plaintext), r.Value...)
	s.start(key, k, storedKey)
	return storedKey
}

// Witness returns r in the clear, with a last header that vouches for it and holds the note.
func (s *Sealer) Witness(key *Key, r *record.Record, note *Note) record.Record {
	s.start(key, kindWitness, r.Key)
	s.binding.witness(r)
	s.plaintext = note.append(s.plaintext[:0])
	s.envelope = s.finish(s.envelope[:0], s.plaintext)
	stored := *r
	stored.Headers = s.carryAfter(r.Headers)
	return stored
}

// SealBlock returns the envelope of a block, for a record whose key is layout.
func (s *Sealer) SealBlock(key *Key, layout, block []byte) []byte {
	s.start(key, kindBlock, layout)
	s.envelope = s.finish(s.envelope[:0], block)
	return s.envelope
}

// SealEntry seals an entry of one of Weir's own logs. It opens only with the same context.
func (k *Key) SealEntry(context, plaintext []byte) []byte {
	var s Sealer
	s.start(k, kindEntry, context)
	return s.finish(nil, plaintext)
}

// start gives the next envelope its nonce, prefix and binding.
func (s *Sealer) start(key *Key, k kind, recordKey []byte) {
	if !s.current || s.subkey.key != key || s.counter == math.MaxUint32 {
		rand.Read(s.subkey.salt[:])
		s.subkey.derive(key, s.subkey.salt)
		s.current, s.counter = true, 0
		s.prefix = append(append(append(s.prefix[:0], magic, version, 0), key.id[:]...), s.subkey.salt[:]...)
	}
	s.prefix = binary.AppendUvarint(s.prefix[:prefixSize], uint64(s.counter))
	s.prefix[kindAt] = byte(k)
	binary.BigEndian.PutUint32(s.nonce[nonceSize-4:], s.counter)
	s.counter++
	s.binding.set(s.prefix, key, s.partition, recordKey)
}

// finish appends the envelope that was started.
func (s *Sealer) finish(dst, plaintext []byte) []byte {
	return s.subkey.aead.Seal(append(dst, s.prefix...), s.nonce[:], plaintext, s.binding.data)
}

func (s *Sealer) carryAfter(h record.Headers) record.Headers {
	s.headers = record.Headers{Count: h.Count, Encoded: append(s.headers.Encoded[:0], h.Encoded...)}
	s.headers.Add(record.HeaderSeal, s.envelope)
	return s.headers
}
