package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

var errFarEnough = errors.New("the rest is later")

// At returns the catalog as it was at t: every revision before the first that was
// made later, by the clock of the replica that made it. It reads the log again.
func (j *Journal) At(ctx context.Context, t time.Time) (*catalog.State, error) {
	if err := j.Sync(ctx); err != nil {
		return nil, err
	}
	// Forged entries were reported when they were first read.
	quiet := &Journal{config: Config{Keys: j.config.Keys, Events: func(record.Event) {}}}
	known := j.latest.Load().chain
	var revisions [][]catalog.Change
	_, err := j.config.Log.Read(ctx, 0, func(e record.Entry) error {
		reached := len(revisions) + 1
		if reached == len(known) {
			return errFarEnough
		}
		c, sum, err := quiet.successor(ctx, e, known[:reached])
		switch {
		case err != nil || c == nil:
			return err
		case sum != known[reached]:
			return nil // it once lost a race, and the broker now shows it first
		case c.Time.After(t):
			return errFarEnough
		}
		revisions = append(revisions, c.Changes)
		return nil
	})
	if err == nil && len(revisions)+1 < len(known) {
		err = fmt.Errorf("its log now ends at revision %d of %d\nhint: restore the catalog's topic from a backup", len(revisions), len(known)-1)
	}
	if err != nil && !errors.Is(err, errFarEnough) {
		return nil, fmt.Errorf("cannot read the catalog's past: %w", err)
	}
	return catalog.Empty().Replay(revisions)
}
