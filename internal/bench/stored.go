package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

const (
	storedFetch = 2 << 20
	maxInflated = 64 << 20
)

// A stored is a stretch of partition 0, as its leader holds it.
type stored struct {
	bytes, records int
	clear          bool // some record shows the mark
}

func (s stored) perRecord() float64 { return float64(s.bytes) / float64(max(s.records, 1)) }

// readStored reads whole batches, around any proxy, from an offset to the end or until it has limit bytes.
func (in *installation) readStored(ctx context.Context, topic string, offset int64, limit int, mark []byte) (s stored, err error) {
	metadata, err := describe(ctx, in.cluster.Client(), topic)
	if err != nil {
		return s, err
	}
	if len(metadata.Topics) != 1 {
		return s, kerr.UnknownTopicOrPartition
	}
	layout, leader := metadata.Topics[0], in.cluster.Client().Broker(-1)
	for _, partition := range layout.Partitions {
		if partition.Partition == 0 {
			leader = in.cluster.Client().Broker(int(partition.Leader))
		}
	}
	var decoder wire.Decoder
	for s.bytes < limit {
		fetched, err := fetchStored(ctx, leader, topic, layout.TopicID, offset)
		if err != nil {
			return s, fmt.Errorf("cannot read what the broker stored: %w", err)
		}
		if offset >= fetched.HighWatermark {
			break
		}
		for batch, rest, err := wire.CutBatch(fetched.RecordBatches); !errors.Is(err, wire.ErrPartial); batch, rest, err = wire.CutBatch(rest) {
			if err != nil {
				return s, err
			}
			records, err := decoder.Decode(&batch, maxInflated)
			if err != nil {
				return s, err
			}
			for _, r := range records {
				s.clear = s.clear || bytes.Contains(r.Value, mark)
			}
			s.bytes, s.records, offset = s.bytes+len(batch.Raw), s.records+len(records), batch.NextOffset()
		}
	}
	return s, nil
}

// describe is never cached, since a peer's topic keeps its name from trial to trial.
func describe(ctx context.Context, client kmsg.Requestor, topic string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	return request.RequestWith(ctx, client)
}

func fetchStored(ctx context.Context, leader kmsg.Requestor, topic string, id [16]byte, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, storedFetch
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errors.New("the answer is not for the partition that was asked for")
	}
	fetched := &response.Topics[0].Partitions[0]
	return fetched, kerr.ErrorForCode(fetched.ErrorCode)
}

// check holds an arm to what it claims. That clear records are found shows that the search works.
func (s stored) check(a *arm) error {
	switch {
	case a.encrypts && s.clear:
		return errors.New("it should encrypt, but the broker holds plaintext")
	case !a.encrypts && !s.clear:
		return errors.New("it should not encrypt, but the broker does not hold the records as they were sent")
	}
	return nil
}
