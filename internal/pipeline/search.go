package pipeline

// The replay windows live in memory, and the log is their backup: each stored run
// carries its numbers. The log is read backwards from its end, and only as far as
// the run in question could lie.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/replay"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

const (
	// landing is how long a request may still wait in a broker's queue after its
	// connection is gone.
	landing = time.Second
	// disorder is how much earlier a record may have been admitted than one stored before it.
	disorder = 10 * time.Second

	firstStep, longestStep = 1 << 9, 1 << 18 // in offsets
	searchTimeout          = 2 * time.Minute
)

// recall learns what was stored before this process began, if r could be among it.
func (p *Pipeline) recall(ctx context.Context, stream *catalog.Stream, r *replay.Run) error {
	if r.Signed > p.started.Add(p.cfg.ClockSkew).UnixMilli() || stream.Created.After(p.started) {
		return nil
	}
	return p.search(ctx, stream, r, p.started, time.Time{})
}

// settle learns whether an earlier attempt at r reached the log.
func (p *Pipeline) settle(ctx context.Context, stream *catalog.Stream, r *replay.Run, lost time.Time) error {
	if lost.IsZero() { // at another replica, perhaps just now, so no earlier search will do
		return p.search(ctx, stream, r, p.started, anew)
	}
	return p.search(ctx, stream, r, lost, lost.Add(landing))
}

// anew is later than any search.
var anew = time.Unix(1<<40, 0)

// search need not read what an earlier one read, if that saw the log's end after asOf.
// So a lost batch of a thousand runs costs one search.
func (p *Pipeline) search(ctx context.Context, stream *catalog.Stream, r *replay.Run, lost, asOf time.Time) error {
	if !stream.Protected() {
		return nil // its records carry no numbers
	}
	first, end := int(r.At.Partition), int(r.At.Partition)+1
	if !r.Bound {
		count, err := p.searches.partitions(ctx, p.cfg.Store, stream)
		if err != nil {
			return err
		}
		first, end = 0, max(end, count) // partitions may have been added since
	}
	for partition := first; partition < end; partition++ {
		s := searcher{
			shelf:   shelf{Pipeline: p, stream: stream, partition: int32(partition)},
			horizon: time.UnixMilli(r.Signed).Add(-p.cfg.ClockSkew - disorder).Unix(),
		}
		if err := s.search(ctx, lost, asOf); err != nil {
			return fmt.Errorf("cannot read partition %d back to rule out a replay: %w", partition, err)
		}
	}
	return nil
}

// searched is the stretch of one partition whose runs the guard has been told of.
type searched struct {
	sync.Mutex
	from, to int64
	since    int64     // Unix seconds: nothing before from was admitted later
	asOf     time.Time // when to was the log's end
}

type searches struct {
	stretches sync.Map // place → *searched
	counts    sync.Map // stream id → how many partitions it had when first searched
}

type place struct {
	stream    record.ID
	partition int32
}

func (s *searches) of(p place) *searched {
	stretch, ok := s.stretches.Load(p)
	if !ok {
		stretch, _ = s.stretches.LoadOrStore(p, &searched{since: math.MaxInt64})
	}
	return stretch.(*searched)
}

func (s *searches) partitions(ctx context.Context, store Store, stream *catalog.Stream) (int, error) {
	if count, ok := s.counts.Load(stream.ID); ok {
		return count.(int), nil
	}
	count, err := store.Partitions(ctx, stream.Name)
	if err == nil {
		s.counts.Store(stream.ID, count)
	}
	return count, err
}

type searcher struct {
	shelf
	keys    keyFinder
	horizon int64 // Unix seconds: the run was not admitted before this
}

func (s *searcher) search(ctx context.Context, lost, asOf time.Time) error {
	known := s.searches.of(place{s.stream.ID, s.partition})
	known.Lock()
	defer known.Unlock()
	if !known.asOf.Before(asOf) && known.since < s.horizon {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	select {
	case <-time.After(min(landing, landing-s.cfg.Now().Sub(lost))):
	case <-ctx.Done():
	}
	now := s.cfg.Now()
	start, end, err := s.cfg.Store.Span(ctx, s.stream.Name, s.partition)
	if err != nil {
		s.searches.stretches.Delete(place{s.stream.ID, s.partition}) // there may be no such partition
		return err
	}
	start = max(start, s.stream.ProtectedFrom(s.partition))
	if s.keys, err = s.keyFinder(ctx, s.stream); err != nil {
		return err
	}
	s.bench, s.find = s.takeBench(), s.keys.find
	defer s.returnBench(s.bench)

	from, since, err := s.back(ctx, end, max(start, known.to))
	if err != nil {
		return err
	}
	if from > known.to || end < known.to { // it does not join what was known
		known.from, known.since = from, since
	} else {
		known.since = min(known.since, since)
	}
	known.to, known.asOf = end, now
	if known.since >= s.horizon {
		if from, since, err = s.back(ctx, known.from, start); err != nil {
			return err
		}
		known.from, known.since = from, since
	}
	if known.from <= start {
		known.since = math.MinInt64
	}
	return nil
}

// back reads from end towards start in growing steps, until it passes the horizon.
func (s *searcher) back(ctx context.Context, end, start int64) (from, since int64, err error) {
	from, since = end, math.MaxInt64
	for step := int64(firstStep); from > start && since >= s.horizon && err == nil; step = min(4*step, longestStep) {
		end, from = from, max(start, from-step)
		since, err = s.read(ctx, from, end)
	}
	return from, since, err
}

// read returns when the first record in the range was admitted.
func (s *searcher) read(ctx context.Context, from, end int64) (since int64, err error) {
	since = math.MaxInt64
	for from < end {
		batches, err := s.cfg.Store.Fetch(ctx, s.stream.Name, s.partition, from)
		if err != nil {
			return 0, err
		}
		asked := from
		s.keys.refreshed = false
		for batch, rest, err := wire.CutBatch(batches); err == nil && from < end; batch, rest, err = wire.CutBatch(rest) {
			admitted, err := s.note(ctx, &batch)
			if err != nil {
				return 0, err
			}
			if since == math.MaxInt64 {
				since = admitted
			}
			from = max(from, batch.NextOffset())
		}
		if from == asked {
			return 0, fmt.Errorf("the broker returns no batch at offset %d, before its end at %d", from, end)
		}
	}
	return since, nil
}

// note tells the guard of a batch's runs, opening one record of each. What does not
// open is never served either, so it counts as not stored.
func (s *searcher) note(ctx context.Context, batch *wire.Batch) (admitted int64, err error) {
	admitted = math.MaxInt64
	records, err := s.decode(ctx, batch)
	if err != nil && CauseOf(err) == Fault {
		return 0, err
	} else if err != nil || batch.Control() {
		return admitted, ctx.Err()
	}
	next := batch.BaseOffset
	for i := range records {
		if records[i].Offset < next {
			continue
		}
		var o opened
		switch err := s.open(ctx, &records[i], &o); {
		case err != nil && (CauseOf(err) == Fault || errors.Is(err, errGone)):
			return 0, err
		case err != nil, o.key == nil:
			continue
		}
		note := &o.note
		admitted = int64(note.Admitted)
		if len(note.Proof) == 0 {
			break // a batch is signed throughout or not at all
		}
		r := replay.Run{Source: string(note.Source), Stream: s.stream.ID, At: run.Place{Partition: s.partition, Producer: batch.Producer}}
		if index, ok := r.ParseProof(note.Proof); ok {
			first := records[i].Offset - int64(index)
			s.replays.Found(&r, first)
			next = first + int64(r.Count)
		}
	}
	return admitted, nil
}
