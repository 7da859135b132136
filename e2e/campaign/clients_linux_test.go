package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

var streams = []string{signedStream, batchStream, transactionStream}

// impatient clients get round a fault soon.
var impatient = []kgo.Opt{
	kgo.MetadataMinAge(250 * time.Millisecond), kgo.MetadataMaxAge(10 * time.Second), kgo.DialTimeout(3 * time.Second), kgo.RequestTimeoutOverhead(3 * time.Second),
	kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	kgo.ProduceRequestTimeout(5 * time.Second), kgo.ProducerLinger(0), kgo.FetchMaxWait(500 * time.Millisecond), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
}

func connect(options ...[]kgo.Opt) *kgo.Client {
	c, _ := kgo.NewClient(append(slices.Concat(options...), impatient...)...) // the options are valid
	return c
}

// A writer sends one batch after another. It never sends a record again itself; its client does.
type writer struct {
	*recorder
	stream  string
	options []kgo.Opt
	random  *rand.Rand
	client  *kgo.Client
	next    int
	batches atomic.Int64 // that were acknowledged
}

// run ends with a batch that is acknowledged, which settles any transaction before it.
func (w *writer) run(ctx context.Context, stop *atomic.Bool) {
	w.client = connect(w.options)
	defer func() { w.client.Close() }()
	for settled := false; ctx.Err() == nil && (!stop.Load() || !settled); time.Sleep(150 * time.Millisecond) {
		first, began := w.next, w.now()
		var records []*kgo.Record
		for range 1 + w.random.IntN(12) {
			value, _ := json.Marshal(rowOf(w.next))
			records, w.next = append(records, &kgo.Record{Topic: w.stream, Partition: int32(w.next % partitions), Value: value}), w.next+1
		}
		send := w.produce
		if w.stream == transactionStream {
			send = w.transact
		}
		outcomes, err := send(ctx, records)
		for i, outcome := range outcomes {
			w.add(event{Write: &write{w.stream, first + i, began, outcome}})
		}
		if settled = err == nil && outcomes[0] == acknowledged; settled {
			w.batches.Add(1)
		} else if err != nil {
			w.add(event{Trouble: fmt.Sprintf("writing to %s: %v", w.stream, err)})
		}
	}
}

func (w *writer) produce(ctx context.Context, records []*kgo.Record) ([]string, error) {
	outcomes, results := slices.Repeat([]string{unknown}, len(records)), w.client.ProduceSync(ctx, records...)
	for _, result := range results {
		if result.Err == nil {
			outcomes[slices.Index(records, result.Record)] = acknowledged
		}
	}
	return outcomes, results.FirstErr()
}

// transact aborts one transaction in five. After an error it starts again with a new client, as an application does.
func (w *writer) transact(ctx context.Context, records []*kgo.Record) ([]string, error) {
	outcome, err := aborted, w.client.BeginTransaction()
	if err == nil {
		err = w.client.ProduceSync(ctx, records...).FirstErr()
	}
	if commits := w.random.IntN(5) > 0; err == nil {
		switch err = w.client.EndTransaction(ctx, kgo.TransactionEndTry(commits)); {
		case commits && err == nil:
			outcome = acknowledged
		case commits:
			outcome = unknown
		}
	}
	if err != nil {
		w.client.Close()
		w.client = connect(w.options)
	}
	return slices.Repeat([]string{outcome}, len(records)), err
}

// A reader records all that it is given. After an error it goes on from where it was, with a new client.
type reader struct {
	*recorder
	name    string
	options []kgo.Opt
	topics  map[string]map[int32]kgo.Offset

	mu   sync.Mutex
	last map[string]int // the highest number that it has seen, by stream and partition
}

func (s *site) newReader(name string, user *rig.User, topics ...string) *reader {
	r := &reader{recorder: s.recorder, name: name, options: kafka.ClientOptions(user.Endpoint()), topics: map[string]map[int32]kgo.Offset{}, last: map[string]int{}}
	for _, topic := range topics {
		r.topics[topic] = map[int32]kgo.Offset{0: kgo.NewOffset().At(0)}
		for p := int32(1); p < partitions && name != queryReader; p++ {
			r.topics[topic][p] = kgo.NewOffset().At(0)
		}
	}
	return r
}

func (r *reader) run(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		c := connect(r.options, []kgo.Opt{kgo.ConsumePartitions(r.topics), kgo.ConsumeResetOffset(kgo.NoResetOffset())})
		var err error
		for err == nil {
			fetches := c.PollFetches(ctx)
			fetches.EachRecord(r.take)
			err = fetches.Err()
		}
		if c.Close(); ctx.Err() == nil {
			r.add(event{Trouble: fmt.Sprintf("reading as %s: %v", r.name, err)})
		}
	}
}

func (r *reader) take(record *kgo.Record) {
	got := read{Reader: r.name, Stream: record.Topic, Partition: record.Partition, Offset: record.Offset}
	if json.Unmarshal(record.Value, &got) != nil { // a query's result names its input's place
		got.row = row{N: -1, Secret: string(record.Value)}
	}
	r.add(event{Read: &got})
	r.topics[record.Topic][record.Partition] = kgo.NewOffset().At(record.Offset + 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	place := fmt.Sprint(got.Stream, got.Partition)
	r.last[place] = max(r.last[place], got.N)
}

// hasReached reports whether the reader has come to the last record of each partition that it is owed.
func (r *reader) hasReached(writes []*write) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(writes, func(w *write) bool {
		return owes(r.name, w.Stream, w.N) && r.last[fmt.Sprint(w.Stream, int32(w.N%partitions))] < w.N
	})
}
