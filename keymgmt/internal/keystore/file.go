package keystore

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

const (
	rsaBits     = 3072
	maxFileSize = 1 << 20
)

// Create writes a keystore with new keys, where there is no file yet.
func Create(path string, passphrase record.Secret) error {
	err := create(path, passphrase)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot create the keystore %s: %w\nhint: Weir never replaces a keystore, since what was sealed under it would be lost; choose another path", path, fs.ErrExist)
	}
	if err != nil {
		return fmt.Errorf("cannot create the keystore %s: %w", path, err)
	}
	return nil
}

func create(path string, passphrase record.Secret) error {
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist // known before the slow part; writeNew is what guarantees it
	}
	signer, err := newSigningKey()
	if err != nil {
		return err
	}
	file, err := encode(&contents{
		signing:  []signingKey{signer},
		wrapping: []wrappingKey{newWrappingKey("")},
		root:     random(secretSize),
	}, passphrase, defaultCost)
	if err != nil {
		return err
	}
	return writeNew(path, file)
}

func newSigningKey() (signingKey, error) {
	private, err := rsa.GenerateKey(rand.Reader, rsaBits)
	if err != nil {
		return signingKey{}, err
	}
	pkcs8, err := x509.MarshalPKCS8PrivateKey(private)
	return signingKey{signing.RSAPSS, pkcs8}, err
}

// newWrappingKey gives the key a name that no other keystore has.
func newWrappingKey(level string) wrappingKey {
	return wrappingKey{provider.Name(fmt.Sprintf("keystore-%x", random(4)), 1), level, random(secretSize)}
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

type owned interface {
	Chown(uid, gid int) error
	Chmod(fs.FileMode) error
}

// writeNew links a finished file into place. Unlike renaming, that fails if the
// name is taken.
func writeNew(path string, data []byte) error { return write(path, data, os.Link) }

// replace leaves either the old file or the new one, whenever it is interrupted.
func replace(path string, data []byte) error { return write(path, data, os.Rename) }

func write(path string, data []byte, place func(from, to string) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".keystore-*") // with mode 0600
	if err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		keepOwner(f, old)
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = place(f.Name(), path)
	}
	if left := os.Remove(f.Name()); !errors.Is(left, fs.ErrNotExist) {
		err = errors.Join(err, left)
	}
	if err != nil {
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // not every system can
		_ = d.Close()
	}
	return nil
}

// Open reads a keystore.
func Open(path string, passphrase record.Secret) (*Store, error) {
	s, err := open(path, passphrase)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot open the keystore %s: %w\nhint: every replica needs a copy of the keystore that \"weir init\" made", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the keystore %s: %w", path, err)
	}
	return s, nil
}

func open(path string, passphrase record.Secret) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Folder: Folder(path + ".anchors"), path: path,
		passphrase: func() record.Secret { return passphrase }, advanced: map[string]int{},
	}
	return s, s.load()
}

func readFile(path string) ([]byte, error) { return smallfile.ReadPrefix(path, maxFileSize) }
