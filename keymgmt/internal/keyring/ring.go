// Package keyring holds one replica's data keys. The methods that
// keymgmt.Keyring passes on are documented there.
//
// All that replicas must agree on is in the key log, and a Ring is what the log has
// said so far (log.go, state.go). Nothing is done until its entry is read back.
// Keys are handed out by lookup.go and rotate.go. Commands only write down what is
// wanted (destroy.go, rewrap.go); any replica's tend.go then does what is left, so a
// crash at any point costs only time.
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
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	defaultMaxAge     = 30 * 24 * time.Hour
	defaultMaxUses    = 1 << 32
	defaultCacheFor   = time.Hour
	defaultCheckEvery = time.Minute

	// lackFor is how long a provider's word that it lacks a key is taken. Unlike a
	// fault, that is an answer, which a reader gets for every record of the level.
	lackFor = 5 * time.Second

	secretSize = 32
	// rootPurpose is that of the key which stands in for a provider's root secret.
	rootPurpose    = "root"
	catalogPurpose = "catalog"

	// maxEntryBytes keeps an entry well within Kafka's default message limit.
	maxEntryBytes = 512 << 10
	// maxTries bounds how often a key is made while wrapping keys are closed under it.
	maxTries = 8
)

// A Config is a keymgmt.Config.
type Config struct {
	Provider, Former     provider.Provider
	Log                  record.Log
	Anchors              []provider.Anchor
	InUse                bool
	Events               record.Sink
	Now                  func() time.Time
	MaxAge               time.Duration
	MaxUses              uint64
	CacheFor, CheckEvery time.Duration
	LeastGrace           time.Duration
}

// A Ring is the valid entries of the key log, and the keys unwrapped so far.
type Ring struct {
	Trusted signing.Set

	config Config
	root   func() []byte // a function, to be out of reach of loggers
	// ownLowest is the lowest wrapping key of config.Provider, while there is a former one.
	ownLowest string

	// Checked is when the providers last gave their signing keys, in Unix time.
	Checked atomic.Int64

	mu sync.RWMutex
	state
	signers       []*signing.Signer     // the providers' keys; the last one signs
	formerSigners int                   // how many of them are the former provider's
	reserved      map[seal.KeyID]uint64 // uses promised to the makers of keys on their way into the log
	packers       map[string]*wrap      // by level: the packing key for new subjects' keys
	replacing     map[header.Scope]*flight
	newcomers     map[header.Scope]*newcomers

	reading               flight
	readsBegun, readsDone atomic.Uint64
	next                  atomic.Int64
	foreign               int // entries with the right shape and the wrong signature; the reader's own

	taggers   sync.Pool
	recording flight
	tending   chan struct{}  // held while wrapping keys are moved on
	pruned    map[string]int // by this process; guarded by tending
	chores    atomic.Bool    // the log may ask for rewrapping or deleting
	trouble   atomic.Pointer[string]
	// These belong to Run.
	anchored   Mark
	swept      time.Time
	unreported bool // a restoration
}

// Open reads the key log.
func Open(ctx context.Context, c Config) (*Ring, error) {
	r, err := newRing(ctx, c)
	if err != nil {
		return nil, err
	}
	marks, err := r.readAnchors(ctx) // first, since the log is never behind them
	if err != nil {
		return nil, err
	}
	if err := r.Refresh(ctx); err != nil {
		return nil, err
	}
	if len(r.chain) == 0 && r.foreign > 0 {
		return nil, fmt.Errorf("this is the wrong keystore or KMS key for the cluster: it signed none of the %d key headers there\n"+
			"hint: use the one that the cluster's first gateway was set up with, or give a second installation its own upstream.topic_prefix",
			r.foreign)
	}
	if len(r.keys) == 0 && c.InUse {
		return nil, fmt.Errorf("%w: it is empty, but the catalog is not%s", ErrShort, restoreHint)
	}
	if err := r.checkAnchors(marks); err != nil {
		return nil, err
	}
	if err := r.findRoot(ctx); err != nil {
		return nil, fmt.Errorf("cannot get the root secret: %w", err)
	}
	return r, nil
}

func newRing(ctx context.Context, c Config) (*Ring, error) {
	if c.Provider == nil || c.Log == nil || min(c.MaxAge, c.CacheFor, c.CheckEvery, c.LeastGrace) < 0 {
		return nil, errors.New("a keyring needs a key provider, a log, and times that are not negative")
	}
	c.MaxAge, c.MaxUses = cmp.Or(c.MaxAge, defaultMaxAge), cmp.Or(c.MaxUses, defaultMaxUses)
	c.CacheFor, c.CheckEvery = cmp.Or(c.CacheFor, defaultCacheFor), cmp.Or(c.CheckEvery, defaultCheckEvery)
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Events == nil {
		c.Events = func(record.Event) {}
	}
	r := &Ring{
		config: c, state: newState(), tending: make(chan struct{}, 1), pruned: map[string]int{},
		reserved: map[seal.KeyID]uint64{}, packers: map[string]*wrap{},
		replacing: map[header.Scope]*flight{}, newcomers: map[header.Scope]*newcomers{},
	}
	err := r.loadSigners(ctx)
	if err == nil && c.Former != nil {
		r.ownLowest, err = r.probe(ctx, "")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the key provider: %w", err)
	}
	return r, nil
}

// providers lists them with the one that wraps new keys first. That is the former
// one until a rewrap, because until then other replicas may have no other.
func (r *Ring) providers() []provider.Provider {
	c := &r.config
	if c.Former == nil {
		return []provider.Provider{c.Provider}
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.homes[""] == r.ownLowest {
		return []provider.Provider{c.Provider, c.Former}
	}
	return []provider.Provider{c.Former, c.Provider}
}

// findRoot prefers the log's root secret to the provider's, and begins an
// installation whose provider has none.
func (r *Ring) findRoot(ctx context.Context) error {
	root, err := r.storedRoot(ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		if len(r.keys) > 0 {
			return errors.New("the keys were made with another key provider, and are not rewrapped yet\nhint: name that one under keys.former, and run \"weir keys rewrap\"")
		}
		if _, err = r.create(ctx, header.Scope{Purpose: rootPurpose}, 1, 0); err == nil {
			root, err = r.storedRoot(ctx) // another replica's may have got in first
		}
	}
	if err == nil && len(root) < secretSize {
		err = fmt.Errorf("it has %d bytes, and needs %d", len(root), secretSize)
	}
	r.root = func() []byte { return root }
	return err
}

func (r *Ring) storedRoot(ctx context.Context) ([]byte, error) {
	r.mu.RLock()
	k := r.rootKey
	r.mu.RUnlock()
	if k != nil {
		secret, _, err := r.secretOf(ctx, k)
		return secret, err
	}
	return r.providers()[0].RootSecret(ctx)
}

// Secret implements keymgmt.Keyring.Secret.
func (r *Ring) Secret(purpose string) []byte {
	secret, err := hkdf.Key(sha256.New, r.root(), nil, "weir secret v1 "+purpose, secretSize)
	if err != nil {
		panic(fmt.Sprintf("keymgmt: HKDF-SHA-256 is unavailable: %v", err))
	}
	return secret
}

func (r *Ring) now() time.Time { return time.UnixMilli(r.config.Now().UnixMilli()).UTC() }

func (r *Ring) report(user string, right record.Right, format string, args ...any) {
	e := record.Event{Kind: record.Changed, User: user, Right: right, Reason: fmt.Sprintf(format, args...)}
	if right != "" {
		e.Object = record.TheCluster
	}
	r.config.Events(e)
}
