package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

func TestGoldenEntriesReplayToTheGoldenHead(t *testing.T) {
	c := newCluster().with(t, golden("entry-1.bin"), golden("entry-2.bin"))
	plant(t, c.keys, golden("key-header.bin"))
	path := filepath.Join(t.TempDir(), "state", "head")
	r := must(c.open(t, path))
	r.want(t, 2, "readers")
	if grants := r.State().Grants[record.User.Named("basic")]; len(grants) != 1 || grants[0].Object.Name != "quotes" {
		t.Errorf("grants %+v", grants)
	}
	if got := must(os.ReadFile(path)); !bytes.Equal(got, golden("head")) {
		t.Errorf("the head file is %q", got)
	}
	if len(r.events) > 0 {
		t.Errorf("the replay reported %+v", r.events)
	}
}

func TestReplicasRacingOnABrokerLoseNoChange(t *testing.T) {
	broker := must(embedded.Start(embedded.Options{Brokers: 3}))
	t.Cleanup(broker.Close)
	var (
		replicas []*replica
		writers  sync.WaitGroup
	)
	for range 3 {
		k := must(kafka.Connect(t.Context(), wire.Endpoint{Seeds: broker.Addrs()}))
		t.Cleanup(k.Close)
		r := cluster{keys: must(k.Log(t.Context(), "keys", false)), catalog: must(k.Log(t.Context(), "catalog", false))}.start(t)
		r.follow(t)
		replicas = append(replicas, r)
	}
	for i := range 30 {
		writers.Go(func() {
			// Each name is one that only an up-to-date state gives.
			must(replicas[i%3].Commit(t.Context(), "admin", func(s *catalog.State) ([]catalog.Change, error) {
				return putRole(fmt.Sprint("role", len(s.Roles))), nil
			}))
		})
	}
	writers.Wait()
	for _, r := range replicas {
		for changed := r.Changed(); r.State().Revision < 30; changed = r.Changed() {
			<-changed
		}
		if s := r.State(); s.Revision != 30 || len(s.Roles) != 31 || len(r.reported(record.ForgedEntry)) > 0 {
			t.Errorf("revision %d, %d roles, forged: %v", s.Revision, len(s.Roles), r.reported(record.ForgedEntry))
		}
	}
}

func TestLoserOfARaceIsAuthorizedAgain(t *testing.T) {
	c := newCluster()
	a, b := c.start(t), c.start(t)
	denied := errors.New("denied")
	_, err := a.Commit(t.Context(), "admin", func(s *catalog.State) ([]catalog.Change, error) {
		if s.Roles["revoked"] != nil {
			return nil, denied
		}
		b.addRole(t, "revoked")
		return putRole("stale"), nil
	})
	if !errors.Is(err, denied) {
		t.Errorf("got %v", err)
	}
	for _, r := range []*replica{a, c.start(t)} {
		r.want(t, 1, "revoked")
		if forged := r.reported(record.ForgedEntry); len(forged) > 0 {
			t.Errorf("the loser was reported: %v", forged)
		}
	}
}

func TestAppendOfUnknownOutcomeTakesEffectOnce(t *testing.T) {
	var delayed func()
	for name, first := range map[string]func(store func()){
		"stored": func(store func()) { store() },
		"lost":   func(func()) {},
		"late":   func(store func()) { delayed = store },
	} {
		t.Run(name, func(t *testing.T) {
			r, sends, decisions := newCluster().start(t), 0, 0
			r.catalog.onAppend = func(store func()) error {
				if sends++; sends == 1 {
					first(store)
					return errDown
				}
				if name == "late" {
					delayed()
				}
				store()
				return nil
			}
			must(r.Commit(t.Context(), "admin", func(*catalog.State) ([]catalog.Change, error) {
				decisions++
				return putRole("a"), nil
			}))
			if r.want(t, 1, "a"); decisions != 1 {
				t.Errorf("%d decisions", decisions)
			}
		})
	}
}

func TestCommitIsNotAcknowledgedUntilReadBack(t *testing.T) {
	r := newCluster().start(t)
	r.catalog.onAppend = func(func()) error { return nil }
	if _, err := r.tryRole(t, "a"); !errors.Is(err, ErrUnknownOutcome) {
		t.Errorf("got %v", err)
	}
}

func TestEmptyMalformedAndOversizedCommitsStoreNothing(t *testing.T) {
	c := newCluster()
	r := c.start(t)
	for i, changes := range [][]catalog.Change{nil, {{}}, {{DropUser: "a", DropRole: "b"}}, putRole(strings.Repeat("x", maxContent))} {
		_, err := r.Commit(t.Context(), "admin", func(*catalog.State) ([]catalog.Change, error) { return changes, nil })
		if (err == nil) != (i == 0) || len(values(t, c.catalog)) > 0 {
			t.Errorf("case %d: %v, %d entries", i, err, len(values(t, c.catalog)))
		}
	}
}

