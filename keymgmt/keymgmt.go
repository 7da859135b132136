// Package keymgmt makes, stores and finds the keys that records are sealed under.
//
// A [Provider] holds the long-term keys: the gateway's signing key, and a
// wrapping key for each level. A [Keyring] makes data keys as they are needed,
// has the provider wrap them, and stores each in a signed key header in a log
// that all replicas share. The log is not trusted. Whoever has both the log and
// the provider can open every record, and nobody else can open any.
//
// docs/keys.md describes the life cycle, and docs/formats-state.md the bytes.
// Every later release reads what this
// one writes.
package keymgmt

import (
	"context"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/keyring"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var (
	// ErrUnknownKey reports a key id that no valid header has.
	ErrUnknownKey = keyring.ErrUnknownKey
	// ErrDestroyed reports a key that a signed entry has destroyed.
	ErrDestroyed = keyring.ErrDestroyed
	// ErrNoLevel reports a key of a level whose wrapping key this gateway lacks.
	ErrNoLevel = keyring.ErrNoLevel
	// ErrGone reports a key that no entry has destroyed, but which the provider firmly
	// declines to unwrap. Only an operator can bring it back.
	ErrGone = provider.ErrGone
	// ErrUnknownSigner reports a signature by no key that this replica trusts so far.
	ErrUnknownSigner = signing.ErrOtherKey
	// ErrShort reports a key log that lacks entries which it is known to have had.
	ErrShort = keyring.ErrShort
)

// A Config says where a Keyring keeps its keys, and how long it uses each.
type Config struct {
	Provider Provider
	// Former, if set, is the provider that [Keyring.Rewrap] moves the keys away from.
	Former Provider
	Log    record.Log
	// Anchors remember how far the log has got, so that one cut short is refused.
	Anchors []Anchor
	// InUse says that something is sealed under the log's keys, so that it cannot be empty.
	InUse  bool
	Events record.Sink      // may be nil
	Now    func() time.Time // the default is time.Now
	// MaxAge is how long new records are sealed under one key. The default is 30 days.
	// It spares the purpose "catalog".
	MaxAge time.Duration
	// MaxUses is how many records a Keyring seals under one key. The default is 2³².
	MaxUses uint64
	// CacheFor is how long a key is used without asking the provider. The default is an hour.
	CacheFor time.Duration
	// CheckEvery is how often Run calls Check. The default is a minute.
	CheckEvery time.Duration
	// LeastGrace is the shortest grace period that Destroy accepts.
	LeastGrace time.Duration
}

func (c Config) ring() keyring.Config {
	return keyring.Config{
		Provider: c.Provider, Former: c.Former, Log: c.Log, Anchors: c.Anchors, InUse: c.InUse, Events: c.Events, Now: c.Now,
		MaxAge: c.MaxAge, MaxUses: c.MaxUses, CacheFor: c.CacheFor, CheckEvery: c.CheckEvery, LeastGrace: c.LeastGrace,
	}
}

// A Keyring is one replica's view of the keys. Its methods may be called
// concurrently. It needs no closing, and has no goroutines but those of Run.
//
// An error that wraps [seal.ErrNewer] means that the log holds a signed entry
// which only a later release understands.
type Keyring struct {
	ring *keyring.Ring
}

// Open reads the log of key headers. Forged and damaged ones are reported and
// ignored, but a log with only other people's headers is an error: the provider
// is the wrong one.
func Open(ctx context.Context, c Config) (*Keyring, error) {
	ring, err := keyring.Open(ctx, c.ring())
	if err != nil {
		return nil, err
	}
	return &Keyring{ring}, nil
}

// StreamKey returns the key under which to seal a number of records for a stream
// and label. When there is none, or it is too old or too worn, it makes one, whose
// header is durable before anyone is given it. More uses than MaxUses get a key
// to themselves. It waits for a key until ctx ends, and at most 10 seconds.
func (k *Keyring) StreamKey(ctx context.Context, stream record.ID, label record.Label, uses int) (*seal.Key, error) {
	return k.ring.StreamKey(ctx, stream, label, uses)
}

