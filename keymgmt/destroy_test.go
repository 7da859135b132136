package keymgmt_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// wantNoCopy fails if the provider can unwrap anything in the log that leads to the key.
// It goes around the keyring, as someone would who had both.
func wantNoCopy(t *testing.T, log record.Log, provider keymgmt.Provider, key *seal.Key) {
	t.Helper()
	copies := 0
	for _, entry := range entries(t, log) {
		body, _, _ := header.Split(entry)
		var err error
		switch e := must(header.Decode(body)).(type) {
		case *header.Header:
			if e.ID != key.ID() {
				continue
			}
			_, err = provider.Unwrap(t.Context(), e.WrappingKey, e.Wrapped, must(e.Binding()))
		case *header.KeySet:
			if !slices.ContainsFunc(e.Keys, func(p header.Packed) bool { return p.ID == key.ID() }) {
				continue
			}
			_, err = provider.Unwrap(t.Context(), e.WrappingKey, e.Wrapped, header.PackingBinding(e.Level))
		default:
			continue
		}
		if copies++; err == nil {
			t.Fatalf("copy %d of %v still unwraps", copies, key)
		}
	}
	if copies == 0 {
		t.Fatalf("the log never had %v", key)
	}
}

func TestDestructionWaitsForItsGracePeriodAndSparesLaterRecords(t *testing.T) {
	now, path, ctx := time.Unix(1e9, 0), ownKeystore(t), t.Context()
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: at(path), Now: func() time.Time { return now }}
	a, b := open(t, c), open(t, c)
	doomed, bystander := must(b.StreamKey(ctx, quotes, "", 1)), must(a.StreamKey(ctx, notes, "", 1))
	order := must(a.Destroy(ctx, "carol", keymgmt.Selection{Stream: quotes}, time.Hour))

	now = now.Add(time.Hour - time.Millisecond)
	check(t, errors.Join(b.Refresh(ctx), b.Tend(ctx)))
	wantOpen(t, b, doomed)
	later := must(b.StreamKey(ctx, quotes, "", 1))

	now = now.Add(time.Millisecond)
	check(t, b.Tend(ctx))
	for _, ring := range []*keymgmt.Keyring{a, b, open(t, c)} {
		wantRefused(t, ring, keymgmt.ErrDestroyed, doomed)
		wantOpen(t, ring, later, bystander)
	}
	wantNoCopy(t, c.Log, at(path), doomed)
	if d := a.Inventory().Destructions[0]; d.State != "complete" || d.User != "carol" || bytes.Contains(bytes.Join(entries(t, c.Log), nil), []byte("carol")) {
		t.Errorf("%+v, or the user is in the clear", d)
	}
	if err := a.Cancel(ctx, "carol", order); !errors.Is(err, keymgmt.ErrTooLate) {
		t.Errorf("cancelling afterwards: %v", err)
	}
}

func TestOnlyTheChosenEpochsAreDestroyed(t *testing.T) {
	ring, ctx := open(t, keymgmt.Config{Provider: at(ownKeystore(t)), LeastGrace: time.Millisecond}), t.Context()
	var keys []*seal.Key
	for range 4 {
		keys = append(keys, must(ring.StreamKey(ctx, quotes, "", 1)))
		check(t, ring.Rotate(ctx, quotes))
	}
	catalog := must(ring.PurposeKey(ctx, "catalog"))
	for _, s := range []keymgmt.Selection{{}, {Stream: notes}, {Stream: quotes, FirstEpoch: 5, LastEpoch: 5}, {Subject: []byte("nobody")}} {
		if _, err := ring.Destroy(ctx, "admin", s, time.Hour); !errors.Is(err, keymgmt.ErrNoKeys) {
			t.Errorf("%+v: %v", s, err)
		}
	}
	middle := keymgmt.Selection{Stream: quotes, FirstEpoch: 2, LastEpoch: 3}
	_, err := ring.Destroy(ctx, "admin", middle, 0)
	wantError(t, err, "at least 1ms")
	for order := must(ring.Destroy(ctx, "admin", middle, time.Millisecond)); stateOf(t, ring, order) != "complete"; {
		check(t, ring.Tend(ctx))
	}
	wantRefused(t, ring, keymgmt.ErrDestroyed, keys[1], keys[2])
	wantOpen(t, ring, keys[0], keys[3], catalog)
}