func TestNeitherLogNorEventShowsACredential(t *testing.T) {
	c := newCluster()
	r := c.start(t)
	user := &catalog.User{Name: "premium", Credentials: map[string]catalog.Credential{"SCRAM-SHA-256": {StoredKey: []byte("hush")}}}
	must(r.Commit(t.Context(), "root", func(*catalog.State) ([]catalog.Change, error) {
		return []catalog.Change{{PutUser: user}, {DropRole: "old"}}, nil
	}))
	want := []record.Event{{Kind: record.Changed, User: "root", Revision: 1, Reason: "catalog revision 1: put user:premium; drop role:old"}}
	if !slices.Equal(r.events, want) {
		t.Errorf("events %+v", r.events)
	}
	if bytes.Contains(values(t, c.catalog)[0], []byte("premium")) {
		t.Error("the entry is in the clear")
	}
}

func TestAlteredEntriesAreIgnoredAndReportedWithoutAKeyLookup(t *testing.T) {
	c := newCluster()
	empty := c.with(t)
	r := empty.start(t)
	c.start(t).addRole(t, "a")
	genuine := values(t, c.catalog)[0]
	_, signature, _ := splitEntry(genuine)
	signer := len(genuine) - len(signature)
	var known [][]byte
	for i := range genuine {
		altered := bytes.Clone(genuine)
		if altered[i] ^= 2; i >= signer && i < signer+8 {
			plant(t, empty.catalog, altered) // an unknown signer is looked for in the key log
		} else {
			known = append(known, altered)
		}
	}
	check(t, r.Sync(t.Context()))
	plant(t, empty.catalog, known...)
	plant(t, empty.catalog, nil, []byte(`{"changes":[{"put_role":{"name":"b"}}]}`))
	r.keys.down.Store(true)
	check(t, r.Sync(t.Context()))
	if r.want(t, 0); len(r.reported(record.ForgedEntry)) != len(genuine)+2 {
		t.Errorf("%d of %d reported", len(r.reported(record.ForgedEntry)), len(genuine)+2)
	}
	r.keys.down.Store(false)
	r.addRole(t, "c")
	r.want(t, 1, "c")
}

func TestReplayedEntryUndoesNothing(t *testing.T) {
	c := newCluster()
	r := c.start(t)
	r.addRole(t, "a")
	must(r.Commit(t.Context(), "admin", func(*catalog.State) ([]catalog.Change, error) { return []catalog.Change{{DropRole: "a"}}, nil }))
	plant(t, c.catalog, values(t, c.catalog)[0])
	check(t, r.Sync(t.Context()))
	r.want(t, 2)
	c.start(t).want(t, 2)
}

func TestSecondSignatureOnAnEntryDoesNotForkTheChain(t *testing.T) {
	c := newCluster()
	r := c.start(t)
	r.addRole(t, "a")
	r.addRole(t, "b")
	entries := values(t, c.catalog)
	twin := must(sign(t.Context(), r.config.Keys, must(verify(r.config.Keys, entries[0]))))
	c.with(t, twin, entries[0], entries[1]).start(t).want(t, 2, "a", "b")
}

func TestEntryFromAnotherHistoryIsNotSplicedIn(t *testing.T) {
	c := newCluster()
	other := c.with(t)
	r := other.start(t)
	r.addRole(t, "x")
	r.addRole(t, "y")
	c.start(t).addRole(t, "a")
	plant(t, c.catalog, values(t, other.catalog)[1])
	c.start(t).want(t, 1, "a")
}

func TestMissingEntryIsNotPassedOver(t *testing.T) {
	c := newCluster()
	r := c.start(t)
	r.addRole(t, "a")
	r.addRole(t, "b")
	_, err := c.with(t, values(t, c.catalog)[1]).open(t, "")
	wantError(t, err, "revision 1 is missing", "\nhint: ")
}

func TestSuccessorWaitsForItsKey(t *testing.T) {
	c := newCluster()
	keyless := c
	keyless.keys = embedded.NewLog()
	r := keyless.start(t)
	c.start(t).addRole(t, "a")

	_, err := keyless.open(t, "")
	wantError(t, err, "no valid key header", "\nhint: ")
	_, err = r.tryRole(t, "fork")
	wantError(t, err, "no valid key header")

	plant(t, keyless.keys, values(t, c.keys)...)
	check(t, r.Sync(t.Context()))
	r.want(t, 1, "a")
}

