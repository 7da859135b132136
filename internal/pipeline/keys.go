package pipeline

import (
	"context"
	"errors"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var (
	errNoSuchKey = &Refusal{Invalid, "it names a key that no signed key header describes"}
	errDestroyed = &Refusal{Invalid, "its key was destroyed"}
	// Another gateway may open it, so it is never skipped.
	errNoLevel = &Refusal{Denied, "this gateway has no key for its level\nhint: use a gateway that has"}
	errGone    = &Refusal{Denied, "the key provider has lost its wrapping key\nhint: restore that key, or import a backup"}
)

// A keyFinder finds the keys of records that have already been read. A key is
// durable before any record under it, so one look at the keys log after that settles
// every unknown id, however many were planted.
type keyFinder struct {
	keys      *keymgmt.Keyring
	stream    record.ID // zero for any
	site      Site      // if the keys are another site's
	last      *seal.Key
	refreshed bool
}

func (f *keyFinder) find(ctx context.Context, id seal.KeyID) (*seal.Key, error) {
	if f.last != nil && f.last.ID() == id {
		return f.last, nil
	}
	key, cached := f.keys.Key(id)
	if !cached {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var err error
		key, err = f.keys.Lookup(ctx, id, !f.refreshed)
		if errors.Is(err, keymgmt.ErrUnknownKey) && f.site != nil && !f.refreshed {
			if err = f.site.CatchUp(ctx); err == nil {
				key, err = f.keys.Lookup(ctx, id, true)
			}
		}
		switch {
		case errors.Is(err, keymgmt.ErrUnknownKey):
			f.refreshed = true
			return nil, errNoSuchKey
		case errors.Is(err, keymgmt.ErrDestroyed):
			// Nothing authenticates a record that cannot be opened, so its key must at least be its stream's.
			if owner := f.keys.StreamOf(id); owner != f.stream && owner != (record.ID{}) && f.stream != (record.ID{}) {
				return nil, &Refusal{Invalid, seal.ErrInvalid.Error()}
			}
			return nil, errDestroyed
		case errors.Is(err, keymgmt.ErrGone):
			return nil, errGone
		case errors.Is(err, keymgmt.ErrNoLevel):
			return nil, errNoLevel
		case err != nil:
			return nil, err
		}
	}
	f.last = key
	return key, nil
}
