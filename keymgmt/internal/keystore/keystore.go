// Package keystore is the key provider that keeps its keys in a file.
//
// Each version of a wrapping key is derived, one way, from the one before. So
// replicas with their own copies of the file need not pass new versions around, an
// old backup of it opens all that is new, and deleting a version is keeping only a
// later one.
package keystore

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// maxAhead bounds how many versions are derived at once.
const maxAhead = 100_000

// A Store is an open keystore, which follows changes to its file. Its secrets lie
// behind functions, out of reach of reflection and so of every logger.
type Store struct {
	Folder
	path       string
	passphrase func() record.Secret

	mu       sync.Mutex
	seen     fs.FileInfo
	contents func() *contents
	signers  []signing.Key
	advanced map[string]int // by wrapping key: the version in use, if later than the file's
}

// load reads the file, unless it is as it was.
func (s *Store) load() error {
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	if s.seen != nil && os.SameFile(info, s.seen) && info.ModTime().Equal(s.seen.ModTime()) && info.Size() == s.seen.Size() {
		return nil
	}
	file, err := readFile(s.path)
	if err != nil {
		return err
	}
	s.seen = info
	c, err := decode(file, s.passphrase())
	if err != nil {
		return err
	}
	return s.adopt(c)
}

func (s *Store) adopt(c *contents) error {
	if s.contents != nil && !bytes.Equal(c.root, s.contents().root) {
		return errors.New("another keystore has taken its place\nhint: put it back; docs/keys.md says how to move to a new one")
	}
	var signers []signing.Key
	for _, k := range c.signing {
		parsed, _ := x509.ParsePKCS8PrivateKey(k.pkcs8)
		private, ok := parsed.(crypto.Signer)
		if !ok || k.scheme != signing.RSAPSS {
			return errors.New("it holds a signing key of a kind that this release does not know\nhint: upgrade Weir")
		}
		if err := signing.CheckKey(private.Public()); err != nil {
			return err
		}
		signers = append(signers, signing.Key{Scheme: k.scheme, Signer: signer(func() (*signature.RSAPSSSigner, error) {
			return signature.LoadRSAPSSSigner(private.(*rsa.PrivateKey), crypto.SHA256, signing.PSSOptions())
		})})
	}
	s.contents, s.signers = func() *contents { return c }, signers
	return nil
}

// current takes up what another process has written. The caller holds s.mu.
func (s *Store) current() *contents {
	_ = s.load() // a file that has gone bad is no reason to give up good keys
	return s.contents()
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
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current()
	return slices.Clone(s.signers), nil
}

// Wrap implements keymgmt.Provider. A level with no wrapping key of its own
// shares that of the lowest.
func (s *Store) Wrap(_ context.Context, level string, secret, binding []byte) (string, []byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.current()
	k := cmp.Or(c.ofLevel(level), c.ofLevel(""))
	if k == nil || k.name == "" {
		return "", nil, provider.ErrNoKey
	}
	key, version := provider.SplitName(k.name)
	version = max(version, s.advanced[key])
	aead, err := c.cipher(key, version)
	if err != nil {
		return "", nil, err
	}
	return provider.Name(key, version), aead.Seal(nil, nil, secret, binding), nil
}

// Unwrap implements keymgmt.Provider.
func (s *Store) Unwrap(_ context.Context, name string, wrapped, binding []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	aead, err := s.current().cipher(provider.SplitName(name))
	if err != nil {
		return nil, err
	}
	secret, err := aead.Open(nil, nil, wrapped, binding)
	if err != nil {
		return nil, fmt.Errorf("%w: the keystore's %q does not open it", provider.ErrGone, name)
	}
	return secret, nil
}

// RootSecret implements keymgmt.Provider.
func (s *Store) RootSecret(context.Context) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.contents().root), nil
}

func (c *contents) ofLevel(level string) *wrappingKey {
	for i := range slices.Backward(c.wrapping) {
		if c.wrapping[i].level == level {
			return &c.wrapping[i]
		}
	}
	return nil
}

// versions lists the stored versions of a wrapping key, oldest first.
func (c *contents) versions(key string) (versions []int) {
	for _, k := range c.wrapping {
		if name, version := provider.SplitName(k.name); name == key && version > 0 {
			versions = append(versions, version)
		}
	}
	return versions
}

// derive returns a version of a wrapping key, from the nearest stored one before it.
func (c *contents) derive(key string, version int) (wrappingKey, error) {
	for _, k := range slices.Backward(c.wrapping) {
		name, stored := provider.SplitName(k.name)
		if name != key || stored == 0 || stored > version {
			continue
		}
		if version-stored > maxAhead {
			return k, fmt.Errorf("the keystore is over %d versions behind %q\nhint: copy it from another replica", maxAhead, provider.Name(key, version))
		}
		var err error
		for ; stored < version && err == nil; stored++ {
			k.secret, err = hkdf.Expand(sha256.New, k.secret, "weir next wrapping key v1", secretSize)
		}
		k.name = provider.Name(key, version)
		return k, err
	}
	if len(c.versions(key)) > 0 {
		return wrappingKey{}, fmt.Errorf("%w: %q was deleted from the keystore", provider.ErrGone, provider.Name(key, version))
	}
	return wrappingKey{}, provider.ErrNoKey
}

func (c *contents) cipher(key string, version int) (cipher.AEAD, error) {
	k, err := c.derive(key, version)
	if err != nil {
		return nil, err
	}
	return newAEAD(k.secret)
}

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
