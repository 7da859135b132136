package keyring

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
)

// keysPerMove is how many keys are rewrapped between two looks at the log.
const keysPerMove = 4096

// Rewrap implements keymgmt.Keyring.Rewrap.
func (r *Ring) Rewrap(ctx context.Context, user string) (lacking []string, err error) {
	err = r.alone(ctx, func() error {
		if err := r.Refresh(ctx); err != nil {
			return err
		}
		if err := r.storeRoot(ctx); err != nil {
			return err
		}
		e := &header.Wrapping{Act: r.act(user)}
		if e.Homes, lacking, err = r.findHomes(ctx, r.levels()); err != nil {
			return err
		}
		if e.Doomed, err = r.stepPast(ctx, r.highestVersions(func(*dataKey, *wrap) bool { return true })); err != nil {
			return err
		}
		if err := r.write(ctx, e); err != nil {
			return err
		}
		return r.settle(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot rewrap the keys: %w", err)
	}
	return lacking, nil
}

// storeRoot puts the former provider's root secret into the log, to outlive it.
func (r *Ring) storeRoot(ctx context.Context) error {
	r.mu.RLock()
	stored := r.rootKey != nil
	r.mu.RUnlock()
	if stored || r.config.Former == nil {
		return nil
	}
	root, err := r.rootAsKey()
	if err != nil {
		return err
	}
	return r.store(ctx, "", []clearKey{root})
}

func (r *Ring) rootAsKey() (clearKey, error) {
	if len(r.root()) != secretSize {
		return clearKey{}, fmt.Errorf("only a root secret of %d bytes can leave its provider", secretSize)
	}
	return clearKey{r.describe(header.Scope{Purpose: rootPurpose}, 1), bytes.Clone(r.root())}, nil
}

// store writes keys that may be new to the log, and makes sure that it took them.
func (r *Ring) store(ctx context.Context, level string, keys []clearKey) error {
	packer, err := r.provenPacker(ctx, level)
	if err == nil {
		err = r.writeSets(ctx, packer, keys)
	}
	if err == nil && slices.ContainsFunc(keys, func(k clearKey) bool { return r.known(k.ID) == nil }) {
		err = errors.New("the wrapping key was replaced meanwhile\nhint: try again")
	}
	return err
}

func (r *Ring) levels() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.usedFor))
}

// findHomes gives each level the key that config.Provider has for it, and lists the
// levels that it has none for.
func (r *Ring) findHomes(ctx context.Context, levels []string) (homes map[string]string, lacking []string, err error) {
	lowest, err := r.probe(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	homes = map[string]string{"": lowest}
	for _, level := range levels {
		key, err := r.probe(ctx, level)
		r.mu.RLock()
		apart := r.standsApart(level)
		r.mu.RUnlock()
		switch {
		case errors.Is(err, provider.ErrNoKey), key == lowest && apart:
			lacking = append(lacking, level)
		case err != nil:
			return nil, nil, err
		case key != lowest:
			homes[level] = key
		}
	}
	return homes, lacking, nil
}

// highestVersions returns, by wrapping key, the highest version among some copies.
func (r *Ring) highestVersions(counts func(*dataKey, *wrap) bool) map[string]int {
	highest := map[string]int{}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, k := range r.keys {
		for _, c := range k.copies {
			if w := c.wrap; counts(k, w) {
				highest[w.key] = max(highest[w.key], w.version, r.closed[w.key])
			}
		}
	}
	return highest
}

// stepPast gives each of the wrapping keys that this gateway holds a version which has
// wrapped nothing yet. That comes before the log closes the older ones, or a provider
// that refused would leave no version to wrap under.
func (r *Ring) stepPast(ctx context.Context, versions map[string]int) (map[string]int, error) {
	next := map[string]int{}
	for key, version := range versions {
		current, err := r.advance(ctx, key, 0)
		if errors.Is(err, provider.ErrNoKey) {
			continue
		}
		if err == nil {
			next[key] = max(current, version) + 1
			_, err = r.advance(ctx, key, next[key])
		}
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// moveStranded rewraps the keys that it can, and leaves levels that this gateway lacks
// to one that has them.
func (r *Ring) moveStranded(ctx context.Context) (fault error) {
	byLevel := map[string][]*dataKey{}
	r.mu.RLock()
	for _, k := range r.keys {
		if r.stranded(k) {
			byLevel[k.Scope.Level()] = append(byLevel[k.Scope.Level()], k)
		}
	}
	r.mu.RUnlock()
	for level, keys := range byLevel {
		if err := r.moveLevel(ctx, level, keys); !errors.Is(err, ErrNoLevel) {
			fault = cmp.Or(fault, err)
		}
	}
	return fault
}

func (r *Ring) moveLevel(ctx context.Context, level string, keys []*dataKey) error {
	packer, err := r.provenPacker(ctx, level)
	if err != nil {
		return err
	}
	defer r.forgetUnused(packer.wrap)
	for some := range slices.Chunk(keys, keysPerMove) {
		// The log is read after the wrapping. So a key whose destruction is not seen here
		// is under a version that is older than the one which that destruction will bring.
		if err := r.Refresh(ctx); err != nil {
			return err
		}
		var moving []clearKey
		for _, k := range some {
			r.mu.RLock()
			stranded := r.stranded(k)
			r.mu.RUnlock()
			if !stranded {
				continue
			}
			secret, _, err := r.secretOf(ctx, k)
			switch {
			case err == nil:
				moving = append(moving, clearKey{k.Description, secret})
			case errors.Is(err, ErrDestroyed), errors.Is(err, provider.ErrGone), errors.Is(err, provider.ErrNoKey):
				// Waiting will not open it. It holds up only the deletion of its own wrapping key.
			default:
				return fmt.Errorf("cannot unwrap key %s, of %s: %w", k.ID, k.Scope, err)
			}
		}
		if err := r.writeSets(ctx, packer, moving); err != nil {
			return err
		}
	}
	return nil
}

// provenPacker returns a packing key that the provider has given back once, since the
// other copies of what it packs will be deleted.
func (r *Ring) provenPacker(ctx context.Context, level string) (*opening, error) {
	packer, err := r.newPacker(ctx, level)
	if err != nil {
		return nil, err
	}
	back, err := r.askFor(ctx, packer.wrap)
	defer clear(back)
	if err == nil && !bytes.Equal(back, packer.secret()) {
		err = errors.New("the key provider does not give back what it wrapped")
	}
	if err != nil {
		r.forgetUnused(packer.wrap)
	}
	return packer, err
}
