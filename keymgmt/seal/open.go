package seal

import (
	"encoding/binary"

	"github.com/weirproxy/weir/internal/record"
)

// An Opener undoes a Sealer, and allocates nothing per record. Its zero value is
// ready. It is not safe for concurrent use, and each record and note that it
// returns is valid until the next call.
type Opener struct {
	subkey    subkey
	stream    record.ID
	partition int32

	nonce     [nonceSize]byte
	plaintext []byte
	binding   binding
}

// Begin names the place from which the following records were read.
func (o *Opener) Begin(stream record.ID, partition int32) { o.stream, o.partition = stream, partition }

// Open verifies e, which was found in stored, and returns the record that was
// sealed. Whatever the broker added to the record is left behind.
func (o *Opener) Open(key *Key, e *Envelope, stored *record.Record, note *Note) (r record.Record, err error) {
	if err := o.OpenInto(&r, key, e, stored, note); err != nil {
		return record.Record{}, err
	}
	return r, nil
}

// OpenInto is Open without the copy. After an error r must not be used.
func (o *Opener) OpenInto(r *record.Record, key *Key, e *Envelope, stored *record.Record, note *Note) error {
	r.Offset, r.Timestamp, r.Key, r.Value = stored.Offset, stored.Timestamp, stored.Key, nil
	o.binding.set(e.prefix, key, o.partition, stored.Key)
	switch {
	case e.version > version:
		return ErrNewer
	case (e.kind == kindValue || e.kind == kindKeyedValue) && !e.inHeader:
	case (e.kind == kindTombstone || e.kind == kindKeyedTombstone) && e.inHeader && stored.Value == nil:
	case e.kind == kindWitness && e.inHeader:
		r.Value, r.Headers = stored.Value, e.before
		o.binding.witness(r)
	default:
		return ErrInvalid
	}
	if !o.decrypt(key, e) {
		return ErrInvalid
	}
	rest, ok := note.cut(o.plaintext)
	if ok && e.kind >= kindKeyedValue {
		r.Key, rest, ok = record.CutBytes(rest)
	}
	if ok && e.kind != kindWitness {
		rest, ok = r.Headers.CutList(rest)
	}
	if !ok {
		return ErrInvalid
	}
	if !e.inHeader {
		r.Value = rest
	}
	return nil
}

// OpenBlock undoes SealBlock.
func (o *Opener) OpenBlock(key *Key, e *Envelope, layout []byte) ([]byte, error) {
	return o.openWhole(key, e, kindBlock, layout)
}

// OpenEntry undoes SealEntry.
func (k *Key) OpenEntry(context []byte, e *Envelope) ([]byte, error) {
	return (&Opener{stream: k.stream}).openWhole(k, e, kindEntry, context)
}

func (o *Opener) openWhole(key *Key, e *Envelope, k kind, recordKey []byte) ([]byte, error) {
	if e.version > version {
		return nil, ErrNewer
	}
	if o.binding.set(e.prefix, key, o.partition, recordKey); e.kind != k || !o.decrypt(key, e) {
		return nil, ErrInvalid
	}
	return o.plaintext, nil
}

func (o *Opener) decrypt(key *Key, e *Envelope) bool {
	if key.stream != o.stream {
		return false
	}
	if o.subkey.key != key || o.subkey.salt != e.salt {
		o.subkey.derive(key, e.salt)
	}
	binary.BigEndian.PutUint32(o.nonce[nonceSize-4:], e.counter)
	plaintext, err := o.subkey.aead.Open(o.plaintext[:0], o.nonce[:], e.ciphertext, o.binding.data)
	if err != nil {
		return false
	}
	o.plaintext = plaintext
	return true
}
