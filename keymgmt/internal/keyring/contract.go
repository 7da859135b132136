package keyring

// SCAFFOLD: this file is replaced by the life cycle of keys.

import (
	"context"
	"errors"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func (r *Ring) LabelOf(id seal.KeyID) (record.Label, bool) {
	if k := r.known(id); k != nil {
		return k.Scope.Label, true
	}
	return "", false
}

func (r *Ring) Refresh(ctx context.Context) error { return r.refresh(ctx) }

func (r *Ring) Rotate(ctx context.Context, streams ...record.ID) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for scope, s := range r.slots {
		for _, id := range streams {
			if k := s.newest.Load(); scope.Stream == id && k != nil {
				s.current.Store(&term{epoch: k.Epoch})
			}
		}
	}
	return nil
}

var ErrNotBuilt = errors.New("per-subject keys are not built yet")
