// Package replay remembers which of a source's numbers are stored, so that a
// replayed run is refused and a retried one is stored once. It does no I/O: where
// it cannot tell, it asks its caller to search the log.
package replay

import (
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

const (
	// A window keeps this many of its latest runs exactly, and merges older ones.
	exactRuns = 1024
	// MaxRanges is the most ranges that one window may hold after merging.
	MaxRanges = 1 << 16
	// MaxWindows is the most windows, one per session and partition, that one source may have.
	MaxWindows = 1 << 17
)

// A Run is a verified run, and where it arrived.
type Run struct {
	run.Run
	Source string
	Stream record.ID
	At     run.Place
}

// An Answer is what the guard knows about a run's numbers.
type Answer uint8

// The answers. The zero one refuses.
const (
	Replayed Answer = iota
	Fresh           // the numbers are now the ticket's: store the run
	Stored          // a retry of what is stored already: acknowledge it
	Pending         // an earlier attempt is at the broker: wait for it, and ask again
	Unknown         // an earlier attempt may be in the log: search there, and ask again
	Full            // the source has too many ranges or windows
)

// A Verdict is an Answer with its details.
type Verdict struct {
	Answer  Answer
	Offset  int64           // Stored: where, or -1 if that is forgotten
	Settled <-chan struct{} // Pending: closed when the earlier attempt ends
	Lost    time.Time       // Unknown: when the earlier attempt was lost sight of, if it was seen
}

// A Guard holds the windows of all sessions. It is safe for concurrent use.
type Guard struct {
	freshness time.Duration
	now       func() time.Time

	mu        sync.Mutex
	windows   map[lane]*window
	perSource map[string]int
	swept     time.Time
}

type lane struct {
	source          string
	session, stream record.ID
	partition       int32
}

// New returns a guard that forgets runs signed longer ago than freshness. Its
// caller must refuse those.
func New(freshness time.Duration, now func() time.Time) *Guard {
	return &Guard{freshness: freshness, now: now, windows: map[lane]*window{}, perSource: map[string]int{}}
}

// A Ticket holds the numbers of one batch while it is at the broker. The zero value is ready.
type Ticket struct {
	claims  []claim
	settled chan struct{}
}

type claim struct {
	window *window
	first  uint64
	count  uint32
}

// Claim decides about one run of t's batch. Searched says that the log has been
// read to its end since the last answer of Unknown.
func (g *Guard) Claim(t *Ticket, r *Run, searched bool) Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sweep()
	if g.perSource[r.Source] >= MaxWindows && g.windows[laneOf(r)] == nil {
		return Verdict{Answer: Full}
	}
	w := g.window(r)
	verdict := w.judge(t, r, searched)
	if verdict.Answer != Fresh {
		return verdict
	}
	if w.tidy(g.oldest()); len(w.ranges) >= MaxRanges {
		return Verdict{Answer: Full}
	}
	if t.settled == nil {
		t.settled = make(chan struct{})
	}
	n := numbersOf(r, pending)
	n.ticket = t
	w.put(n)
	t.claims = append(t.claims, claim{w, r.First, r.Count})
	return verdict
}

// Found notes a run that was read from the log.
func (g *Guard) Found(r *Run, offset int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w, n := g.window(r), numbersOf(r, stored)
	n.offset = offset
	w.tidy(g.oldest())
	known := slices.Clone(w.overlapping(n.first, n.end))
	w.put(n)
	for _, part := range known { // each part of a run that was split has attempts of its own
		if part.attempt > n.attempt {
			w.put(n.part(max(part.first, n.first), min(part.end, n.end), part.attempt))
		}
	}
}

// An Outcome is what became of a batch.
type Outcome uint8

// The outcomes.
const (
	Lost      Outcome = iota // it may have been stored, or not
	NotStored                // it certainly was not
	WasStored
)

// Settle ends t. The offset is that of its first record, if it was stored and that is known.
func (g *Guard) Settle(t *Ticket, outcome Outcome, offset int64) {
	if t.settled == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range t.claims {
		held := c.window.overlapping(c.first, c.first+uint64(c.count))
		for i := range held {
			if n := &held[i]; n.ticket == t {
				n.ticket, n.offset, n.lost = nil, offset, g.now()
				n.state = [...]state{Lost: unknown, NotStored: absent, WasStored: stored}[outcome]
			}
		}
		if offset >= 0 {
			offset += int64(c.count)
		}
	}
	close(t.settled)
	*t = Ticket{}
}

func laneOf(r *Run) lane {
	if r.Bound {
		return lane{r.Source, r.Session, r.Stream, r.At.Partition}
	}
	return lane{r.Source, r.Session, r.Stream, -1}
}

func (g *Guard) window(r *Run) *window {
	l := laneOf(r)
	w := g.windows[l]
	if w == nil {
		w = &window{tidyAt: 2 * exactRuns, unbound: !r.Bound}
		g.windows[l] = w
		g.perSource[r.Source]++
	}
	return w
}

// oldest leaves a margin, since a run that was fresh on arrival may be claimed a little later.
func (g *Guard) oldest() int64 { return g.now().Add(-g.freshness - time.Minute).UnixMilli() }

func (g *Guard) sweep() {
	if g.now().Sub(g.swept).Abs() < time.Minute {
		return
	}
	g.swept = g.now()
	for l, w := range g.windows {
		if w.expire(g.oldest()); len(w.ranges) > 0 {
			w.rest()
			continue
		}
		delete(g.windows, l)
		if g.perSource[l.source]--; g.perSource[l.source] == 0 {
			delete(g.perSource, l.source)
		}
	}
}
