package keyring

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	tick = 250 * time.Millisecond
	// slowestRetry is the longest pause of work in the background after a failure.
	slowestRetry = 5 * time.Second
)

// Run implements keymgmt.Keyring.Run.
func (r *Ring) Run(ctx context.Context, current func() bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var loops sync.WaitGroup
	repeat := func(work func() (again time.Duration, err error)) {
		loops.Go(func() {
			if err := r.repeat(ctx, work); err != nil {
				stop(err)
			}
		})
	}
	every := func(period time.Duration, work func(context.Context) error) {
		repeat(func() (time.Duration, error) { return period/2 + rand.N(period/2+1), work(ctx) })
	}
	ifCurrent := func(work func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			if !current() {
				return nil
			}
			return work(ctx)
		}
	}
	every(0, r.follow)
	every(tick, r.anchor)
	every(tick, ifCurrent(r.Tend))
	every(r.config.CheckEvery, ifCurrent(r.Check))
	every(min(r.config.CacheFor/8, 10*time.Second), r.tendCache)
	for _, p := range r.providers() {
		if renewer, ok := p.(provider.Renewer); ok {
			repeat(func() (time.Duration, error) { return renewer.Renew(ctx) })
		}
	}
	loops.Wait()
	if err := context.Cause(ctx); errors.Is(err, seal.ErrNewer) {
		return err
	}
	return nil
}

func (r *Ring) follow(ctx context.Context) error {
	if err := r.config.Log.Wait(ctx, r.next.Load()); err != nil {
		return err
	}
	return r.Refresh(ctx)
}

// repeat reports the 1st, 2nd, 4th, 8th … failure in a row, and gives up only on an
// entry that this release cannot read.
func (r *Ring) repeat(ctx context.Context, work func() (time.Duration, error)) error {
	for failures := 0; ; {
		again, err := work()
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, seal.ErrNewer):
			return err
		case err == nil:
			failures = 0
		default:
			if failures++; failures&(failures-1) == 0 {
				r.config.Events(record.Event{Kind: record.Fault, Reason: err.Error()})
			}
			pause := min(tick<<min(failures-1, 8), slowestRetry)
			again = pause/2 + rand.N(pause/2)
		}
		select {
		case <-time.After(again):
		case <-ctx.Done():
			return nil
		}
	}
}
