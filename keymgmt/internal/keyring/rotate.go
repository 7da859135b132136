package keyring

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// maxClockSkew is how far in the future another replica's key may have been made.
// One from further ahead would stay in use for too long.
const maxClockSkew = 5 * time.Minute

var errOvertaken = errors.New("its wrapping key was replaced again and again meanwhile")

// streamKeyWait is how long a write may wait for its key.
const streamKeyWait = 10 * time.Second

// StreamKey implements keymgmt.Keyring.StreamKey.
func (r *Ring) StreamKey(ctx context.Context, stream record.ID, label record.Label, uses int) (*seal.Key, error) {
	scope, count, now := header.Scope{Stream: stream, Label: label}, uint64(max(uses, 0)), r.config.Now()
	if k := r.newestOf(scope); k != nil { // this runs for every batch, which a timer would slow
		if key := k.inCache(now); key != nil && r.claim(k, count, now) {
			return key, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, streamKeyWait)
	defer cancel()
	return r.currentKey(ctx, scope, count)
}

// PurposeKey implements keymgmt.Keyring.PurposeKey.
func (r *Ring) PurposeKey(ctx context.Context, purpose string) (*seal.Key, error) {
	return r.currentKey(ctx, header.Scope{Purpose: purpose}, 1)
}

func (r *Ring) currentKey(ctx context.Context, scope header.Scope, uses uint64) (*seal.Key, error) {
	if !scope.Valid() || scope.Purpose == rootPurpose {
		return nil, errors.New("cannot make a key for neither a stream nor a purpose")
	}
	for {
		now := r.config.Now()
		k := r.newestOf(scope)
		if !r.claim(k, uses, now) {
			var err error
			if k, err = r.replace(ctx, scope, k, uses); err != nil {
				return nil, fmt.Errorf("cannot get a key for %s: %w", scope, err)
			} else if k == nil {
				continue
			}
		}
		if key := k.inCache(now); key != nil {
			return key, nil
		}
		if key, err := r.unwrap(ctx, k); !errors.Is(err, ErrDestroyed) {
			return key, err
		}
	}
}

func (r *Ring) newestOf(scope header.Scope) *dataKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.newest[scope]
}

// maxAge spares the catalog, or a backup would one day, with no one's doing, stop being
// enough to start a gateway.
func (r *Ring) maxAge(scope *header.Scope) time.Duration {
	if scope.Purpose == catalogPurpose {
		return 100 * 365 * 24 * time.Hour
	}
	return r.config.MaxAge
}

// sealing applies the stricter of the maker's age limit and this replica's.
func (r *Ring) sealing(k *dataKey, now time.Time) bool {
	if k == nil || k.retired.Load() {
		return false
	}
	age := now.Sub(k.Created)
	return age < r.maxAge(&k.Scope) && age >= -maxClockSkew && now.Before(k.Expires)
}

// claim counts uses against a key, and reports whether it may seal them. Once it may
// not, it never may again.
func (r *Ring) claim(k *dataKey, uses uint64, now time.Time) bool {
	return r.sealing(k, now) && k.used.Add(uses) <= r.config.MaxUses
}

// replace makes the successor of a worn key. It returns nil if there is one already.
func (r *Ring) replace(ctx context.Context, scope header.Scope, worn *dataKey, uses uint64) (made *dataKey, err error) {
	r.mu.Lock()
	if r.replacing[scope] == nil {
		r.replacing[scope] = new(flight)
	}
	f := r.replacing[scope]
	r.mu.Unlock()
	err = f.share(ctx, func() (err error) {
		if r.newestOf(scope) != worn {
			return nil
		}
		if err := r.Refresh(ctx); err != nil || r.newestOf(scope) != worn {
			return err
		}
		// Whoever rotates is served first, or small batches could starve a large one.
		made, err = r.create(ctx, scope, epochAfter(worn), uses)
		return err
	})
	return made, err
}

func epochAfter(k *dataKey) uint64 {
	if k == nil {
		return 1
	}
	return k.Epoch + 1
}

func (r *Ring) describe(scope header.Scope, epoch uint64) header.Description {
	now := r.now()
	d := header.Description{Scope: scope, Epoch: epoch, Created: now, Expires: now.Add(r.maxAge(&scope))}
	for d.ID == (seal.KeyID{}) || r.known(d.ID) != nil {
		rand.Read(d.ID[:])
	}
	return d
}

// create makes a key, and returns it once its header is durable.
func (r *Ring) create(ctx context.Context, scope header.Scope, epoch, uses uint64) (*dataKey, error) {
	for range maxTries {
		d := r.describe(scope, epoch)
		if err := r.writeHeader(ctx, d, uses); err != nil {
			return nil, err
		}
		if k := r.known(d.ID); k != nil {
			r.report("", "", "made key %s, of epoch %d, for %s", d.ID, epoch, scope)
			return k, nil
		}
	}
	return nil, errOvertaken
}

func (r *Ring) writeHeader(ctx context.Context, d header.Description, uses uint64) error {
	binding, err := d.Binding()
	if err != nil {
		return fmt.Errorf("its label or purpose is too long: %w", err)
	}
	o, err := r.wrapSecret(ctx, d.Scope.Level(), newSecret(), binding)
	if err != nil {
		return err
	}
	defer r.forgetUnused(o.wrap)
	r.mu.Lock()
	r.reserved[d.ID] = uses
	r.mu.Unlock()
	err = r.write(ctx, &header.Header{Description: d, WrappingKey: o.wrap.name, Wrapped: []byte(o.wrap.wrapped)})
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.reserved, d.ID)
	return err
}

// Rotate implements keymgmt.Keyring.Rotate.
func (r *Ring) Rotate(ctx context.Context, streams ...record.ID) error {
	for some := range slices.Chunk(streams, maxEntryBytes/36) {
		if err := r.write(ctx, &header.Rotation{Act: r.act(""), Streams: some}); err != nil {
			return fmt.Errorf("cannot rotate the keys: %w", err)
		}
	}
	return nil
}
