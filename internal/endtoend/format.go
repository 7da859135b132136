// Package endtoend is what sources and subscribers do without trusting the gateway:
// a subscriber verifies a source's signature itself, and opens what the source sealed
// for it. The gateway only carries proofs and wrapped keys between the two.
//
// docs/formats.md specifies the bytes.
package endtoend

import (
	"crypto/hpke"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	// ClientID begins the client id of a consumer that wants each record's proof.
	ClientID = "weir-proofs"

	// To subscribers.
	HeaderProof = "weir-proof"
	HeaderKey   = "weir-key"
	// HeaderSealed carries a tombstone's envelope. It is not one of Weir's names, so that signatures cover it.
	HeaderSealed = "x-weir-sealed"

	// MaxReaders bounds those for whom one key is wrapped.
	MaxReaders = 250
	// WrappedSize is an X25519 share, and a data key under AES-256-GCM.
	WrappedSize = 32 + seal.KeySize + 16

	proofVersion = 1
	keyDomain    = "weir end to end v1\x00"
)

var (
	kdf  = hpke.HKDFSHA256()
	aead = hpke.AES256GCM()
)

// A Proof is all that a subscriber needs to verify one record, besides the record and its source's key.
type Proof struct {
	Op      record.Op
	Label   []byte // as the source stated it
	Session []byte
	Alone   []byte
}

// Append appends the value of a weir-proof header.
func (p *Proof) Append(dst []byte) []byte {
	dst = append(binary.BigEndian.AppendUint16(append(dst, proofVersion, byte(p.Op)), uint16(len(p.Label))), p.Label...)
	return append(append(binary.BigEndian.AppendUint16(dst, uint16(len(p.Session))), p.Session...), p.Alone...)
}

func parseProof(header []byte) (p Proof, err error) {
	var (
		version, op    uint8
		label, session cryptobyte.String
	)
	in := cryptobyte.String(header)
	if in.ReadUint8(&version) && version != proofVersion {
		return p, errors.New("its proof is of a later version\nhint: upgrade Weir")
	}
	if !in.ReadUint8(&op) || !record.Op(op).Valid() || !in.ReadUint16LengthPrefixed(&label) || !in.ReadUint16LengthPrefixed(&session) {
		return p, errors.New("its proof is malformed")
	}
	return Proof{record.Op(op), label, session, in}, nil
}

// Envelope finds a record's envelope, and reports false unless nothing else of it but its key is in the clear.
func Envelope(r *record.Record) (e seal.Envelope, ok bool) {
	sealed, others := r.Value, 0
	for name, value := range r.Headers.All() {
		switch {
		case record.Reserved(name):
		case string(name) == HeaderSealed && sealed == nil && value != nil:
			sealed = value
		default:
			others++
		}
	}
	return e, others == 0 && e.Parse(sealed)
}

// binding ties an envelope to its topic and record key, and to being a tombstone or not.
func binding(topic string, r *record.Record) []byte {
	b := record.AppendBytes(record.AppendBytes([]byte(keyDomain), []byte(topic)), r.Key)
	if r.Value == nil {
		return append(b, 0)
	}
	return append(b, 1)
}

func wrappingInfo(topic string, id seal.KeyID) []byte {
	return append(append([]byte(keyDomain), id[:]...), topic...)
}

// Wraps is one of a source's keys, wrapped for each of its readers.
type Wraps struct {
	Source  string            `json:"source"`
	Key     []byte            `json:"key"` // its id
	Readers map[string][]byte `json:"readers"`
}

// Readers asks which of some users may read a stream, and answers.
type Readers struct {
	Readers []string `json:"readers"`
}
