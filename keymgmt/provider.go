package keymgmt

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/keystore"
	"github.com/weirproxy/weir/keymgmt/internal/plugin"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/internal/vault"
)

// A Provider holds the gateway's long-term keys. Its methods may be called
// concurrently. It may also be a [Rotator] and an [Anchor].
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

	// RootSecret returns 32 secret bytes that never change, or else
	// [errors.ErrUnsupported] to have the key log keep them.
	RootSecret(ctx context.Context) ([]byte, error)
}

// A SigningKey has a sigstore Signer, and the name of the Scheme by which it
// signs: an RSA key alone does not say how it pads. The schemes are
// "rsa-pss-sha256" and "rsa-pkcs1v15-sha256".
type SigningKey = signing.Key

// A Rotator is a Provider that can replace its keys, which destruction needs.
type Rotator = provider.Rotator

// An Anchor keeps a few short texts out of the brokers' reach.
type Anchor = provider.Anchor

// ErrNoKey is what a Provider returns for a wrapping key that it does not hold.
var ErrNoKey = provider.ErrNoKey

// FolderAnchor returns an Anchor that keeps each text in a file.
func FolderAnchor(dir string) Anchor { return keystore.Folder(dir) }

// CreateKeystore writes new long-term keys to a file that only its owner can read,
// encrypted unless the passphrase is empty. The file appears whole or not at all.
// If the path is taken, the error wraps [io/fs.ErrExist].
func CreateKeystore(path string, passphrase record.Secret) error {
	return keystore.Create(path, passphrase)
}

// OpenKeystore reads a file that CreateKeystore wrote.
func OpenKeystore(path string, passphrase record.Secret) (Provider, error) {
	return orNil(keystore.Open(path, passphrase))
}

// AddLevel gives a level a wrapping key of its own in a keystore.
func AddLevel(path string, passphrase record.Secret, level string) error {
	store, err := keystore.Open(path, passphrase)
	if err != nil {
		return err
	}
	return store.AddLevel(level)
}

// CopyKeystore writes a new keystore that can neither seal nor open some levels.
func CopyKeystore(from, to string, passphrase record.Secret, without []string) error {
	store, err := keystore.Open(from, passphrase)
	if err != nil {
		return err
	}
	return store.CopyWithout(to, without)
}

// VaultSettings say where Vault is: its Address, a Token, and the mounts of its Transit
// and KV engines. What is empty comes from the environment, as for Vault's own tools.
type VaultSettings = vault.Settings

// OpenKMS returns the provider that a URI names: hashivault://NAME, or SCHEME://KEY for
// the plug-ins sigstore-kms-SCHEME and weir-kms-SCHEME.
func OpenKMS(ctx context.Context, uri string, settings VaultSettings) (Provider, error) {
	if strings.HasPrefix(uri, vault.Scheme) {
		return orNil(vault.Open(uri, settings))
	}
	return orNil(plugin.Open(ctx, uri))
}

func orNil[P Provider](p P, err error) (Provider, error) {
	if err != nil {
		return nil, err
	}
	return p, nil
}

// PrepareKMS makes the signing key if Vault lacks it, and then is CheckProvider.
func PrepareKMS(ctx context.Context, p Provider) error {
	if v, ok := p.(*vault.Provider); ok {
		if err := v.Create(ctx); err != nil {
			return err
		}
		// To a reader, an engine that is not there looks empty.
		if err := v.UpdateAnchor(ctx, "trial", func([]byte) []byte { return []byte("written by weir init") }); err != nil {
			return err
		}
	}
	return CheckProvider(ctx, p)
}

// CheckProvider signs, wraps and unwraps once.
func CheckProvider(ctx context.Context, p Provider) error {
	keys, err := p.SigningKeys(ctx)
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return errors.New("the key provider has no signing key")
	}
	signer, err := signing.Load(ctx, keys[len(keys)-1])
	if err == nil {
		_, err = signer.Sign(ctx, "trial", nil)
	}
	if err != nil {
		return err
	}
	secret, binding := []byte(rand.Text()), []byte("trial")
	name, wrapped, err := p.Wrap(ctx, "", secret, binding)
	if err != nil {
		return fmt.Errorf("cannot wrap a key: %w", err)
	}
	if back, err := p.Unwrap(ctx, name, wrapped, binding); err != nil {
		return fmt.Errorf("cannot unwrap a key: %w", err)
	} else if !bytes.Equal(back, secret) {
		return errors.New("the key provider does not give back what it wrapped")
	}
	return nil
}
