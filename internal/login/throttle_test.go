package login

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// All times here are synctest's, and so exact.

// try returns how long one login took.
func try(ctx context.Context, th *throttle, addr, name string, verdict error) (time.Duration, error) {
	start := time.Now()
	err := th.guess(ctx, netip.MustParseAddr(addr), name, func() error { return verdict })
	return time.Since(start), err
}

// flood keeps connections guessing for a minute, and hanging up if they wait long.
// It runs meanwhile halfway through, and returns how many guesses were checked.
func flood(t *testing.T, th *throttle, connections int, target func(n int) (addr, name string), meanwhile func()) int64 {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var checked atomic.Int64
	var group sync.WaitGroup
	for n := range connections {
		addr, name := target(n)
		group.Go(func() {
			for ctx.Err() == nil {
				_ = th.guess(ctx, netip.MustParseAddr(addr), name, func() error {
					checked.Add(1)
					time.Sleep(time.Millisecond)
					return ErrFailed
				})
			}
		})
	}
	time.Sleep(30 * time.Second)
	meanwhile()
	group.Wait()
	return checked.Load()
}

func wantLoginWithin(t *testing.T, th *throttle, addr, name string, limit time.Duration) {
	t.Helper()
	if took, err := try(t.Context(), th, addr, name, nil); err != nil || took > limit {
		t.Errorf("%s from %s took %s: %v", name, addr, took, err)
	}
}

func TestDelayGrowsAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		var delays []int64
		for range 13 {
			took, _ := try(t.Context(), th, "192.0.2.1", "alice", ErrFailed)
			delays = append(delays, took.Milliseconds())
		}
		if want := []int64{0, 0, 0, 0, 0, 25, 50, 100, 200, 400, 800, 1000, 1000}; !slices.Equal(delays, want) {
			t.Errorf("the delays are %v, want %v", delays, want)
		}
		if took, _ := try(t.Context(), th, "::ffff:192.0.2.1", "alice", nil); took != time.Second {
			t.Errorf("the right password took %s, so a guesser need not wait for refusals", took)
		}
		time.Sleep(forgetFailures + 1)
		_, _ = try(t.Context(), th, "192.0.2.1", "alice", ErrFailed)
		wantLoginWithin(t, th, "192.0.2.1", "alice", 0)
	})
}

func TestParallelGuessesAtOneNameGainNothingAndSpareOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		oneNetwork := func(n int) (string, string) { return fmt.Sprintf("2001:db8::%x", n), "alice" }
		checked := flood(t, th, 300, oneNetwork, func() {
			wantLoginWithin(t, th, "2001:db8:0:1::1", "alice", 0)
			wantLoginWithin(t, th, "2001:db8::1", "bob", perAddress.maxDelay)
		})
		if checked < 60 || checked > 70 {
			t.Errorf("%d guesses were checked in a minute", checked)
		}
		wantLoginWithin(t, th, "2001:db8::1", "alice", perPair.maxDelay)
	})
}

func TestGuessesAtManyNamesSpareThoseWhoLoggedInBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		wantLoginWithin(t, th, "192.0.2.1", "alice", 0)
		manyNames := func(n int) (string, string) { return "192.0.2.1", fmt.Sprint("user", n) }
		checked := flood(t, th, 50, manyNames, func() {
			wantLoginWithin(t, th, "192.0.2.1", "alice", 0)
			wantLoginWithin(t, th, "192.0.2.1", "newcomer", 6*time.Second)
			if took, _ := try(t.Context(), th, "192.0.2.1", "alice", ErrFailed); took < 4*time.Second {
				t.Errorf("a refusal after %s shows that alice has logged in from here", took)
			}
		})
		if checked > 625 {
			t.Errorf("%d guesses were checked in a minute", checked)
		}
	})
}

func TestGuessesFromManyAddressesDoNotLockTheUserOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		manyAddresses := func(n int) (string, string) { return fmt.Sprint("198.51.100.", n), "alice" }
		checked := flood(t, th, 200, manyAddresses, func() { wantLoginWithin(t, th, "192.0.2.1", "alice", 0) })
		if checked > 200+20+4*60+5 {
			t.Errorf("%d guesses were checked in a minute", checked)
		}
	})
}

func TestThrottledLoginEndsWithItsContextAndNoVerdict(t *testing.T) {
	bubble(t, func(t *testing.T, f *fixture) {
		for range 12 {
			_, _ = f.Password(t.Context(), secure, "alice/"+randomText(), "a guess")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start := time.Now()
		_, _, err := logInWithSCRAM(ctx, f.Service, SCRAMSHA256, "alice", alicePassword)
		if !errors.Is(err, ErrUnavailable) || time.Since(start) != time.Millisecond {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestThrottlesMemoryIsBounded(t *testing.T) {
	th := newThrottle()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _ = try(gone, th, "192.0.2.1", "alice", ErrFailed); len(th.lanes.young) != 0 {
		t.Error("a guess that was never checked left a lane behind")
	}
	for n := range maxRemembered {
		_, _ = try(t.Context(), th, fmt.Sprintf("2001:db8:%x::", n), "alice", ErrFailed)
	}
	if n := len(th.lanes.young) + len(th.lanes.old); n > maxRemembered {
		t.Errorf("%d lanes are remembered", n)
	}
}
