package pipeline

// A check reads a partition as it is stored, opens every record, puts signed runs
// together again, and verifies them as admission did.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// A page ends after this long, or with this many stretches.
const (
	pageTime      = 5 * time.Second
	pageStretches = 1 << 16
)

// Check checks one page of a stream. It tells of every record's source, so it is for
// those who may audit, and for readers from whom nothing in the stream is hidden.
func (p *Pipeline) Check(ctx context.Context, c Caller, stream *catalog.Stream, at proof.Cursor) (proof.Page, error) {
	if p.cfg.Policy.Allow(c.Principal, record.Audit, record.TheCluster).Allowed {
		return p.check(ctx, stream, at, nil)
	}
	if err := p.readsWhole(c, stream); err != nil {
		return proof.Page{}, err
	}
	return p.check(ctx, stream, at, func(label record.Label) error { return p.readsAt(c, stream, label) })
}

func (p *Pipeline) readsWhole(c Caller, stream *catalog.Stream) error {
	view, err := p.view(c, stream)
	if err == nil && view != nil {
		return p.deny(c, record.Read, stream, needsWhole)
	}
	return err
}

func (p *Pipeline) readsAt(c Caller, stream *catalog.Stream, label record.Label) error {
	cleared, err := p.cfg.Policy.ReadsAt(c.Principal, stream.Name, label)
	if err == nil && !cleared {
		return p.deny(c, record.Read, stream, "this needs records whose label is above the session's clearance")
	}
	return err
}

func (p *Pipeline) check(ctx context.Context, stream *catalog.Stream, at proof.Cursor, cleared func(record.Label) error) (proof.Page, error) {
	start, end, partitions, err := p.span(ctx, stream, at.Partition)
	if err != nil {
		return proof.Page{}, err
	}
	c, err := p.newChecker(ctx, stream, at.Partition, cleared)
	if err != nil {
		return proof.Page{}, err
	}
	defer p.returnBench(c.bench)
	if at.End > 0 {
		end = min(end, at.End)
	}
	c.from, c.to = max(start, at.Offset), math.MaxInt64
	c.page.Trimmed, c.page.Thinned = start > 0, stream.EverCompacted() || len(stream.Unprotected) > 0 && stream.WasProtected

	next := c.from
	for began := p.cfg.Now(); next < end; {
		if next, err = c.read(ctx, next, end); err != nil {
			return proof.Page{}, err
		}
		if len(c.gathered) == 0 && (p.cfg.Now().Sub(began) > pageTime || len(c.page.Stretches) > pageStretches) {
			break
		}
	}
	c.abandonRun()
	c.page.End = end
	switch {
	case next < end:
		c.page.Next = &proof.Cursor{Partition: at.Partition, Offset: next, End: end}
	case int(at.Partition)+1 < partitions:
		c.page.Next = &proof.Cursor{Partition: at.Partition + 1}
	}
	return c.page, nil
}

func (p *Pipeline) span(ctx context.Context, stream *catalog.Stream, partition int32) (start, end int64, partitions int, err error) {
	if stream.View != nil {
		return 0, 0, 0, refuse(Invalid, "%q is a view, which stores no records\nhint: name the stream that it is on", stream.Name)
	}
	if partitions, err = p.cfg.Store.Partitions(ctx, stream.Name); err != nil {
		return 0, 0, 0, err
	}
	if partition < 0 || int(partition) >= partitions {
		return 0, 0, 0, refuse(Invalid, "%q has no partition %d\nhint: its partitions are 0 to %d", stream.Name, partition, partitions-1)
	}
	start, end, err = p.cfg.Store.Span(ctx, stream.Name, partition)
	return start, end, partitions, err
}

type checker struct {
	shelf
	runs
	from, to   int64 // what lies outside them only helps to verify its neighbours
	finder     keyFinder
	cleared    func(record.Label) error // nil if every label is
	clearedKey *seal.Key
	page       proof.Page
}

func (p *Pipeline) newChecker(ctx context.Context, stream *catalog.Stream, partition int32, cleared func(record.Label) error) (*checker, error) {
	finder, err := p.keyFinder(ctx, stream)
	if err != nil {
		return nil, err
	}
	c := &checker{finder: finder, cleared: cleared}
	c.shelf = shelf{p, p.takeBench(), stream, partition, c.finder.find}
	return c, nil
}

// read checks one fetch's batches, or those of them that begin before end.
func (c *checker) read(ctx context.Context, from, end int64) (next int64, err error) {
	batches, err := c.cfg.Store.Fetch(ctx, c.stream.Name, c.partition, from)
	if err != nil {
		return 0, err
	}
	c.finder.refreshed = false
	for next = from; next < end && len(batches) > 0; {
		batch, rest, err := wire.CutBatch(batches)
		if err != nil && !errors.Is(err, wire.ErrOldFormat) {
			break
		}
		if err := c.checkBatch(ctx, &batch, err); err != nil {
			return 0, err
		}
		next, batches = max(next, batch.NextOffset()), rest
	}
	switch {
	case next > from:
		return next, nil
	case len(batches) == 0 && c.stream.Compacted: // compaction may have emptied the rest
		return end, nil
	}
	return 0, fmt.Errorf("the broker returns no readable batch at offset %d of partition %d, before its end at %d", from, c.partition, end)
}

func (c *checker) checkBatch(ctx context.Context, batch *wire.Batch, unreadable error) error {
	var records []record.Record
	if unreadable == nil {
		if records, unreadable = c.decode(ctx, batch); unreadable != nil && CauseOf(unreadable) == Fault {
			return unreadable
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case unreadable != nil:
		c.abandonRun()
		c.fail(proof.BadSeal, max(c.from, batch.BaseOffset), "", unreadable)
		return nil
	case batch.Control():
		return nil
	}
	for i := range records {
		if err := c.checkRecord(ctx, &records[i]); err != nil {
			return err
		}
	}
	if c.stream.EverCompacted() { // what is left of the next run must not pass for the rest of this one
		c.abandonRun()
	}
	return nil
}

func (c *checker) checkRecord(ctx context.Context, stored *record.Record) error {
	var o opened
	err := c.open(ctx, stored, &o)
	if err == nil && o.key != nil && o.key != c.clearedKey && c.cleared != nil && c.concerns(stored.Offset) {
		c.clearedKey, err = o.key, c.cleared(o.key.Label())
	}
	if err != nil || len(o.note.Proof) == 0 {
		c.abandonRun()
	}
	switch {
	case errors.Is(err, errDestroyed):
		c.count(stored.Offset, &c.page.Destroyed)
	case CauseOf(err) == Invalid:
		c.fail(proof.BadSeal, stored.Offset, "", err)
	case err != nil:
		return err
	case o.key == nil:
		c.count(stored.Offset, &c.page.Bare)
	case len(o.note.Proof) == 0:
		c.count(stored.Offset, &c.page.Unsigned)
	case c.stream.Mirror != nil: // its sessions and sources are at the other site
		c.count(stored.Offset, &c.page.Unproven)
	default:
		return c.checkSigned(ctx, &o)
	}
	return nil
}

func (c *checker) concerns(offset int64) bool { return offset >= c.from && offset < c.to }

func (c *checker) count(offset int64, counter *int64) {
	if c.concerns(offset) {
		c.page.Records++
		*counter++
	}
}

func (c *checker) fail(kind proof.Kind, offset int64, source string, err error) {
	if c.count(offset, &c.page.Bad); c.concerns(offset) {
		c.page.Add(proof.Finding{Kind: kind, Partition: c.partition, Offset: offset, Source: source, Message: err.Error()})
	}
}
