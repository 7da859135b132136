// Package keystore is the key provider that keeps its keys in a file.
package keystore

import (
	"bytes"
	"context"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// A Store is an open keystore. Its secrets lie behind functions, out of reach of
// reflection and so of every logger.
type Store struct {
	signers  []signing.Key
	wrappers map[string]func() cipher.AEAD // by name
	newest   map[string]string             // a level's current wrapping key
	root     func() []byte
}

func newStore(c *contents) (*Store, error) {
	root := c.root
	s := &Store{
		wrappers: map[string]func() cipher.AEAD{},
		newest:   map[string]string{},
		root:     func() []byte { return bytes.Clone(root) },
	}
	for _, k := range c.signing {
		parsed, _ := x509.ParsePKCS8PrivateKey(k.pkcs8)
		private, ok := parsed.(*rsa.PrivateKey)
		if !ok || k.scheme != signing.RSAPSS {
			return nil, errors.New("it holds a signing key of a kind that this release does not know\nhint: upgrade Weir")
		}
		s.signers = append(s.signers, signing.Key{Scheme: k.scheme, Signer: signer(func() (*signature.RSAPSSSigner, error) {
			return signature.LoadRSAPSSSigner(private, crypto.SHA256, signing.PSSOptions())
		})})
	}
	for _, k := range c.wrapping {
		aead, err := newAEAD(k.secret)
		if err != nil {
			return nil, err
		}
		s.wrappers[k.name] = func() cipher.AEAD { return aead }
		s.newest[k.level] = k.name
	}
	return s, nil
}

// newAEAD is AES-256-GCM that puts a random nonce in front of each ciphertext.
func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// SigningKeys implements keymgmt.Provider.
func (s *Store) SigningKeys(context.Context) ([]signing.Key, error) {
	return slices.Clone(s.signers), nil
}

// Wrap implements keymgmt.Provider. A level with no wrapping key of its own
// shares that of the lowest.
func (s *Store) Wrap(_ context.Context, level string, key, binding []byte) (string, []byte, error) {
	name, ok := s.newest[level]
	if !ok {
		if name, ok = s.newest[""]; !ok {
			return "", nil, fmt.Errorf("the keystore has no wrapping key for the level %q", level)
		}
	}
	return name, s.wrappers[name]().Seal(nil, nil, key, binding), nil
}

// Unwrap implements keymgmt.Provider.
func (s *Store) Unwrap(_ context.Context, name string, wrapped, binding []byte) ([]byte, error) {
	wrapper := s.wrappers[name]
	if wrapper == nil {
		return nil, fmt.Errorf("the keystore has no wrapping key named %q", name)
	}
	key, err := wrapper().Open(nil, nil, wrapped, binding)
	if err != nil {
		return nil, fmt.Errorf("the keystore's wrapping key %q does not open it", name)
	}
	return key, nil
}

// RootSecret implements keymgmt.Provider.
func (s *Store) RootSecret(context.Context) ([]byte, error) { return s.root(), nil }

// A signer loads sigstore's signer anew for each use, because that one writes to
// its options as it signs, and so cannot be shared between goroutines.
type signer func() (*signature.RSAPSSSigner, error)

func (load signer) SignMessage(message io.Reader, options ...signature.SignOption) ([]byte, error) {
	s, err := load()
	if err != nil {
		return nil, err
	}
	return s.SignMessage(message, options...)
}

func (load signer) PublicKey(options ...signature.PublicKeyOption) (crypto.PublicKey, error) {
	s, err := load()
	if err != nil {
		return nil, err
	}
	return s.PublicKey(options...)
}
