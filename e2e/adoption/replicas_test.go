package adoption

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func setSeal(r *rig.Rig, admin *rig.User, stream, seal string) api.StreamDetail {
	detail, err := admin.Control().AlterStream(r.Context(), stream, api.AlterStream{Settings: api.Settings{Seal: seal}, Confirmed: true})
	r.Must(err)
	return detail
}

func TestSealingOnAndOffUnderLoadGivesEveryRecordOnce(t *testing.T) {
	r := rig.Start(t)
	orders := r.Stream("orders", api.Settings{Seal: "none", Partitions: 3})
	app := r.User("app", "read,write stream:"+orders)
	replicas := []*rig.Replica{r.Replica, r.AddReplica()}
	l := newLedger(t, orders)
	var (
		writers []*loop
		readers []*reader
		admins  []*rig.User
	)
	for i, replica := range replicas {
		writers, readers = append(writers, l.writer(fmt.Sprint("writer", i))), append(readers, l.reader(fmt.Sprint("reader", i)))
		writers[i].runOn(app.At(replica).Client(spread...))
		readers[i].runOn(app.At(replica).Client(kgo.ConsumeTopics(orders)))
		admins = append(admins, r.Admin.At(replica))
	}
	for i, seal := range []string{"record", "none", "record", "none", "record"} {
		progress(writers[0], writers[1], readers[0].loop, readers[1].loop)
		setSeal(r, admins[i/2%2], orders, seal)
	}
	progress(writers...)
	for _, w := range writers {
		w.stop()
	}
	for _, reader := range readers {
		reader.checkAllOnce()
	}

	plain, sealed := l.stored(r)
	if len(plain) < 200 || sealed < 200 {
		t.Errorf("the brokers hold %d plain records and %d sealed", len(plain), sealed)
	}
	for _, rec := range app.Read(orders, len(l.written)) {
		marked, source := rig.Header(rec, "weir-unauthenticated") == "true", rig.Header(rec, "weir-source")
		if marked != plain[string(rec.Value)] || marked == (source == "app") {
			t.Fatalf("%q has the headers %q; stored in plaintext: %t", rec.Value, rec.Headers, plain[string(rec.Value)])
		}
	}

	r.Produce(r.Direct(), orders, "order planted")
	for _, replica := range replicas {
		got, err := r.Poll(app.At(replica).Client(kgo.ConsumeTopics(orders)), len(l.written)+1)
		if !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("with a planted record, a reader got %d of %d and %v", len(got), len(l.written), err)
		}
	}
}

func TestTwoReplicasThatChangeTheCatalogAtOnceLoseNeitherChange(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	second := r.AddReplica()
	_, err := r.Admin.Control().CreateUser(r.Context(), api.CreateUser{Name: "ann"})
	r.Must(err)
	const each = 10
	var admins sync.WaitGroup
	for i, replica := range []*rig.Replica{r.Replica, second} {
		control, ctx := r.Admin.At(replica).Control(), r.Context()
		admins.Go(func() {
			for j := range each {
				// Both rewrite the same user, so a change made on a stale copy would drop the other's role.
				role := fmt.Sprintf("role-%d-%d", i, j)
				_, created := control.CreateRole(ctx, api.Role{Name: role})
				_, given := control.AlterUser(ctx, "ann", api.AlterUser{AddRoles: []string{role}})
				if err := errors.Join(created, given); err != nil {
					t.Error(err)
				}
			}
		})
	}
	admins.Wait()
	for _, replica := range []*rig.Replica{r.Replica, second, r.AddReplica()} {
		control := r.Admin.At(replica).Control()
		weirtest.Eventually(t, "every role at every replica", func() bool {
			ann, err := control.User(r.Context(), "ann")
			return t.Failed() || err == nil && len(ann.Roles) == 2*each
		})
	}
}

