package campaign

import (
	"slices"
	"testing"
	"time"
)

// plants each spoil a sound history in one way.
var plants = []struct {
	name, kind string
	plant      func([]event) []event
}{
	{"a record that is acknowledged and not stored", lost, func(events []event) []event {
		gone := events[firstRead(events, finalReader)].Read
		return slices.DeleteFunc(events, func(e event) bool { return e.Read != nil && e.Read.Stream == gone.Stream && e.Read.N == gone.N })
	}},
	{"a result that is left out", lost, func(events []event) []event {
		i := firstRead(events, queryReader)
		return slices.Delete(events, i, i+1)
	}},
	{"a record that is stored twice", repeated, func(events []event) []event {
		return append(events, changed(events[firstRead(events, finalReader)], func(r *read) { r.Offset += 1 << 40 }))
	}},
	{"a record that comes last", reordered, func(events []event) []event {
		i := firstRead(events, fullReader)
		late := events[i]
		return append(slices.Delete(events, i, i+1), late)
	}},
	{"a record that nobody wrote", invented, func(events []event) []event {
		return append(events, changed(events[firstRead(events, fullReader)], func(r *read) { r.row = rowOf(r.N + 12<<30) }))
	}},
	{"a mask for a reader who has none", invented, func(events []event) []event {
		i := firstRead(events, fullReader)
		events[i] = changed(events[i], func(r *read) { r.Secret = masked })
		return events
	}},
	{"a row for the outsider", leaked, func(events []event) []event {
		return append(events, changed(events[firstRead(events, fullReader)], func(r *read) { r.Reader = outsider }))
	}},
	{"a field that is not masked", leaked, func(events []event) []event {
		i := firstRead(events, limitedReader) // every campaign begins with the mask on
		events[i] = changed(events[i], func(r *read) { r.row = rowOf(r.N) })
		return events
	}},
}

// firstRead finds a reader's first of an acknowledged record.
func firstRead(events []event, reader string) int {
	sure := map[recordID]bool{}
	for _, e := range events {
		if e.Write != nil && e.Write.Outcome == acknowledged {
			sure[recordID{e.Write.Stream, e.Write.N}] = true
		}
	}
	return slices.IndexFunc(events, func(e event) bool {
		return e.Read != nil && e.Read.Reader == reader && sure[recordID{e.Read.Stream, e.Read.N}]
	})
}

func changed(e event, change func(*read)) event {
	e.Read = new(*e.Read)
	change(e.Read)
	return e
}

func catchesPlants(t *testing.T, sound []event) {
	for _, p := range plants {
		if v := check(p.plant(slices.Clone(sound))); len(v.violations[p.kind]) == 0 {
			t.Errorf("the checker misses %s, and finds %v", p.name, v.violations)
		}
	}
}

// smallHistory has a record a second, and a guest whose right ends at revoked.
func smallHistory(revoked time.Duration) (events []event) {
	for _, to := range append(slices.Clone(regions), secretField) {
		for _, reader := range []string{finalReader, fullReader, queryReader, guestReader} {
			events = append(events, event{Allow: &right{reader, to}})
		}
		events = append(events, event{At: revoked, Forbid: &right{guestReader, to}})
	}
	events = append(events, event{Allow: &right{limitedReader, regions[0]}})
	for n := range 12 {
		at := time.Duration(n) * time.Second
		events = append(events, event{At: at, Write: &write{signedStream, n, at, acknowledged}})
		for _, reader := range []string{finalReader, fullReader, queryReader, guestReader, limitedReader} {
			r := &read{reader, signedStream, int32(n % partitions), int64(n / partitions), rowOf(n)}
			if reader == limitedReader {
				r.Secret = masked
			}
			if owes(reader, r.Stream, n) {
				events = append(events, event{At: at + time.Millisecond, Read: r})
			}
		}
	}
	return events
}

func TestTheCheckerPassesASoundHistoryAndCatchesEachPlantedFault(t *testing.T) {
	sound := smallHistory(time.Hour)
	if v := check(sound); len(v.violations) > 0 {
		t.Fatal(v.violations)
	}
	catchesPlants(t, sound)
	if v := check(smallHistory(9500 * time.Millisecond)); len(v.violations[leaked]) != 2 {
		t.Errorf("two rows were written and read after a revocation, and the checker finds %v", v.violations)
	}
}

func TestASteadyLeakOfGoroutinesIsNotFlat(t *testing.T) {
	for leak, want := range map[float64]bool{0: true, 0.5: false} {
		var events []event
		for i := range 200 {
			events = append(events, event{Sample: &sample{Goroutines: 200 + leak*float64(i) + float64(i%3*100), Heap: 1, Files: 1}})
		}
		if early, late, flat := growth(events); flat != want {
			t.Errorf("from %v to %v, flat is %t", early, late, flat)
		}
	}
}
