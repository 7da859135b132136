package keyring

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A wrap is a secret that a provider has wrapped: a data key, or a packing key.
type wrap struct {
	wrapID
	key     string // the wrapping key
	version int
	binding []byte
	logged  bool // it holds a copy of a key; guarded by Ring.mu

	unwrapping flight
	open       atomic.Pointer[opening]
	lackedAt   atomic.Pointer[time.Time]
}

// An opening is a wrap's secret, for as long as it may be kept.
type opening struct {
	wrap   *wrap
	secret func() []byte // a function, to be out of reach of loggers
	until  atomic.Pointer[time.Time]
	used   atomic.Bool // since the provider last gave it
}

// A cachedKey lasts as long as the opening that it came from.
type cachedKey struct {
	key  *seal.Key
	from *opening
}

func (o *opening) use(now time.Time) bool {
	if o == nil || !now.Before(*o.until.Load()) {
		return false
	}
	if !o.used.Load() { // a store would take the cache line from every other core
		o.used.Store(true)
	}
	return true
}

func (k *dataKey) inCache(now time.Time) *seal.Key {
	if c := k.cached.Load(); c != nil && k.live() && c.from.use(now) {
		return c.key
	}
	return nil
}

func (r *Ring) keep(w *wrap, secret []byte) *opening {
	o := &opening{wrap: w, secret: func() []byte { return secret }}
	o.until.Store(new(r.config.Now().Add(r.config.CacheFor)))
	w.open.Store(o)
	return o
}

// secretOf returns a copy of a key's bytes, from the first of its copies that opens.
func (r *Ring) secretOf(ctx context.Context, k *dataKey) ([]byte, *opening, error) {
	for {
		before := r.Mark()
		secret, from, err := r.tryCopies(ctx, k)
		if !errors.Is(err, provider.ErrGone) {
			return secret, from, err
		}
		// Another replica may have rewrapped it, and deleted what this one knows of.
		if err := r.Refresh(ctx); err != nil {
			return nil, nil, err
		}
		if r.Mark() == before {
			return nil, nil, fmt.Errorf("%w\nhint: restore it at the key provider, or run \"weir keys import\"", err)
		}
	}
}

func (r *Ring) tryCopies(ctx context.Context, k *dataKey) ([]byte, *opening, error) {
	level := k.Scope.Level()
	r.mu.RLock()
	copies := slices.Clone(k.copies)
	slices.Reverse(copies)
	// Once a level has moved to a key that this gateway lacks, older copies do not count.
	if fitting := slices.DeleteFunc(slices.Clone(copies), func(c keyCopy) bool { return !r.fits(level, c.wrap) }); len(fitting) > 0 && level != "" {
		copies = fitting
	}
	r.mu.RUnlock()
	if !k.live() {
		return nil, nil, ErrDestroyed
	}
	var fault, lacking, gone error
	for _, c := range copies {
		o, err := r.opened(ctx, c.wrap)
		if err == nil {
			var secret []byte
			if secret, err = k.unpack(c, o); err == nil {
				return secret, o, nil
			}
		}
		if errors.Is(err, provider.ErrNoKey) {
			lacking = cmp.Or(lacking, lacks(level, c.wrap.key))
		} else if errors.Is(err, provider.ErrGone) {
			gone = cmp.Or(gone, err)
		} else {
			fault = cmp.Or(fault, err)
		}
	}
	return nil, nil, cmp.Or(fault, lacking, gone, provider.ErrGone)
}

// lacks words a missing wrapping key. Every gateway needs that of the lowest level, so
// to be without it is a fault.
func lacks(level, key string) error {
	if level != "" {
		return fmt.Errorf("%w, %q", ErrNoLevel, level)
	}
	return fmt.Errorf("%w, %q\nhint: check the section \"keys\" of the config; during a move to another provider, it names both", provider.ErrNoKey, key)
}

func (k *dataKey) unpack(c keyCopy, o *opening) ([]byte, error) {
	if c.packed == nil {
		return bytes.Clone(o.secret()), nil
	}
	binding, err := k.Binding()
	if err != nil {
		return nil, err
	}
	return newAEAD(o.secret()).Open(nil, nil, c.packed[:], binding)
}

// opened asks the provider once, however many callers miss at the same time.
func (r *Ring) opened(ctx context.Context, w *wrap) (*opening, error) {
	for {
		o := w.open.Load()
		if o.use(r.config.Now()) {
			return o, nil
		}
		lacked := w.lackedAt.Load()
		if lacked != nil && r.config.Now().Sub(*lacked) < lackFor {
			return nil, provider.ErrNoKey
		}
		var own *opening
		err := w.unwrapping.share(ctx, func() error {
			if w.open.Load() != o || w.lackedAt.Load() != lacked {
				return nil
			}
			secret, err := r.askFor(ctx, w)
			if errors.Is(err, provider.ErrNoKey) {
				w.lackedAt.Store(new(r.config.Now()))
				return nil
			} else if err == nil {
				own = r.keep(w, secret)
			}
			return err
		})
		if own != nil || err != nil {
			return own, err
		}
	}
}

func (r *Ring) askFor(ctx context.Context, w *wrap) (secret []byte, err error) {
	for _, p := range r.providers() {
		if secret, err = p.Unwrap(ctx, w.name, []byte(w.wrapped), w.binding); !errors.Is(err, provider.ErrNoKey) {
			break
		}
	}
	if err == nil && len(secret) != seal.KeySize {
		return nil, fmt.Errorf("the key provider returned %d bytes in place of %d", len(secret), seal.KeySize)
	}
	return secret, err
}

// forgetExpired lets go of the secrets that are past their time, and returns those in
// use that are past half of it.
func (r *Ring) forgetExpired() (ageing []*opening) {
	now, expired := r.config.Now(), false
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, w := range r.wraps {
		o := w.open.Load()
		if o == nil {
			continue
		}
		if left := o.until.Load().Sub(now); left <= 0 {
			expired = w.open.CompareAndSwap(o, nil) || expired
		} else if left < r.config.CacheFor/2 && o.used.Load() {
			ageing = append(ageing, o)
		}
	}
	if !expired && now.Sub(r.swept) < r.config.CacheFor/8 {
		return ageing
	}
	r.swept = now
	for _, k := range r.keys {
		if c := k.cached.Load(); c != nil && !now.Before(*c.from.until.Load()) {
			k.cached.CompareAndSwap(c, nil)
		}
	}
	return ageing
}

// tendCache asks early for the secrets in use, so that no request waits for the
// provider, and an outage finds each with half of its time left.
func (r *Ring) tendCache(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, max(r.config.CacheFor/8, time.Second))
	defer cancel()
	for _, o := range r.forgetExpired() {
		secret, refused := r.askFor(ctx, o.wrap)
		clear(secret)
		o.used.Store(false) // after a failure too, so that only use brings another try
		if refused != nil {
			err = fmt.Errorf("cannot renew a cached key: %w", refused)
			break
		}
		o.until.Store(new(r.config.Now().Add(r.config.CacheFor)))
	}
	return err
}

// newAEAD is AES-256-GCM that puts a random nonce in front of each ciphertext.
func newAEAD(key []byte) cipher.AEAD {
	block, err := aes.NewCipher(key)
	var aead cipher.AEAD
	if err == nil {
		aead, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err != nil {
		panic(fmt.Sprintf("keymgmt: AES-256-GCM is unavailable: %v", err))
	}
	return aead
}
