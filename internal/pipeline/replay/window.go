package replay

import (
	"hash/maphash"
	"slices"
	"sort"
	"time"

	"github.com/weirproxy/weir/keymgmt/run"
)

type state uint8

const (
	pending state = iota
	stored
	absent
	unknown
)

// numbers are a range of a lane's numbers that share a fate.
type numbers struct {
	first, end uint64
	state      state
	attempt    uint32 // the highest seen
	signed     int64
	at         run.Place
	merged     bool      // of several runs, so at and offset say nothing
	marks      []mark    // merged and unbound: one for each number
	offset     int64     // stored: that of first, or -1
	ticket     *Ticket   // pending
	lost       time.Time // unknown
}

// A mark is what is left of a place after merging: enough to tell a late retry from
// a replay. Where two collide, the replay is acknowledged, and still not stored.
type mark uint16

var markSeed = maphash.MakeSeed()

func markOf(at run.Place) mark { return mark(maphash.Comparable(markSeed, at)) }

func numbersOf(r *Run, s state) numbers {
	return numbers{first: r.First, end: r.First + uint64(r.Count), state: s, attempt: r.Attempt, signed: r.Signed, at: r.At, offset: -1}
}

func (n numbers) offsetOf(number uint64) int64 {
	if n.offset < 0 {
		return -1
	}
	return n.offset + int64(number-n.first)
}

func (n numbers) part(first, end uint64, attempt uint32) numbers {
	if n.marks != nil {
		n.marks = slices.Clip(n.marks[first-n.first : end-n.first])
	}
	n.first, n.end, n.offset, n.attempt = first, end, n.offsetOf(first), attempt
	return n
}

// arrivedAt reports whether a number of an unbound lane came to this place.
func (n *numbers) arrivedAt(number uint64, at run.Place) bool {
	if n.merged {
		return n.marks[number-n.first] == markOf(at)
	}
	return n.at == at
}

func (n *numbers) appendMarks(dst []mark) []mark {
	if n.merged {
		return append(dst, n.marks...)
	}
	for m, number := markOf(n.at), n.first; number < n.end; number++ {
		dst = append(dst, m)
	}
	return dst
}

// A window is a lane's ranges, sorted and disjoint. One high mark would not do:
// retries and threads reorder runs.
type window struct {
	ranges  []numbers
	tidyAt  int
	unbound bool
	idle    bool // nothing was put since the last sweep
}

func (w *window) judge(t *Ticket, r *Run, searched bool) Verdict {
	end := r.First + uint64(r.Count)
	known := w.overlapping(r.First, end)
	if len(known) == 0 {
		if r.Attempt > 1 && !searched {
			return Verdict{Answer: Unknown} // tried before, at another replica or before a restart
		}
		return Verdict{Answer: Fresh}
	}
	n := &known[0]
	// A signer may split a run when it retries, but never joins two.
	if r.First < n.first || end > n.end || n.ticket == t {
		return Verdict{Answer: Replayed}
	}
	if r.Bound && r.Attempt <= n.attempt {
		return Verdict{Answer: Replayed}
	}
	// An unbound run is signed once, and its producer repeats it byte for byte, to the same place.
	elsewhere := !r.Bound && !n.arrivedAt(r.First, r.At)
	switch {
	case n.state == stored && elsewhere:
		return Verdict{Answer: Replayed}
	case n.state == stored:
		retried := n.part(r.First, end, r.Attempt)
		if !n.merged {
			w.put(retried) // so that the retry cannot be replayed in turn
		}
		return Verdict{Answer: Stored, Offset: retried.offset}
	case n.state == pending:
		return Verdict{Answer: Pending, Settled: n.ticket.settled}
	case n.state == unknown && !searched:
		return Verdict{Answer: Unknown, Lost: n.lost}
	case r.Attempt > n.attempt+1 && !searched:
		return Verdict{Answer: Unknown} // an attempt in between went elsewhere
	}
	return Verdict{Answer: Fresh}
}

func (w *window) overlapping(first, end uint64) []numbers {
	i, j := w.bounds(first, end)
	return w.ranges[i:j]
}

func (w *window) bounds(first, end uint64) (i, j int) {
	i = sort.Search(len(w.ranges), func(k int) bool { return w.ranges[k].end > first })
	for j = i; j < len(w.ranges) && w.ranges[j].first < end; {
		j++
	}
	return i, j
}

// put replaces whatever was known about n's numbers.
func (w *window) put(n numbers) {
	i, j := w.bounds(n.first, n.end)
	pieces := make([]numbers, 0, 3)
	if i < j && w.ranges[i].first < n.first {
		before := &w.ranges[i]
		pieces = append(pieces, before.part(before.first, n.first, before.attempt))
	}
	pieces = append(pieces, n)
	if i < j && w.ranges[j-1].end > n.end {
		after := &w.ranges[j-1]
		pieces = append(pieces, after.part(n.end, after.end, after.attempt))
	}
	w.idle = false
	w.ranges = slices.Replace(w.ranges, i, j, pieces...)
}

func (w *window) expire(oldest int64) {
	w.ranges = slices.DeleteFunc(w.ranges, func(n numbers) bool { return n.signed < oldest && n.state != pending })
}

// tidy merges neighbouring stored ranges, all but the latest. It does so each time
// the window has doubled, so that the cost per run stays constant.
func (w *window) tidy(oldest int64) {
	if len(w.ranges) < w.tidyAt {
		return
	}
	w.expire(oldest)
	w.merge(exactRuns)
}

// rest shrinks an unbound window that is no longer written to. Signers of single
// records leave many of those behind, since their sessions are short.
func (w *window) rest() {
	if w.idle && w.unbound {
		if w.merge(0); len(w.ranges) < cap(w.ranges)/2 {
			w.ranges = slices.Clone(w.ranges)
		}
	}
	w.idle = true
}

func (w *window) merge(spared int) {
	kept, old := w.ranges[:0], len(w.ranges)-spared
	for i, n := range w.ranges {
		if i == 0 || i >= old || n.state != stored || kept[len(kept)-1].state != stored || kept[len(kept)-1].end != n.first {
			kept = append(kept, n)
			continue
		}
		last := &kept[len(kept)-1]
		if w.unbound {
			if !last.merged {
				last.marks = last.appendMarks(nil)
			}
			last.marks = n.appendMarks(last.marks)
		}
		last.end, last.signed = n.end, max(last.signed, n.signed)
		last.merged, last.offset, last.attempt = true, -1, 1
	}
	w.ranges, w.tidyAt = kept, min(2*max(len(kept), exactRuns), MaxRanges+len(kept)/2)
}
