// Package signing makes and checks the gateway's signatures.
package signing

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// The schemes. An RSA key alone does not say how it pads.
const (
	// RSAPSS is RSASSA-PSS with SHA-256, MGF1 with SHA-256, and 32 bytes of salt.
	RSAPSS = "rsa-pss-sha256"
	// RSAPKCS1 is RSASSA-PKCS1-v1_5 with SHA-256.
	RSAPKCS1 = "rsa-pkcs1v15-sha256"
)

const minRSABits = 2048

// PSSOptions are the parameters of the scheme RSAPSS.
func PSSOptions() *rsa.PSSOptions {
	return &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: crypto.SHA256}
}

// A Key is one version of the gateway's signing key.
type Key struct {
	Scheme string
	Signer signature.Signer
}

// An ID names a Public.
type ID [8]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// A Public is all that verifying takes.
type Public struct {
	Scheme string `json:"scheme"`
	DER    []byte `json:"der"`
}

// ID returns the id that p's signatures begin with.
func (p Public) ID() ID {
	sum := sha256.Sum256(slices.Concat([]byte(p.Scheme), []byte{0}, p.DER))
	return ID(sum[:])
}

func (p Public) verifier() (signature.Verifier, error) {
	public, err := x509.ParsePKIXPublicKey(p.DER)
	if err != nil {
		return nil, fmt.Errorf("cannot read the gateway's public key: %w", err)
	}
	if err := CheckKey(public); err != nil {
		return nil, err
	}
	switch p.Scheme {
	case RSAPSS:
		return signature.LoadRSAPSSVerifier(public.(*rsa.PublicKey), crypto.SHA256, PSSOptions())
	case RSAPKCS1:
		return signature.LoadRSAPKCS1v15Verifier(public.(*rsa.PublicKey), crypto.SHA256)
	}
	return nil, fmt.Errorf("the gateway's key signs by %q, which this release does not know\nhint: upgrade Weir", p.Scheme)
}

// CheckKey says why a key will not do as the gateway's.
func CheckKey(public crypto.PublicKey) error {
	const hint = "\nhint: give the gateway an RSA key of 3072 bits"
	key, ok := public.(*rsa.PublicKey)
	if !ok {
		return fmt.Errorf("the gateway's signing key is of the wrong type: it is %T, and must be RSA"+hint, public)
	}
	if bits := key.N.BitLen(); bits < minRSABits {
		return fmt.Errorf("the gateway's signing key has %d bits, and needs at least %d"+hint, bits, minRSABits)
	}
	return nil
}

// A Signer is a Key whose public half is known.
type Signer struct {
	Public
	signer   signature.Signer
	verifier signature.Verifier
}

// Load fetches the public half of a key.
func Load(ctx context.Context, key Key) (*Signer, error) {
	public, err := key.Signer.PublicKey(options.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("cannot get the gateway's public key: %w", err)
	}
	s := &Signer{Public: Public{Scheme: key.Scheme}, signer: key.Signer}
	if s.DER, err = x509.MarshalPKIXPublicKey(public); err != nil {
		return nil, fmt.Errorf("cannot encode the gateway's public key: %w", err)
	}
	if s.verifier, err = s.Public.verifier(); err != nil {
		return nil, err
	}
	return s, nil
}

// Sign returns the key's id, followed by its signature.
func (s *Signer) Sign(ctx context.Context, domain string, message []byte) ([]byte, error) {
	signed := encode(domain, message)
	raw, err := s.signer.SignMessage(bytes.NewReader(signed), options.WithContext(ctx))
	// A provider that signs by another scheme than it claims would store keys
	// that no replica accepts, and the records under them would be lost.
	if err == nil && s.verifier.VerifySignature(bytes.NewReader(raw), bytes.NewReader(signed)) != nil {
		err = ErrMismatch
	}
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the gateway's key: %w", err)
	}
	id := s.ID()
	return slices.Concat(id[:], raw), nil
}

// Why a signature does not verify.
var (
	ErrOtherKey = errors.New("it is not signed with this gateway's key")
	ErrMismatch = errors.New("its signature does not match")
)

// A Set is the public keys that are trusted. The zero value trusts none.
type Set struct {
	mu        sync.RWMutex
	keys      []Public
	verifiers map[ID]signature.Verifier
}

// Trust adds a key.
func (s *Set) Trust(p Public) error {
	verifier, err := p.verifier()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.verifiers == nil {
		s.verifiers = map[ID]signature.Verifier{}
	}
	if s.verifiers[p.ID()] == nil {
		s.keys, s.verifiers[p.ID()] = append(s.keys, p), verifier
	}
	return nil
}

// Keys lists the trusted keys.
func (s *Set) Keys() []Public {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.keys)
}

// Knows reports whether a signature claims to be by a trusted key.
func (s *Set) Knows(signed []byte) bool { return s.verifierOf(signed) != nil }

func (s *Set) verifierOf(signed []byte) signature.Verifier {
	if len(signed) <= len(ID{}) {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.verifiers[ID(signed)]
}

// Verify checks what Sign returned.
func (s *Set) Verify(domain string, message, signed []byte) error {
	verifier := s.verifierOf(signed)
	if verifier == nil {
		return ErrOtherKey
	}
	if verifier.VerifySignature(bytes.NewReader(signed[len(ID{}):]), bytes.NewReader(encode(domain, message))) != nil {
		return ErrMismatch
	}
	return nil
}

// encode is DSSE's pre-authentication encoding.
func encode(domain string, message []byte) []byte {
	payloadType := "application/vnd.weir." + domain
	return append(fmt.Appendf(nil, "DSSEv1 %d %s %d ", len(payloadType), payloadType, len(message)), message...)
}
