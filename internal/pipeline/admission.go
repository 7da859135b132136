package pipeline

import (
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline/replay"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// An Admission is a batch that may be stored. Its holder must call Settle once.
type Admission struct {
	// Batch is what to store, or nil if all of it is stored already. It is the
	// write's own bytes, or a borrowed buffer that Sent gives back.
	Batch []byte

	pipeline *Pipeline
	borrowed bool
	growth   int64 // its part of the pipeline's
	ticket   replay.Ticket
	// A retry may begin with runs that are stored already.
	repeats      bool
	repeatOffset int64

	// For the audit log.
	writer    Caller
	stream    *catalog.Stream
	partition int32
	count     int
	others    []deed
}

// A deed is a part of a write that is audited apart: a relayed source's, or one that declassifies.
type deed struct {
	kind  record.EventKind
	by    Caller
	count int
}

// An Outcome is what the broker did with an admitted batch.
type Outcome = replay.Outcome

// The outcomes.
const (
	Lost      = replay.Lost
	NotStored = replay.NotStored
	Stored    = replay.WasStored
)

// Sent says that a.Batch is no longer needed.
func (a *Admission) Sent() {
	if a.borrowed {
		wire.Return(a.Batch)
	}
	a.pipeline.growth.Release(a.growth)
	a.Batch, a.borrowed, a.growth = nil, false, 0
}

// Settle takes the broker's answer, and returns the offset of the write's first
// record, or -1 if that is not known.
func (a *Admission) Settle(outcome Outcome, offset int64) int64 {
	a.Sent()
	a.pipeline.replays.Settle(&a.ticket, outcome, offset)
	if outcome != NotStored && a.count > 0 {
		a.audit(outcome, offset)
	}
	if a.repeats && outcome == Stored {
		return a.repeatOffset
	}
	return offset
}

func (a *Admission) audit(outcome Outcome, offset int64) {
	e := record.Event{Kind: record.WasWritten, Right: record.Insert, Count: a.count, Range: record.Range{Partition: a.partition}}
	if outcome == Stored && offset >= 0 {
		e.Range.From, e.Range.To = offset, offset+int64(a.count)
	} else {
		e.Reason = "the broker did not say whether, or where, it stored them"
	}
	a.pipeline.report(e, a.writer, a.stream)
	for _, d := range a.others {
		if e.Kind, e.Right, e.Count = d.kind, record.Insert, d.count; d.kind == record.Declassified {
			e.Right = record.Declassify
		}
		a.pipeline.report(e, d.by, a.stream)
	}
}

func (a *Admission) declassified(by Caller, count int) { a.note(record.Declassified, by, count) }

func (a *Admission) relayed(source Caller, count int) { a.note(record.WasWritten, source, count) }

func (a *Admission) note(kind record.EventKind, by Caller, count int) {
	i := slices.IndexFunc(a.others, func(d deed) bool { return d.kind == kind && d.by.Principal.Name == by.Principal.Name })
	if i < 0 {
		i, a.others = len(a.others), append(a.others, deed{kind: kind, by: by})
	}
	a.others[i].count += count
}
