package replay

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

const freshness = 15 * time.Minute

type fixture struct {
	*Guard
	t   *testing.T
	now time.Time
}

func start(t *testing.T) *fixture {
	f := &fixture{t: t, now: time.Unix(1_700_000_000, 0)}
	f.Guard = New(freshness, func() time.Time { return f.now })
	return f
}

func (f *fixture) run(first uint64, count, attempt uint32) *Run {
	return &Run{Source: "s", Run: run.Run{First: first, Count: count, Attempt: attempt, Bound: true, Signed: f.now.UnixMilli()}}
}

func (f *fixture) expect(r *Run, searched bool, want Answer) (*Ticket, Verdict) {
	f.t.Helper()
	ticket := new(Ticket)
	v := f.Claim(ticket, r, searched)
	if v.Answer != want {
		f.t.Fatalf("%d+%d, attempt %d: got answer %d, want %d", r.First, r.Count, r.Attempt, v.Answer, want)
	}
	return ticket, v
}

func (f *fixture) send(r *Run, outcome Outcome, offset int64) {
	f.t.Helper()
	ticket, _ := f.expect(r, false, Fresh)
	f.Settle(ticket, outcome, offset)
}

func TestAReplayIsRefusedAndARetryIsToldItsOffset(t *testing.T) {
	f := start(t)
	f.send(f.run(10, 10, 1), WasStored, 500)
	f.send(f.run(0, 10, 1), WasStored, 510) // late, and no replay
	f.expect(f.run(10, 10, 1), false, Replayed)
	if _, v := f.expect(f.run(13, 2, 2), false, Stored); v.Offset != 503 {
		t.Errorf("part of a stored run is at %d", v.Offset)
	}
	f.expect(f.run(13, 2, 2), false, Replayed)
	if _, v := f.expect(f.run(15, 5, 2), false, Stored); v.Offset != 505 {
		t.Errorf("the rest of it is at %d", v.Offset)
	}
	f.expect(f.run(18, 5, 9), true, Replayed)
}

func TestARetryWaitsForTheAttemptBeforeIt(t *testing.T) {
	f := start(t)
	ticket, _ := f.expect(f.run(0, 5, 1), false, Fresh)
	if v := f.Claim(ticket, f.run(0, 5, 2), false); v.Answer != Replayed {
		t.Errorf("one batch holds a run twice, and got answer %d", v.Answer)
	}
	_, v := f.expect(f.run(0, 5, 2), false, Pending)
	f.Settle(ticket, NotStored, -1)
	<-v.Settled
	f.expect(f.run(0, 5, 1), false, Replayed)
	f.expect(f.run(0, 5, 2), false, Fresh)
}

func TestWhatIsNotKnownIsLookedUp(t *testing.T) {
	f := start(t)
	f.send(f.run(0, 5, 1), Lost, -1)
	f.send(f.run(5, 5, 1), Lost, -1)
	f.send(f.run(10, 5, 1), NotStored, -1)
	f.expect(f.run(0, 5, 2), false, Unknown)
	f.expect(f.run(10, 5, 3), false, Unknown) // its second attempt went elsewhere
	f.expect(f.run(15, 5, 2), false, Unknown) // and this one's first

	f.Found(f.run(0, 5, 1), 70)
	if _, v := f.expect(f.run(0, 5, 2), true, Stored); v.Offset != 70 {
		t.Errorf("found at %d", v.Offset)
	}
	f.expect(f.run(5, 5, 2), true, Fresh)
}

func TestAnUnboundRunIsARetryOnlyWhereItFirstArrived(t *testing.T) {
	f := start(t)
	at := func(partition int32, producer int64) *Run {
		r := f.run(0, 1, 1)
		r.Bound, r.At = false, run.Place{Partition: partition, Producer: wire.Producer{ID: producer}}
		return r
	}
	f.send(at(0, 7), WasStored, 4)
	f.expect(at(0, 7), false, Stored)
	f.expect(at(1, 7), false, Replayed)
	f.expect(at(0, 8), false, Replayed)
}

