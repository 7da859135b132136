package keystore

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirproxy/weir/internal/record"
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
	private, err := rsa.GenerateKey(rand.Reader, rsaBits)
	if err != nil {
		return err
	}
	pkcs8, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	file, err := encode(&contents{
		signing:  []signingKey{{signing.RSAPSS, pkcs8}},
		wrapping: []wrappingKey{{name: "default/1", secret: random(secretSize)}},
		root:     random(secretSize),
	}, passphrase, defaultCost)
	if err != nil {
		return err
	}
	return writeNew(path, file)
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// writeNew links a finished file into place. Unlike renaming, that fails if the
// name is taken.
func writeNew(path string, data []byte) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".keystore-*") // with mode 0600
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Link(f.Name(), path)
	}
	if err = errors.Join(err, os.Remove(f.Name())); err != nil {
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
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	file, err := io.ReadAll(io.LimitReader(f, maxFileSize))
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	c, err := decode(file, passphrase)
	if err != nil {
		return nil, err
	}
	return newStore(c)
}
