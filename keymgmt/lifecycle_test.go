package keymgmt_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/keymgmt"
)

func TestRotationReachesAnotherReplicaAndOtherStreamsKeepTheirKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := keymgmt.Config{Log: embedded.NewLog()}, t.Context()
		a, b := open(t, c), open(t, c)
		running(t, b)
		old, kept := must(b.StreamKey(ctx, quotes, "", 1)), must(b.StreamKey(ctx, notes, "", 1))
		check(t, a.Rotate(ctx, quotes))
		synctest.Wait()
		next := must(b.StreamKey(ctx, quotes, "", 1))
		if next == old || must(b.StreamKey(ctx, notes, "", 1)) != kept || must(a.StreamKey(ctx, quotes, "", 1)).ID() != next.ID() {
			t.Error("the wrong keys are in use")
		}
		wantOpen(t, a, old)
	})
}

func TestThousandMissesMakeOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, calls := embedded.NewLog(), new(atomic.Int32)
		key := must(open(t, keymgmt.Config{Log: log}).StreamKey(t.Context(), quotes, "", 1))
		ring := open(t, keymgmt.Config{Log: log, CacheFor: time.Minute, Provider: hookedProvider{keystore, func(context.Context) error {
			calls.Add(1)
			time.Sleep(time.Second)
			return nil
		}}})
		for round := range int32(2) {
			var readers sync.WaitGroup
			for range 1000 {
				readers.Go(func() { must(ring.Lookup(t.Context(), key.ID(), false)) })
			}
			if readers.Wait(); calls.Load() != round+1 {
				t.Fatalf("%d calls after %d expiries", calls.Load(), round)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestKeyInUseIsRenewedAheadAndOutlastsTheProviderOnlyForItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		ring := open(t, keymgmt.Config{CacheFor: time.Minute, Provider: hookedProvider{keystore, func(context.Context) error {
			if down.Load() {
				return errDown
			}
			return nil
		}}})
		running(t, ring)
		busy, idle := must(ring.StreamKey(t.Context(), quotes, "", 1)), must(ring.StreamKey(t.Context(), notes, "", 1))
		cachedFor := func(limit time.Duration) (d time.Duration) {
			for ; d < limit; d += time.Second {
				if _, cached := ring.Key(busy.ID()); !cached {
					break
				}
				time.Sleep(time.Second)
			}
			return d
		}
		if d := cachedFor(5 * time.Minute); d < 5*time.Minute {
			t.Errorf("the key in use left the cache after %v", d)
		}
		if _, cached := ring.Key(idle.ID()); cached {
			t.Error("the idle key is still cached")
		}
		down.Store(true)
		if d := cachedFor(time.Hour); d < 3*time.Minute/8 || d > time.Minute {
			t.Errorf("the key outlasted the provider by %v", d)
		}
		wantRefused(t, ring, errDown, busy)
		down.Store(false)
		wantOpen(t, ring, busy)
	})
}

func TestGatewayWithoutALevelsKeyNeitherOpensNorSealsNorLosesIt(t *testing.T) {
	log, full, ctx := embedded.NewLog(), ownKeystore(t), t.Context()
	unaware, lowered := copyOf(t, full), filepath.Join(t.TempDir(), "lowered.pem")
	ring := open(t, keymgmt.Config{Log: log, Provider: at(full)})
	public, secret := must(ring.StreamKey(ctx, quotes, "", 1)), must(ring.StreamKey(ctx, quotes, "secret:hr", 1))
	wantError(t, keymgmt.CopyKeystore(full, lowered, "", []string{"secret"}), "no wrapping key of its own")
	check(t, keymgmt.AddLevel(full, "", "secret"))
	wantError(t, keymgmt.AddLevel(full, "", "secret"), "already")
	must(ring.Rewrap(ctx, "admin"))
	check(t, keymgmt.CopyKeystore(full, lowered, "", []string{"secret"}))

	for _, path := range []string{lowered, unaware} {
		low := open(t, keymgmt.Config{Log: log, Provider: at(path)})
		wantOpen(t, low, public)
		wantRefused(t, low, keymgmt.ErrNoLevel, secret)
		if _, err := low.StreamKey(ctx, notes, "secret", 1); !errors.Is(err, keymgmt.ErrNoLevel) {
			t.Errorf("sealing: %v", err)
		}
		if _, _, err := low.Export(ctx, "passphrase", true); !errors.Is(err, keymgmt.ErrNoLevel) {
			t.Errorf("exporting: %v", err)
		}
		if lacking := must(low.Rewrap(ctx, "admin")); !slices.Equal(lacking, []string{"secret"}) {
			t.Errorf("it lacks %q", lacking)
		}
		wantNoCopy(t, log, at(path), secret)
	}
	wantOpen(t, open(t, keymgmt.Config{Log: log, Provider: at(full)}), public, secret)
}

