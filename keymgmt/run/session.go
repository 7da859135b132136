package run

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/weirproxy/weir/internal/record"
)

const (
	version       = 1
	sessionDomain = "weir session v1\x00"

	maxSessionLength = 24 * time.Hour
	maxSessionSize   = 4096
)

// A Session is a parsed session header. Nothing in it is to be trusted until
// Verify has succeeded.
type Session struct {
	ID     record.ID
	Source string

	notBefore, notAfter int64 // Unix milliseconds
	runKey              [ed25519.PublicKeySize]byte
	signedBy            [sha256.Size]byte
	message, signature  []byte
}

// ParseSession reads the value of a weir-session header.
func ParseSession(header []byte) (*Session, error) {
	if len(header) > maxSessionSize {
		return nil, fmt.Errorf("its session header has %d bytes, and the limit is %d", len(header), maxSessionSize)
	}
	var (
		s                   Session
		v                   uint8
		notBefore, notAfter uint64
		source, signature   cryptobyte.String
	)
	in := cryptobyte.String(header)
	if in.ReadUint8(&v) && v != version {
		return nil, fmt.Errorf("its session header has version %d, and this gateway knows only %d", v, version)
	}
	ok := in.CopyBytes(s.ID[:]) && in.ReadUint64(&notBefore) && in.ReadUint64(&notAfter) &&
		in.CopyBytes(s.runKey[:]) && in.CopyBytes(s.signedBy[:]) && in.ReadUint16LengthPrefixed(&source)
	body := header[:len(header)-len(in)]
	if !ok || !in.ReadUint16LengthPrefixed(&signature) || !in.Empty() {
		return nil, errors.New("its session header is malformed")
	}
	if notAfter < notBefore || notAfter-notBefore > uint64(maxSessionLength.Milliseconds()) {
		return nil, fmt.Errorf("its session must last between nothing and %v", maxSessionLength)
	}
	s.Source, s.notBefore, s.notAfter = string(source), int64(notBefore), int64(notAfter)
	s.message, s.signature = append([]byte(sessionDomain), body...), slices.Clone(signature)
	return &s, nil
}

// Names reports whether the session claims to be signed by key.
func (s *Session) Names(key PublicKey) bool { return s.signedBy == sha256.Sum256(key.DER) }

// Verify checks that key signed the session.
func (s *Session) Verify(key PublicKey) error {
	if !s.Names(key) {
		return errors.New("its session header names another key")
	}
	if err := key.Verify(s.message, s.signature); err != nil {
		return fmt.Errorf("in its session header, %w", err)
	}
	return nil
}

// covers reports whether the session was valid at a time in Unix milliseconds.
func (s *Session) covers(t int64) bool { return t >= s.notBefore && t <= s.notAfter }

// sign returns the session's header.
func (s *Session) sign(key *Key) ([]byte, error) {
	b := cryptobyte.NewBuilder([]byte(sessionDomain))
	b.AddUint8(version)
	b.AddBytes(s.ID[:])
	b.AddUint64(uint64(s.notBefore))
	b.AddUint64(uint64(s.notAfter))
	b.AddBytes(s.runKey[:])
	b.AddBytes(s.signedBy[:])
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(s.Source)) })
	message, err := b.Bytes()
	if err != nil {
		return nil, err
	}
	signature, err := key.sign(message)
	if err != nil {
		return nil, fmt.Errorf("cannot sign a session header with %v: %w", key, err)
	}
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(signature) })
	header, err := b.Bytes()
	return bytes.TrimPrefix(header, []byte(sessionDomain)), err
}
