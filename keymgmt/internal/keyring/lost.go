package keyring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// lostKeys finds the live keys that the provider firmly declines to unwrap, such as those
// that were made between a backup and its restoration under another provider.
func (r *Ring) lostKeys(ctx context.Context) (map[*dataKey]bool, error) {
	r.mu.RLock()
	keys := slices.Collect(maps.Values(r.keys))
	r.mu.RUnlock()
	lost := map[*dataKey]bool{}
	verdicts := map[*wrap]bool{} // keys with only one wrap share its fate, and one call to the provider
	for _, k := range keys {
		if !k.live() {
			continue
		}
		only := r.onlyWrap(k)
		is, known := verdicts[only]
		if !known || only == nil {
			var err error
			if is, err = r.isLost(ctx, k); err != nil {
				return nil, fmt.Errorf("cannot tell whether key %s is lost: %w", k.ID, err)
			}
			verdicts[only] = is
		}
		if is {
			lost[k] = true
		}
	}
	return lost, nil
}

func (r *Ring) onlyWrap(k *dataKey) *wrap {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if len(k.copies) != 1 {
		return nil
	}
	return k.copies[0].wrap
}

func (r *Ring) isLost(ctx context.Context, k *dataKey) (bool, error) {
	secret, _, err := r.secretOf(ctx, k)
	clear(secret)
	switch {
	case err == nil, errors.Is(err, ErrDestroyed):
		return false, nil
	case errors.Is(err, provider.ErrGone), errors.Is(err, provider.ErrNoKey):
		return true, nil
	case !errors.Is(err, ErrNoLevel):
		return false, err
	}
	// Only a gateway that holds the level can judge: another may well open the key.
	packer, err := r.newPacker(ctx, k.Scope.Level())
	if errors.Is(err, ErrNoLevel) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	r.forgetUnused(packer.wrap)
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.stranded(k), nil
}

// selectLost spares the keys without which no gateway starts.
func (r *Ring) selectLost(ctx context.Context) (map[record.ID][]seal.KeyID, error) {
	lost, err := r.lostKeys(ctx)
	if err != nil {
		return nil, err
	}
	found := map[record.ID][]seal.KeyID{}
	for k := range lost {
		if p := k.Scope.Purpose; p != rootPurpose && p != catalogPurpose {
			found[k.Scope.Stream] = append(found[k.Scope.Stream], k.ID)
		}
	}
	if len(found) == 0 {
		return nil, ErrNoKeys
	}
	return found, nil
}
