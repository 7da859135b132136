package keyring

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// maxClockSkew is how far in the future another replica's key may have been made.
// One from further ahead would stay in use for too long.
const maxClockSkew = 5 * time.Minute

// A slot is the keys of one scope.
type slot struct {
	newest   atomic.Pointer[dataKey] // the first header of the highest epoch
	current  atomic.Pointer[term]
	rotating flight
}

// A term is the time for which a key is the one that this replica seals under.
type term struct {
	key   *seal.Key
	epoch uint64
	ends  time.Time
	used  atomic.Uint64
}

// StreamKey implements keymgmt.Keyring.StreamKey.
func (r *Ring) StreamKey(ctx context.Context, stream record.ID, label record.Label, uses int) (*seal.Key, error) {
	return r.currentKey(ctx, header.Scope{Stream: stream, Label: label}, uint64(max(uses, 0)))
}

// PurposeKey implements keymgmt.Keyring.PurposeKey.
func (r *Ring) PurposeKey(ctx context.Context, purpose string) (*seal.Key, error) {
	return r.currentKey(ctx, header.Scope{Purpose: purpose}, 1)
}

func (r *Ring) currentKey(ctx context.Context, scope header.Scope, uses uint64) (*seal.Key, error) {
	if !scope.Valid() {
		return nil, errors.New("cannot make a key for neither a stream nor a purpose")
	}
	s := r.slot(scope)
	for {
		t := s.current.Load()
		if t != nil && r.config.Now().Before(t.ends) && t.used.Add(uses) <= r.config.MaxUses {
			return t.key, nil
		}
		var key *seal.Key
		err := s.rotating.share(ctx, func() error {
			if s.current.Load() != t {
				return nil
			}
			next, err := r.nextTerm(ctx, scope, s)
			if err != nil {
				return err
			}
			// Whoever rotates is served first, or small batches could starve a large one.
			next.used.Store(uses)
			s.current.Store(next)
			key = next.key
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("cannot get a key for %s: %w", scope, err)
		}
		if key != nil {
			return key, nil
		}
	}
}

func (r *Ring) slot(scope header.Scope) *slot {
	r.mu.RLock()
	s := r.slots[scope]
	r.mu.RUnlock()
	if s != nil {
		return s
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.slots[scope] == nil {
		r.slots[scope] = new(slot)
	}
	return r.slots[scope]
}

// nextTerm takes up the scope's newest key, if this replica has not used it and it
// is still young, and otherwise makes one. Epochs only rise, so a key that was
// given up never returns.
func (r *Ring) nextTerm(ctx context.Context, scope header.Scope, s *slot) (*term, error) {
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	k, last, now := s.newest.Load(), s.current.Load(), r.config.Now()
	var err error
	switch {
	case k == nil:
		k, err = r.create(ctx, scope, 1)
	case last != nil && k.Epoch <= last.epoch, !now.Before(r.retires(k)), k.Created.After(now.Add(maxClockSkew)):
		k, err = r.create(ctx, scope, k.Epoch+1)
	}
	if err != nil {
		return nil, err
	}
	key, err := r.unwrap(ctx, k)
	if err != nil {
		return nil, err
	}
	return &term{key: key, epoch: k.Epoch, ends: r.retires(k)}, nil
}

// retires applies the stricter of the maker's age limit and this replica's.
func (r *Ring) retires(k *dataKey) time.Time {
	if own := k.Created.Add(r.config.MaxAge); own.Before(k.Expires) {
		return own
	}
	return k.Expires
}

// create makes a key, and returns it once its header is durable.
func (r *Ring) create(ctx context.Context, scope header.Scope, epoch uint64) (*dataKey, error) {
	now := time.UnixMilli(r.config.Now().UnixMilli())
	h := &header.Header{Scope: scope, Epoch: epoch, Created: now, Expires: now.Add(r.config.MaxAge)}
	for h.ID == (seal.KeyID{}) || r.known(h.ID) != nil {
		rand.Read(h.ID[:])
	}
	secret := make([]byte, seal.KeySize)
	defer clear(secret)
	rand.Read(secret)

	entry, err := r.wrapAndSign(ctx, h, secret)
	if err != nil {
		return nil, err
	}
	if _, err := r.config.Log.Append(ctx, nil, entry); err != nil {
		return nil, err
	}
	r.config.Events(record.Event{Kind: record.Changed, Reason: fmt.Sprintf("made key %s, of epoch %d, for %s", h.ID, epoch, scope)})
	k := r.add(h)
	return k, k.install(secret)
}

func (r *Ring) wrapAndSign(ctx context.Context, h *header.Header, secret []byte) (entry []byte, err error) {
	binding, err := h.Binding()
	if err != nil {
		return nil, fmt.Errorf("its label or purpose is too long: %w", err)
	}
	level, _, _ := strings.Cut(string(h.Scope.Label), ":")
	if h.WrappingKey, h.Wrapped, err = r.config.Provider.Wrap(ctx, level, secret, binding); err != nil {
		return nil, fmt.Errorf("the key provider did not wrap it: %w", err)
	}
	body, err := h.Body()
	if err != nil {
		return nil, fmt.Errorf("the key provider's answer is too long: %w", err)
	}
	signature, err := r.Signatures.Sign(ctx, header.Domain, body)
	if err != nil {
		return nil, err
	}
	return header.Join(body, signature)
}
