package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	readCommitted = 1
	// requestBytes bounds what one broker answers at once.
	requestBytes = 16 << 20
)

// FetchCommitted answers each fetch with what its partition has now. It neither waits nor tries again.
func (c *Cluster) FetchCommitted(ctx context.Context, fetches []*wire.Fetch) {
	type place struct {
		topic     string
		partition int32
	}
	type request struct{ broker, round int } // a request can name a partition only once
	rounds, requests := map[place]int{}, map[request][]fetchAt{}
	for _, f := range fetches {
		l, err := c.leaderOf(ctx, f.Topic, f.Partition)
		if err == nil && f.TopicID != (record.ID{}) && l.topicID != (record.ID{}) && l.topicID != f.TopicID {
			err = errors.New("the topic was made again around Weir")
		}
		if f.Start = f.Offset; err == nil && f.Offset == wire.Earliest {
			f.Start, err = l.find(ctx, c.client, logStart)
		}
		if f.Err = err; err == nil {
			r := request{l.broker, rounds[place{f.Topic, f.Partition}]}
			rounds[place{f.Topic, f.Partition}]++
			requests[r] = append(requests[r], fetchAt{f, l})
		}
	}
	var asking sync.WaitGroup
	for r, parts := range requests {
		asking.Go(func() { c.fetchFrom(ctx, r.broker, parts) })
	}
	asking.Wait()
	for _, f := range fetches {
		if f.Err != nil {
			c.forget(f.Topic)
			f.Err = fmt.Errorf("cannot fetch from %q, partition %d: %w", f.Topic, f.Partition, f.Err)
		}
	}
}

type fetchAt struct {
	*wire.Fetch
	leader leader
}

func (c *Cluster) fetchFrom(ctx context.Context, broker int, parts []fetchAt) {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.IsolationLevel, req.MaxBytes = -1, -1, readCommitted, requestBytes
	places := map[string]int{}
	for _, f := range parts {
		if _, listed := places[f.Topic]; !listed {
			places[f.Topic], req.Topics = len(req.Topics), append(req.Topics, kmsg.FetchRequestTopic{Topic: f.Topic, TopicID: f.leader.topicID})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = f.Partition, f.leader.epoch, f.Start, f.Limit
		topic := &req.Topics[places[f.Topic]]
		topic.Partitions = append(topic.Partitions, p)
	}
	resp, err := req.RequestWith(ctx, c.client.Broker(broker))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	type place struct {
		topic     string
		id        record.ID
		partition int32
	}
	answers := map[place]*kmsg.FetchResponseTopicPartition{}
	for i := 0; err == nil && i < len(resp.Topics); i++ {
		t := &resp.Topics[i]
		for j := range t.Partitions {
			answers[place{t.Topic, record.ID{}, t.Partitions[j].Partition}] = &t.Partitions[j]
			answers[place{"", t.TopicID, t.Partitions[j].Partition}] = &t.Partitions[j]
		}
	}
	for _, f := range parts {
		key := place{f.Topic, record.ID{}, f.Partition}
		if err == nil && resp.Version >= 13 { // from which topics go by their ids
			key = place{"", f.leader.topicID, f.Partition}
		}
		if f.Err = err; err == nil {
			f.Err = c.takeAnswer(ctx, f, answers[key])
		}
	}
}

func (c *Cluster) takeAnswer(ctx context.Context, f fetchAt, p *kmsg.FetchResponseTopicPartition) error {
	if p == nil {
		return errNoAnswer
	}
	err := kerr.ErrorForCode(p.ErrorCode)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		if start, failed := f.leader.find(ctx, c.client, logStart); failed == nil && start > f.Start {
			f.Start, f.End = start, start+1 // the next fetch learns the true end
			return nil
		}
	}
	f.Batches, f.End = p.RecordBatches, p.LastStableOffset
	for _, a := range p.AbortedTransactions {
		f.Aborted = append(f.Aborted, wire.Aborted{Producer: a.ProducerID, FirstOffset: a.FirstOffset})
	}
	return err
}

