// Package header is the format of the key log's entries.
package header

import (
	"fmt"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// Domain is what the key log's entries are signed for.
const Domain = "key-header"

const (
	magic   = "WKEY"
	version = 1

	// Kind 2 is reserved for the destruction of a key, and 3 for a new signing key.
	kindKey = 1
)

// A Scope is what a key may seal: a stream's records of one label, or else the
// entries made for one purpose.
type Scope struct {
	Stream  record.ID
	Label   record.Label
	Purpose string
}

// Valid reports whether s names a stream or a purpose, and not both.
func (s Scope) Valid() bool { return (s.Stream == record.ID{}) != (s.Purpose == "") }

func (s Scope) String() string {
	if s.Purpose != "" {
		return fmt.Sprintf("the purpose %q", s.Purpose)
	}
	return "the stream with id " + s.Stream.String()
}

// A Header describes one data key, and holds it wrapped.
type Header struct {
	ID    seal.KeyID
	Scope Scope
	// Epoch orders the keys of a scope. Replicas that race make keys of the same epoch.
	Epoch uint64
	// The key seals new records from Created until Expires. It opens them for good.
	Created, Expires time.Time

	WrappingKey string
	Wrapped     []byte
}

// Binding returns the fields that the wrapped key is bound to, which are all that
// come before the wrapping key's name.
func (h *Header) Binding() ([]byte, error) {
	b := cryptobyte.NewBuilder([]byte{version, kindKey})
	b.AddBytes(h.ID[:])
	b.AddBytes(h.Scope.Stream[:])
	b.AddUint8LengthPrefixed(adding([]byte(h.Scope.Purpose)))
	b.AddUint16LengthPrefixed(adding([]byte(h.Scope.Label)))
	b.AddUint16(0) // the subject: none, for a key that all records of the scope share
	b.AddUint64(h.Epoch)
	b.AddUint64(uint64(h.Created.UnixMilli()))
	b.AddUint64(uint64(h.Expires.UnixMilli()))
	return b.Bytes()
}

// Body returns what is signed.
func (h *Header) Body() ([]byte, error) {
	binding, err := h.Binding()
	if err != nil {
		return nil, err
	}
	b := cryptobyte.NewBuilder(binding)
	b.AddUint8LengthPrefixed(adding([]byte(h.WrappingKey)))
	b.AddUint16LengthPrefixed(adding(h.Wrapped))
	return b.Bytes()
}

func adding(field []byte) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddBytes(field) }
}

// Parse reads a body whose signature was verified. Only a later release can have
// signed one that it cannot read, so its only error is seal.ErrNewer.
func Parse(body []byte) (*Header, error) {
	var (
		h                                      Header
		v, kind                                uint8
		purpose, label, subject, name, wrapped cryptobyte.String
		created, expires                       uint64
	)
	s := cryptobyte.String(body)
	ok := s.ReadUint8(&v) && v == version && s.ReadUint8(&kind) && kind == kindKey &&
		s.CopyBytes(h.ID[:]) && s.CopyBytes(h.Scope.Stream[:]) &&
		s.ReadUint8LengthPrefixed(&purpose) && s.ReadUint16LengthPrefixed(&label) &&
		s.ReadUint16LengthPrefixed(&subject) && subject.Empty() &&
		s.ReadUint64(&h.Epoch) && s.ReadUint64(&created) && s.ReadUint64(&expires) &&
		s.ReadUint8LengthPrefixed(&name) && s.ReadUint16LengthPrefixed(&wrapped) && s.Empty()
	h.Scope.Purpose, h.Scope.Label = string(purpose), record.Label(label)
	if !ok || !h.Scope.Valid() {
		return nil, seal.ErrNewer
	}
	h.Created, h.Expires = time.UnixMilli(int64(created)), time.UnixMilli(int64(expires))
	h.WrappingKey, h.Wrapped = string(name), append([]byte(nil), wrapped...)
	return &h, nil
}

// Join makes a log entry. This frame is the same in every version, so that any
// release can tell a newer entry from a forged one.
func Join(body, signature []byte) ([]byte, error) {
	b := cryptobyte.NewBuilder([]byte(magic))
	b.AddUint24LengthPrefixed(adding(body))
	b.AddUint16LengthPrefixed(adding(signature))
	return b.Bytes()
}

// Split undoes Join, and reports whether the entry has that shape.
func Split(entry []byte) (body, signature []byte, ok bool) {
	var (
		start    []byte
		b, signs cryptobyte.String
	)
	s := cryptobyte.String(entry)
	ok = s.ReadBytes(&start, len(magic)) && string(start) == magic &&
		s.ReadUint24LengthPrefixed(&b) && s.ReadUint16LengthPrefixed(&signs) && s.Empty()
	return b, signs, ok
}
