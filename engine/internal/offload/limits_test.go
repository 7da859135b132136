package offload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/engine/internal/offload/worker"
	"github.com/weirproxy/weir/internal/record"
)

// numbered joins copies of a text, each with one of the numbers from first to before end in place of #.
func numbered(first, end int, text, separator string) string {
	var parts []string
	for i := first; i < end; i++ {
		parts = append(parts, strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return strings.Join(parts, separator)
}

func TestWhatIsTooLargeForAWorkerHasNoPlan(t *testing.T) {
	declared := numbered(0, 129, "f# BIGINT", ",")
	sums := func(n int) []string { return []string{"SELECT " + numbered(0, n, "SUM(f#)", ",") + " FROM e"} }
	compared := func(n int) []string { return []string{"SELECT f0 FROM e WHERE " + numbered(0, n, "f# = 1", " OR ")} }
	members := func(n int) (texts []string) {
		for first := 0; first < n; first += 6000 { // since a text is limited too
			texts = append(texts, "SELECT f0 FROM e WHERE f0 IN ("+numbered(first, min(first+6000, n), "#", ",")+")")
		}
		return texts
	}
	for _, c := range []struct {
		texts            []string
		parameters, says string
	}{
		{sums(8), "", "8 fields are summed, and a worker takes 7"},
		{compared(129), "", `the parameters "medium" allow 128`},
		{compared(41), "large", `the parameters "large" allow 40`},
		{members(513), "medium", `the parameters "medium" have 4`},
		{members(16_385), "", "the largest parameters have 9"},
	} {
		_, err := NewPlan(newLine(t, declared, nil, c.texts...).feed.Inputs[0].Demand(), c.parameters)
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func TestASessionHoldsEightBatchesWithTwoUnderWay(t *testing.T) {
	for _, c := range []struct {
		held, underWay int32
		room           bool
	}{{7, 1, true}, {8, 0, false}, {2, 2, false}} {
		s, opened := &Spill{plan: new(Plan), shift: new(shift), batches: make([]*Batch, c.held)}, false
		s.shift.ready.Store(true)
		s.shift.underWay.Store(c.underWay)
		s.Offer(nil, 0, 1e6, 1, func() (Source, error) { opened = true; return Source{}, io.EOF })
		if opened != c.room {
			t.Errorf("not so: %+v", c)
		}
	}
}

func TestABatchEndsAtAbout16MiBOfEvents(t *testing.T) {
	value := []byte(`{"a":"` + strings.Repeat("x", 1<<20) + `"}`)
	l := newLine(t, fields, func(_ int64, row *record.Row) { row.Value = value }, "SELECT a FROM e WHERE a = 'k'")
	b := &Batch{Source: Source{Decoder: must(l.stream.NewDecoder())}}
	b.Read = func(_ context.Context, from, to int64, visit func(*record.Row) bool) (int64, error) {
		for more := true; more && from < to; from++ {
			more = visit(l.row(from, new(record.Row)))
		}
		return from, nil
	}
	if rows := must(b.load(t.Context(), 40, false)); len(rows) < 8 || len(rows) > 17 || b.next != int64(len(rows)) {
		t.Errorf("it has %d events, up to %d", len(rows), b.next)
	}
}

func TestAWorkerIsDroppedForUpToTenMinutesOrIfItWasWrongForAnHour(t *testing.T) {
	s, now := &Spill{Config: Config{Worker: new(worker.Worker), Dropped: func(error) {}}, ctx: t.Context()}, time.Now()
	fail := func(why error) (seconds float64) {
		s.shift = &shift{choice: send}
		s.shift.ctx, s.shift.end = context.WithCancelCause(s.ctx)
		s.shift.end(why)
		s.review(now)
		return s.retryAt.Sub(now).Seconds()
	}
	var pauses []float64
	for range 9 {
		pauses = append(pauses, fail(errors.New("it broke")))
	}
	if !slices.Equal(pauses, []float64{5, 10, 20, 40, 80, 160, 320, 600, 600}) {
		t.Errorf("the pauses are %v", pauses)
	}
	if fail(errWrong); !s.Worker.Distrusted(now.Add(59*time.Minute)) || s.Worker.Distrusted(now.Add(61*time.Minute)) {
		t.Error("it is not distrusted for an hour")
	}
}