// withShortLease starts a rig whose broker can be made to refuse writes to single topics of
// Weir's, while it would still take a client's records.
func withShortLease(t *testing.T) (r *rig.Rig, refuse func(topic string) *atomic.Bool) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	r = rig.Start(t, rig.Options{Brokers: broker.ListenAddrs(), Configure: func(c *node.Config) { c.Lease = 3 * time.Second }})
	var refusing sync.Map // by topic id
	broker.ControlKey(kmsg.Produce.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		resp, refused := req.ResponseKind().(*kmsg.ProduceResponse), false
		for _, topic := range req.(*kmsg.ProduceRequest).Topics {
			on, ok := refusing.Load(topic.TopicID)
			refused = refused || ok && on.(*atomic.Bool).Load()
			resp.Topics = append(resp.Topics, kmsg.ProduceResponseTopic{
				TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.NotEnoughReplicas.Code}},
			})
		}
		return resp, nil, refused
	})
	return r, func(topic string) *atomic.Bool {
		_, id := r.Leader(r.InternalTopic(topic), 0)
		on := new(atomic.Bool)
		refusing.Store(id, on)
		return on
	}
}

func TestWriteThatOutwaitsTheLeaseIsNotForwarded(t *testing.T) {
	t.Parallel()
	r, refuse := withShortLease(t)
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	leader, id := r.Leader(notes, 0)
	keys, leases := refuse("keys"), refuse("leases")

	// The first write waits for its key, and the lease runs out meanwhile.
	keys.Store(true)
	write := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: notes, TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: rig.Batch(rig.Records("late"))}},
	}}}
	ended, broker, ctx := make(chan error, 1), alice.Client().Broker(leader), r.Context()
	go func() {
		_, err := write.RequestWith(ctx, broker)
		ended <- err
	}()
	r.AwaitLog("login", "alice")
	leases.Store(true)
	r.AwaitLog("serves nothing until it has its lease again")
	keys.Store(false)
	if err := <-ended; err == nil {
		t.Error("it was answered")
	}
	leases.Store(false)
	r.Produce(alice.Client(), notes, "in time")
	if got := rig.Values(alice.Read(notes, 1)); fmt.Sprint(got) != "[in time]" {
		t.Errorf("read %q", got)
	}
}

func TestReplicaThatCannotRenewItsLeaseStopsServingAndResumes(t *testing.T) {
	t.Parallel()
	r, refuse := withShortLease(t)
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	c := alice.Client()
	r.Produce(c, notes, "before")

	failing := refuse("leases")
	serves := func() bool {
		_, err := kmsg.NewPtrMetadataRequest().RequestWith(r.Context(), c.SeedBrokers()[0])
		return err == nil
	}
	failing.Store(true)
	weirtest.Eventually(t, "the replica to stop serving", func() bool { return !serves() })
	r.AwaitLog("serves nothing until it has its lease again")
	stored := make(chan error, 1)
	c.Produce(r.Context(), &kgo.Record{Topic: notes, Value: []byte("meanwhile")}, func(_ *kgo.Record, err error) { stored <- err })
	if _, err := alice.Control().Streams(r.Context()); err == nil || serves() || len(stored) > 0 {
		t.Errorf("without a lease, the replica served; the control API gave %v", err)
	}

	failing.Store(false)
	r.Must(<-stored)
	if got := rig.Values(alice.Read(notes, 2)); fmt.Sprint(got) != "[before meanwhile]" {
		t.Errorf("read %q", got)
	}
}

func TestReplicaWarnsOfFewCopiesAndEndsWhenItsLeasesAreDeleted(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Lease = 3 * time.Second }})
	if r.OnKafka() {
		t.Skip("it needs a topic to be deleted and made again at once")
	}
	r.Stop()
	broker, leases := kadm.NewClient(r.Direct()), r.InternalTopic("leases")
	replace := func() {
		_, err := broker.DeleteTopic(r.Context(), leases)
		r.Must(err)
		_, err = broker.CreateTopic(r.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, leases)
		r.Must(err)
	}
	replace()
	core, lines := observer.New(zap.WarnLevel)
	n, err := node.Start(r.Context(), r.Config, zap.New(core))
	r.Must(err)
	defer n.Close()
	if lines.FilterMessageSnippet("too few copies").FilterField(zap.String("topic", leases)).Len() != 1 {
		t.Errorf("the warnings are %v", lines.All())
	}
	replace()
	weirtest.Eventually(t, "the replica to fail", func() bool { return len(n.Failed()) > 0 })
}
