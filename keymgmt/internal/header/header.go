// Package header is the format of the key log's entries.
package header

import (
	"bytes"
	"fmt"
	"strings"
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
)

// The kinds of entry.
const (
	kindKey         = 1
	kindDestruction = 2
	kindSigners     = 3
	kindKeySet      = 4
	kindRotation    = 5
	kindWrapping    = 6
	kindRestoration = 7
)

// An Entry is a *Header, *KeySet, *Destruction, *Signers, *Rotation, *Wrapping or *Restoration.
type Entry interface {
	// Body returns what is signed.
	Body() ([]byte, error)
}

// Decode reads a body whose signature was verified. Only a later release can have
// signed one that it cannot read, so its only error is seal.ErrNewer.
func Decode(body []byte) (Entry, error) {
	if len(body) < 2 || body[0] != version {
		return nil, seal.ErrNewer
	}
	switch body[1] {
	case kindKey:
		return Parse(body)
	case kindKeySet:
		return parseKeySet(body[2:])
	}
	return parseAct(body[1], body[2:])
}

// A Tag stands for a subject's name in one stream.
type Tag [16]byte

// A Scope is what a key may seal: a stream's records of one label, and perhaps
// one subject, or else the entries made for one purpose.
type Scope struct {
	Stream  record.ID
	Label   record.Label
	Subject Tag
	Purpose string
}

// Valid reports whether s names a stream or a purpose, and not both.
func (s Scope) Valid() bool { return (s.Stream == record.ID{}) != (s.Purpose == "") }

// Level returns the level whose wrapping key guards the scope.
func (s Scope) Level() string {
	level, _, _ := strings.Cut(string(s.Label), ":")
	return level
}

func (s Scope) String() string {
	if s.Purpose != "" {
		return fmt.Sprintf("the purpose %q", s.Purpose)
	}
	return "the stream with id " + s.Stream.String()
}

// A Description is all about a data key that is not secret. It never changes.
type Description struct {
	ID    seal.KeyID
	Scope Scope
	// Epoch orders the keys of a scope. Replicas that race make keys of the same epoch.
	Epoch uint64
	// The key seals new records from Created until Expires. It opens them for good.
	Created, Expires time.Time
}

// Binding returns what an encrypted key is bound to, which is how a Header begins.
func (d *Description) Binding() ([]byte, error) {
	b := cryptobyte.NewBuilder([]byte{version, kindKey})
	d.add(b)
	return b.Bytes()
}

// ParseBinding undoes Binding.
func ParseBinding(binding []byte) (d Description, ok bool) {
	rest, ok := bytes.CutPrefix(binding, []byte{version, kindKey})
	s := cryptobyte.String(rest)
	ok = ok && d.read(&s) && s.Empty()
	return d, ok
}

func (d *Description) add(b *cryptobyte.Builder) {
	b.AddBytes(d.ID[:])
	b.AddBytes(d.Scope.Stream[:])
	b.AddUint8LengthPrefixed(adding([]byte(d.Scope.Purpose)))
	b.AddUint16LengthPrefixed(adding([]byte(d.Scope.Label)))
	if d.Scope.Subject == (Tag{}) {
		b.AddUint16(0)
	} else {
		b.AddUint16LengthPrefixed(adding(d.Scope.Subject[:]))
	}
	b.AddUint64(d.Epoch)
	b.AddUint64(uint64(d.Created.UnixMilli()))
	b.AddUint64(uint64(d.Expires.UnixMilli()))
}

func (d *Description) read(s *cryptobyte.String) bool {
	var (
		purpose, label, subject cryptobyte.String
		created, expires        uint64
	)
	ok := s.CopyBytes(d.ID[:]) && s.CopyBytes(d.Scope.Stream[:]) &&
		s.ReadUint8LengthPrefixed(&purpose) && s.ReadUint16LengthPrefixed(&label) && s.ReadUint16LengthPrefixed(&subject) &&
		s.ReadUint64(&d.Epoch) && s.ReadUint64(&created) && s.ReadUint64(&expires)
	if !subject.Empty() {
		ok = ok && subject.CopyBytes(d.Scope.Subject[:]) && subject.Empty() && d.Scope.Subject != Tag{}
	}
	d.Scope.Purpose, d.Scope.Label = string(purpose), record.Label(label)
	d.Created, d.Expires = time.UnixMilli(int64(created)), time.UnixMilli(int64(expires))
	return ok && d.Scope.Valid()
}

// A Header describes one data key, and holds it wrapped.
type Header struct {
	Description
	WrappingKey string
	Wrapped     []byte
}

// Body implements Entry.
func (h *Header) Body() ([]byte, error) {
	b := cryptobyte.NewBuilder([]byte{version, kindKey})
	h.add(b)
	b.AddUint8LengthPrefixed(adding([]byte(h.WrappingKey)))
	b.AddUint16LengthPrefixed(adding(h.Wrapped))
	return b.Bytes()
}

func adding(field []byte) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddBytes(field) }
}

// Parse is Decode for a Header.
func Parse(body []byte) (*Header, error) {
	var (
		h             Header
		name, wrapped cryptobyte.String
	)
	rest, ok := bytes.CutPrefix(body, []byte{version, kindKey})
	s := cryptobyte.String(rest)
	if !ok || !h.read(&s) || !s.ReadUint8LengthPrefixed(&name) || !s.ReadUint16LengthPrefixed(&wrapped) || !s.Empty() {
		return nil, seal.ErrNewer
	}
	h.WrappingKey, h.Wrapped = string(name), bytes.Clone(wrapped)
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
