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
	binding   []byte
}

// Begin names the place from which the following records were read.
func (o *Opener) Begin(stream record.ID, partition int32) { o.stream, o.partition = stream, partition }

// Open verifies e, which was found in stored, and returns the record that was
// sealed. Whatever the broker added to the record is left behind.
func (o *Opener) Open(key *Key, e *Envelope, stored *record.Record, note *Note) (record.Record, error) {
	r := record.Record{Offset: stored.Offset, Timestamp: stored.Timestamp, Key: stored.Key}
	o.binding = appendBinding(o.binding[:0], e.prefix, key, o.stream, o.partition, stored.Key)
	switch {
	case e.version > version:
		return record.Record{}, ErrNewer
	case e.kind == kindWitness && e.inHeader:
		r.Value, r.Headers = stored.Value, e.before
		o.binding = record.AppendBytes(r.Headers.AppendList(o.binding), r.Value)
	case (e.kind == kindTombstone || e.kind == kindKeyedTombstone) && e.inHeader && stored.Value == nil:
	case (e.kind == kindValue || e.kind == kindKeyedValue) && !e.inHeader:
	default:
		return record.Record{}, ErrInvalid
	}
	if key.stream != o.stream || !o.decrypt(key, e) {
		return record.Record{}, ErrInvalid
	}
	rest, ok := note.cut(o.plaintext)
	if ok && e.kind >= kindKeyedValue {
		r.Key, rest, ok = record.CutBytes(rest)
	}
	if ok && e.kind != kindWitness {
		r.Headers, rest, ok = record.CutHeaderList(rest)
	}
	if !ok {
		return record.Record{}, ErrInvalid
	}
	if !e.inHeader {
		r.Value = rest
	}
	return r, nil
}

// OpenBlock undoes SealBlock.
func (o *Opener) OpenBlock(key *Key, e *Envelope, layout []byte) ([]byte, error) {
	if e.version > version {
		return nil, ErrNewer
	}
	o.binding = appendBinding(o.binding[:0], e.prefix, key, o.stream, o.partition, layout)
	if e.kind != kindBlock || key.stream != o.stream || !o.decrypt(key, e) {
		return nil, ErrInvalid
	}
	return o.plaintext, nil
}

// OpenEntry undoes SealEntry.
func (k *Key) OpenEntry(context []byte, e *Envelope) ([]byte, error) {
	if e.version > version {
		return nil, ErrNewer
	}
	o := Opener{binding: appendBinding(nil, e.prefix, k, k.stream, 0, context)}
	if e.kind != kindEntry || !o.decrypt(k, e) {
		return nil, ErrInvalid
	}
	return o.plaintext, nil
}

func (o *Opener) decrypt(key *Key, e *Envelope) bool {
	if o.subkey.key != key || o.subkey.salt != e.salt {
		o.subkey.derive(key, e.salt)
	}
	binary.BigEndian.PutUint32(o.nonce[nonceSize-4:], e.counter)
	plaintext, err := o.subkey.aead.Open(o.plaintext[:0], o.nonce[:], e.ciphertext, o.binding)
	if err != nil {
		return false
	}
	o.plaintext = plaintext
	return true
}