// PurposeKey is StreamKey for one entry of one of Weir's own logs, such as
// "catalog". It opens no stream's records, and only ctx limits its wait.
func (k *Keyring) PurposeKey(ctx context.Context, purpose string) (*seal.Key, error) {
	return k.ring.PurposeKey(ctx, purpose)
}

// Key returns a key that is unwrapped already, and never waits. It returns the
// same pointer for as long as the key stays cached.
func (k *Keyring) Key(id seal.KeyID) (*seal.Key, bool) { return k.ring.Key(id) }

// StreamOf returns the stream of a key, even a destroyed one, or zero if that is not known.
func (k *Keyring) StreamOf(id seal.KeyID) record.ID { return k.ring.StreamOf(id) }

// Lookup returns a key, and unwraps it if need be. With refresh, an id that is not
// known is looked for in the rest of the log, so that [ErrUnknownKey] proves that
// no valid header had it when the call began. Any error but that,
// [ErrDestroyed], [ErrNoLevel] and [ErrGone] may pass.
func (k *Keyring) Lookup(ctx context.Context, id seal.KeyID, refresh bool) (*seal.Key, error) {
	return k.ring.Lookup(ctx, id, refresh)
}

// LookupPurpose is Lookup, with refresh, among the keys made for one purpose. One
// that was given up as lost is unknown.
func (k *Keyring) LookupPurpose(ctx context.Context, purpose string, id seal.KeyID) (*seal.Key, error) {
	return k.ring.LookupPurpose(ctx, purpose, id)
}

// Sign returns the gateway's signature, which is good for this domain only.
func (k *Keyring) Sign(ctx context.Context, domain string, message []byte) ([]byte, error) {
	return k.ring.Sign(ctx, domain, message)
}

// Verify checks a signature from Sign, without calling the provider. After
// [ErrUnknownSigner], a Refresh finds any signing key that is only new.
func (k *Keyring) Verify(domain string, message, signature []byte) error {
	return k.ring.Trusted.Verify(domain, message, signature)
}

// Secret returns 32 bytes that depend only on the installation and the purpose. They
// are the same on every replica, and outlast a change of provider and a restore.
func (k *Keyring) Secret(purpose string) []byte { return k.ring.Secret(purpose) }

// A Subject is whom a record is about: a Name, with the record's Label.
type Subject = keyring.Subject

// SubjectKeys returns, for each element of wanted, the key under which to seal one
// record about that subject. All the keys that it has to make cost one signature for
// each level, and seldom a call to the provider's Wrap.
func (k *Keyring) SubjectKeys(ctx context.Context, stream record.ID, wanted []Subject) ([]*seal.Key, error) {
	return k.ring.SubjectKeys(ctx, stream, wanted)
}

// LabelOf returns a key's label without unwrapping the key, and false if the id
// is not known here yet. A restored backup keeps no label for a destroyed key.
func (k *Keyring) LabelOf(id seal.KeyID) (record.Label, bool) { return k.ring.LabelOf(id) }

// Refresh reads the key log to its end.
func (k *Keyring) Refresh(ctx context.Context) error { return k.ring.Refresh(ctx) }

// A Mark stands for the key log up to some entry. It is stored as text.
type Mark = keyring.Mark

// Mark returns how far this replica has read.
func (k *Keyring) Mark() Mark { return k.ring.Mark() }

// Reach reads the log up to a mark, or else returns an error that wraps [ErrShort].
func (k *Keyring) Reach(ctx context.Context, m Mark) error { return k.ring.Reach(ctx, m) }

// DestroyedSince reports whether a replica could reach a mark, and still miss a destruction
// that this one has read.
func (k *Keyring) DestroyedSince(m Mark) bool { return k.ring.DestroyedSince(m) }
