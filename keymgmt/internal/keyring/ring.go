// Package keyring holds one replica's data keys. The methods that
// keymgmt.Keyring passes on are documented there.
package keyring

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	defaultMaxAge  = 30 * 24 * time.Hour
	defaultMaxUses = 1 << 32
	secretSize     = 32
)

// A Provider is a keymgmt.Provider.
type Provider interface {
	SigningKeys(ctx context.Context) ([]signing.Key, error)
	Wrap(ctx context.Context, level string, key, binding []byte) (wrappingKey string, wrapped []byte, err error)
	Unwrap(ctx context.Context, wrappingKey string, wrapped, binding []byte) ([]byte, error)
	RootSecret(ctx context.Context) ([]byte, error)
}

// A Config is a keymgmt.Config.
type Config struct {
	Provider Provider
	Log      record.Log
	Events   record.Sink
	Now      func() time.Time
	MaxAge   time.Duration
	MaxUses  uint64
}

// A Ring is the valid headers of the key log, and the keys unwrapped so far.
type Ring struct {
	Signatures *signing.Set

	config Config
	root   func() []byte // a function, to be out of reach of loggers

	mu    sync.RWMutex
	keys  map[seal.KeyID]*dataKey
	slots map[header.Scope]*slot

	reading               flight
	readsBegun, readsDone atomic.Uint64
	// These belong to whoever is reading.
	next    int64
	foreign int // entries with the shape of a header and the wrong signature
}

// A dataKey is a valid header, and its key once somebody has needed it.
type dataKey struct {
	*header.Header
	unwrapping flight
	unwrapped  atomic.Pointer[seal.Key]
}

// Open reads the key log.
func Open(ctx context.Context, c Config) (*Ring, error) {
	if c.Provider == nil || c.Log == nil || c.MaxAge < 0 {
		return nil, errors.New("a keyring needs a key provider, a log, and a maximum age that is not negative")
	}
	c.MaxAge, c.MaxUses = cmp.Or(c.MaxAge, defaultMaxAge), cmp.Or(c.MaxUses, defaultMaxUses)
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Events == nil {
		c.Events = func(record.Event) {}
	}
	r := &Ring{config: c, keys: map[seal.KeyID]*dataKey{}, slots: map[header.Scope]*slot{}}
	if err := r.consultProvider(ctx); err != nil {
		return nil, fmt.Errorf("cannot use the key provider: %w", err)
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if len(r.keys) == 0 && r.foreign > 0 {
		return nil, fmt.Errorf("this is the wrong keystore for the cluster: it signed none of the %d key headers there\n"+
			"hint: use the keystore that the cluster's first gateway was set up with, or give a second installation its own upstream.topic_prefix",
			r.foreign)
	}
	return r, nil
}

func (r *Ring) consultProvider(ctx context.Context) error {
	keys, err := r.config.Provider.SigningKeys(ctx)
	if err != nil {
		return err
	}
	if r.Signatures, err = signing.NewSet(ctx, keys); err != nil {
		return err
	}
	root, err := r.config.Provider.RootSecret(ctx)
	if err != nil {
		return err
	}
	if len(root) < secretSize {
		return fmt.Errorf("its root secret has %d bytes, and needs %d", len(root), secretSize)
	}
	r.root = func() []byte { return root }
	return nil
}

// Secret implements keymgmt.Keyring.Secret.
func (r *Ring) Secret(purpose string) []byte {
	secret, err := hkdf.Key(sha256.New, r.root(), nil, "weir secret v1 "+purpose, secretSize)
	if err != nil {
		panic(fmt.Sprintf("keymgmt: HKDF-SHA-256 is unavailable: %v", err))
	}
	return secret
}

// refresh returns after a read to the end of the log that began after the call.
// An earlier read could have missed a header that the caller has seen used.
func (r *Ring) refresh(ctx context.Context) error {
	for wanted := r.readsBegun.Load() + 1; r.readsDone.Load() < wanted; {
		if err := r.reading.share(ctx, func() error { return r.read(ctx) }); err != nil {
			return fmt.Errorf("cannot read the key headers: %w", err)
		}
	}
	return nil
}

func (r *Ring) read(ctx context.Context) error {
	number := r.readsBegun.Add(1)
	next, err := r.config.Log.Read(ctx, r.next, func(e record.Entry) error {
		if err := r.accept(e); err != nil {
			return err
		}
		r.next = e.Offset + 1
		return nil
	})
	if err != nil {
		return err
	}
	r.next = next
	r.readsDone.Store(number)
	return nil
}

func (r *Ring) accept(e record.Entry) error {
	body, signature, ok := header.Split(e.Value)
	if !ok {
		r.reportForged(e, "it is not a key header")
		return nil
	}
	if err := r.Signatures.Verify(header.Domain, body, signature); err != nil {
		r.foreign++
		r.reportForged(e, err.Error())
		return nil
	}
	h, err := header.Parse(body)
	if err != nil {
		// It may say that a key is destroyed, so it cannot be passed over.
		return fmt.Errorf("the one at offset %d: %w", e.Offset, err)
	}
	r.add(h)
	return nil
}

func (r *Ring) reportForged(e record.Entry, why string) {
	r.config.Events(record.Event{Kind: record.ForgedEntry, Reason: fmt.Sprintf("ignored offset %d of the key log: %s", e.Offset, why)})
}

// add returns the dataKey for a valid header. A repeated header changes nothing.
func (r *Ring) add(h *header.Header) *dataKey {
	s := r.slot(h.Scope)
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.keys[h.ID]; known != nil {
		return known
	}
	k := &dataKey{Header: h}
	r.keys[h.ID] = k
	if newest := s.newest.Load(); newest == nil || h.Epoch > newest.Epoch {
		s.newest.Store(k)
	}
	return k
}
