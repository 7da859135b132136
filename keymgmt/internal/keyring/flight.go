package keyring

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second
)

// A flight lets many callers share one call to the provider or the log. A failure
// reaches only those who waited for it; all that remains of it is a pause before
// the next attempt. The zero value is ready.
type flight struct {
	mu      sync.Mutex
	running *attempt

	// These belong to the running attempt.
	pause     time.Duration
	notBefore time.Time
}

type attempt struct {
	done chan struct{}
	err  error
}

// share calls work, or waits for the call that is in progress. Callers must check
// afterwards that they have what they need, and if not call again: the other call
// may have been abandoned, or have begun too early.
func (f *flight) share(ctx context.Context, work func() error) error {
	f.mu.Lock()
	if other := f.running; other != nil {
		f.mu.Unlock()
		select {
		case <-other.done:
			return other.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	own := &attempt{done: make(chan struct{})}
	f.running = own
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		f.running = nil
		f.mu.Unlock()
		close(own.done)
	}()

	if wait := time.Until(f.notBefore); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := work()
	switch {
	case err == nil:
		f.pause = 0
	case ctx.Err() == nil: // one caller's deadline is no failure for the others
		own.err = err
		f.pause = min(max(2*f.pause, firstRetry), lastRetry)
		f.notBefore = time.Now().Add(f.pause/2 + rand.N(f.pause/2))
	}
	return err
}
