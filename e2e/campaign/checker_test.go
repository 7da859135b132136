package campaign

// The checker knows nothing but the history.

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// The readers. The last reads everything once the faults are over, and is what the others are held against.
const (
	fullReader, limitedReader, guestReader, outsider, queryReader = "full", "limited", "guest", "outsider", "query"

	finalReader = "final"
)

// owes says which records a reader must have been given by the end.
func owes(reader, stream string, n int) bool {
	switch reader {
	case outsider:
		return false
	case queryReader:
		return stream == signedStream
	case limitedReader:
		return rowOf(n).Region == regions[0] // no policy hides it
	}
	return true
}

// The kinds of violation.
const lost, repeated, reordered, invented, leaked = "lost", "repeated", "reordered", "invented", "leaked"

// A verdict has the violations by their kind, and counts that show that there was something to check.
type verdict struct {
	violations map[string][]string
	writes     map[string]int // by outcome
	reads      int
	// hidden counts the times that a record was written while some reader surely had no right to it, or to its secret.
	hidden int
}

func (v *verdict) add(kind, format string, args ...any) {
	v.violations[kind] = append(v.violations[kind], fmt.Sprintf(format, args...))
}

type recordID struct {
	stream string
	n      int
}

type span struct{ from, to time.Duration }

// spans are the times at which each right may have been in force.
type spans map[right][]span

func spansOf(events []event) spans {
	all := spans{}
	for _, e := range events {
		if e.Allow != nil {
			all[*e.Allow] = append(all[*e.Allow], span{e.At, math.MaxInt64})
		}
		if e.Forbid != nil {
			for i, s := range all[*e.Forbid] {
				all[*e.Forbid][i].to = min(s.to, e.At)
			}
		}
	}
	return all
}

func (all spans) during(r right, from, to time.Duration) bool {
	return slices.ContainsFunc(all[r], func(s span) bool { return s.from <= to && from <= s.to })
}

func check(events []event) *verdict {
	v, rights := &verdict{violations: map[string][]string{}, writes: map[string]int{}}, spansOf(events)
	writes, stored, reads := map[recordID]*write{}, map[recordID]int64{}, map[string][]event{}
	for _, e := range events {
		if w := e.Write; w != nil {
			writes[recordID{w.Stream, w.N}] = w
			v.writes[w.Outcome]++
			for _, r := range []right{{guestReader, rowOf(w.N).Region}, {limitedReader, rowOf(w.N).Region}, {limitedReader, secretField}} {
				if !rights.during(r, w.Began, e.At) {
					v.hidden++
				}
			}
		}
		if r := e.Read; r != nil {
			reads[r.Reader] = append(reads[r.Reader], e)
			if v.reads++; r.Reader == finalReader {
				stored[recordID{r.Stream, r.N}] = r.Offset
			}
		}
	}
	for _, reader := range []string{finalReader, fullReader, limitedReader, guestReader, outsider, queryReader} {
		given := v.checkReader(reads[reader], writes, stored, rights)
		for id, w := range writes {
			if _, isStored := stored[id]; (isStored || w.Outcome == acknowledged) && !given[id] && owes(reader, id.stream, id.n) {
				v.add(lost, "%s was never given record %d of %s, which is %s", reader, id.n, id.stream, w.Outcome)
			}
		}
	}
	return v
}

func (v *verdict) checkReader(reads []event, writes map[recordID]*write, stored map[recordID]int64, rights spans) (given map[recordID]bool) {
	type place struct {
		stream    string
		partition int32
	}
	given, next, latest := map[recordID]bool{}, map[place]int64{}, map[place]int{}
	for _, e := range reads {
		r := e.Read
		id, at, want := recordID{r.Stream, r.N}, place{r.Stream, r.Partition}, rowOf(max(r.N, 0))
		what := fmt.Sprintf("at %v, %s was given %+v from %s/%d@%d", e.At, r.Reader, r.row, r.Stream, r.Partition, r.Offset)
		w := writes[id]
		offset, isStored := stored[id]
		switch {
		case w == nil || w.Outcome == aborted || r.Region != want.Region || r.Secret != want.Secret && (r.Secret != masked || r.Reader != limitedReader) || int(r.Partition) != r.N%partitions:
			v.add(invented, "%s, which nobody wrote and committed", what)
			continue
		case given[id]:
			v.add(repeated, "%s again", what)
		case !isStored:
			v.add(lost, "%s, which is no longer stored", what)
		case r.Offset < next[at] || r.Offset != offset && r.Reader != finalReader:
			v.add(reordered, "%s, which is stored at %d, after offset %d", what, offset, next[at]-1)
		case w.Outcome == acknowledged && r.N < latest[at]: // one that its writer gave up on may land late
			v.add(reordered, "%s after record %d", what, latest[at])
		}
		if given[id], next[at] = true, r.Offset+1; w.Outcome == acknowledged {
			latest[at] = r.N
		}
		// The gateway decided at some time between the write and the read.
		if !rights.during(right{r.Reader, r.Region}, w.Began, e.At) {
			v.add(leaked, "%s, with no right to the row since it was written at %v", what, w.Began)
		} else if r.Secret != masked && !rights.during(right{r.Reader, secretField}, w.Began, e.At) {
			v.add(leaked, "%s, with no right to the field since it was written at %v", what, w.Began)
		}
	}
	return given
}

// growth compares the last quarter of the samples with the second, each by its lower quartile: a heap saws, and a fault piles up requests.
func growth(events []event) (early, late sample, flat bool) {
	var samples []sample
	for _, e := range events {
		if e.Sample != nil {
			samples = append(samples, *e.Sample)
		}
	}
	quarter := len(samples) / 4
	if quarter == 0 {
		return early, late, false
	}
	low := func(part []sample) sample {
		of := func(pick func(sample) float64) float64 {
			var values []float64
			for _, s := range part {
				values = append(values, pick(s))
			}
			return slices.Sorted(slices.Values(values))[len(values)/4]
		}
		return sample{of(func(s sample) float64 { return s.Goroutines }), of(func(s sample) float64 { return s.Heap }), of(func(s sample) float64 { return s.Files })}
	}
	early, late = low(samples[quarter:2*quarter]), low(samples[3*quarter:])
	// Each replica's share of the clients and the queries differs from time to time.
	const moreOpen, moreHeap = 25, 1.25
	return early, late, late.Goroutines <= early.Goroutines+moreOpen && late.Files <= early.Files+moreOpen && late.Heap <= moreHeap*early.Heap
}
