// Package signing makes and checks the gateway's signatures.
package signing

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// RSAPSS is RSASSA-PSS with SHA-256, MGF1 with SHA-256, and 32 bytes of salt.
const RSAPSS = "rsa-pss-sha256"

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

type keyID [8]byte

var (
	errOtherKey = errors.New("it is not signed with this gateway's key")
	errMismatch = errors.New("its signature does not match")
)

// A Set signs with the newest of its keys, and verifies with any.
type Set struct {
	signer    signature.Signer
	signerID  keyID
	verifiers map[keyID]signature.Verifier
}

// NewSet fetches the public halves of keys, which are listed oldest first.
func NewSet(ctx context.Context, keys []Key) (*Set, error) {
	if len(keys) == 0 {
		return nil, errors.New("the key provider has no signing key")
	}
	s := &Set{verifiers: map[keyID]signature.Verifier{}}
	for _, key := range keys {
		public, err := key.Signer.PublicKey(options.WithContext(ctx))
		if err != nil {
			return nil, fmt.Errorf("cannot get the gateway's public key: %w", err)
		}
		verifier, err := newVerifier(key.Scheme, public)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKIXPublicKey(public)
		if err != nil {
			return nil, fmt.Errorf("cannot encode the gateway's public key: %w", err)
		}
		sum := sha256.Sum256(slices.Concat([]byte(key.Scheme), []byte{0}, der))
		s.signer, s.signerID = key.Signer, keyID(sum[:])
		s.verifiers[s.signerID] = verifier
	}
	return s, nil
}

func newVerifier(scheme string, public crypto.PublicKey) (signature.Verifier, error) {
	if scheme != RSAPSS {
		return nil, fmt.Errorf("the gateway's key signs by %q, which this release does not know\nhint: upgrade Weir", scheme)
	}
	key, ok := public.(*rsa.PublicKey)
	if !ok || key.N.BitLen() < minRSABits {
		return nil, fmt.Errorf("the gateway's signing key is not an RSA key of at least %d bits", minRSABits)
	}
	return signature.LoadRSAPSSVerifier(key, crypto.SHA256, PSSOptions())
}

// Sign returns the signing key's id, followed by its signature.
func (s *Set) Sign(ctx context.Context, domain string, message []byte) ([]byte, error) {
	raw, err := s.signer.SignMessage(bytes.NewReader(encode(domain, message)), options.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the gateway's key: %w", err)
	}
	signed := slices.Concat(s.signerID[:], raw)
	// A provider that signs by another scheme than it claims would store keys
	// that no replica accepts, and the records under them would be lost.
	if err := s.Verify(domain, message, signed); err != nil {
		return nil, fmt.Errorf("cannot sign with the gateway's key: %w", err)
	}
	return signed, nil
}

// Verify checks what Sign returned.
func (s *Set) Verify(domain string, message, signed []byte) error {
	if len(signed) <= len(keyID{}) {
		return errMismatch
	}
	verifier := s.verifiers[keyID(signed)]
	if verifier == nil {
		return errOtherKey
	}
	if verifier.VerifySignature(bytes.NewReader(signed[len(keyID{}):]), bytes.NewReader(encode(domain, message))) != nil {
		return errMismatch
	}
	return nil
}

// encode is DSSE's pre-authentication encoding.
func encode(domain string, message []byte) []byte {
	payloadType := "application/vnd.weir." + domain
	return append(fmt.Appendf(nil, "DSSEv1 %d %s %d ", len(payloadType), payloadType, len(message)), message...)
}
