package keyring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	timeFormat = time.RFC3339
	// idsPerEntry allows for base64.
	idsPerEntry = maxEntryBytes / 11
)

// Why an order is refused.
var (
	ErrNoKeys  = errors.New("there is no such key")
	ErrTooLate = errors.New("its grace period is over, and the keys are destroyed")
)

// An order is a destruction, as far as it has got. It names its keys one by one, so
// no delay or reordering makes it hit others.
type order struct {
	header.Destruction // the first entry, with the keys of all and the latest step
}

func (o *order) ids() (ids []seal.KeyID) {
	for id := range slices.Chunk(o.Keys, len(seal.KeyID{})) {
		ids = append(ids, seal.KeyID(id))
	}
	return ids
}

func (r *Ring) applyDestruction(e *header.Destruction) {
	o := r.orders[e.ID]
	switch {
	case o == nil && e.Step == header.Order:
		r.orders[e.ID] = &order{*e}
		o = r.orders[e.ID]
	case o == nil:
		return
	case e.Step == header.Order: // a further part, which shares the fate of the first
		o.Keys = append(o.Keys, e.Keys...)
	case o.Step == header.Order:
		o.Step = e.Step
	}
	// What is written from now on must outlive the order.
	for _, id := range (&order{*e}).ids() {
		if k := r.keys[id]; k != nil {
			k.retired.Store(true)
		}
	}
	if o.Step != header.Destroy {
		return
	}
	for _, id := range o.ids() {
		if r.keys[id] == nil {
			r.keys[id] = &dataKey{Description: header.Description{ID: id}}
		}
		r.keys[id].destroyed.Store(true)
		r.keys[id].cached.Store(nil)
	}
	r.lastDestroy = len(r.chain)
	r.chores.Store(true)
}

// A Selection picks keys to destroy: a subject's, a stream's, or the lost ones.
type Selection struct {
	// Lost picks, in place of the rest, every key that the provider can no longer unwrap.
	Lost bool
	// Stream may be zero for a subject's keys in every stream.
	Stream  record.ID
	Subject []byte
	// FirstEpoch and LastEpoch, unless zero, narrow a stream's keys to those that its
	// subjects share, of these epochs.
	FirstEpoch, LastEpoch uint64
}

func (s Selection) String() string {
	switch {
	case s.Lost:
		return "the lost keys"
	case s.Subject != nil:
		return "a subject's keys"
	case s.LastEpoch == 0:
		return "all keys"
	case s.FirstEpoch == s.LastEpoch:
		return fmt.Sprintf("epoch %d", s.LastEpoch)
	}
	return fmt.Sprintf("epochs %d-%d", s.FirstEpoch, s.LastEpoch)
}

// Select implements keymgmt.Keyring.Select.
func (r *Ring) Select(ctx context.Context, s Selection) (map[record.ID][]seal.KeyID, error) {
	if err := r.Refresh(ctx); err != nil {
		return nil, err
	}
	if s.Lost {
		return r.selectLost(ctx)
	}
	t := r.tagger()
	defer r.taggers.Put(t)
	found := map[record.ID][]seal.KeyID{}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for id, stream := range r.streams {
		everywhere := s.Subject != nil && s.Stream == record.ID{}
		if id == (record.ID{}) || id != s.Stream && !everywhere {
			continue
		}
		var tag header.Tag
		if s.Subject != nil {
			tag = t.tag(id, s.Subject)
		}
		for _, k := range stream.keys {
			whole := s.Subject == nil && s.LastEpoch == 0
			inRange := s.Subject != nil || k.Epoch >= s.FirstEpoch && k.Epoch <= s.LastEpoch
			if k.live() && (whole || k.Scope.Subject == tag && inRange) {
				found[id] = append(found[id], k.ID)
			}
		}
	}
	if len(found) == 0 {
		return nil, ErrNoKeys
	}
	return found, nil
}

// Destroy implements keymgmt.Keyring.Destroy.
func (r *Ring) Destroy(ctx context.Context, user string, s Selection, grace time.Duration) (record.ID, error) {
	if grace < r.config.LeastGrace {
		return record.ID{}, fmt.Errorf("the grace period must be at least %v", r.config.LeastGrace)
	}
	found, err := r.Select(ctx, s)
	if err != nil {
		return record.ID{}, err
	}
	o := header.Destruction{Act: r.act(user), ID: record.NewID(), Due: r.now().Add(grace), Stream: s.Stream, What: s.String()}
	for _, ids := range found {
		for _, id := range ids {
			o.Keys = append(o.Keys, id[:]...)
		}
	}
	if err := r.writeOrder(ctx, o); err != nil {
		return record.ID{}, fmt.Errorf("cannot order the destruction: %w\nhint: \"weir keys list\" shows whether any of it was stored", err)
	}
	return o.ID, nil
}

// LeastGrace implements keymgmt.Keyring.LeastGrace.
func (r *Ring) LeastGrace() time.Duration { return r.config.LeastGrace }

func (r *Ring) writeOrder(ctx context.Context, o header.Destruction) error {
	o.Step = header.Order
	for o.Keys = range slices.Chunk(o.Keys, idsPerEntry*len(seal.KeyID{})) {
		if err := r.write(ctx, &o); err != nil {
			return err
		}
	}
	return nil
}

// take writes a step, unless the order has ended, and returns the one that counts.
func (r *Ring) take(ctx context.Context, user string, id record.ID, step header.Step) (header.Step, error) {
	reached := func() header.Step {
		r.mu.RLock()
		defer r.mu.RUnlock()
		if o := r.orders[id]; o != nil {
			return o.Step
		}
		return ""
	}
	err := r.Refresh(ctx)
	if err == nil && reached() == header.Order {
		err = r.write(ctx, &header.Destruction{Act: r.act(user), ID: id, Step: step})
	}
	return reached(), err
}

// Cancel implements keymgmt.Keyring.Cancel.
func (r *Ring) Cancel(ctx context.Context, user string, id record.ID) error {
	switch step, err := r.take(ctx, user, id, header.Cancel); {
	case err != nil:
		return fmt.Errorf("cannot cancel the destruction: %w", err)
	case step == header.Destroy:
		return ErrTooLate
	case step != header.Cancel:
		return fmt.Errorf("there is no destruction %s", id)
	}
	return nil
}

// destroyDue carries out the orders whose grace period is over.
func (r *Ring) destroyDue(ctx context.Context) error {
	var due []order
	r.mu.RLock()
	for _, o := range r.orders {
		if o.Step == header.Order && !r.config.Now().Before(o.Due) {
			due = append(due, *o)
		}
	}
	r.mu.RUnlock()
	for _, o := range due {
		step, err := r.take(ctx, "", o.ID, header.Destroy)
		if err != nil {
			return fmt.Errorf("cannot carry out the destruction %s: %w", o.ID, err)
		}
		if step == header.Destroy {
			r.report(r.userOf(o.Act), record.Destroy, "destroyed %s, as the destruction %s ordered", plural.Of(len(o.ids()), "key"), o.ID)
		}
	}
	return nil
}