func TestCancellationThatGetsInFirstHoldsAgainstADestructionAndAReplay(t *testing.T) {
	log, path, ctx := embedded.NewLog(), ownKeystore(t), t.Context()
	a := open(t, keymgmt.Config{Log: log, Provider: at(path)})
	key := must(a.StreamKey(ctx, quotes, "", 1))
	order := must(a.Destroy(ctx, "admin", keymgmt.Selection{Stream: quotes}, 0))
	b := open(t, keymgmt.Config{Provider: at(path), Log: steppedLog{log, func() error { return a.Cancel(ctx, "admin", order) }}})
	check(t, b.Tend(ctx)) // it has signed the destruction when the cancellation is written
	for _, entry := range entries(t, log) {
		must(log.Append(ctx, nil, entry))
	}
	restarted := open(t, keymgmt.Config{Log: log, Provider: at(path)})
	check(t, restarted.Tend(ctx))
	if wantOpen(t, restarted, key); stateOf(t, restarted, order) != "cancelled" {
		t.Errorf("it is %s", stateOf(t, restarted, order))
	}
}

// interrupt runs work on a replica once for each of its steps at the provider and the log,
// with something else happening at that step.
func interrupt(t *testing.T, scene func(t *testing.T, log record.Log, path string, interrupted func(by func() error) *keymgmt.Keyring)) {
	for when, reached := 1, true; reached; when++ {
		t.Run(fmt.Sprint("step ", when), func(t *testing.T) {
			log, path, steps := embedded.NewLog(), ownKeystore(t), 0
			scene(t, log, path, func(by func() error) *keymgmt.Keyring {
				step := func() error {
					if steps++; steps == when {
						return by()
					}
					return nil
				}
				return open(t, keymgmt.Config{Log: steppedLog{log, step}, Provider: steppedProvider{at(path), step}})
			})
			if reached = steps >= when; !reached && when < 5 {
				t.Errorf("only %d steps", steps)
			}
		})
		reached = reached && !t.Failed()
	}
}

func TestCrashAtAnyStepOfADestructionLosesNothingAndAnotherReplicaCompletesIt(t *testing.T) {
	interrupt(t, func(t *testing.T, log record.Log, path string, interrupted func(func() error) *keymgmt.Keyring) {
		fresh := func() *keymgmt.Keyring { return open(t, keymgmt.Config{Log: log, Provider: at(path)}) }
		first := fresh()
		keys := must(first.SubjectKeys(t.Context(), quotes, []keymgmt.Subject{{Name: []byte("erased")}, {Name: []byte("kept")}}))
		order := must(first.Destroy(t.Context(), "admin", keymgmt.Selection{Subject: []byte("erased")}, 0))
		var crashed atomic.Bool
		ring := interrupted(func() error { crashed.Store(true); return errDown })
		if err := ring.Tend(t.Context()); crashed.Load() != (err != nil) {
			t.Fatalf("crashed: %v; error: %v", crashed.Load(), err)
		}
		wantOpen(t, fresh(), keys[1])
		check(t, fresh().Tend(t.Context()))
		wantOpen(t, fresh(), keys[1])
		if wantNoCopy(t, log, at(path), keys[0]); stateOf(t, first, order) != "complete" {
			t.Errorf("it is %s", stateOf(t, first, order))
		}
	})
}

func TestKeyMadeAtAnyStepOfARewrapSurvivesIt(t *testing.T) {
	interrupt(t, func(t *testing.T, log record.Log, path string, interrupted func(func() error) *keymgmt.Keyring) {
		other := open(t, keymgmt.Config{Log: log, Provider: at(copyOf(t, path))})
		keys := []*seal.Key{subjectKey(t, other, quotes, "early")}
		must(interrupted(func() error {
			keys = append(keys, must(other.StreamKey(t.Context(), notes, "", 1)), subjectKey(t, other, quotes, "late"))
			return nil
		}).Rewrap(t.Context(), "admin"))
		wantOpen(t, open(t, keymgmt.Config{Log: log, Provider: at(path)}), keys...)
	})
}

