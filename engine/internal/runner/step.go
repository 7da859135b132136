package runner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/engine/internal/feed"
	"github.com/weirproxy/weir/engine/internal/history"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// due chooses the partitions to fetch, and says when to ask again if there are none. Of those with a
// backlog, the one whose time is furthest behind goes first, so that windows close as history is read.
func (c *cohort) due(now time.Time) (due []*cursor, again time.Time) {
	c.tendSpill(now)
	if again = c.rematchAt; c.stuck() != "" {
		return nil, again
	}
	behind := int64(feed.End)
	for cur := range c.cursors {
		if cur.recalling = c.inHistory(cur) && !c.isOver(cur); !cur.recalling {
			cur.forgetAhead()
		}
		if cur.behind() && cur.track.input.Timed() {
			behind = min(behind, cur.Watermark)
		}
	}
	for cur := range c.cursors {
		switch {
		case c.isOver(cur):
		case cur.pollAt.After(now):
			again = earlier(again, cur.pollAt)
		case cur.Watermark <= behind || !cur.track.input.Timed() || len(cur.ahead) > 0 && cur.ahead[0].taken > 0:
			due = append(due, cur)
		}
	}
	limit := min(max(cohortBytes/max(len(due), 1), leastFetch), mostFetch)
	slices.SortStableFunc(due, func(a, b *cursor) int { return a.heard.Compare(b.heard) }) // a broker favours the first
	for _, cur := range due {
		if cur.batch = c.spill.At(cur.Partition, cur.next); !cur.fetches() {
			continue
		}
		if cur.fetch = fetchOf(c.state.Base(cur.track.stream), cur.partition, cur.next, limit); cur.starved {
			cur.fetch.Limit = catalog.SealedMessageBytes
		}
	}
	return due, again
}

func (c *cohort) isOver(cur *cursor) bool { return c.untilEnd && cur.end >= 0 && cur.next >= cur.end }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// step works through fetched partitions for about a slice. What it does not reach is fetched again.
func (c *cohort) step(fetched []*cursor) {
	replayed := false // after one chunk the next must be asked for, or the loaders would run dry
	for i, cur := range fetched {
		switch f, room := cur.fetch, i == 0 || !c.full(); {
		case cur.recalling && room && !replayed:
			replayed = true
			c.replay(cur)
		case cur.recalling:
			if len(cur.ahead) > 0 && !cur.ahead[0].takePlace(c.places) {
				cur.forgetAhead()
			}
		case cur.batch != nil:
			if room && cur.batch == c.spill.At(cur.Partition, cur.next) {
				c.takeBatch(cur, cur.batch)
			}
		case f.Start != cur.next && c.inHistory(cur): // it has been stored, and deleted from Kafka, in the meantime
		case room || len(f.Batches) == 0:
			c.read(cur, f)
		}
		cur.fetch, cur.batch = nil, nil
	}
}

func (c *cohort) read(cur *cursor, f *wire.Fetch) {
	t, before, now, err := cur.track, cur.next, time.Now(), f.Err
	if err == nil {
		if cur.end < 0 || !c.untilEnd {
			cur.end = f.End
		}
		if cur.next != wire.Earliest && f.Start > cur.next {
			if until := c.absentUntil(cur); until > 0 && until < f.Start { // history has what follows
				f = &wire.Fetch{Start: until}
			}
			t.input.Reject(fmt.Errorf("the offsets %d to %d of %q, partition %d, were deleted before the query read them", cur.next, f.Start-1, t.Name, cur.partition))
		}
		cur.next = f.Start
	}
	if err == nil && len(f.Batches) > 0 {
		first, batchAt := true, c.spill.Next(cur.Partition)
		cur.next, err = c.reader.release(c.ctx, c.viewer, t.stream, f, func(row *record.Row) error {
			if first {
				first = false
				c.turn.renew() // under a slow rule the release has taken the slice, and would be done again for each row
				// Only now, so that no newer mask can have been applied.
				if err := c.checkParts(t); err != nil {
					return err
				}
			}
			if row.Offset >= batchAt {
				if c.spill.At(cur.Partition, row.Offset) != nil {
					return errReached
				}
				batchAt = c.spill.Next(cur.Partition)
			}
			return c.push(cur, row, nil)
		})
		if c.turn.grace = 0; errors.Is(err, errReached) {
			err = nil
		}
	}
	c.note(cur, err, now)
	if c.moved = c.moved || cur.next != before; err != nil {
		return
	}
	switch {
	case cur.next != before:
		if cur.pause, cur.pollAt, cur.starved = 0, now, false; cur.behind() {
			cur.heard = now
		}
	default:
		cur.starved = cur.behind()
		cur.pause = min(max(2*cur.pause, firstPoll), lastPoll)
		cur.pollAt = nextBeat(now, cur.pause)
	}
	if quiet := c.untilEnd || now.Sub(cur.heard) > c.cfg.Idle; quiet && !cur.behind() && !cur.Idle && t.input.Timed() {
		cur.Idle, c.moved = true, true
		t.input.Settle()
	}
}

// nextBeat is common to all cursors, so that their polls share requests. Truncate alone would drop the
// monotonic clock, and a poll that was planned while the time of day was ahead would wait for that time.
func nextBeat(now time.Time, period time.Duration) time.Time {
	return now.Add(period - now.Sub(now.Truncate(period)))
}

func (c *cohort) checkParts(t *track) error {
	if !c.part.byKey {
		return nil
	}
	return c.keepsKeysApart(t.input.Source, t.stream)
}

// push takes the row's values too, if they have been decoded.
func (c *cohort) push(cur *cursor, row *record.Row, values []typed.Value) error {
	if c.untilEnd && cur.end >= 0 && row.Offset >= cur.end {
		return errEnough
	}
	if err := c.admit(cur.track, row.Label); err != nil {
		return err
	}
	if err := cur.track.bound.PushHeld(cur.partition, row, values, 1); err != nil {
		return err
	}
	c.events, cur.spoke = c.events+1, true
	if c.nextRound(); c.full() {
		return errEnough
	}
	return nil
}

// admit comes before the queries get an event of some label.
func (c *cohort) admit(t *track, label record.Label) error {
	if label != t.cleared {
		if err := c.processes(t.stream, label); err != nil {
			return err
		}
		t.cleared = label
	}
	return c.raise(label)
}

func (c *cohort) raise(label record.Label) error {
	if label == c.label || label == "" {
		return nil
	}
	joined, err := c.cfg.Policy.Join(c.label, label)
	if err == nil {
		c.moved, c.label = c.moved || joined != c.label, joined
	}
	return err
}

// note keeps what went wrong with a partition. Nothing is skipped: the same offset is tried again.
func (c *cohort) note(cur *cursor, err error, now time.Time) {
	if cur.spoke {
		cur.spoke, cur.heard = false, now
	}
	problem := ""
	if err != nil {
		problem, cur.pollAt = err.Error(), now.Add(faultPause)
		switch cause := pipeline.CauseOf(err); {
		case cause == pipeline.Denied && cur.problem == "":
			c.rematchAt = now
		case cause != pipeline.Fault && !errors.Is(err, payload.ErrUnavailable), errors.Is(err, history.ErrLost):
			cur.pollAt = now.Add(haltPause)
		}
	}
	c.moved, cur.problem = c.moved || problem != cur.problem, problem
}

// finished reports whether a cohort that stops at the end has got there.
func (c *cohort) finished() bool {
	for cur := range c.cursors {
		if cur.end < 0 || cur.next < cur.end {
			return false
		}
	}
	return true
}