func TestAnUnboundRunKeepsItsPlaceWhenItsWindowIsMerged(t *testing.T) {
	f := start(t)
	at := func(number uint64, partition int32) *Run {
		r := f.run(number, 1, 1)
		r.Bound, r.At = false, run.Place{Partition: partition, Producer: wire.NoProducer}
		return r
	}
	other := int32(3)
	for slices.ContainsFunc([]int32{0, 1, 2}, func(p int32) bool { return markOf(at(0, p).At) == markOf(at(0, other).At) }) {
		other++
	}
	const runs = 10 * exactRuns
	for i := range uint64(runs) {
		f.send(at(i, int32(i%3)), WasStored, int64(i/3))
	}
	check := func() {
		t.Helper()
		for i := range uint64(runs) {
			f.expect(at(i, other), false, Replayed)
			f.expect(at(i, int32(i%3)), false, Stored)
		}
	}
	check()
	f.Found(at(100, 1), 33) // splits what was merged
	check()
	for range 2 {
		f.now = f.now.Add(time.Minute)
		f.sweep()
	}
	if w := f.windows[laneOf(at(0, 0))]; cap(w.ranges) > 2 {
		t.Errorf("an idle window holds room for %d ranges", cap(w.ranges))
	}
	check()
}

func TestMemoryStaysBoundedAndNothingFreshIsForgotten(t *testing.T) {
	f := start(t)
	const runs = 200_000
	for i := range uint64(runs) {
		f.send(f.run(i, 1, 1), WasStored, int64(i))
	}
	if w := f.windows[laneOf(f.run(0, 1, 1))]; len(w.ranges) > 3*exactRuns {
		t.Errorf("%d ranges", len(w.ranges))
	}
	f.now = f.now.Add(freshness)
	f.expect(f.run(17, 1, 1), false, Replayed)
	f.expect(f.run(17, 1, 2), false, Stored)

	f.now = f.now.Add(freshness)
	f.sweep()
	if len(f.windows)+len(f.perSource) > 0 {
		t.Error("a session that has ended is still held")
	}
}

func TestASourceThatLeavesTooManyGapsIsHeldBack(t *testing.T) {
	f := start(t)
	for i := range uint64(MaxRanges) {
		f.send(f.run(2*i, 1, 1), WasStored, 0)
	}
	f.expect(f.run(2*MaxRanges, 1, 1), false, Full)
	f.expect(f.run(0, 1, 1), false, Replayed)
	f.now = f.now.Add(2 * freshness)
	f.expect(f.run(2*MaxRanges, 1, 1), false, Fresh)
}

// A source retries and splits its runs, answers are lost, the guard restarts, and an
// eavesdropper sends everything again.
func TestEveryNumberIsStoredOnceWhateverGoesWrong(t *testing.T) {
	for seed := range uint64(200) {
		f, random := start(t), rand.New(rand.NewPCG(seed, 0))
		var log, overheard, unacknowledged []*Run
		search := func() {
			for _, r := range log {
				f.Found(r, 0)
			}
		}
		submit := func(r *Run) Answer {
			var ticket Ticket
			v := f.Claim(&ticket, r, false)
			if v.Answer == Unknown {
				search()
				v = f.Claim(&ticket, r, true)
			}
			if v.Answer != Fresh {
				return v.Answer
			}
			outcome := Outcome(random.IntN(3))
			if outcome == WasStored || outcome == Lost && random.IntN(2) == 0 {
				log = append(log, r)
			}
			f.Settle(&ticket, outcome, 0)
			return [...]Answer{Lost: Unknown, NotStored: Unknown, WasStored: Stored}[outcome]
		}
		for i := range uint64(10) {
			unacknowledged = append(unacknowledged, f.run(8*i, 8, 1))
		}
		for len(unacknowledged) > 0 {
			r := unacknowledged[0]
			unacknowledged, overheard = unacknowledged[1:], append(overheard, r)
			answer := submit(r)
			if answer != Stored && answer != Unknown {
				t.Fatalf("seed %d: an honest retry got answer %d", seed, answer)
			}
			if cut := random.Uint32N(r.Count); answer != Stored || random.IntN(4) == 0 {
				if cut > 0 {
					unacknowledged = append(unacknowledged, f.run(r.First, cut, r.Attempt+1))
				}
				unacknowledged = append(unacknowledged, f.run(r.First+uint64(cut), r.Count-cut, r.Attempt+1))
			}
			if random.IntN(10) == 0 {
				f.Guard = New(freshness, f.Guard.now)
				search()
			}
			submit(overheard[random.IntN(len(overheard))])
		}
		var times [80]int
		for _, r := range log {
			for n := range uint64(r.Count) {
				times[r.First+n]++
			}
		}
		for n, count := range times {
			if count != 1 {
				t.Fatalf("seed %d: number %d is stored %d times", seed, n, count)
			}
		}
	}
}
