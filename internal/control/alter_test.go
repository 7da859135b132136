package control

import (
	"context"
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

// beginSwitch starts to alter a stream, and returns once a step of that is stored.
func (r *replica) beginSwitch(ctx context.Context, name string, to api.Settings, stored func(*catalog.Stream) bool) <-chan error {
	done := make(chan error, 1)
	go func() { done <- errOf(r.admin.AlterStream(ctx, name, alter(to))) }()
	for {
		changed := r.config.Journal.Changed()
		if stored(r.state().Streams[name]) {
			return done
		}
		select {
		case <-changed:
		case err := <-done:
			r.t.Fatalf("the switch did not wait: %v", err)
		}
	}
}

func TestNoReplicaWritesTheNewKindOfRecordUntilAllCanReadIt(t *testing.T) {
	r := start(t)
	other := r.join("second")
	other.inFlight.Store(r.stream("orders", plain).Revision)
	r.produce("orders", 0, 2)

	done := r.beginSwitch(t.Context(), "orders", sealed, func(s *catalog.Stream) bool { return s.WasProtected })
	r.user("meanwhile") // a later entry overtakes the switch
	equal(t, r.state().Streams["orders"].Protected(), false)
	other.inFlight.Store(0)
	check(<-done)

	other.inFlight.Store(r.state().Revision)
	done = r.beginSwitch(t.Context(), "orders", plain, func(s *catalog.Stream) bool { return s.MayBeBare(0, 2) })
	r.user("later")
	equal(t, r.state().Streams["orders"].Protected(), true)
	other.inFlight.Store(0)
	check(<-done)
	equal(t, r.state().Streams["orders"].Protected(), false)
	equal(t, r.state().Streams["orders"].Unprotected, []catalog.Period{{To: []int64{2}}, {From: []int64{2}}})
}

func TestBoundaryWaitsForAnotherReplicasLastPlainWrite(t *testing.T) {
	r := start(t)
	other := r.join("second")
	other.inFlight.Store(r.stream("orders", plain).Revision + 1) // admitted after the switch was prepared
	done := r.beginSwitch(t.Context(), "orders", sealed, (*catalog.Stream).Protected)
	r.produce("orders", 0, 2)
	other.inFlight.Store(0)
	check(<-done)
	equal(t, r.state().Streams["orders"].Unprotected, []catalog.Period{{To: []int64{2}}})
}

// interruptSwitch leaves a switch of "orders" unfinished, with a write in flight.
func (r *replica) interruptSwitch(inFlight uint64, to api.Settings, stored func(*catalog.Stream) bool) {
	r.inFlight.Store(inFlight)
	ctx, interrupt := context.WithCancel(r.t.Context())
	done := r.beginSwitch(ctx, "orders", to, stored)
	interrupt()
	equal(r.t, errors.Is(<-done, context.Canceled), true)
}

func TestInterruptedSwitchIsShownAndFinishedByTheSameCommand(t *testing.T) {
	r := start(t)
	r.interruptSwitch(r.stream("orders", plain).Revision+1, sealed, (*catalog.Stream).Protected)
	shown := must(r.admin.Stream(t.Context(), "orders"))
	equal(t, shown.Switching, true)
	mentions(t, shown.Warnings, "unfinished")

	// Switching off meanwhile keeps the period that never ended.
	r.inFlight.Store(0)
	equal(t, must(r.admin.AlterStream(t.Context(), "orders", alter(plain))).Unprotected, []api.Period{{}})
	r.interruptSwitch(r.state().Revision, sealed, (*catalog.Stream).Protected)

	r.produce("orders", 0, 1)
	r.inFlight.Store(0)
	finished := must(r.admin.AlterStream(t.Context(), "orders", api.AlterStream{Settings: sealed}))
	equal(t, finished.Unprotected, []api.Period{{To: []int64{1}}})
	equal(t, finished.Warnings, nil)
}

func TestInterruptedSwitchOffLeavesTheStreamSealedAndSaysSo(t *testing.T) {
	r := start(t)
	r.interruptSwitch(r.stream("orders", sealed).Revision, plain, (*catalog.Stream).Switching)
	shown := must(r.admin.Stream(t.Context(), "orders"))
	equal(t, shown.Seal, "record")
	mentions(t, shown.Warnings, "unfinished")

	r.inFlight.Store(0)
	equal(t, must(r.admin.AlterStream(t.Context(), "orders", alter(plain))).Unprotected, []api.Period{{From: []int64{0}}})
}
