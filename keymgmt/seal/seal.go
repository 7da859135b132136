package seal

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

// A Sealer seals the records of one batch after another, and allocates nothing
// per record. Its zero value is ready. It is not safe for concurrent use, and
// each record that it returns is valid until the next call.
type Sealer struct {
	subkey    subkey
	current   bool // the subkey was drawn for this batch
	counter   uint32
	partition int32

	nonce    [nonceSize]byte
	envelope []byte
	binding  []byte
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
	stored := record.Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key}
	k := kindValue
	if r.Value == nil {
		k = kindTombstone
	}
	if alias != nil {
		stored.Key, k = alias, k-kindValue+kindKeyedValue
	}
	body := s.start(key, k, stored.Key)
	if s.envelope = note.append(s.envelope); alias != nil {
		s.envelope = record.AppendBytes(s.envelope, r.Key)
	}
	s.envelope = append(r.Headers.AppendList(s.envelope), r.Value...)
	s.encrypt(body)
	if r.Value != nil {
		stored.Value = s.envelope
	} else {
		stored.Headers = s.carryAfter(record.Headers{})
	}
	return stored
}

// Witness returns r in the clear, with a last header that vouches for it and holds the note.
func (s *Sealer) Witness(key *Key, r *record.Record, note *Note) record.Record {
	body := s.start(key, kindWitness, r.Key)
	s.binding = record.AppendBytes(r.Headers.AppendList(s.binding), r.Value)
	s.envelope = note.append(s.envelope)
	s.encrypt(body)
	stored := *r
	stored.Headers = s.carryAfter(r.Headers)
	return stored
}

// SealBlock returns the envelope of a block, for a record whose key is layout.
func (s *Sealer) SealBlock(key *Key, layout, block []byte) []byte {
	body := s.start(key, kindBlock, layout)
	s.envelope = append(s.envelope, block...)
	s.encrypt(body)
	return s.envelope
}

// SealEntry seals an entry of one of Weir's own logs. It opens only with the same context.
func (k *Key) SealEntry(context, plaintext []byte) []byte {
	var s Sealer
	body := s.start(k, kindEntry, context)
	s.envelope = append(s.envelope, plaintext...)
	s.encrypt(body)
	return s.envelope
}

// start writes the envelope's prefix and binding, and returns where its body begins.
func (s *Sealer) start(key *Key, k kind, recordKey []byte) (body int) {
	if !s.current || s.subkey.key != key || s.counter == math.MaxUint32 {
		rand.Read(s.subkey.salt[:])
		s.subkey.derive(key, s.subkey.salt)
		s.current, s.counter = true, 0
	}
	s.envelope = append(s.envelope[:0], magic, version, byte(k))
	s.envelope = append(append(s.envelope, key.id[:]...), s.subkey.salt[:]...)
	s.envelope = binary.AppendUvarint(s.envelope, uint64(s.counter))
	s.binding = appendBinding(s.binding[:0], s.envelope, key, key.stream, s.partition, recordKey)
	return len(s.envelope)
}

// encrypt replaces the envelope's body with its ciphertext and tag, in place.
func (s *Sealer) encrypt(body int) {
	binary.BigEndian.PutUint32(s.nonce[nonceSize-4:], s.counter)
	s.counter++
	s.envelope = slices.Grow(s.envelope, tagSize)
	s.envelope = s.subkey.aead.Seal(s.envelope[:body], s.nonce[:], s.envelope[body:], s.binding)
}

func (s *Sealer) carryAfter(h record.Headers) record.Headers {
	s.headers = record.Headers{Count: h.Count, Encoded: append(s.headers.Encoded[:0], h.Encoded...)}
	s.headers.Add(record.HeaderSeal, s.envelope)
	return s.headers
}
