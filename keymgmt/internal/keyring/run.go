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

// A loop is work that says when to do it again.
type loop func(context.Context) (again time.Duration, err error)

func every(period time.Duration, work func(context.Context) error) loop {
	return func(ctx context.Context) (time.Duration, error) { return period/2 + rand.N(period/2+1), work(ctx) }
}

// Run implements keymgmt.Keyring.Run.
func (r *Ring) Run(ctx context.Context, current func() bool) error {
	ifCurrent := func(work func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			if !current() {
				return nil
			}
			return work(ctx)
		}
	}
	return r.runAll(ctx, append(r.upkeep(),
		every(0, r.follow),
		every(tick, r.anchor),
		every(tick, ifCurrent(r.Tend)),
		every(r.config.CheckEvery, ifCurrent(r.Check)),
	))
}

// RunReadOnly implements keymgmt.Keyring.RunReadOnly.
func (r *Ring) RunReadOnly(ctx context.Context) error { return r.runAll(ctx, r.upkeep()) }

// upkeep is the work that changes neither the log nor any key.
func (r *Ring) upkeep() []loop {
	loops := []loop{every(min(r.config.CacheFor/8, 10*time.Second), r.tendCache)}
	for _, p := range r.providers() {
		if renewer, ok := p.(provider.Renewer); ok {
			loops = append(loops, renewer.Renew)
		}
	}
	return loops
}

func (r *Ring) runAll(ctx context.Context, loops []loop) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var running sync.WaitGroup
	for _, work := range loops {
		running.Go(func() {
			if err := r.repeat(ctx, work); err != nil {
				stop(err)
			}
		})
	}
	running.Wait()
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
func (r *Ring) repeat(ctx context.Context, work loop) error {
	for failures := 0; ; {
		again, err := work(ctx)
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
