package keymgmt

import (
	"context"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/keystore"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
)

// A Provider holds the gateway's long-term keys. Its methods may be called
// concurrently.
type Provider interface {
	// SigningKeys returns every version of the gateway's signing key, oldest
	// first. The last one signs, and all of them verify.
	SigningKeys(ctx context.Context) ([]SigningKey, error)

	// Wrap encrypts a data key under a level's current wrapping key, and returns
	// that key's name, with its version if it has one. The result must unwrap only
	// with the same binding.
	Wrap(ctx context.Context, level string, key, binding []byte) (wrappingKey string, wrapped []byte, err error)

	// Unwrap undoes Wrap.
	Unwrap(ctx context.Context, wrappingKey string, wrapped, binding []byte) ([]byte, error)

	// RootSecret returns at least 32 secret bytes that never change.
	RootSecret(ctx context.Context) ([]byte, error)
}

// A SigningKey has a sigstore Signer, and the name of the Scheme by which it
// signs: an RSA key alone does not say how it pads. The one scheme is
// "rsa-pss-sha256".
type SigningKey = signing.Key

// CreateKeystore writes new long-term keys to a file that only its owner can read,
// encrypted unless the passphrase is empty. The file appears whole or not at all.
// If the path is taken, the error wraps [io/fs.ErrExist].
func CreateKeystore(path string, passphrase record.Secret) error {
	return keystore.Create(path, passphrase)
}

// OpenKeystore reads a file that CreateKeystore wrote.
func OpenKeystore(path string, passphrase record.Secret) (Provider, error) {
	store, err := keystore.Open(path, passphrase)
	if err != nil {
		return nil, err
	}
	return store, nil
}
