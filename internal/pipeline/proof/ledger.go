package proof

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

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
}

// A ledger holds every series' stretches, in the order of partition and offset.
type ledger struct {
	series  map[series][]placed
	trimmed map[int32]bool
}

func (l *ledger) add(partition int32, p Page) {
	if p.Trimmed {
		l.trimmed[partition], l.trimmed[acrossPartitions] = true, true
	}
	for _, s := range p.Stretches {
		key := series{s.Source, s.Session, acrossPartitions}
		if s.Bound {
			key.partition = partition
		}
		l.series[key] = append(l.series[key], placed{first: s.First, end: s.end(), offset: s.Offset, partition: partition})
	}
}

func (l *ledger) judge(r *Report) {
	for _, key := range slices.SortedFunc(maps.Keys(l.series), func(a, b series) int {
		return cmp.Or(cmp.Compare(a.source, b.source), bytes.Compare(a.session[:], b.session[:]), cmp.Compare(a.partition, b.partition))
	}) {
		if n := len(r.Sources); n == 0 || r.Sources[n-1] != key.source {
			r.Sources = append(r.Sources, key.source)
		}
		l.findGapsAndRepeats(r, key)
		l.findReordering(r, key)
	}
}

func (s series) finding(kind Kind, at *placed, from, to uint64, what string) Finding {
	numbers := fmt.Sprintf("records %d to %d", from, to-1)
	if to-from == 1 {
		numbers = fmt.Sprintf("record %d", from)
	}
	return Finding{kind, at.partition, at.offset, s.source, fmt.Sprintf("%s of session %s: %s", numbers, s.session, what)}
}

func (l *ledger) findGapsAndRepeats(r *Report, key series) {
	stretches := l.series[key]
	byNumber := make([]*placed, len(stretches))
	for i := range stretches {
		byNumber[i] = &stretches[i]
	}
	slices.SortStableFunc(byNumber, func(a, b *placed) int { return cmp.Compare(a.first, b.first) })

	// Retention takes a prefix of each partition, so numbers count only from where every partition has some left.
	var reached, whole uint64
	if l.trimmed[key.partition] {
		for i, s := range stretches {
			if i == 0 || stretches[i-1].partition != s.partition {
				whole = max(whole, s.first)
			}
		}
	}
	for _, s := range byNumber {
		switch from := max(reached, whole); {
		case s.first < reached:
			s.repeats = true
			r.Add(key.finding(Repeat, s, s.first, min(reached, s.end), "stored more than once"))
		case s.first > from && r.GapsChecked:
			r.Add(key.finding(Gap, s, from, s.first, "signed, and not stored"))
		}
		reached = max(reached, s.end)
	}
}

func (l *ledger) findReordering(r *Report, key series) {
	var last placed
	kind := Reordering
	if key.partition == acrossPartitions {
		kind = Unordered
	}
	for i, s := range l.series[key] {
		switch {
		case i == 0 || s.partition != last.partition || s.first >= last.end:
			last = s
		case !s.repeats && (!last.repeats || s.end <= last.first):
			r.Add(key.finding(kind, &s, s.first, s.end, fmt.Sprintf("stored after record %d", last.end-1)))
		}
	}
}
