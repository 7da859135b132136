package control

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/policies"
)

const password = "correct horse battery"

// keystore is shared, because making an RSA key takes longer than most tests.
var keystore = sync.OnceValue(func() keymgmt.Provider {
	dir := must(os.MkdirTemp("", "keystore"))
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "keystore")
	check(keymgmt.CreateKeystore(path, ""))
	return must(keymgmt.OpenKeystore(path, ""))
})

// must and check are for steps that only set a scene.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A site is what replicas share.
type site struct {
	t                     *testing.T
	brokers               []string
	cluster               *kafka.Cluster
	keys, entries, leases record.Log
	bundle                string
}

// A replica is one Service, with all that it stands on.
type replica struct {
	*site
	*Service
	server  *httptest.Server
	admin   *api.Client
	release func()
	// inFlight, unless it is 0, is the revision of a write that has not landed yet.
	inFlight atomic.Uint64

	mu     sync.Mutex
	events []record.Event
}

// start returns the first replica of a new site. bundle is names and contents of policy files.
func start(t *testing.T, bundle ...string) *replica {
	t.Parallel()
	broker := must(embedded.Start(embedded.Options{}))
	t.Cleanup(broker.Close)
	s := &site{
		t: t, brokers: broker.Addrs(), bundle: t.TempDir(),
		cluster: must(kafka.Connect(t.Context(), wire.Endpoint{Seeds: broker.Addrs()})),
		keys:    embedded.NewLog(), entries: embedded.NewLog(), leases: embedded.NewLog(),
	}
	t.Cleanup(s.cluster.Close)
	check(policies.WriteStarter(s.bundle))
	for file := range slices.Chunk(bundle, 2) {
		check(os.WriteFile(filepath.Join(s.bundle, file[0]), []byte(file[1]), 0o600))
	}
	r := s.join("first")
	check(r.Bootstrap(t.Context(), "admin", must(login.NewCredentials(password))))
	return r
}

func (s *site) join(name string) *replica {
	r := &replica{site: s}
	ctx := s.t.Context()
	keys := must(keymgmt.Open(ctx, keymgmt.Config{Provider: keystore(), Log: s.keys}))
	j := must(journal.Open(ctx, journal.Config{Log: s.entries, Keys: keys}))
	lease := must(journal.Acquire(ctx, journal.LeaseConfig{Log: s.leases, Keys: keys, Journal: j, Replica: name, Settled: func() uint64 {
		if revision := r.inFlight.Load(); revision != 0 {
			return revision
		}
		return j.State().Revision
	}}))
	policy := must(policies.Load(ctx, policies.Config{Dir: s.bundle, Catalog: j.State}))
	r.Service = New(Config{
		Journal: j, Lease: lease, Policy: policy, Cluster: s.cluster, Keys: keys,
		Logins: must(login.New(login.Config{Catalog: j.State, Decoy: keys.Secret("decoy"), Roles: policy.Roles})),
		Events: func(e record.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
		},
	})

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { check(j.Follow(ctx)) })
	running.Go(func() { lease.Keep(ctx) })
	r.release = func() { stop(); running.Wait() }
	s.t.Cleanup(r.release)
	r.server = httptest.NewTLSServer(r.Handler())
	s.t.Cleanup(r.server.Close)
	r.admin = r.as("admin", password)
	return r
}

func (r *replica) as(user, password string) *api.Client {
	c := must(api.NewClient(r.server.URL, r.server.Client().Transport.(*http.Transport).TLSClientConfig, user, password))
	r.t.Cleanup(c.Close)
	return c
}

// user creates a user with grants such as "read,alter stream:quotes".
func (r *replica) user(name string, grants ...string) *api.Client {
	must(r.admin.CreateUser(r.t.Context(), api.CreateUser{Name: name, Password: password}))
	for _, g := range grants {
		must(r.admin.Grant(r.t.Context(), rights(g+" user:"+name)))
	}
	return r.as(name, password)
}

// rights reads "read,write stream:quotes user:bob".
func rights(text string) api.Rights {
	words := strings.Fields(text)
	return api.Rights{Rights: strings.Split(words[0], ","), Object: words[1], Holder: words[2]}
}

func (r *replica) stream(name string, settings api.Settings) api.StreamDetail {
	return must(r.admin.CreateStream(r.t.Context(), api.CreateStream{Name: name, Settings: settings}))
}

// rawTopic creates a topic around Weir.
func (s *site) rawTopic(name string, partitions int) kafka.Topic {
	return must(s.cluster.CreateTopic(s.t.Context(), kafka.Topic{Name: name, Partitions: partitions}))
}

// produce writes around Weir.
func (s *site) produce(topic string, partition int32, count int, options ...kgo.Opt) {
	c := must(kgo.NewClient(append(options, kgo.SeedBrokers(s.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...))
	defer c.Close()
	transactional := len(options) > 0
	if transactional {
		check(c.BeginTransaction())
	}
	for range count {
		check(c.ProduceSync(s.t.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte("x")}).FirstErr())
	}
}

func (r *replica) lastEvent() record.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.events[len(r.events)-1]
	e.Peer = ""
	return e
}

func errOf[T any](_ T, err error) error { return err }

func refused(t *testing.T, err error, status int, text string) (warnings []string) {
	t.Helper()
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Status != status || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %#v, want status %d and %q", err, status, text)
	}
	return refusal.Warnings
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func mentions(t *testing.T, lines []string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(lines, "\n"), text) {
			t.Errorf("%q does not mention %q", lines, text)
		}
	}
}