func TestMoveToAnotherKeystoreKeepsKeysSecretsAndSignatures(t *testing.T) {
	log, from, to, ctx := embedded.NewLog(), ownKeystore(t), otherKeystore(t), t.Context()
	old := open(t, keymgmt.Config{Log: log, Provider: at(from)})
	before, signature := subjectKey(t, old, quotes, "ann"), must(old.Sign(ctx, "domain", nil))

	both := open(t, keymgmt.Config{Log: log, Provider: at(to), Former: at(from)})
	during := must(both.StreamKey(ctx, notes, "", 1))
	wantOpen(t, old, during) // a replica that has not been restarted yet
	must(both.Rewrap(ctx, "admin"))
	check(t, old.Refresh(ctx))
	_, err := old.StreamKey(ctx, quotes, "", 1)
	wantError(t, err, "does not hold the wrapping key")

	moved := open(t, keymgmt.Config{Log: log, Provider: at(to)})
	wantOpen(t, moved, before, during)
	wantNoCopy(t, log, at(from), before)
	check(t, moved.Verify("domain", nil, signature))
	if !bytes.Equal(moved.Secret("lease"), old.Secret("lease")) || subjectKey(t, moved, quotes, "ann").ID() != before.ID() {
		t.Error("the secrets changed")
	}
}

func TestNewSigningKeyIsTrustedByReplicasWithTheOldKeystoreAndReplacesTheirs(t *testing.T) {
	log, ctx := embedded.NewLog(), t.Context()
	a, b := open(t, keymgmt.Config{Log: log, Provider: at(ownKeystore(t))}), open(t, keymgmt.Config{Log: log, Provider: at(ownKeystore(t))})
	first, signatures := a.Inventory().Signing, [][]byte{must(a.Sign(ctx, "domain", nil))}
	second := must(a.RotateSigning(ctx, "admin"))
	check(t, errors.Join(b.Refresh(ctx), b.Tend(ctx)))
	if third := b.Inventory().Signing; first == second || third == first || a.Inventory().Signing != second {
		t.Errorf("the signing keys are %s, %s and %s", first, second, third)
	}
	signatures = append(signatures, must(a.Sign(ctx, "domain", nil)), must(b.Sign(ctx, "domain", nil)))
	late := open(t, keymgmt.Config{Log: log})
	offline := must(keymgmt.NewVerifier(late.PublicKeys()))
	for _, signature := range signatures {
		check(t, errors.Join(late.Verify("domain", nil, signature), offline.Verify("domain", nil, signature)))
		wantError(t, offline.Verify("other", nil, signature), "does not match")
	}
}

func TestStrangerCannotVouchForItself(t *testing.T) {
	theirs := embedded.NewLog()
	stranger := open(t, keymgmt.Config{Log: theirs, Provider: at(otherKeystore(t)), Former: keystore})
	key := must(stranger.StreamKey(t.Context(), quotes, "", 1))
	written := entries(t, theirs)
	// The first entry is the one in which our key vouches for theirs.
	ring := open(t, keymgmt.Config{Log: logOf(t, append(written[1:], must(os.ReadFile("testdata/key-header.bin")))...)})
	wantRefused(t, ring, keymgmt.ErrUnknownKey, key)
	wantOpen(t, open(t, keymgmt.Config{Log: logOf(t, written...)}), key)
}

func TestShortLogIsRefusedUntilItsLossIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := keymgmt.Config{Log: embedded.NewLog(), Anchors: []keymgmt.Anchor{keymgmt.FolderAnchor(t.TempDir())}}
		ring := open(t, c)
		running(t, ring)
		for range 3 {
			must(ring.StreamKey(t.Context(), quotes, "", 1))
			check(t, ring.Rotate(t.Context(), quotes))
		}
		time.Sleep(time.Second)
		all := entries(t, c.Log)
		c.Provider = keystore
		for _, kept := range [][][]byte{nil, append(slices.Clone(all[1:]), all[0]), all[:5]} {
			c.Log = logOf(t, kept...)
			_, err := keymgmt.Open(t.Context(), c)
			wantError(t, err, "has lost entries", "weir keys import")
			if err := open(t, keymgmt.Config{Log: c.Log}).Reach(t.Context(), ring.Mark()); !errors.Is(err, keymgmt.ErrShort) {
				t.Errorf("reaching the mark: %v", err)
			}
		}
		must(keymgmt.AcceptLoss(t.Context(), c, "admin"))
		check(t, open(t, c).Reach(t.Context(), ring.Mark()))
		_, err := keymgmt.AcceptLoss(t.Context(), keymgmt.Config{Provider: keystore, Log: embedded.NewLog()}, "admin")
		wantError(t, err, "it is empty")
	})
}

func FuzzMarkEncodesTheSame(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/keys-anchor")))
	f.Fuzz(func(t *testing.T, text []byte) {
		var m keymgmt.Mark
		if m.UnmarshalText(text) == nil && !bytes.Equal(must(m.MarshalText()), text) {
			t.Errorf("%q became %+v", text, m)
		}
	})
}

func TestReadOnlyRunRenewsKeysInUseAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, path := embedded.NewLog(), ownKeystore(t)
		ring := open(t, keymgmt.Config{Log: log, Provider: at(path), CacheFor: time.Minute})
		key := must(ring.StreamKey(t.Context(), quotes, "", 1))
		must(ring.Destroy(t.Context(), "admin", keymgmt.Selection{Stream: quotes}, 0))
		written, file := len(entries(t, log)), must(os.ReadFile(path))
		ctx, cancel := context.WithTimeout(t.Context(), 70*time.Second)
		defer cancel()
		check(t, ring.RunReadOnly(ctx))
		if _, cached := ring.Key(key.ID()); !cached || len(entries(t, log)) != written || !bytes.Equal(must(os.ReadFile(path)), file) {
			t.Errorf("cached: %v; or the log or the keystore has changed", cached)
		}
	})
}