// ReadCommitted visits the committed entries of a compacted partition, from an offset up to end,
// and returns the offset to go on from. It waits for a transaction before end to be settled. If end
// is negative it stops at the first that is not.
func (c *Cluster) ReadCommitted(ctx context.Context, topic string, partition int32, from, end int64, visit func(record.Entry) error) (int64, error) {
	inflate, _ := c.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	for reached := from == end; !reached; {
		var records []*kgo.Record
		next := from
		err := c.retry(ctx, func() error {
			f := &wire.Fetch{Topic: topic, Partition: partition, Offset: from, Limit: 4 * fetchBytes}
			if c.FetchCommitted(ctx, []*wire.Fetch{f}); f.Err != nil {
				return f.Err
			}
			if end < 0 {
				end = f.End
			}
			answer := kmsg.FetchResponseTopicPartition{Partition: partition, RecordBatches: f.Batches}
			for _, a := range f.Aborted {
				answer.AbortedTransactions = append(answer.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.FirstOffset})
			}
			options := kgo.ProcessFetchPartitionOpts{Offset: f.Start, IsolationLevel: kgo.ReadCommitted(), Topic: topic, Partition: partition}
			var got kgo.FetchPartition
			if got, next = kgo.ProcessFetchPartition(options, &answer, inflate, nil); len(f.Batches) == 0 && f.Start == from {
				next = max(next, f.End) // the rest was compacted away
			}
			if records = got.Records; got.Err == nil && next == from && from < end {
				return errors.New("a transaction is still open there")
			}
			return got.Err
		})
		if err != nil {
			return from, fmt.Errorf("cannot read %q, partition %d: %w", topic, partition, err)
		}
		for _, r := range records {
			if err := visit(record.Entry{Offset: r.Offset, Key: r.Key, Value: r.Value}); err != nil {
				return r.Offset, err
			}
		}
		from, reached = next, next >= end
	}
	return from, nil
}

const (
	// transactionTimeout leaves time to store a large state. A writer's successor does not wait for it.
	transactionTimeout = 5 * time.Minute
	transactionBatch   = 6 << 20
	transactionBuffer  = 32 << 20
)

// Transactor fences off every earlier writer of that id, and settles what it left open.
func (c *Cluster) Transactor(ctx context.Context, id string) (wire.Transactor, error) {
	client, err := c.newClient(
		kgo.WithContext(ctx), kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout), kgo.RecordDeliveryTimeout(patience),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(transactionBatch), kgo.MaxBufferedBytes(transactionBuffer), kgo.MaxBufferedRecords(1<<20),
		kgo.MetadataMinAge(10*firstRetry),
	)
	if err != nil {
		return nil, err
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("cannot write as the transactional id %q: %w", id, err)
	}
	return &transactor{client: client}, nil
}

// lastingRefusals come of a topic's settings, or of the broker's rules for it.
var lastingRefusals = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.TopicAuthorizationFailed, kerr.PolicyViolation,
}

type transactor struct {
	client *kgo.Client
	open   bool

	mu     sync.Mutex
	failed error
}

func (t *transactor) Send(ctx context.Context, d *wire.Delivery) error {
	if !t.open {
		if err := t.client.BeginTransaction(); err != nil {
			return err
		}
		t.open = true
	}
	for i := range d.Records {
		t.client.Produce(ctx, produced(d.Topic, d.Partition, &d.Records[i]), func(r *kgo.Record, err error) {
			t.mu.Lock()
			defer t.mu.Unlock()
			if slices.ContainsFunc(lastingRefusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
				d.Refusal.Store(new(err))
			}
			if err != nil && t.failed == nil {
				t.failed = fmt.Errorf("cannot write to %q: %w", d.Topic, err)
			} else if i == 0 {
				d.Offset = r.Offset
			}
		})
	}
	return t.failure()
}

func (t *transactor) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed
}

func (t *transactor) Commit(ctx context.Context) error {
	if err := errors.Join(t.client.Flush(ctx), t.failure()); err != nil || !t.open {
		return err
	}
	t.open = false
	// kgo would ask until a broker answers, and nobody would hear of the outage. The next writer learns the outcome.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return t.client.EndTransaction(ctx, kgo.TryCommit)
}

func (t *transactor) Close() { t.client.Close() }
