package keyring

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func newSecret() []byte {
	secret := make([]byte, seal.KeySize)
	rand.Read(secret)
	return secret
}

// wrapSecret has a secret wrapped as the log wants that level's keys, and keeps it cached.
func (r *Ring) wrapSecret(ctx context.Context, level string, secret, binding []byte) (*opening, error) {
	for _, p := range r.providers() {
		name, wrapped, err := r.wrapBy(ctx, p, level, secret, binding)
		if errors.Is(err, provider.ErrNoKey) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("the key provider did not wrap it: %w", err)
		}
		r.mu.Lock()
		w := r.wrapOf(name, wrapped, binding)
		// A keystore that has never heard of a level would fall back on the lowest key.
		lowered := r.usedFor[""][w.key] && r.standsApart(level)
		// A version that was closed just now is found out when the entry is read back.
		suits := !lowered && r.fits(level, &wrap{key: w.key, version: r.closed[w.key]})
		r.mu.Unlock()
		if suits {
			return r.keep(w, secret), nil
		}
		r.forgetUnused(w)
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return nil, lacks(level, r.homes[""])
}

// forgetUnused drops a wrap that did not make it into the log.
func (r *Ring) forgetUnused(w *wrap) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !w.logged {
		delete(r.wraps, w.wrapID)
	}
}

func (r *Ring) wrapBy(ctx context.Context, p provider.Provider, level string, secret, binding []byte) (string, []byte, error) {
	name, wrapped, err := p.Wrap(ctx, level, secret, binding)
	key, version := provider.SplitName(name)
	r.mu.RLock()
	least := r.closed[key]
	r.mu.RUnlock()
	if err != nil || version >= least {
		return name, wrapped, err
	}
	if _, err := r.advance(ctx, key, least); err != nil {
		return "", nil, err
	}
	return p.Wrap(ctx, level, secret, binding)
}

// probe returns the wrapping key that config.Provider has for a level.
func (r *Ring) probe(ctx context.Context, level string) (string, error) {
	name, _, err := r.config.Provider.Wrap(ctx, level, newSecret(), []byte("probe"))
	key, _ := provider.SplitName(name)
	return key, err
}

// atHolder makes a call to whichever provider holds a wrapping key.
func (r *Ring) atHolder(key string, call func(provider.Rotator) error) (err error) {
	for _, p := range r.providers() {
		err = errors.ErrUnsupported
		if rotator, ok := p.(provider.Rotator); ok {
			if err = call(rotator); !errors.Is(err, provider.ErrNoKey) {
				break
			}
		}
	}
	if err != nil {
		return fmt.Errorf("the wrapping key %q: %w", key, err)
	}
	return nil
}

func (r *Ring) advance(ctx context.Context, key string, atLeast int) (version int, err error) {
	err = r.atHolder(key, func(p provider.Rotator) (err error) {
		version, err = p.AdvanceWrapping(ctx, key, atLeast)
		return err
	})
	return version, err
}

// A clearKey is a key on its way into a key set.
type clearKey struct {
	header.Description
	secret []byte
}

func (r *Ring) newPacker(ctx context.Context, level string) (*opening, error) {
	return r.wrapSecret(ctx, level, newSecret(), header.PackingBinding(level))
}

// writeSets stores keys of one level in as few entries as will hold them.
func (r *Ring) writeSets(ctx context.Context, packer *opening, keys []clearKey) error {
	aead := newAEAD(packer.secret())
	for len(keys) > 0 {
		set := &header.KeySet{Level: keys[0].Scope.Level(), WrappingKey: packer.wrap.name, Wrapped: []byte(packer.wrap.wrapped)}
		for size := 0; len(keys) > 0 && size < maxEntryBytes; keys = keys[1:] {
			binding, err := keys[0].Binding()
			if err != nil {
				return fmt.Errorf("its label is too long: %w", err)
			}
			p := header.Packed{Description: keys[0].Description}
			aead.Seal(p.Secret[:0], nil, keys[0].secret, binding)
			set.Keys, size = append(set.Keys, p), size+len(binding)+header.PackedSize
		}
		if err := r.write(ctx, set); err != nil {
			return err
		}
	}
	return nil
}
