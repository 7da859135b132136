package pipeline

import (
	"fmt"

	"github.com/weirproxy/weir/internal/record"
)

func (r *releaser) reportRead() {
	if r.shown.count == 0 {
		return
	}
	e := record.Event{Kind: record.WasRead, Right: record.Read, Count: r.shown.count, Range: record.Range{Partition: r.Partition, From: r.shown.offset, To: r.shownTo}}
	if r.Through != nil {
		e.Reason = "through the view " + r.Through.Name
	}
	r.report(e, r.Caller, r.Stream)
}

// A tally makes one event of the records that a read treats alike.
type tally struct {
	count  int
	offset int64
	cause  error
}

func (t *tally) add(offset int64, count int, cause error) {
	if t.count == 0 {
		t.offset, t.cause = offset, cause
	}
	t.count += count
}

func (t *tally) report(r *releaser, kind record.EventKind, verb string) {
	if t.count > 0 {
		reason := fmt.Sprintf("%s in partition %d, first at offset %d: %v", verb, r.Partition, t.offset, t.cause)
		r.report(record.Event{Kind: kind, Reason: reason, Count: t.count}, r.Caller, r.Stream)
	}
}
