package policies

import (
	"context"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/bundle"
)

// pollEvery is how often the folder is looked at. Polling, unlike notifications,
// is the same for renames, swapped links and network file systems.
const pollEvery = 200 * time.Millisecond

// A sighting is the folder as one look found it, or why it could not be read.
type sighting struct {
	folder bundle.Folder
	err    error
}

func (s sighting) same(other sighting) bool {
	if s.err != nil || other.err != nil {
		return s.err != nil && other.err != nil && s.err.Error() == other.err.Error()
	}
	return s.folder.Equal(other.folder)
}

// Watch reloads the folder whenever it changes, until ctx ends. A broken folder is
// reported once, as a Fault, and the last good rules stay. Call it only once.
func (e *Engine) Watch(ctx context.Context) {
	if e.cfg.Dir == "" {
		<-ctx.Done()
		return
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	handled := sighting{folder: e.loaded}
	previous := handled
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var now sighting
		now.folder, now.err = bundle.Read(e.cfg.Dir, previous.folder)
		// Two looks must agree, so that a save in progress is not taken for the result.
		if now.same(previous) && !now.same(handled) {
			e.reload(now)
			handled = now
			ticker.Reset(pollEvery) // a slow compile must not bring two looks together
		}
		previous = now
	}
}

func (e *Engine) reload(s sighting) {
	err := s.err
	if err == nil {
		err = e.activate(s.folder)
	}
	if err != nil {
		e.cfg.Events(record.Event{Kind: record.Fault, Reason: "cannot reload policy, so the last good rules stay: " + err.Error()})
		return
	}
	e.cfg.Events(record.Event{Kind: record.Changed, Reason: "policy reloaded from " + e.cfg.Dir})
}
