package rig

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

// Stored returns at least a topic's first n records, as its brokers hold them.
func (r *Rig) Stored(topic string, n int) []*kgo.Record {
	r.t.Helper()
	direct := r.Direct(kgo.ConsumeTopics(topic))
	defer direct.Close()
	records, err := r.Poll(direct, n)
	r.Must(err)
	return records
}

// StoredBatches returns all that the brokers hold of a partition that has lost no records.
func (r *Rig) StoredBatches(topic string, partition int32) (batches []wire.Batch) {
	r.t.Helper()
	direct := r.Direct()
	defer direct.Close()
	leader, id := r.Leader(topic, partition)
	from := kmsg.NewFetchRequestTopicPartition()
	from.Partition, from.PartitionMaxBytes = partition, 8<<20
	for {
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{from}}}
		resp, err := req.RequestWith(r.Context(), direct.Broker(leader))
		r.Must(err)
		answer := resp.Topics[0].Partitions[0]
		r.Must(kerr.ErrorForCode(answer.ErrorCode))
		for rest := answer.RecordBatches; len(rest) > 0; {
			var batch wire.Batch
			if batch, rest, err = wire.CutBatch(rest); errors.Is(err, wire.ErrPartial) {
				break
			}
			r.Must(err)
			batches, from.FetchOffset = append(batches, batch), batch.NextOffset()
		}
		if from.FetchOffset >= answer.HighWatermark {
			return batches
		}
	}
}

// Plant writes records to their partitions of a topic, around Weir and one to a batch.
func (r *Rig) Plant(topic string, records ...*kgo.Record) {
	r.t.Helper()
	direct := r.Direct(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer direct.Close()
	for _, s := range records {
		r.Must(direct.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Partition: s.Partition, Key: s.Key, Value: s.Value, Headers: s.Headers}).FirstErr())
	}
}
