package login

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

// A throttle slows down guessing. It delays the check and not the answer: a
// guesser would take a late answer for a no, and hang up.
//
// A guess takes its turn in up to three lanes: one for its address and name
// together, one for its name and one for its address. The last two are shared
// with strangers, so they spare the innocent. The name's lane is only for
// addresses that have got that name wrong, and a pair that has logged in before
// is checked without waiting in either.
//
// The throttle really waits, so it reads the real clock.
type throttle struct {
	seed maphash.Seed

	mu        sync.Mutex
	lanes     recent[*lane]
	succeeded recent[time.Time] // by pair
}

// A pace is how many failures a lane allows before it delays, and its longest delay.
type pace struct {
	free     int
	maxDelay time.Duration
}

// A lane admits guesses in the order of their arrival. Those being checked count
// as failures until they turn out otherwise, so that it does not help to send
// many at once. Nothing is booked ahead: when failures stop, so does the wait.
type lane struct {
	pace
	key     uint64
	front   chan struct{} // held by the guess that is next
	settled chan struct{} // wakes it

	users       int // waiting or being checked
	checking    int
	failures    int
	lastFailure time.Time
}

func newThrottle() *throttle { return &throttle{seed: maphash.MakeSeed()} }

// key names a lane. An IPv6 host can use any address in its /64.
func (t *throttle) key(p pace, addr netip.Addr, name string) uint64 {
	if addr = addr.Unmap(); addr.Is6() {
		addr = netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	return maphash.Comparable(t.seed, struct {
		pace pace
		addr netip.Addr
		name string
	}{p, addr, name})
}

// guess runs check when its turn comes, and returns its verdict. Any error counts
// as a failure, since a guesser can cause errors, for one by hanging up.
func (t *throttle) guess(ctx context.Context, addr netip.Addr, name string, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()

	pairKey := t.key(perPair, addr, name)
	pair, err := t.enter(ctx, perPair, pairKey)
	if err != nil {
		return err
	}
	t.mu.Lock()
	lastSuccess, _ := t.succeeded.get(pairKey)
	suspect := pair.failures > 0
	t.mu.Unlock()

	inAddressLane := func(check func() error) error {
		return t.within(ctx, perAddress, t.key(perAddress, addr, ""), check)
	}
	inSharedLanes := func(check func() error) error {
		if !suspect {
			return inAddressLane(check)
		}
		return t.within(ctx, perName, t.key(perName, netip.Addr{}, name), func() error { return inAddressLane(check) })
	}

	var verdict error
	if time.Since(lastSuccess) > forgetSuccess {
		verdict = inSharedLanes(check)
		t.leave(pair, verdict)
	} else {
		verdict = check()
		t.leave(pair, verdict)
		if verdict != nil {
			// A quicker refusal would show that this name has logged in from here.
			return inSharedLanes(func() error { return verdict })
		}
	}
	if verdict == nil {
		t.mu.Lock()
		t.succeeded.put(pairKey, time.Now())
		t.mu.Unlock()
	}
	return verdict
}

// penalize delays a failure that was no guess, such as a bad token. Such failures
// have a lane to themselves, and so hold up no login that could succeed.
func (t *throttle) penalize(ctx context.Context, addr netip.Addr) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if l, err := t.enter(ctx, perPair, t.key(perPair, addr, "")); err == nil {
		t.leave(l, ErrFailed)
	}
}

// A noTurn says that a guess was not checked, because its turn did not come.
type noTurn struct{ cause error }

func (n noTurn) Error() string {
	return fmt.Sprintf("throttled: no turn came after earlier failures (%v)", n.cause)
}

func (t *throttle) within(ctx context.Context, p pace, key uint64, check func() error) error {
	l, err := t.enter(ctx, p, key)
	if err != nil {
		return err
	}
	verdict := check()
	t.leave(l, verdict)
	return verdict
}

func (t *throttle) enter(ctx context.Context, p pace, key uint64) (*lane, error) {
	t.mu.Lock()
	l, ok := t.lanes.get(key)
	if !ok {
		l = &lane{pace: p, key: key, front: make(chan struct{}, 1), settled: make(chan struct{}, 1)}
	}
	t.lanes.put(key, l)
	l.users++
	t.mu.Unlock()

	if t.awaitTurn(ctx, l) {
		return l, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release(l)
	return nil, noTurn{ctx.Err()}
}

func (t *throttle) awaitTurn(ctx context.Context, l *lane) bool {
	select {
	case l.front <- struct{}{}:
		defer func() { <-l.front }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		t.mu.Lock()
		wait := l.admit()
		t.mu.Unlock()
		if wait <= 0 {
			return true
		}
		select {
		case <-time.After(wait):
		case <-l.settled:
		case <-ctx.Done():
		}
	}
	return false
}

// admit lets a guess in, or says how long to wait before asking again.
func (l *lane) admit() time.Duration {
	quiet := time.Since(l.lastFailure)
	if quiet > forgetFailures {
		l.failures = 0
	}
	if l.failures+l.checking >= l.free {
		if l.checking > 0 {
			return maxWait
		}
		if delay := min(firstDelay<<min(l.failures-l.free, 16), l.maxDelay); quiet < delay {
			return delay - quiet
		}
	}
	l.checking++
	return 0
}

// leave ends a turn. A success does not clear earlier failures: they may be a
// neighbour's guesses.
func (t *throttle) leave(l *lane, verdict error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if verdict != nil && !errors.As(verdict, new(noTurn)) {
		l.failures++
		l.lastFailure = time.Now()
	}
	l.checking--
	t.release(l)
	select {
	case l.settled <- struct{}{}:
	default:
	}
}

// release drops a lane that has nothing to remember, so that attempts that are
// never checked cannot push out the record of those that were.
func (t *throttle) release(l *lane) {
	if l.users--; l.users == 0 && l.failures == 0 {
		if current, _ := t.lanes.get(l.key); current == l {
			t.lanes.remove(l.key)
		}
	}
}

// A recent is a map of at most maxRemembered entries. When it is full, it forgets
// the half that was put longest ago.
type recent[V any] struct{ young, old map[uint64]V }

func (r *recent[V]) get(key uint64) (V, bool) {
	if v, ok := r.young[key]; ok {
		return v, true
	}
	v, ok := r.old[key]
	return v, ok
}

func (r *recent[V]) put(key uint64, v V) {
	r.remove(key)
	if r.young == nil || len(r.young) >= maxRemembered/2 {
		r.young, r.old = map[uint64]V{}, r.young
	}
	r.young[key] = v
}

func (r *recent[V]) remove(key uint64) {
	delete(r.young, key)
	delete(r.old, key)
}
