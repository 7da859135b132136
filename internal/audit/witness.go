package audit

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// firstLookBack is how many of the topic's last blocks a new chain reads at least.
const firstLookBack = 64

// recovered ends the reason of a change that was audited from the catalog's own log.
const recovered = " [recovered from the catalog]"

// A witness is what a replica has seen of the whole topic.
type witness struct {
	oriented bool               // it has looked back far enough
	next     int64              // the offset to read from
	news     map[record.ID]Head // other chains' ends, for which no checkpoint has vouched yet

	audited uint64          // every revision up to this has its entries
	ahead   map[uint64]bool // and so have these
	due     uint64          // the revision a round ago, whose entries have had time to arrive
}

func newWitness() witness {
	return witness{news: map[record.ID]Head{}, ahead: map[uint64]bool{}}
}

// observe reads the topic to its end.
func (c *Chain) observe(ctx context.Context) error {
	w := &c.witness
	start, end, err := c.config.Topic.Bounds(ctx)
	if err != nil {
		return err
	}
	// At first, go back as far as a checkpoint that says which changes are audited.
	for back := int64(firstLookBack); !w.oriented; back *= 16 {
		if err := c.observeFrom(ctx, max(start, end-back)); err != nil {
			return err
		}
		if w.oriented = w.audited > 0 || end-back <= start; w.oriented {
			return nil
		}
	}
	if end < w.next { // the brokers have lost blocks, which is for Verify to show
		w.next = max(start, end-firstLookBack)
	}
	return c.observeFrom(ctx, max(w.next, start))
}

func (c *Chain) observeFrom(ctx context.Context, offset int64) error {
	w := &c.witness
	return c.blocks(ctx, offset, func(b block) error {
		w.next = b.offset + 1
		for _, l := range b.lines {
			if l.Catalog && l.Revision > w.audited {
				w.ahead[l.Revision] = true
			}
			w.audited = max(w.audited, l.Audited)
			// To vouch for a checkpoint would give the other replica something to vouch for in turn.
			if l.Chain != c.head.Chain && l.Kind != Checkpoint && l.Seq > w.news[l.Chain].Seq {
				w.news[l.Chain] = l.head()
			}
		}
		for w.ahead[w.audited+1] {
			w.audited++
			delete(w.ahead, w.audited)
		}
		return nil
	})
}

// recoverAndSign is a round with a checkpoint. It first audits the changes to the
// catalog for which, after a whole round, no replica has stored an entry.
func (c *Chain) recoverAndSign(ctx context.Context) error {
	w := &c.witness
	due := w.due
	w.due = 0 // after a fault, the others need their round again
	if err := c.flush(ctx); err != nil {
		return err
	}
	if err := c.observe(ctx); err != nil {
		return errors.Join(err, c.checkpoint(ctx))
	}
	maps.DeleteFunc(w.ahead, func(revision uint64, _ bool) bool { return revision <= w.audited })
	if err := c.checkpoint(ctx); err != nil {
		return err
	}
	_, w.due = c.config.InForce()
	if due <= w.audited || c.config.History == nil {
		return nil
	}
	return c.recoverUpTo(ctx, due)
}

func (c *Chain) recoverUpTo(ctx context.Context, due uint64) error {
	room := true
	return c.config.History(ctx, func(actor string, at time.Time, before *catalog.State, changes []catalog.Change) error {
		entries := describeRevision(actor, at, before, changes)
		for _, e := range entries {
			e.Reason += recovered
		}
		room = c.config.Gatherer.offer(entries)
		return nil
	}, func(revision uint64) bool {
		return room && revision > c.witness.audited && revision <= due && !c.witness.ahead[revision]
	})
}

func sortedHeads(heads map[record.ID]Head) []Head {
	return slices.SortedFunc(maps.Values(heads), func(a, b Head) int { return bytes.Compare(a.Chain[:], b.Chain[:]) })
}