func TestSignedEntryOfALaterReleaseStopsTheReplica(t *testing.T) {
	const known = `{"changes":[{"drop_role":"a"}]}`
	for name, tc := range map[string]struct {
		content string
		raise   int // a byte of the body, or -1
	}{
		"version": {known, 0},
		"kind":    {known, 1},
		"change":  {`{"changes":[{"put_view":{}}]}`, -1},
		"field":   {`{"changes":[{"grant":{"right":"read","expires":"soon"}}]}`, -1},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster()
			r := c.start(t)
			r.addRole(t, "a")
			entry, _, err := sealAndSign(t.Context(), r.config.Keys, r.latest.Load().head(), []byte(tc.content))
			check(t, err)
			if tc.raise >= 0 {
				body := must(verify(r.config.Keys, entry))
				body[tc.raise]++
				entry = must(sign(t.Context(), r.config.Keys, body))
			}
			plant(t, c.catalog, entry)
			_, opening := c.open(t, "")
			_, committing := r.tryRole(t, "b")
			wantError(t, opening, "upgrade Weir")
			wantError(t, committing, "upgrade Weir")
			wantError(t, r.Follow(t.Context()), "upgrade Weir")
			r.want(t, 1, "a")
		})
	}
}

func TestRolledBackCatalogIsRefused(t *testing.T) {
	c, path := newCluster(), filepath.Join(t.TempDir(), "head")
	r := must(c.open(t, path))
	r.addRole(t, "a")
	r.addRole(t, "b")
	short := c.with(t, values(t, c.catalog)[0])
	_, err := short.open(t, path)
	wantError(t, err, "rolled back: it ends at revision 1", "delete "+path)

	for _, role := range []string{"x", "y"} {
		short.start(t).addRole(t, role)
		_, err = short.open(t, path)
		wantError(t, err, "rolled back: its revision 2 is not")
	}
	c.start(t).addRole(t, "c")
	must(c.open(t, path)).want(t, 3, "a", "b", "c")
}

func TestUnreadableHeadFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "head")
	for file, want := range map[string]string{"": "damaged", string(golden("head")[:60]): "damaged", "weir catalog head 2\n": "upgrade Weir"} {
		check(t, os.WriteFile(path, []byte(file), 0o600))
		_, err := newCluster().open(t, path)
		wantError(t, err, want, path)
	}
}

func TestFollowAppliesAtOnceAndRidesOutFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		writer, r := c.start(t), c.start(t)
		r.follow(t)
		writer.addRole(t, "a")
		synctest.Wait()
		r.want(t, 1, "a")

		r.catalog.down.Store(true)
		writer.addRole(t, "b")
		time.Sleep(time.Minute)
		if n := len(r.reported(record.Fault)); n == 0 || n > 10 {
			t.Errorf("%d faults reported in a minute", n)
		}
		r.catalog.down.Store(false)
		time.Sleep(lastRetry)
		synctest.Wait()
		r.want(t, 2, "a", "b")
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(golden("entry-1.bin"))
	f.Add([]byte(`{"actor":"a","changes":[{"put_user":{"name":"b"}},{"drop_role":"c"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if body, _, ok := splitEntry(data); ok {
			_, _ = parseEntry(body)
		}
		if c, err := decodeContent(data); err == nil {
			_, _ = catalog.Empty().Apply(c.Changes...)
			summarize(c.Changes)
		}
	})
}

func FuzzHeadFile(f *testing.F) {
	f.Add(golden("head"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if h, err := decodeHead(file); err == nil && checkIn(make([]hash, 1), []memory{{head: h}}) == nil && h != (head{}) {
			t.Errorf("an empty log passes for %+v", h)
		}
	})
}

func TestNoteOfKeysIsAppliedOnlyAfterTheKeyLogUpToIt(t *testing.T) {
	c := newCluster()
	a := c.start(t)
	a.addRole(t, "a")
	b, keysBefore := c.start(t), values(t, c.keys)
	check(t, a.config.Keys.Rotate(t.Context(), record.ID{1}))
	must(a.NoteKeys(t.Context(), "admin"))
	check(t, b.Sync(t.Context()))
	if b.want(t, 2, "a"); b.config.Keys.Mark() != a.config.Keys.Mark() {
		t.Error("the other replica has not read the rotation")
	}
	short := cluster{embedded.NewLog(), c.catalog, c.leases}
	plant(t, short.keys, keysBefore...)
	_, err := short.open(t, "")
	wantError(t, err, "has lost entries")
}

func TestGoldenNoteOfKeysHasItsMark(t *testing.T) {
	c := must(decodeContent(golden("note-of-keys.json")))
	if want := must(os.ReadFile("../../keymgmt/testdata/keys-anchor")); !bytes.Equal(must(c.Keys.MarshalText()), want) {
		t.Errorf("the mark is %+v", c.Keys)
	}
}
