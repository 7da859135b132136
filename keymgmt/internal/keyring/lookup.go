package keyring

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/keymgmt/seal"
)

// ErrUnknownKey reports a key id that no valid header has.
var ErrUnknownKey = errors.New("no valid key header has this id")

// Key implements keymgmt.Keyring.Key.
func (r *Ring) Key(id seal.KeyID) (*seal.Key, bool) {
	k := r.known(id)
	if k == nil {
		return nil, false
	}
	key := k.unwrapped.Load()
	return key, key != nil
}

// Lookup implements keymgmt.Keyring.Lookup.
func (r *Ring) Lookup(ctx context.Context, id seal.KeyID, refresh bool) (*seal.Key, error) {
	k, err := r.find(ctx, id, refresh)
	if err != nil {
		return nil, err
	}
	return r.unwrap(ctx, k)
}

// LookupPurpose implements keymgmt.Keyring.LookupPurpose.
func (r *Ring) LookupPurpose(ctx context.Context, purpose string, id seal.KeyID) (*seal.Key, error) {
	k, err := r.find(ctx, id, true)
	if err != nil {
		return nil, err
	}
	if purpose == "" || k.Scope.Purpose != purpose {
		return nil, fmt.Errorf("key %s for the purpose %q: %w", id, purpose, ErrUnknownKey)
	}
	return r.unwrap(ctx, k)
}

func (r *Ring) known(id seal.KeyID) *dataKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keys[id]
}

func (r *Ring) find(ctx context.Context, id seal.KeyID, refresh bool) (*dataKey, error) {
	if refresh && r.known(id) == nil {
		if err := r.refresh(ctx); err != nil {
			return nil, err
		}
	}
	if k := r.known(id); k != nil {
		return k, nil
	}
	return nil, fmt.Errorf("key %s: %w", id, ErrUnknownKey)
}

func (r *Ring) unwrap(ctx context.Context, k *dataKey) (*seal.Key, error) {
	for k.unwrapped.Load() == nil {
		err := k.unwrapping.share(ctx, func() error {
			if k.unwrapped.Load() != nil {
				return nil
			}
			binding, err := k.Binding()
			if err != nil {
				return err
			}
			secret, err := r.config.Provider.Unwrap(ctx, k.WrappingKey, k.Wrapped, binding)
			if err != nil {
				return err
			}
			return k.install(secret)
		})
		if err != nil {
			return nil, fmt.Errorf("cannot unwrap key %s: %w", k.ID, err)
		}
	}
	return k.unwrapped.Load(), nil
}

// install makes the key usable, for its own stream only, and wipes secret.
func (k *dataKey) install(secret []byte) error {
	defer clear(secret)
	if len(secret) != seal.KeySize {
		return fmt.Errorf("the key provider returned %d bytes in place of %d", len(secret), seal.KeySize)
	}
	k.unwrapped.CompareAndSwap(nil, seal.NewKey(k.ID, k.Scope.Stream, k.Scope.Label, [seal.KeySize]byte(secret)))
	return nil
}
