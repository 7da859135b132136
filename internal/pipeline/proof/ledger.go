package proof

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// A series is one numbering, which starts at 0.
type series struct {
	source    string
	session   record.ID
	partition int32 // or acrossPartitions
}

const acrossPartitions = -1

type placed struct {
	first, end uint64
	offset     int64
	partition  int32
	repeats    bool
	late       bool // stored after the check had passed; it only fills gaps
}

// A ledger holds every series' stretches, in the order of partition and offset.
type ledger struct {
	series  map[series][]placed
	trimmed map[int32]bool
	ends    map[int32]int64
}

func (l *ledger) add(partition int32, p Page) {
	if l.ends[partition] = p.End; p.Trimmed {
		l.trimmed[partition] = true
	}
	for _, s := range p.Stretches {
		key := series{s.Source, s.Session, acrossPartitions}
		if s.Bound {
			key.partition = partition
		}
		l.series[key] = append(l.series[key], placed{first: s.First, end: s.end(), offset: s.Offset, partition: partition})
	}
}

// inFlight is how long a record may take to land after one that its source signed later.
const inFlight = 2 * time.Second

func (l *ledger) lacksAcrossPartitions() bool {
	for key := range l.series {
		if key.partition == acrossPartitions && len(l.compare(key).gaps) > 0 {
			return true
		}
	}
	return false
}

// lookAgain reads what has been stored since. Partitions are checked one after another, so
// on a live stream a number may be in one that had been passed.
func (l *ledger) lookAgain(ctx context.Context, page func(context.Context, Cursor) (Page, error)) error {
	select {
	case <-time.After(inFlight):
	case <-ctx.Done():
	}
	for partition, end := range l.ends {
		for at := (&Cursor{Partition: partition, Offset: end}); at != nil && at.Partition == partition; {
			p, err := page(ctx, *at)
			if err != nil {
				return err
			}
			for _, s := range p.Stretches {
				if key := (series{s.Source, s.Session, acrossPartitions}); !s.Bound && l.series[key] != nil {
					l.series[key] = append(l.series[key], placed{first: s.First, end: s.end(), offset: s.Offset, partition: partition, late: true})
				}
			}
			at = p.Next
		}
	}
	return nil
}

func (l *ledger) judge(r *Report) {
	var (
		gaps    []Finding
		missing uint64
	)
	for _, key := range slices.SortedFunc(maps.Keys(l.series), func(a, b series) int {
		return cmp.Or(cmp.Compare(a.source, b.source), bytes.Compare(a.session[:], b.session[:]), cmp.Compare(a.partition, b.partition))
	}) {
		if n := len(r.Sources); n == 0 || r.Sources[n-1] != key.source {
			r.Sources = append(r.Sources, key.source)
		}
		c := l.compare(key)
		gaps, missing = append(gaps, c.gaps...), missing+c.missing
		for _, repeat := range c.repeats {
			r.Add(repeat)
		}
		l.findReordering(r, key)
	}
	// Each record under a destroyed key explains one number, though not which.
	if r.GapsChecked && missing > uint64(r.Destroyed) {
		for _, gap := range gaps {
			r.Add(gap)
		}
	}
}

func (s series) finding(kind Kind, at *placed, from, to uint64, what string) Finding {
	numbers := fmt.Sprintf("records %d to %d", from, to-1)
	if to-from == 1 {
		numbers = fmt.Sprintf("record %d", from)
	}
	return Finding{kind, at.partition, at.offset, s.source, fmt.Sprintf("%s of session %s: %s", numbers, s.session, what)}
}

type comparison struct {
	gaps, repeats []Finding
	missing       uint64
}

func (l *ledger) compare(key series) (c comparison) {
	stretches := l.series[key]
	byNumber, seen := make([]*placed, len(stretches)), uint64(0)
	for i := range stretches {
		if byNumber[i] = &stretches[i]; !stretches[i].late {
			seen = max(seen, stretches[i].end)
		}
	}
	slices.SortStableFunc(byNumber, func(a, b *placed) int { return cmp.Compare(a.first, b.first) })

	var reached uint64
	whole := l.wholeFrom(key)
	for _, s := range byNumber {
		switch from := max(reached, whole); {
		case s.first < reached && !s.late:
			s.repeats = true
			c.repeats = append(c.repeats, key.finding(Repeat, s, s.first, min(reached, s.end), "stored more than once"))
		case s.first > from && from < seen:
			c.gaps, c.missing = append(c.gaps, key.finding(Gap, s, from, s.first, "signed, and not stored")), c.missing+s.first-from
		}
		reached = max(reached, s.end)
	}
	return c
}

// wholeFrom is the number from which retention explains no gap: it takes a prefix of each
// partition, so every trimmed one must have some of the series left.
func (l *ledger) wholeFrom(key series) (whole uint64) {
	for partition := range l.trimmed {
		if key.partition != partition && key.partition != acrossPartitions {
			continue
		}
		i := slices.IndexFunc(l.series[key], func(s placed) bool { return s.partition == partition && !s.late })
		if i < 0 {
			return math.MaxUint64
		}
		whole = max(whole, l.series[key][i].first)
	}
	return whole
}

func (l *ledger) findReordering(r *Report, key series) {
	var last placed
	kind := Reordering
	if key.partition == acrossPartitions {
		kind = Unordered
	}
	for i, s := range l.series[key] {
		switch {
		case s.late:
		case i == 0 || s.partition != last.partition || s.first >= last.end:
			last = s
		case !s.repeats && (!last.repeats || s.end <= last.first):
			r.Add(key.finding(kind, &s, s.first, s.end, fmt.Sprintf("stored after record %d", last.end-1)))
		}
	}
}
