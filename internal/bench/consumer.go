package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A consumer reads its partitions from their start, and checks every value.
type consumer struct {
	*kgo.Client
	topic    string
	own      []int32
	filtered bool
	expected [][]byte
	got      tally
}

// connectConsumers logs each consumer in on every connection that it will use.
func (l load) connectConsumers(ctx context.Context, a *arm, topic string) (consumers []*consumer, err error) {
	for i := 0; i < l.clients && err == nil; i++ {
		c := &consumer{topic: topic, own: l.partitionsOf(i), filtered: a.name == Filtered, expected: l.sample.values}
		if c.filtered {
			c.expected = l.sample.masked
		}
		if c.Client, err = newClient(a.consume, kgo.WithPools(new(recordPool))); err == nil {
			consumers = append(consumers, c)
		}
	}
	if err == nil {
		err = each(ctx, consumers, func(ctx context.Context, c *consumer) error { return c.connect(ctx) })
	}
	if err != nil {
		closeAll(consumers)
		return nil, err
	}
	return consumers, nil
}

func (c *consumer) connect(ctx context.Context) error {
	metadata, err := describe(ctx, c, c.topic)
	if err != nil {
		return err
	}
	for _, broker := range metadata.Brokers {
		// franz-go has one connection to a broker for fetches, and another for metadata and offsets.
		direct := c.Broker(int(broker.NodeID))
		if _, err := direct.Request(ctx, kmsg.NewPtrFetchRequest()); err != nil {
			return err
		}
		if _, err := describe(ctx, direct, c.topic); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) start() { c.AddConsumePartitions(fromStart(c.topic, c.own...)) }

func fromStart(topic string, partitions ...int32) map[string]map[int32]kgo.Offset {
	offsets := map[int32]kgo.Offset{}
	for _, partition := range partitions {
		offsets[partition] = kgo.NewOffset().At(0)
	}
	return map[string]map[int32]kgo.Offset{topic: offsets}
}

// poll takes what has arrived.
func (c *consumer) poll(ctx context.Context) error {
	fetches := c.PollFetches(ctx)
	err := fetches.Err()
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for _, r := range p.Records {
			index := identify(r.Value, c.expected)
			if index < 0 {
				err = fmt.Errorf("the record at offset %d of partition %d is not what was expected", r.Offset, r.Partition)
				return
			}
			c.got.add(index)
			r.Recycle()
		}
	})
	return err
}

func (c *consumer) readUpTo(ctx context.Context, records int) error {
	for c.got.records < records {
		if err := c.poll(ctx); err != nil {
			return fmt.Errorf("after %d of %d records: %w", c.got.records, records, err)
		}
	}
	return nil
}

// due is what the producers sent to the consumer's partitions, and what it is to get of that.
func (c *consumer) due(producers []*producer) (sent, due tally) {
	var visible tally
	for _, p := range producers {
		for _, partition := range c.own {
			sent, visible = sent.plus(p.sent[partition]), visible.plus(p.visible[partition])
		}
	}
	if c.filtered {
		return sent, visible
	}
	return sent, sent
}

var errOtherRecords = errors.New("a consumer got other records than were sent")

// readAll reads what producers that have finished sent, and checks that it was just that.
func (c *consumer) readAll(ctx context.Context, producers []*producer) error {
	_, due := c.due(producers)
	err := c.readUpTo(ctx, due.records)
	if err == nil && c.got != due {
		return errOtherRecords
	}
	return err
}