func TestRewrapAtAnyStepOfMakingAKeyLosesNoKeyThatWasHandedOut(t *testing.T) {
	interrupt(t, func(t *testing.T, log record.Log, path string, interrupted func(func() error) *keymgmt.Keyring) {
		pruned := copyOf(t, path)
		other := open(t, keymgmt.Config{Log: log, Provider: at(pruned)})
		must(other.PurposeKey(t.Context(), "catalog"))
		ring := interrupted(func() error {
			_, err := other.Rewrap(t.Context(), "admin")
			return err
		})
		keys := []*seal.Key{must(ring.StreamKey(t.Context(), notes, "", 1)), subjectKey(t, ring, quotes, "ann")}
		wantOpen(t, open(t, keymgmt.Config{Log: log, Provider: at(pruned)}), keys...)
	})
}

func TestErasureAtAnyStepOfARewrapLeavesNoCopy(t *testing.T) {
	interrupt(t, func(t *testing.T, log record.Log, path string, interrupted func(func() error) *keymgmt.Keyring) {
		other := open(t, keymgmt.Config{Log: log, Provider: at(path)})
		erased, kept := subjectKey(t, other, quotes, "erased"), subjectKey(t, other, quotes, "kept")
		erase := sync.OnceValue(func() error {
			must(other.Destroy(t.Context(), "admin", keymgmt.Selection{Subject: []byte("erased")}, 0))
			return other.Tend(t.Context())
		})
		_, _ = interrupted(erase).Rewrap(t.Context(), "admin") // it may find its new wrapping key deleted
		check(t, erase())
		wantNoCopy(t, log, at(path), erased)
		wantOpen(t, open(t, keymgmt.Config{Log: log, Provider: at(path)}), kept)
	})
}

func TestReplicaThatHasNotSeenARewrapFindsTheNewCopy(t *testing.T) {
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: at(ownKeystore(t))}
	ring := open(t, c)
	key := must(ring.StreamKey(t.Context(), quotes, "", 1))
	behind := open(t, c)
	must(ring.Rewrap(t.Context(), "admin"))
	wantOpen(t, behind, key)
}

func TestEveryRunningReplicaDeletesTheOldWrappingKeyFromItsOwnKeystore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, paths := embedded.NewLog(), []string{ownKeystore(t), ownKeystore(t)}
		a, b := open(t, keymgmt.Config{Log: log, Provider: at(paths[0])}), open(t, keymgmt.Config{Log: log, Provider: at(paths[1])})
		running(t, a)
		running(t, b)
		erased, kept := subjectKey(t, a, quotes, "erased"), subjectKey(t, b, quotes, "kept")
		must(a.Destroy(t.Context(), "admin", keymgmt.Selection{Subject: []byte("erased")}, time.Minute))
		time.Sleep(time.Minute + time.Second)
		for _, path := range paths {
			wantNoCopy(t, log, at(path), erased)
			wantOpen(t, open(t, keymgmt.Config{Log: log, Provider: at(path)}), kept)
		}
		wantOpen(t, open(t, keymgmt.Config{Log: log}), kept) // with the first day's backup of the keystore
	})
}

func TestReplicaThatMayBeBehindDestroysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := open(t, keymgmt.Config{Provider: at(ownKeystore(t))})
		key := must(ring.StreamKey(t.Context(), quotes, "", 1))
		must(ring.Destroy(t.Context(), "admin", keymgmt.Selection{Stream: quotes}, 0))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		check(t, ring.Run(ctx, func() bool { return false }))
		wantOpen(t, ring, key)
	})
}

func TestOrderTooLargeForOneEntryDestroysEveryKey(t *testing.T) {
	log := embedded.NewLog()
	ring := open(t, keymgmt.Config{Log: log, Provider: at(ownKeystore(t))})
	keys := must(ring.SubjectKeys(t.Context(), quotes, subjects(50_000)))
	must(ring.Destroy(t.Context(), "admin", keymgmt.Selection{Stream: quotes}, 0))
	check(t, ring.Tend(t.Context()))
	wantRefused(t, ring, keymgmt.ErrDestroyed, keys...)
	for _, entry := range entries(t, log) {
		if len(entry) > 600_000 {
			t.Fatalf("an entry has %d bytes", len(entry))
		}
	}
}
