package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A mark is a place in a partition that ListOffsets can find.
type mark struct {
	replica   int32
	timestamp int64
}

var (
	logStart = mark{replica: -1, timestamp: -2}
	// A new leader's high watermark can lag behind what its predecessor
	// acknowledged. ListOffsets refuses to answer until it has caught up
	// (KIP-207), which Fetch does not.
	highWatermark = mark{replica: -1, timestamp: -1}
	// The debugging replica is told of records that are not replicated yet.
	logEnd = mark{replica: -2, timestamp: -1}
)

// Partitions returns how many partitions a topic has now.
func (c *Cluster) Partitions(ctx context.Context, topic string) (int, error) {
	var l *layout
	err := c.retry(ctx, func() (err error) {
		l, err = c.locate(ctx, topic)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("cannot find the partitions of %q: %w", topic, err)
	}
	return len(l.leaders), nil
}

// Ends returns, by partition, the offset that its leader will give the next
// record. Records that are appended but not yet replicated lie before it.
func (c *Cluster) Ends(ctx context.Context, topic string) ([]int64, error) {
	partitions, err := c.Partitions(ctx, topic)
	if err != nil {
		return nil, err
	}
	ends := make([]int64, partitions)
	for p := range ends {
		err := c.atLeader(ctx, topic, int32(p), func(l leader) (err error) {
			ends[p], err = l.find(ctx, c.client, logEnd)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot find the end of %q, partition %d: %w", topic, p, err)
		}
	}
	return ends, nil
}

// Span returns where a partition's log starts and ends, as Ends counts it. It
// returns once everything before that end can be fetched.
func (c *Cluster) Span(ctx context.Context, topic string, partition int32) (start, end int64, err error) {
	end = -1
	err = c.atLeader(ctx, topic, partition, func(l leader) error {
		now, err := l.find(ctx, c.client, logEnd)
		if err != nil {
			return err
		}
		// A busy log is never fully replicated, so keep the first end, unless a
		// new leader has cut the log short of it.
		if end < 0 || now < end {
			end = now
		}
		replicated, err := l.find(ctx, c.client, highWatermark)
		if err != nil {
			return err
		}
		if replicated < end {
			return fmt.Errorf("it is replicated only to offset %d of %d", replicated, end)
		}
		start, err = l.find(ctx, c.client, logStart)
		return err
	})
	if err != nil {
		return 0, 0, fmt.Errorf("cannot find the span of %q, partition %d: %w", topic, partition, err)
	}
	return min(start, end), end, nil
}

// Fetch returns about 1 MiB of record batches as they are stored, from the one
// that holds offset on, whatever became of their transactions. The last may be
// cut short. At the end of the partition it returns nothing, at once.
func (c *Cluster) Fetch(ctx context.Context, topic string, partition int32, offset int64) ([]byte, error) {
	var batches []byte
	err := c.atLeader(ctx, topic, partition, func(l leader) error {
		p, err := l.fetch(ctx, c.client, offset, fetchBytes, 0)
		if err == nil {
			batches = p.RecordBatches
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot fetch from %q, partition %d, at offset %d: %w", topic, partition, offset, err)
	}
	return batches, nil
}

func (l leader) find(ctx context.Context, client *kgo.Client, m mark) (int64, error) {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.Timestamp = l.partition, l.epoch, m.timestamp
	req := kmsg.NewPtrListOffsetsRequest()
	req.ReplicaID, req.TimeoutMillis = m.replica, millis(silence)
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, client.Broker(l.broker))
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, errNoAnswer
	}
	answer := resp.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 && answer.Offset < 0 {
		return 0, errNoAnswer
	}
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

func (l leader) fetch(ctx context.Context, client *kgo.Client, offset int64, limit int32, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = l.partition, l.epoch, offset, limit
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch = -1, -1
	req.MinBytes, req.MaxBytes, req.MaxWaitMillis = 1, limit, millis(wait)
	req.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, TopicID: l.topicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, client.Broker(l.broker))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, errNoAnswer // as when a quota throttles the fetch
	}
	answer := &resp.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

func (l leader) produce(ctx context.Context, client *kgo.Client, batch []byte) (int64, error) {
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, millis(silence)
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: l.topic, TopicID: l.topicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: l.partition, Records: batch}},
	}}
	resp, err := req.RequestWith(ctx, client.Broker(l.broker))
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, errNoAnswer
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.BaseOffset, refusal(answer.ErrorCode, answer.ErrorMessage)
}

// refusal is the error for a code, with the broker's explanation if it gave one.
func refusal(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err == nil || message == nil || *message == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, *message)
}

func millis(d time.Duration) int32 { return int32(d.Milliseconds()) }
