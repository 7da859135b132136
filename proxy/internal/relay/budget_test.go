package relay

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

const (
	testBudget = 100 << 20
	large      = 1 << 20
)

// holding counts a percentage of the budget to a user.
func holding(b *budget, user string, percent int) *hold {
	h := &hold{budget: b, user: user}
	h.Count(percent * testBudget / 100)
	return h
}

// asks returns a function that tells whether h has been let in by now.
func asks(t *testing.T, h *hold, size int) (admitted func() bool) {
	done := make(chan error, 1)
	go func() { done <- h.budget.acquire(t.Context(), h, size) }()
	return func() bool {
		synctest.Wait()
		return len(done) == 1
	}
}

func TestEachPriorityStopsAtItsShareOfTheBudget(t *testing.T) {
	for full, want := range map[int][3]bool{49: {true, true, true}, 50: {false, true, true}, 85: {false, false, true}, 100: {}} {
		for _, p := range []Priority{Low, Normal, High} {
			synctest.Test(t, func(t *testing.T) {
				b := newBudget(testBudget)
				others := holding(b, "", full)
				admitted := asks(t, &hold{budget: b, user: "alice", priority: p}, large)
				if got := admitted(); got != want[p+1] {
					t.Errorf("priority %d at %d%%: admitted = %v", p, full, got)
				}
				if others.Release(); !admitted() {
					t.Errorf("priority %d still waits in an empty budget", p)
				}
			})
		}
	}
}

func TestFreedRoomGoesToTheHighestPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(testBudget)
		holding(b, "", 84)
		freed := holding(b, "", 16)
		normal := asks(t, &hold{budget: b}, large)
		normal()
		high := asks(t, &hold{budget: b, priority: High}, 2*large)
		high()
		if freed.Release(); normal() || !high() {
			t.Errorf("normal: %v, high: %v", normal(), high())
		}
	})
}

func TestUserThatHoldsHalfTheBudgetStallsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(testBudget)
		holding(b, "hog", 50)
		if asks(t, &hold{budget: b, user: "hog", priority: High}, large)() {
			t.Error("it was given more")
		}
		if !asks(t, &hold{budget: b, user: "hog"}, smallHold)() || !asks(t, &hold{budget: b, user: "alice"}, large)() {
			t.Error("its heartbeat or another user had to wait")
		}
		holding(b, "hog", 50)
		if asks(t, &hold{budget: b, user: "hog"}, smallHold)() || !asks(t, &hold{budget: b, user: "alice"}, smallHold)() {
			t.Error("with the whole budget, its small requests must wait and only its own")
		}
	})
}

func TestBudgetFullOfRequestsLetsInOneAnswerAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(testBudget)
		holding(b, "", 100)
		first, second := holding(b, "alice", 1), holding(b, "bob", 1)
		first.answering, second.answering = true, true
		if !asks(t, first, large)() {
			t.Fatal("no answer was let in")
		}
		admitted := asks(t, second, large)
		answer := make([]byte, 1)
		first.Keep(answer)
		if first.keepOnly([][]byte{answer}); admitted() {
			t.Error("a second was let in while the first was being written")
		}
		if first.Release(); !admitted() {
			t.Error("the second was not let in afterwards")
		}
	})
}

func TestWaiterThatGivesUpLeavesNothingBehind(t *testing.T) {
	b := newBudget(testBudget)
	hog := holding(b, "hog", 100)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.acquire(ctx, &hold{budget: b, user: "alice"}, large); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if hog.Release(); b.used != 0 || len(b.byUser) != 0 {
		t.Errorf("%d bytes are still counted: %v", b.used, b.byUser)
	}
}

func TestAnAnswerKeepsJustTheBuffersThatItPointsInto(t *testing.T) {
	h := &hold{budget: newBudget(testBudget)}
	buffers := [][]byte{make([]byte, 10), make([]byte, 200), make([]byte, 3000)}
	for _, b := range buffers {
		h.Keep(b)
	}
	if h.keepOnly([][]byte{buffers[2][2999:], make([]byte, 5), buffers[0][:1:1]}); len(h.buffers) != 2 || h.budget.used != 3010 {
		t.Errorf("it keeps %d buffers, which count for %d bytes", len(h.buffers), h.budget.used)
	}
}

func TestAnAnswerHoldsLittleMoreThanItself(t *testing.T) {
	for _, c := range []struct{ answer, held int }{{100 << 10, 112 << 10}, {3 << 20, 4 << 20}} {
		h := hold{budget: newBudget(64 << 20)}
		fetched, _ := h.borrow(t.Context(), 4<<20) // there is room
		copy(fetched, "head")
		copy(fetched[1000:], "records")
		parts := h.shrinkTo([][]byte{fetched[:4], fetched[1000:][:c.answer-4]})
		if got := bytes.Join(parts, nil); len(got) != c.answer || !bytes.HasPrefix(got, []byte("headrecords")) {
			t.Errorf("an answer of %d bytes became %d, beginning %q", c.answer, len(got), got[:11])
		}
		if h.budget.used != c.held {
			t.Errorf("an answer of %d bytes holds %d, not %d", c.answer, h.budget.used, c.held)
		}
	}
}
