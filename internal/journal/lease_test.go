package journal

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// A holder is a replica with a lease, whose writes can be held back.
type holder struct {
	*replica
	*Lease
	inFlight atomic.Bool // since revision 0
	stop     func()
}

func (c cluster) acquire(t *testing.T, name string) *holder {
	h := &holder{replica: c.start(t)}
	journal := h.Journal
	h.Lease = must(Acquire(t.Context(), LeaseConfig{
		Log: h.leases, Keys: journal.config.Keys, Journal: journal, Replica: name, Events: journal.config.Events,
		Settled: func() uint64 {
			if h.inFlight.Load() {
				return 0
			}
			return journal.State().Revision
		},
	}))
	return h
}

func (c cluster) serve(t *testing.T, name string) *holder {
	h := c.acquire(t, name)
	h.follow(t)
	h.stop = background(t, h.Keep)
	return h
}

// change commits a revision and returns how long it took to take effect everywhere.
func (h *holder) change(t *testing.T) (time.Duration, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := h.Await(ctx, h.addRole(t, "a"))
	return time.Since(began), err
}

func TestGoldenRenewalsHaveTheirFields(t *testing.T) {
	mac := newLeaseMAC(newCluster().start(t).config.Keys)
	for name, want := range map[string]renewal{
		"lease-held.bin":     {"gateway-1", record.ID{15: 7}, 3, 10 * time.Second, 2, false},
		"lease-released.bin": {"gateway-1", record.ID{15: 7}, 4, 10 * time.Second, 2, true},
	} {
		body, _ := mac.verify(golden(name))
		if got := must(parseRenewal(body)); got != want || !bytes.Equal(want.encode(mac), golden(name)) {
			t.Errorf("%s is %+v", name, got)
		}
	}
}

func TestChangeTakesEffectAtOnceAmongHealthyReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		a, b := c.serve(t, "a"), c.serve(t, "b")
		time.Sleep(time.Minute + time.Second)
		if took := must(a.change(t)); took > settlePoll || !a.Held() || !b.Held() {
			t.Errorf("took %v; held: %v, %v", took, a.Held(), b.Held())
		}
		b.want(t, 1, "a")
	})
}

func TestAwaitWaitsForWritesInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		a, b := c.serve(t, "a"), c.serve(t, "b")
		b.inFlight.Store(true)
		_, err := a.change(t)
		wantError(t, err, "waiting for: b")
		if n := len(values(t, c.leases)); n > 60 {
			t.Errorf("%d renewals in a minute", n)
		}
		time.AfterFunc(time.Second, func() { b.inFlight.Store(false) })
		if took := must(a.change(t)); took < time.Second || took > time.Second+2*settlePoll {
			t.Errorf("took %v", took)
		}
	})
}

func TestReplicaThatIsCutOffStopsBeforeAwaitGivesUpOnIt(t *testing.T) {
	for _, lost := range []string{"both logs", "the catalog"} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster()
			a, b := c.serve(t, "a"), c.serve(t, "b")
			synctest.Wait()
			b.catalog.down.Store(true)
			b.leases.down.Store(lost == "both logs")
			if took := must(a.change(t)); b.Held() || took > 2*defaultTTL {
				t.Fatalf("without %s: took %v; held: %v", lost, took, b.Held())
			}
			if took := must(a.change(t)); took > settlePoll {
				t.Errorf("the lapsed lease cost %v again", took)
			}

			b.leases.down.Store(false)
			if time.Sleep(defaultTTL); b.Held() {
				t.Fatal("it holds a lease without the catalog")
			}
			b.catalog.down.Store(false)
			if time.Sleep(time.Second); !b.Held() || len(b.reported(record.Fault)) == 0 {
				t.Fatalf("held: %v; faults: %v", b.Held(), b.reported(record.Fault))
			}
			b.want(t, 2, "a")
		})
	}
}

func TestLeaseCountsFromBeforeTheRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newCluster().acquire(t, "a")
		h.leases.onAppend = func(store func()) error {
			store()
			time.Sleep(4 * time.Second)
			return nil
		}
		check(t, h.renew(t.Context()))
		if time.Sleep(6*time.Second - 1); !h.Held() {
			t.Error("it lapsed early")
		}
		if time.Sleep(time.Nanosecond); h.Held() {
			t.Error("it lasts too long")
		}
	})
}

