package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

var errFarEnough = errors.New("the rest is not wanted")

// At returns the catalog as it was at t: every revision before the first that was
// made later, by the clock of the replica that made it.
func (j *Journal) At(ctx context.Context, t time.Time) (*catalog.State, error) {
	var revisions [][]catalog.Change
	err := j.reread(ctx, func(c *content) error {
		if c.Time.After(t) {
			return errFarEnough
		}
		revisions = append(revisions, c.Changes)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return catalog.Empty().Replay(revisions)
}

// History calls visit, in order, for each revision that is wanted. The revision's
// number is one more than that of the state before it.
func (j *Journal) History(ctx context.Context, visit func(actor string, at time.Time, before *catalog.State, changes []catalog.Change) error, wanted func(revision uint64) bool) error {
	state := catalog.Empty()
	var pending [][]catalog.Change // not yet in state, which is copied only when it is wanted
	return j.reread(ctx, func(c *content) (err error) {
		if wanted(state.Revision + uint64(len(pending)) + 1) {
			if state, err = state.Replay(pending); err != nil {
				return err
			}
			pending, err = nil, visit(c.Actor, c.Time, state, c.Changes)
		}
		pending = append(pending, c.Changes)
		return err
	})
}

// reread goes through the log again, and visits the entries of the chain that this replica knows.
func (j *Journal) reread(ctx context.Context, visit func(*content) error) error {
	if err := j.Sync(ctx); err != nil {
		return err
	}
	// Forged entries were reported when they were first read.
	quiet := &Journal{config: Config{Keys: j.config.Keys, Events: func(record.Event) {}}}
	known, next := j.latest.Load().chain, 1
	_, err := j.config.Log.Read(ctx, 0, func(e record.Entry) error {
		if next == len(known) {
			return errFarEnough
		}
		c, sum, err := quiet.successor(ctx, e, known[:next])
		if err != nil || c == nil || sum != known[next] { // a broker may show the loser of a race first
			return err
		}
		next++
		return visit(c)
	})
	if err == nil && next < len(known) {
		err = fmt.Errorf("its log now ends at revision %d of %d\nhint: restore the catalog's topic from a backup", next-1, len(known)-1)
	}
	if err != nil && !errors.Is(err, errFarEnough) {
		return fmt.Errorf("cannot read the catalog's past: %w", err)
	}
	return nil
}
