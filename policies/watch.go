package policies

import (
	"context"
	"errors"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/bundle"
)

// pollEvery is how often the folder is looked at. Polling, unlike notifications,
// is the same for renames, swapped links and network file systems.
const pollEvery = 200 * time.Millisecond

// retryEvery is how soon a bundle that was held back is compiled and offered again.
const retryEvery = 2 * time.Second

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

// Watch reloads the bundle whenever it changes, until ctx ends. A broken one is
// reported once, as a Fault, and the last good rules stay. Call it only once.
func (e *Engine) Watch(ctx context.Context) {
	switch {
	case e.server != nil:
		e.watchServer(ctx)
	case e.cfg.Archive == nil && e.cfg.Dir != "":
		e.watchFiles(ctx)
	default:
		<-ctx.Done()
	}
}

func (e *Engine) watchFiles(ctx context.Context) {
	handled := sighting{folder: e.active.Load().folder}
	previous := handled
	for pause(ctx, pollEvery) {
		var now sighting
		now.folder, now.err = bundle.Read(e.cfg.Dir, previous.folder)
		// Two looks must agree, so that a save in progress is not taken for the result.
		if now.same(previous) && !now.same(handled) {
			err := now.err
			if err == nil {
				err = e.reload(ctx, now.folder)
			}
			e.report(ctx, err)
			if handled = now; errors.Is(err, errHeldBack) {
				handled = sighting{err: err}
				pause(ctx, retryEvery)
			}
		}
		previous = now
	}
}

func (e *Engine) reload(ctx context.Context, folder bundle.Folder) error {
	if err := e.activate(ctx, folder); err != nil {
		return err
	}
	e.cfg.Events(record.Event{Kind: record.Changed, Reason: "policy reloaded from " + e.source() + ": bundle " + e.Bundle()})
	return nil
}

// report notes how the latest attempt went, and tells of a problem that is new.
func (e *Engine) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		e.problem.Store(nil)
		return
	}
	problem := err.Error()
	if before := e.problem.Swap(&problem); before == nil || *before != problem {
		e.cfg.Events(record.Event{Kind: record.Fault, Reason: "cannot reload policy, so the last good rules stay: " + problem})
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
