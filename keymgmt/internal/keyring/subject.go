package keyring

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A Subject is whom a record is about, with the record's label.
type Subject struct {
	Label record.Label
	Name  []byte
}

// A tagger hides subjects' names. A tag differs by stream, so brokers cannot follow
// a subject from one to another.
type tagger struct {
	mac    hash.Hash
	buffer [sha256.Size]byte
}

func (r *Ring) tagger() *tagger {
	if t, ok := r.taggers.Get().(*tagger); ok {
		return t
	}
	return &tagger{mac: hmac.New(sha256.New, r.Secret("subject tags"))}
}

func (t *tagger) tag(stream record.ID, name []byte) header.Tag {
	t.mac.Reset()
	t.mac.Write(append(t.buffer[:0], stream[:]...))
	t.mac.Write(name)
	return header.Tag(t.mac.Sum(t.buffer[:0]))
}

// SubjectKeys implements keymgmt.Keyring.SubjectKeys.
func (r *Ring) SubjectKeys(ctx context.Context, stream record.ID, wanted []Subject) ([]*seal.Key, error) {
	if stream == (record.ID{}) {
		return nil, errors.New("cannot make a subject's key for no stream")
	}
	t := r.tagger()
	defer r.taggers.Put(t)
	keys := make([]*seal.Key, len(wanted))
	for {
		var missing []header.Scope
		now := r.config.Now()
		for i, subject := range wanted {
			if keys[i] != nil {
				continue
			}
			scope := header.Scope{Stream: stream, Label: subject.Label, Subject: t.tag(stream, subject.Name)}
			var err error
			if k := r.newestOf(scope); r.claim(k, 1, now) {
				if keys[i] = k.inCache(now); keys[i] == nil {
					keys[i], err = r.unwrap(ctx, k)
				}
			}
			if err != nil && !errors.Is(err, ErrDestroyed) {
				return nil, err
			}
			if keys[i] == nil {
				missing = append(missing, scope)
			}
		}
		if len(missing) == 0 {
			return keys, nil
		}
		if err := r.provide(ctx, stream, missing); err != nil {
			return nil, fmt.Errorf("cannot get subjects' keys for the stream with id %s: %w", stream, err)
		}
	}
}

// provide has keys made for some subjects, together with those that other callers have
// come to want meanwhile. The caller must look again.
func (r *Ring) provide(ctx context.Context, stream record.ID, scopes []header.Scope) error {
	// Levels are kept apart, so that one which this gateway lacks fails no other's batch.
	groups := map[header.Scope]*newcomers{}
	r.mu.Lock()
	for _, scope := range scopes {
		group := header.Scope{Stream: stream, Label: record.Label(scope.Level())}
		if r.newcomers[group] == nil {
			r.newcomers[group] = &newcomers{wanted: map[header.Scope]bool{}}
		}
		groups[group] = r.newcomers[group]
		groups[group].wanted[scope] = true
	}
	r.mu.Unlock()
	for group, n := range groups {
		err := n.making.share(ctx, func() error {
			r.mu.Lock()
			wanted := n.wanted
			n.wanted = map[header.Scope]bool{}
			r.mu.Unlock()
			return r.makeSet(ctx, group.Level(), wanted)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// newcomers are the subjects, of one stream and level, that wait for the next key set.
type newcomers struct {
	making flight
	wanted map[header.Scope]bool // guarded by Ring.mu
}

func (r *Ring) makeSet(ctx context.Context, level string, wanted map[header.Scope]bool) error {
	if len(wanted) == 0 {
		return nil
	}
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	var keys []clearKey
	now := r.config.Now()
	for scope := range wanted {
		if k := r.newestOf(scope); !r.sealing(k, now) || k.used.Load() >= r.config.MaxUses {
			keys = append(keys, clearKey{r.describe(scope, epochAfter(k)), newSecret()})
		}
	}
	if len(keys) == 0 {
		return nil
	}
	packer, err := r.packer(ctx, level)
	if err != nil {
		return err
	}
	return r.writeSets(ctx, packer, keys)
}

// packer returns the same packing key for a while, so that neither making subjects'
// keys nor reading their records calls the provider for each.
func (r *Ring) packer(ctx context.Context, level string) (*opening, error) {
	r.mu.RLock()
	w := r.packers[level]
	fits := w != nil && r.fits(level, w)
	r.mu.RUnlock()
	if fits {
		if o := w.open.Load(); o.use(r.config.Now()) {
			return o, nil
		}
	}
	o, err := r.newPacker(ctx, level)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.packers[level] = o.wrap
	}
	return o, err
}
