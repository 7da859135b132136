package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

const (
	pollEvery = time.Second
	// pruneEvery is how often retention is applied. A purge is applied at once.
	pruneEvery = time.Minute
	// A history that has stopped is tried again after a pause that doubles up to this.
	longestPause = 30 * time.Second
)

// A chore is when one history is next looked after.
type chore struct {
	pruned           *catalog.History
	pruneAt, retryAt time.Time
	pause            time.Duration
}

// Run keeps the histories up to date until ctx ends. A history that fails stops alone, with an alarm.
func (s *Store) Run(ctx context.Context) {
	defer s.close()
	chores := map[record.ID]*chore{}
	var tidyAt time.Time
	for len(s.cfg.Volumes.Dirs) > 0 {
		changed, wait, wanted := s.cfg.Changed(), pollEvery, map[record.ID]*chore{}
		for _, stream := range s.cfg.Catalog().Streams {
			if stream.History == nil {
				continue
			}
			id := stream.History.ID
			if wanted[id] = chores[id]; wanted[id] == nil {
				wanted[id] = new(chore)
			}
			if s.cfg.Serving() && s.history(id).tend(ctx, wanted[id]) {
				wait = 0
			}
		}
		dropped := slices.ContainsFunc(slices.Collect(maps.Keys(chores)), func(id record.ID) bool { return wanted[id] == nil })
		if chores = wanted; s.cfg.Serving() && (dropped || time.Now().After(tidyAt)) {
			tidyAt = time.Now().Add(pruneEvery)
			s.tidy(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// tend reports whether there may be more to store.
func (h *History) tend(ctx context.Context, c *chore) (more bool) {
	now := time.Now()
	if now.Before(c.retryAt) {
		return false
	}
	err := h.change(ctx, func(stream *catalog.Stream) error {
		var pruning, keeping error
		if stream.History != c.pruned || now.After(c.pruneAt) {
			if pruning = h.prune(ctx, stream, now); pruning == nil {
				c.pruned, c.pruneAt = stream.History, now.Add(pruneEvery)
			}
		}
		more, keeping = h.keep(ctx, stream, false)
		return cmp.Or(keeping, pruning)
	})
	if ctx.Err() != nil || errors.Is(err, errDropped) {
		return false
	}
	if c.pause = min(max(2*c.pause, pollEvery), longestPause); err == nil || more {
		c.pause = 0
	}
	c.retryAt = now.Add(c.pause)
	h.mu.Lock()
	defer h.mu.Unlock()
	if stream := h.streamIn(h.cfg.Catalog()); err != nil && h.problem == nil && stream != nil {
		h.alarm(stream, fmt.Errorf("it has stopped, and goes on when it can: %w", err))
	}
	h.problem = err
	return more
}

func (h *History) alarm(stream *catalog.Stream, err error) {
	h.cfg.Events(record.Event{Kind: record.Fault, Object: record.Stream.Named(stream.Name), Reason: "history: " + err.Error()})
}

// tidy deletes the histories that the catalog has had, and has no longer.
func (s *Store) tidy(ctx context.Context) {
	for _, id := range s.cfg.Volumes.indexed() {
		if err := s.Delete(ctx, id); err != nil && ctx.Err() == nil {
			s.cfg.Events(record.Event{Kind: record.Fault, Reason: fmt.Sprintf("history: cannot delete %s, which no stream has: %v", id, err)})
		}
	}
}

// Delete removes the files of a history, if it has been dropped. It looks at the disk only in
// its turn, so it neither returns while another is half done nor makes the index anew.
func (s *Store) Delete(ctx context.Context, id record.ID) error {
	h := s.history(id)
	return h.locked(ctx, func() error {
		state := s.cfg.Catalog()
		if h.closed || h.streamIn(state) != nil {
			return nil
		}
		if slices.Contains(s.cfg.Volumes.indexed(), id) {
			if err := h.open(ctx, state.Revision); err != nil || state.Revision <= h.index.revision {
				return err
			}
			if err := h.removeFiles(); err != nil {
				return err
			}
		}
		h.shut()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.kept, id)
		return nil
	})
}

// removeFiles takes the index last, since after a crash it is what finds the others.
func (h *History) removeFiles() error {
	if err := h.cfg.Volumes.removeAll(h.id); err != nil {
		return err
	}
	if err := os.Remove(h.index.path + lockSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Remove(h.index.path)
}

func (h *History) shut() {
	if h.closed = true; h.index != nil {
		h.index.close()
	}
}

func (s *Store) all() []*History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.kept))
}

func (s *Store) close() {
	for _, h := range s.all() {
		_ = h.locked(context.Background(), func() error { // that context does not end
			h.shut()
			return nil
		})
	}
}

// Stopped counts the histories that cannot go on.
func (s *Store) Stopped() (n int) {
	state := s.cfg.Catalog()
	for _, h := range s.all() {
		if h.Problem() != nil && h.streamIn(state) != nil {
			n++
		}
	}
	return n
}

// Problem says why the history has stopped, if it has.
func (h *History) Problem() error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.problem
}

// Segments lists them by partition and offset.
func (h *History) Segments() []*Segment { return h.index.all() }
