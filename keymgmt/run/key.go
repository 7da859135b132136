// Package run implements source signatures. A source's long-term key signs a
// session header that names a fresh Ed25519 key; that key then signs each run of
// consecutive records, by their Merkle root.
//
// docs/formats.md specifies the bytes.
package run

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// The schemes that a long-term key may use.
const (
	RSAPSS   = "rsa-pss-sha256"
	RSAPKCS1 = "rsa-pkcs1v15-sha256" // for a KMS that will not do PSS
	ECDSA    = "ecdsa-sha256"
	Ed25519  = "ed25519"
)

const (
	newRSABits = 3072
	minRSABits = 2048
	maxRSABits = 8192

	probeMessage = "weir probe v1\x00"
)

// ErrKeyUnavailable reports that a KMS or a device did not sign. It may do so later.
var ErrKeyUnavailable = errors.New("the source's key is unavailable")

// A Key is a source's long-term private key. It prints as its fingerprint.
type Key struct {
	public PublicKey
	signer crypto.Signer
}

// GenerateKey returns a new private key as unencrypted PKCS #8 in PEM.
func GenerateKey(scheme string) (privatePEM []byte, err error) {
	var private crypto.PrivateKey
	switch scheme {
	case RSAPSS:
		private, err = rsa.GenerateKey(rand.Reader, newRSABits)
	case ECDSA:
		private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case Ed25519:
		_, private, err = ed25519.GenerateKey(rand.Reader)
	default:
		err = fmt.Errorf("no key can be made for the scheme %q: choose %s, %s or %s", scheme, RSAPSS, ECDSA, Ed25519)
	}
	if err != nil {
		return nil, err
	}
	return cryptoutils.MarshalPrivateKeyToPEM(private)
}

// NewKey makes a source's key of a signer, such as one in a KMS. It signs once to
// learn the scheme, because some signers pad their own way whatever they are asked.
func NewKey(signer crypto.Signer) (*Key, error) {
	public, err := PublicKeyOf(signer.Public())
	if err != nil {
		return nil, err
	}
	k := &Key{public, signer}
	signature, err := k.signUnchecked([]byte(probeMessage))
	if err != nil {
		return nil, err
	}
	scheme, ok := public.schemeOf([]byte(probeMessage), signature)
	if !ok {
		return nil, errors.New("the source's key makes signatures that its own public key does not verify")
	}
	k.public.Scheme = scheme
	return k, nil
}

// Public returns the half of k that is enrolled with the gateway.
func (k *Key) Public() PublicKey { return k.public }

func (k *Key) String() string { return "source key " + k.public.Fingerprint() }

// sign checks its own work, so that a key that was replaced in its KMS fails here,
// with the cause, and not at the gateway as a forgery.
func (k *Key) sign(message []byte) ([]byte, error) {
	signature, err := k.signUnchecked(message)
	if err == nil && k.public.Verify(message, signature) != nil {
		return nil, fmt.Errorf("%w: it no longer signs as the key that was loaded\n"+
			"hint: if it was rotated in its KMS, enrol the new version and restart the signer", ErrKeyUnavailable)
	}
	return signature, err
}

func (k *Key) signUnchecked(message []byte) ([]byte, error) {
	var opts crypto.SignerOpts = crypto.SHA256
	sum := sha256.Sum256(message)
	input := sum[:]
	switch k.public.Scheme {
	case Ed25519:
		input, opts = message, crypto.Hash(0)
	case RSAPSS:
		opts = &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: rsa.PSSSaltLengthEqualsHash}
	}
	signature, err := k.signer.Sign(rand.Reader, input, opts)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKeyUnavailable, err)
	}
	return signature, nil
}

// A PublicKey verifies a source's session headers.
type PublicKey struct {
	Scheme string
	DER    []byte // PKIX
}

// PublicKeyOf refuses a key that is weak, or cannot sign. An RSA key is taken to sign with PSS.
func PublicKeyOf(pub crypto.PublicKey) (PublicKey, error) {
	schemes, err := schemesFor(pub)
	if err != nil {
		return PublicKey{}, err
	}
	der, err := x509.MarshalPKIXPublicKey(pub)
	return PublicKey{schemes[0], der}, err
}

// Check reports whether the key is strong enough, and fits its scheme.
func (p PublicKey) Check() error {
	_, err := p.parse()
	return err
}

// Fingerprint is the SHA-256 of the key's DER, in hexadecimal.
func (p PublicKey) Fingerprint() string {
	sum := sha256.Sum256(p.DER)
	return hex.EncodeToString(sum[:])
}

// Verify checks a signature by p's scheme, and by no other.
func (p PublicKey) Verify(message, signature []byte) error {
	if err := p.Check(); err != nil {
		return fmt.Errorf("the signature cannot be checked: %w", err)
	}
	switch scheme, ok := p.schemeOf(message, signature); {
	case !ok:
		return errors.New("the signature does not match")
	case scheme != p.Scheme:
		return fmt.Errorf("the signature is made with %s, and the key is enrolled for %s\n"+
			`hint: an admin removes the key, and enrols it again with "--scheme %[1]s"`, scheme, p.Scheme)
	}
	return nil
}

// schemeOf finds the scheme, of those that fit the key, under which a signature holds.
func (p PublicKey) schemeOf(message, signature []byte) (scheme string, ok bool) {
	pub, _ := p.parse()
	sum := sha256.Sum256(message)
	switch pub := pub.(type) {
	case *rsa.PublicKey:
		if rsa.VerifyPSS(pub, crypto.SHA256, sum[:], signature, &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthAuto}) == nil {
			return RSAPSS, true
		}
		return RSAPKCS1, rsa.VerifyPKCS1v15(pub, crypto.SHA256, sum[:], signature) == nil
	case *ecdsa.PublicKey:
		return ECDSA, ecdsa.VerifyASN1(pub, sum[:], signature)
	case ed25519.PublicKey:
		return Ed25519, ed25519.Verify(pub, message, signature)
	}
	return "", false
}

func (p PublicKey) parse() (crypto.PublicKey, error) {
	pub, err := x509.ParsePKIXPublicKey(p.DER)
	if err != nil {
		return nil, unreadable("public", p.DER, err)
	}
	schemes, err := schemesFor(pub)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(schemes, p.Scheme) {
		return nil, fmt.Errorf("the key is for %s, not %.64q", strings.Join(schemes, " or "), p.Scheme)
	}
	return pub, nil
}

// schemesFor lists the schemes that fit a key, with the usual one first.
func schemesFor(pub crypto.PublicKey) ([]string, error) {
	switch k := pub.(type) {
	case *rsa.PublicKey:
		if bits := k.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return nil, fmt.Errorf("the RSA key has %d bits, and must have from %d to %d%s", bits, minRSABits, maxRSABits, hintNewKey)
		}
		return []string{RSAPSS, RSAPKCS1}, nil
	case *ecdsa.PublicKey:
		if k.Params().BitSize < 256 {
			return nil, fmt.Errorf("the curve %s is too weak: use P-256, P-384 or P-521%s", k.Params().Name, hintNewKey)
		}
		return []string{ECDSA}, nil
	case ed25519.PublicKey:
		return []string{Ed25519}, nil
	}
	return nil, wrongType(typeName(pub))
}
