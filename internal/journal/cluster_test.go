package journal

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

var (
	keystore = must(keymgmt.OpenKeystore("../../keymgmt/testdata/keystore.pem", ""))
	errDown  = errors.New("the broker is down")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func golden(name string) []byte { return must(os.ReadFile("testdata/" + name)) }

// A cluster is the logs that replicas share.
type cluster struct{ keys, catalog, leases record.Log }

func newCluster() cluster { return cluster{embedded.NewLog(), embedded.NewLog(), embedded.NewLog()} }

// A replica has connections of its own, which a test can break.
type replica struct {
	*Journal
	keys, catalog, leases *connection

	mu     sync.Mutex
	events []record.Event
}

func (c cluster) open(t *testing.T, headFile string) (r *replica, err error) {
	r = &replica{keys: &connection{Log: c.keys}, catalog: &connection{Log: c.catalog}, leases: &connection{Log: c.leases}}
	keys := must(keymgmt.Open(t.Context(), keymgmt.Config{Provider: keystore, Log: r.keys}))
	r.Journal, err = Open(t.Context(), Config{Log: r.catalog, Keys: keys, HeadFile: headFile, Events: func(e record.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}})
	return r, err
}

func (c cluster) start(t *testing.T) *replica { return must(c.open(t, "")) }

func (r *replica) reported(kind record.EventKind) []record.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e record.Event) bool { return e.Kind != kind })
}

func (r *replica) tryRole(t *testing.T, name string) (*catalog.State, error) {
	return r.Commit(t.Context(), "admin", func(*catalog.State) ([]catalog.Change, error) { return putRole(name), nil })
}

func (r *replica) addRole(t *testing.T, name string) uint64 { return must(r.tryRole(t, name)).Revision }

func putRole(name string) []catalog.Change {
	return []catalog.Change{{PutRole: &catalog.Role{Name: name}}}
}

// want checks the revision, and the roles other than admin.
func (r *replica) want(t *testing.T, revision uint64, roles ...string) {
	t.Helper()
	s := r.State()
	got := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Roles)), func(name string) bool { return name == catalog.AdminRole })
	if s.Revision != revision || !slices.Equal(got, roles) {
		t.Fatalf("revision %d with %q, want %d with %q", s.Revision, got, revision, roles)
	}
}

// background runs work until the test ends, or stop is called.
func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func (r *replica) follow(t *testing.T) {
	background(t, func(ctx context.Context) {
		if err := r.Follow(ctx); err != nil {
			t.Error(err)
		}
	})
}

type connection struct {
	record.Log
	down atomic.Bool
	// stalled makes the log seem to have nothing new.
	stalled atomic.Bool
	// onAppend, if set, takes over appending, and decides when to store.
	onAppend func(store func()) error
}

func (c *connection) Append(ctx context.Context, key, value []byte) (int64, error) {
	if c.down.Load() {
		return 0, errDown
	}
	if c.onAppend != nil {
		return 0, c.onAppend(func() { must(c.Log.Append(ctx, key, value)) })
	}
	return c.Log.Append(ctx, key, value)
}

func (c *connection) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	if c.down.Load() {
		return from, errDown
	}
	if c.stalled.Load() {
		return from, nil
	}
	return c.Log.Read(ctx, from, visit)
}

func values(t *testing.T, log record.Log) (all [][]byte) {
	must(log.Read(t.Context(), 0, func(e record.Entry) error {
		all = append(all, e.Value)
		return nil
	}))
	return all
}

func plant(t *testing.T, log record.Log, values ...[]byte) record.Log {
	for _, v := range values {
		must(log.Append(t.Context(), nil, v))
	}
	return log
}

// with returns c with these entries in place of its catalog.
func (c cluster) with(t *testing.T, entries ...[]byte) cluster {
	c.catalog = plant(t, embedded.NewLog(), entries...)
	return c
}
