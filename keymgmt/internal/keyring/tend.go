package keyring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
)

// alone keeps this replica from racing with itself. Other replicas may, and that is safe.
func (r *Ring) alone(ctx context.Context, work func() error) error {
	select {
	case r.tending <- struct{}{}:
		defer func() { <-r.tending }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Tend implements keymgmt.Keyring.Tend.
func (r *Ring) Tend(ctx context.Context) error {
	return r.alone(ctx, func() error {
		err := errors.Join(r.tendSigner(ctx), r.destroyDue(ctx), r.settle(ctx))
		if r.trouble.Store(nil); err != nil {
			r.trouble.Store(new(err.Error()))
		}
		return err
	})
}

// settle does what the log asks for, until it asks for no more. Each step works out from
// the log alone what is left of it.
func (r *Ring) settle(ctx context.Context) error {
	for r.chores.Swap(false) {
		err := r.Refresh(ctx)
		if err == nil {
			// A step that is stuck holds up no other: prune has its own check.
			err = cmp.Or(r.doom(ctx), r.moveStranded(ctx), r.prune(ctx))
		}
		if err != nil {
			r.chores.Store(true)
			return err
		}
	}
	return nil
}

// doom closes every version under which the log holds a destroyed key.
func (r *Ring) doom(ctx context.Context) error {
	next, err := r.stepPast(ctx, r.highestVersions(func(k *dataKey, w *wrap) bool {
		return !k.live() && w.version >= r.doomed[w.key]
	}))
	if err != nil || len(next) == 0 {
		return err
	}
	return r.write(ctx, &header.Wrapping{Act: r.act(""), Doomed: next})
}

// prune deletes the doomed versions on which no surviving key depends. None can come to
// depend on them later: the log closed them before this look at it.
func (r *Ring) prune(ctx context.Context) (fault error) {
	r.mu.RLock()
	doomed, deleted := maps.Clone(r.doomed), maps.Clone(r.deleted)
	for _, k := range r.keys {
		if r.stranded(k) {
			for _, c := range k.copies {
				doomed[c.wrap.key] = deleted[c.wrap.key]
			}
		}
	}
	r.mu.RUnlock()
	// What another replica has deleted may still be in this one's keystore.
	maps.DeleteFunc(doomed, func(key string, below int) bool { return below <= r.pruned[key] })
	if len(doomed) == 0 {
		return nil
	}
	// A key that the brokers have kept from this replica would seem to depend on nothing.
	if err := r.reachAnchors(ctx); err != nil {
		return fmt.Errorf("cannot delete old versions: %w", err)
	}
	for key, below := range doomed {
		err := r.atHolder(key, func(p provider.Rotator) error { return p.PruneWrapping(ctx, key, below) })
		if err == nil && below > deleted[key] {
			if err = r.write(ctx, &header.Wrapping{Act: r.act(""), Deleted: map[string]int{key: below}}); err == nil {
				r.report("", "", "deleted the wrapping key %q below version %d", key, below)
			}
		}
		if err == nil {
			r.pruned[key] = below
		} else if !errors.Is(err, provider.ErrNoKey) {
			fault = cmp.Or(fault, fmt.Errorf("cannot delete old versions: %w", err))
		}
	}
	return fault
}

// Check implements keymgmt.Keyring.Check.
func (r *Ring) Check(ctx context.Context) error {
	return r.alone(ctx, func() error {
		if err := r.loadSigners(ctx); err != nil {
			return fmt.Errorf("cannot ask the key provider for new keys: %w", err)
		}
		lowest := map[string]int{} // by wrapping key: the oldest version that is still open
		r.mu.RLock()
		for _, w := range r.wraps {
			if seen, ok := lowest[w.key]; w.version >= r.closed[w.key] && (!ok || w.version < seen) {
				lowest[w.key] = w.version
			}
		}
		r.mu.RUnlock()
		closed := map[string]int{}
		for key, version := range lowest {
			current, err := r.advance(ctx, key, 0)
			if err != nil && !errors.Is(err, provider.ErrNoKey) && !errors.Is(err, errors.ErrUnsupported) {
				return fmt.Errorf("cannot ask the key provider for new keys: %w", err)
			}
			if current > version {
				closed[key] = current
			}
		}
		if len(closed) == 0 {
			return nil
		}
		if err := r.write(ctx, &header.Wrapping{Act: r.act(""), Closed: closed}); err != nil {
			return err
		}
		r.report("", "", "rewrapping under the key provider's new versions: %v", closed)
		return r.settle(ctx)
	})
}
