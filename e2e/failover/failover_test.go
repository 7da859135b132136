package failover

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const (
	partitions     = 3
	perTransaction = 6
	// stuckAfter is when an application replaces its client, as docs/clients.md advises.
	stuckAfter = 20 * time.Second
)

// An outcome is what a producer knows of a transaction.
type outcome int

const (
	aborted outcome = iota
	committed
	inDoubt // the commit was sent, and failed
)

// A source writes transactions, and aborts every fourth. After an error it starts
// again with a new client, as an application does.
type source struct {
	topic    string
	connect  func() *kgo.Client
	outcomes []outcome
	commits  atomic.Int64
	errors   []error
}

func (s *source) run(ctx context.Context, stop <-chan struct{}) {
	c := s.connect()
	defer func() { c.Close() }()
	for failed := false; ctx.Err() == nil; {
		select {
		case <-stop:
			if !failed { // or else one more transaction settles the last
				return
			}
		case <-time.After(10 * time.Millisecond): // leaves the brokers some processor
		}
		watchdog := time.AfterFunc(stuckAfter, c.Close)
		result, err := s.transact(ctx, c, len(s.outcomes))
		watchdog.Stop()
		if s.outcomes = append(s.outcomes, result); result == committed {
			s.commits.Add(1)
		}
		if failed = err != nil; failed {
			s.errors = append(s.errors, err)
			c.Close()
			c = s.connect()
		}
	}
}

func (s *source) transact(ctx context.Context, c *kgo.Client, n int) (outcome, error) {
	records := make([]*kgo.Record, perTransaction)
	for i := range records {
		records[i] = &kgo.Record{Topic: s.topic, Partition: int32(i % partitions), Value: fmt.Appendf(nil, "%d/%d", n, i)}
	}
	if err := c.BeginTransaction(); err != nil {
		return aborted, err
	}
	if err := c.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return aborted, err
	}
	if n%4 == 3 {
		return aborted, c.EndTransaction(ctx, kgo.TryAbort)
	}
	if err := c.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return inDoubt, err
	}
	return committed, nil
}

// check compares what a reader of committed records found with what the source knows.
func (s *source) check(t *testing.T, topic string, values []string) {
	t.Helper()
	seen := map[string]int{}
	for _, value := range values {
		seen[value]++
	}
	for n, result := range s.outcomes {
		want := map[outcome]int{committed: 1, inDoubt: min(seen[fmt.Sprint(n, "/0")], 1)}[result]
		for i := range perTransaction {
			value := fmt.Sprint(n, "/", i)
			if seen[value] != want {
				t.Errorf("%s has %s %d times, want %d", topic, value, seen[value], want)
			}
			delete(seen, value)
		}
	}
	if len(seen) > 0 {
		t.Errorf("%s has records that nobody wrote: %v", topic, seen)
	}
}

// copyExactlyOnce consumes, produces and commits its offsets in one transaction.
func copyExactlyOnce(ctx context.Context, options []kgo.Opt, to string, copied *atomic.Int64) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watchdog := time.AfterFunc(stuckAfter, giveUp)
	defer watchdog.Stop()
	session, err := kgo.NewGroupTransactSession(append(options, kgo.WithContext(ctx))...)
	if err != nil {
		return err
	}
	defer session.Close()
	for {
		fetches := session.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		var copies []*kgo.Record
		for _, r := range fetches.Records() {
			copies = append(copies, &kgo.Record{Topic: to, Partition: r.Partition, Value: r.Value})
		}
		if err := session.Begin(); err != nil {
			return err
		}
		if err := session.ProduceSync(ctx, copies...).FirstErr(); err != nil {
			return err
		}
		if done, err := session.End(ctx, kgo.TryCommit); err != nil {
			return err
		} else if done {
			copied.Add(int64(len(copies)))
			watchdog.Reset(stuckAfter)
		}
	}
}

// readToEnd returns the values before each partition's "end".
func readToEnd(t *testing.T, r *rig.Rig, c *kgo.Client) (values []string) {
	t.Helper()
	for ends := 0; ends < partitions; {
		records, err := r.Poll(c, 1)
		if err != nil {
			t.Fatalf("after %d records: %v", len(values), err)
		}
		for _, value := range rig.Values(records) {
			if value == "end" {
				ends++
			} else {
				values = append(values, value)
			}
		}
	}
	return values
}

