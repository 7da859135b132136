package keyring

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// Why a key cannot be had, other than by a fault.
var (
	ErrUnknownKey = errors.New("no valid key header has this id")
	ErrDestroyed  = errors.New("it was destroyed")
	ErrNoLevel    = errors.New("this gateway lacks the wrapping key of its level")
)

// Key implements keymgmt.Keyring.Key.
func (r *Ring) Key(id seal.KeyID) (*seal.Key, bool) {
	k := r.known(id)
	if k == nil {
		return nil, false
	}
	key := k.inCache(r.config.Now())
	return key, key != nil
}

// LabelOf implements keymgmt.Keyring.LabelOf.
func (r *Ring) LabelOf(id seal.KeyID) (record.Label, bool) {
	if k := r.known(id); k != nil {
		return k.Scope.Label, true
	}
	return "", false
}

// StreamOf implements keymgmt.Keyring.StreamOf.
func (r *Ring) StreamOf(id seal.KeyID) record.ID {
	if k := r.known(id); k != nil {
		return k.Scope.Stream
	}
	return record.ID{}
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
	// Weir's own keys are destroyed only when they are lost, and are then as if the log had lost them.
	if purpose == "" || k.Scope.Purpose != purpose || !k.live() {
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
		if err := r.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	if k := r.known(id); k != nil {
		return k, nil
	}
	return nil, fmt.Errorf("key %s: %w", id, ErrUnknownKey)
}

// unwrap makes the key usable, for its own stream only.
func (r *Ring) unwrap(ctx context.Context, k *dataKey) (*seal.Key, error) {
	old := k.cached.Load()
	if key := k.inCache(r.config.Now()); key != nil {
		return key, nil
	}
	secret, from, err := r.secretOf(ctx, k)
	if err != nil {
		return nil, fmt.Errorf("cannot unwrap key %s: %w", k.ID, err)
	}
	defer clear(secret)
	c := &cachedKey{seal.NewKey(k.ID, k.Scope.Stream, k.Scope.Label, [seal.KeySize]byte(secret)), from}
	if !k.cached.CompareAndSwap(old, c) {
		if first := k.cached.Load(); first != nil {
			c = first
		}
	}
	if !k.live() {
		k.cached.Store(nil)
		return nil, fmt.Errorf("cannot unwrap key %s: %w", k.ID, ErrDestroyed)
	}
	return c.key, nil
}