func TestNewReplicaHasEveryChangeThatDidNotWaitForIt(t *testing.T) {
	c := newCluster()
	writer, r := c.start(t), c.start(t)
	r.leases.onAppend = func(store func()) error {
		writer.addRole(t, "a")
		store()
		return nil
	}
	must(Acquire(t.Context(), LeaseConfig{Log: r.leases, Keys: r.config.Keys, Journal: r.Journal, Replica: "new"}))
	r.want(t, 1, "a")
}

func TestReleasedAndLongDeadReplicasCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		a := c.serve(t, "a")
		c.acquire(t, "dead")
		time.Sleep(2 * defaultTTL)
		b := c.serve(t, "b")
		b.stop()
		if took := must(a.change(t)); took > settlePoll || b.Held() {
			t.Errorf("took %v; held after release: %v", took, b.Held())
		}
	})
}

func TestForgedOrReplayedReleaseHidesNoReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.serve(t, "b").stop()
		earlier := values(t, c.leases)
		b := c.acquire(t, "b")
		forged := b.own
		forged.sequence, forged.released = 100, true
		plant(t, c.leases, forged.encode(func([]byte) []byte { return make([]byte, 32) }), nil)
		plant(t, c.leases, earlier[len(earlier)-1])

		a := c.serve(t, "a")
		if must(a.change(t)); b.Held() || len(a.reported(record.ForgedEntry)) != 2 {
			t.Errorf("held: %v; reported: %v", b.Held(), a.reported(record.ForgedEntry))
		}
		plant(t, c.leases, earlier[0], values(t, c.leases)[len(earlier)])
		if took := must(a.change(t)); took > settlePoll {
			t.Errorf("replayed renewals cost %v", took)
		}
	})
}

func TestRenewalOfALaterReleaseFailsClosed(t *testing.T) {
	c := newCluster()
	h := c.acquire(t, "a")
	later := []byte(leaseMagic + "\x02")
	plant(t, c.leases, slices.Concat(later, h.mac(later)))
	wantError(t, h.Await(t.Context(), 0), "upgrade Weir")
}

func FuzzParsedRenewalEncodesTheSame(f *testing.F) {
	held := golden("lease-held.bin")
	f.Add(held[len(leaseMagic) : len(held)-32])
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := parseRenewal(body)
		if err == nil && string(r.encode(func([]byte) []byte { return nil })) != leaseMagic+string(body) {
			t.Errorf("%x is %+v", body, r)
		}
	})
}

func TestVacancyIsRefusedWhileALeaseIsRenewedAndWaitsOutOneThatIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		plant(t, c.leases, nil, []byte("junk"))
		vacancy := func() (time.Duration, error) {
			began := time.Now()
			err := AwaitVacancy(t.Context(), c.leases)
			return time.Since(began), err
		}
		a := c.serve(t, "a")
		_, err := vacancy()
		wantError(t, err, `"a" is running`, "stop every replica first")
		if a.stop(); must(vacancy()) != 0 {
			t.Error("it waited for a released lease")
		}
		if c.acquire(t, "crashed"); must(vacancy()) != defaultTTL {
			t.Error("it did not wait for the lease to run out")
		}
	})
}

func TestReplicaFromWhichADueDestructionIsWithheldLosesItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx, stream := newCluster(), t.Context(), record.ID{1}
		a, b := c.serve(t, "a"), c.serve(t, "b")
		keys := a.Journal.config.Keys
		background(t, a.NoteDestructions)
		must(keys.StreamKey(ctx, stream, "", 1))
		must(keys.Destroy(ctx, "admin", keymgmt.Selection{Stream: stream}, time.Minute))
		ordered := must(a.NoteKeys(ctx, "admin")).Revision
		time.Sleep(time.Minute)

		b.keys.stalled.Store(true)
		own := filepath.Join(t.TempDir(), "keystore.pem") // a destruction rewrites it
		check(t, os.WriteFile(own, must(os.ReadFile("../../keymgmt/testdata/keystore.pem")), 0o600))
		destroyer := must(keymgmt.Open(ctx, keymgmt.Config{Provider: must(keymgmt.OpenKeystore(own, "")), Log: c.keys}))
		check(t, destroyer.Tend(ctx))
		check(t, keys.Refresh(ctx))
		if time.Sleep(2 * defaultTTL); b.Held() || a.State().Revision != ordered+1 {
			t.Errorf("held: %v; %d notes", b.Held(), a.State().Revision-ordered)
		}
	})
}
