// Package run implements source signatures. A source's long-term key signs a
// session header that names a fresh Ed25519 key; that key then signs each run of
// consecutive records, by their Merkle root.
//
// docs/formats.md specifies the bytes.
package run

import (
	"bytes"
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

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// The schemes that a long-term key may use.
const (
	RSAPSS  = "rsa-pss-sha256"
	ECDSA   = "ecdsa-sha256"
	Ed25519 = "ed25519"
)

const (
	newRSABits = 3072
	minRSABits = 2048
	maxRSABits = 8192
)

// A Key is a source's long-term private key. It prints as its fingerprint.
type Key struct {
	public PublicKey
	sign   func(message []byte) ([]byte, error)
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
		err = fmt.Errorf("%q is not a signature scheme: choose %s, %s or %s", scheme, RSAPSS, ECDSA, Ed25519)
	}
	if err != nil {
		return nil, err
	}
	return cryptoutils.MarshalPrivateKeyToPEM(private)
}

// LoadKey reads a private key in PEM. The passphrase is needed only if it is encrypted.
func LoadKey(privatePEM []byte, passphrase string) (*Key, error) {
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(trimBOM(privatePEM), cryptoutils.StaticPasswordFunc([]byte(passphrase)))
	if err != nil {
		return nil, fmt.Errorf("cannot read the source's private key: %w", err)
	}
	signer, err := signature.LoadSignerWithOpts(private, options.WithHash(crypto.SHA256),
		options.WithRSAPSS(&rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash}))
	if err != nil {
		return nil, fmt.Errorf("cannot sign with the source's key: %w", err)
	}
	pub, err := signer.PublicKey()
	if err != nil {
		return nil, err
	}
	public, err := publicKey(pub)
	if err != nil {
		return nil, err
	}
	return &Key{public, func(message []byte) ([]byte, error) { return signer.SignMessage(bytes.NewReader(message)) }}, nil
}

// Public returns the half of k that is enrolled with the gateway.
func (k *Key) Public() PublicKey { return k.public }

func (k *Key) String() string { return "source key " + k.public.Fingerprint() }

// A PublicKey verifies a source's session headers.
type PublicKey struct {
	Scheme string
	DER    []byte // PKIX
}

// ParsePublicKey reads a public key in PEM. An RSA key is taken to sign with PSS.
func ParsePublicKey(publicPEM []byte) (PublicKey, error) {
	if bytes.Contains(publicPEM, []byte("PRIVATE KEY")) {
		return PublicKey{}, errors.New("this is a private key, which should stay with its source\n" +
			`hint: "openssl pkey -in FILE -pubout" writes its public half`)
	}
	pub, err := cryptoutils.UnmarshalPEMToPublicKey(trimBOM(publicPEM))
	if err != nil {
		return PublicKey{}, fmt.Errorf("cannot read the public key: %w", err)
	}
	return publicKey(pub)
}

// Check reports whether the key is strong enough, and fits its scheme.
func (p PublicKey) Check() error {
	_, err := p.verifier()
	return err
}

// Fingerprint is the SHA-256 of the key's DER, in hexadecimal.
func (p PublicKey) Fingerprint() string {
	sum := sha256.Sum256(p.DER)
	return hex.EncodeToString(sum[:])
}

func (p PublicKey) verifier() (signature.Verifier, error) {
	pub, err := x509.ParsePKIXPublicKey(p.DER)
	if err != nil {
		return nil, fmt.Errorf("cannot read the public key: %w", err)
	}
	natural, err := publicKey(pub)
	if err != nil {
		return nil, err
	}
	if natural.Scheme != p.Scheme {
		return nil, fmt.Errorf("the key is for %s, not %q", natural.Scheme, p.Scheme)
	}
	return signature.LoadVerifierWithOpts(pub, options.WithHash(crypto.SHA256),
		options.WithRSAPSS(&rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthAuto}))
}

func publicKey(pub crypto.PublicKey) (p PublicKey, err error) {
	switch k := pub.(type) {
	case *rsa.PublicKey:
		if bits := k.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return p, fmt.Errorf("the RSA key has %d bits, and must have from %d to %d", bits, minRSABits, maxRSABits)
		}
		p.Scheme = RSAPSS
	case *ecdsa.PublicKey:
		if k.Params().BitSize < 256 {
			return p, fmt.Errorf("the curve %s is too weak: use P-256 or larger", k.Params().Name)
		}
		p.Scheme = ECDSA
	case ed25519.PublicKey:
		p.Scheme = Ed25519
	default:
		return p, fmt.Errorf("a key of type %T cannot sign: use RSA, ECDSA or Ed25519", pub)
	}
	p.DER, err = x509.MarshalPKIXPublicKey(pub)
	return p, err
}

func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\xef\xbb\xbf")) }
