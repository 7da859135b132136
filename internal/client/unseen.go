package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// passUnseen moves each open place over offsets that hold nothing to deliver.
//
// kgo passes them without a word: batches that compaction emptied, aborted
// records whose marker lies beyond the end, and what retention has removed. If
// a partition ends in those, no record ever shows that the end was reached. So
// when kgo falls quiet, this fetches from the same place and sees for itself.
func (c *consumer) passUnseen(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	layout, err := c.gateway.describe(ctx)
	if err != nil {
		return err
	}
	for _, partition := range layout.Partitions {
		for at := c.places.get(partition.Partition); at.open(); at = c.places.get(partition.Partition) {
			next, err := c.gateway.nextVisible(ctx, layout.TopicID, partition, at.next)
			if err != nil {
				return err
			}
			if next <= at.next {
				break
			}
			c.places.advance(partition.Partition, next)
		}
	}
	return nil
}

// nextVisible returns how far one fetch shows that there is nothing to deliver.
func (g *gateway) nextVisible(ctx context.Context, id [16]byte, p kmsg.MetadataResponseTopicPartition, from int64) (int64, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Partition, from, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes = 1, maxFetchBytes // read committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: g.topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, g.Broker(int(p.Leader)))
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return from, kerr.ErrorForCode(response.ErrorCode)
	}
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: g.topic, Partition: p.Partition},
		&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	switch {
	case len(fetched.Records) > 0:
		return fetched.Records[0].Offset, nil
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
		return g.firstOffset(ctx, p.Partition)
	}
	return next, fetched.Err
}

func (g *gateway) firstOffset(ctx context.Context, partition int32) (int64, error) {
	starts, err := kadm.NewClient(g.Client).ListStartOffsets(ctx, g.topic)
	return starts[g.topic][partition].Offset, cmp.Or(err, starts.Error())
}