func TestKillingReplicasAndBrokersLosesAndRepeatsNothing(t *testing.T) {
	weirtest.Slow(t)
	k := weirtest.StartKafka(t, weirtest.KafkaOptions{Brokers: 3, Set: map[string]string{"group.min.session.timeout.ms": "1000"}})
	r := rig.Start(t, rig.Options{Kafka: k, Process: true})
	create := func(name, signatures string) string {
		_, err := r.Admin.Control().CreateStream(r.Context(), api.CreateStream{Name: name, Replication: 3, Settings: api.Settings{
			Partitions: partitions, Signatures: signatures, Config: map[string]string{"min.insync.replicas": "2"},
		}})
		r.Must(err)
		return name
	}
	signed, sealed, copies := create("signed", api.Required), create("sealed", api.Optional), create("copies", api.Optional)
	app := r.User("app", "read,write stream:*")
	replicas := []*rig.Replica{r.Replica, r.AddReplica()}
	app = app.At(replicas...)

	manual, readCommitted := kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchIsolationLevel(kgo.ReadCommitted())
	transactional := func(id string) []kgo.Opt {
		return []kgo.Opt{kgo.TransactionalID(r.Name(id)), manual, kgo.ProducerLinger(0), kgo.MetadataMinAge(100 * time.Millisecond)}
	}
	gateway := kafka.ClientOptions(app.Endpoint())
	sidecar := []kgo.Opt{kgo.SeedBrokers(app.Sidecar())}
	connect := func(to []kgo.Opt, id string) func() *kgo.Client {
		return func() *kgo.Client {
			c, _ := kgo.NewClient(append(transactional(id), to...)...) // the options are valid
			return c
		}
	}
	sources := []*source{{topic: signed, connect: connect(sidecar, "signed")}, {topic: sealed, connect: connect(gateway, "sealed")}}

	ctx, cancel := context.WithCancel(t.Context())
	var (
		writing, copying sync.WaitGroup
		copied           atomic.Int64
	)
	defer func() { cancel(); writing.Wait(); copying.Wait() }()
	stop := make(chan struct{})
	for _, s := range sources {
		writing.Go(func() { s.run(ctx, stop) })
	}
	copier := append(transactional("copier"), kgo.ConsumerGroup(r.Name("copiers")), kgo.ConsumeTopics(signed), readCommitted,
		kgo.SessionTimeout(4*time.Second), kgo.HeartbeatInterval(time.Second), kgo.FetchMaxWait(500*time.Millisecond))
	copying.Go(func() {
		for ctx.Err() == nil {
			t.Log("the copier stopped:", copyExactlyOnce(ctx, append(copier, gateway...), copies, &copied))
		}
	})
	progress := func(when string) {
		t.Helper()
		began := time.Now()
		for i, count := range []*atomic.Int64{&sources[0].commits, &sources[1].commits, &copied} {
			target := count.Load() + 10
			weirtest.Eventually(t, fmt.Sprintf("application %d to commit %s", i, when), func() bool { return count.Load() >= target })
		}
		t.Logf("%s, all had committed again after %.1f s", when, time.Since(began).Seconds())
	}

	progress("at the start")
	for i, replica := range replicas {
		replica.Kill()
		progress(fmt.Sprint("without replica ", i+1))
		r.Must(replica.Start())
		// The broker that dies is the one through which Weir itself renews its leases.
		broker, _ := r.Leader(r.InternalTopic("leases"), 0)
		k.Kill(broker)
		progress(fmt.Sprint("without broker ", broker))
		k.Restart(broker)
		awaitInSync(t, r)
	}
	close(stop)
	writing.Wait()

	for topic, c := range map[string]*kgo.Client{signed: app.Signing(manual), sealed: app.Client(manual)} {
		for partition := range int32(partitions) {
			r.Must(c.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition, Value: []byte("end")}).FirstErr())
		}
	}
	for topic, s := range map[string]*source{signed: sources[0], sealed: sources[1], copies: sources[0]} {
		s.check(t, topic, readToEnd(t, r, app.Client(kgo.ConsumeTopics(topic), readCommitted)))
	}
	for _, s := range sources {
		t.Logf("%s: %d transactions, %d committed, errors %q", s.topic, len(s.outcomes), s.commits.Load(), s.errors)
		for _, err := range s.errors {
			if errors.Is(err, kerr.InvalidRecord) {
				t.Errorf("an honest retry was refused: %v", err)
			}
		}
	}
}

func awaitInSync(t *testing.T, r *rig.Rig) {
	t.Helper()
	admin := kadm.NewClient(r.Direct())
	weirtest.Eventually(t, "every partition to have three copies", func() bool {
		topics, err := admin.ListTopicsWithInternal(t.Context())
		short := err != nil
		topics.EachPartition(func(p kadm.PartitionDetail) { short = short || len(p.ISR) < 3 })
		return !short
	})
}
