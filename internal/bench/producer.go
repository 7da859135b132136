package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// window is how many batches a producer keeps unanswered: the five that Kafka lets it
// have in flight, and some that are ready to follow.
const window = 8

// A producer sends a sample's values to its partitions.
type producer struct {
	*kgo.Client
	load
	own  []int32
	next int // index into the sample

	sent, visible  []tally // by partition; visible is what the filter passes
	batches, bytes atomic.Int64
	failure        atomic.Pointer[error]
}

func (l load) producerOptions(topic string) []kgo.Opt {
	return []kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(l.linger),
		kgo.ProducerBatchMaxBytes(int32(l.Batch)), kgo.ProducerBatchCompression(codecs[l.compression]),
		kgo.MaxBufferedRecords(1 << 30), // callers bound it, more cheaply
	}
}

// connectProducers has each producer write one record to each of its partitions, so that
// handshakes, logins and the making of a key are over before anything is measured.
func (l load) connectProducers(ctx context.Context, a *arm, topic string) (producers []*producer, err error) {
	for i := 0; i < l.clients && err == nil; i++ {
		p := &producer{load: l, own: l.partitionsOf(i), next: i * len(l.sample.values) / l.clients &^ 1}
		p.sent, p.visible = make([]tally, l.partitions), make([]tally, l.partitions)
		if p.Client, err = newClient(a.produce, append(l.producerOptions(topic), kgo.WithHooks(p))...); err == nil {
			producers = append(producers, p)
		}
	}
	if err == nil {
		err = each(ctx, producers, func(ctx context.Context, p *producer) error {
			for _, partition := range p.own {
				p.send(new(kgo.Record), partition, time.Now(), p.answered)
			}
			return p.finish(ctx)
		})
	}
	if err != nil {
		closeAll(producers)
		return nil, err
	}
	return producers, nil
}

// OnProduceBatchWritten counts the batches that are not connectProducers'.
func (p *producer) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.ProduceBatchMetrics) {
	if m.NumRecords > 1 || p.perBatch() == 1 {
		p.batches.Add(1)
		p.bytes.Add(int64(m.UncompressedBytes))
	}
}

func (p *producer) send(r *kgo.Record, partition int32, now time.Time, promise func(*kgo.Record, error)) {
	*r = kgo.Record{Value: p.sample.values[p.next], Partition: partition, Timestamp: now}
	p.sent[partition].add(p.next)
	if p.sample.masked[p.next] != nil {
		p.visible[partition].add(p.next)
	}
	if p.next++; p.next == len(p.sample.values) {
		p.next = 0
	}
	p.Produce(context.Background(), r, promise)
}

func (p *producer) answered(_ *kgo.Record, err error) {
	if err != nil {
		failure := fmt.Errorf("a record was refused: %w", err)
		p.failure.CompareAndSwap(nil, &failure)
	}
}

// finish waits until all that was sent has been stored.
func (p *producer) finish(ctx context.Context) error {
	err := p.Flush(ctx)
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// flood sends as fast as it is answered, a batch's worth to one partition after another.
// It stops after count records, or at the deadline if there is one.
func (p *producer) flood(ctx context.Context, count int, deadline time.Time) error {
	type chunk struct {
		records []kgo.Record
		done    func(*kgo.Record, error)
	}
	free := make(chan *chunk, window+2*(len(p.own)-1))
	for range cap(free) {
		c := &chunk{records: make([]kgo.Record, p.perBatch())}
		c.done = func(r *kgo.Record, err error) { p.answered(r, err); free <- c }
		free <- c
	}
	answered := p.answered
	for turn := 0; count > 0 && p.failure.Load() == nil; turn++ {
		var c *chunk
		select {
		case c = <-free:
		case <-ctx.Done():
			return ctx.Err()
		}
		now, partition, last := time.Now(), p.own[turn%len(p.own)], min(len(c.records), count)-1
		for i := range last {
			p.send(&c.records[i], partition, now, answered)
		}
		p.send(&c.records[last], partition, now, c.done) // a partition's answers come in order
		if count -= last + 1; !deadline.IsZero() && now.After(deadline) {
			break
		}
	}
	return p.finish(ctx)
}

// floodAll runs the producers for the load's time or bytes, and returns how many records that was.
func (l load) floodAll(ctx context.Context, producers []*producer) (records int, err error) {
	before, deadline := sentBy(producers), time.Now().Add(l.time)
	err = each(ctx, producers, func(ctx context.Context, p *producer) error {
		return p.flood(ctx, max(l.bytes/l.Record/l.clients, 2), deadline)
	})
	return sentBy(producers) - before, err
}

func sentBy(producers []*producer) (records int) {
	for _, p := range producers {
		for _, t := range p.sent {
			records += t.records
		}
	}
	return records
}

// meanBatch is the bytes of records in a batch, before compression.
func meanBatch(producers []*producer) float64 {
	var batches, bytes int64
	for _, p := range producers {
		batches, bytes = batches+p.batches.Load(), bytes+p.bytes.Load()
	}
	return float64(bytes) / float64(max(batches, 1))
}
