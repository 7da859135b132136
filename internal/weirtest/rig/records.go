package rig

import (
	"encoding/binary"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

// Produce writes values to a topic and waits until they are stored.
func (r *Rig) Produce(c *kgo.Client, topic string, values ...string) {
	r.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, v := range values {
		records[i] = &kgo.Record{Topic: topic, Value: []byte(v)}
	}
	r.Must(c.ProduceSync(r.Context(), records...).FirstErr())
}

// Flush writes records together, through a producer that has kgo.ManualFlushing.
func (r *Rig) Flush(producer *kgo.Client, records ...*kgo.Record) {
	r.t.Helper()
	sent := kgo.AbortingFirstErrPromise(producer)
	for _, rec := range records {
		producer.Produce(r.t.Context(), rec, sent.Promise())
	}
	r.Must(producer.Flush(r.Context()))
	r.Must(sent.Err())
}

// Poll returns a consumer's next n records, or more if they arrive together, and
// what it had if an error came first.
func (r *Rig) Poll(c *kgo.Client, n int) (records []*kgo.Record, err error) {
	for ctx := r.Context(); len(records) < n && err == nil; {
		fetches := c.PollFetches(ctx)
		records, err = append(records, fetches.Records()...), fetches.Err()
	}
	return records, err
}

// Read returns at least the first n records that the user sees of a topic.
func (u *User) Read(topic string, n int, opts ...kgo.Opt) []*kgo.Record {
	u.rig.t.Helper()
	c := u.Client(append([]kgo.Opt{kgo.ConsumeTopics(topic)}, opts...)...)
	defer c.Close()
	records, err := u.rig.Poll(c, n)
	if err != nil {
		u.rig.t.Fatalf("%s read %d of %d records: %v", u.Name, len(records), n, err)
	}
	return records
}

// Values returns the records' values.
func Values(records []*kgo.Record) []string {
	values := make([]string, len(records))
	for i, r := range records {
		values[i] = string(r.Value)
	}
	return values
}

// Header returns the value of a record's last header of that name, or "".
func Header(r *kgo.Record, name string) (value string) {
	for _, h := range r.Headers {
		if h.Key == name {
			value = string(h.Value)
		}
	}
	return value
}

// Records makes records of values, stamped now.
func Records(values ...string) []record.Record {
	records := make([]record.Record, len(values))
	for i, v := range values {
		records[i] = record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(v)}
	}
	return records
}

// Batch encodes records as a producer that is not idempotent would.
func Batch(records []record.Record) []byte {
	return wire.AppendProduced(nil, wire.NoProducer, wire.Uncompressed, records)
}

// Encode gives a batch its length and checksum, with none of Weir's code.
func Encode(b *kmsg.RecordBatch) []byte {
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// Signed encodes records as a signed batch for partition 0, leaving them as they were.
func Signed(t testing.TB, signer *run.Signer, topic string, records []record.Record) ([]byte, *run.Attempt) {
	t.Helper()
	records = append([]record.Record{}, records...)
	attempt, err := signer.Sign(topic, run.Place{Producer: wire.NoProducer}, records)
	if err != nil {
		t.Fatal(err)
	}
	return Batch(records), attempt
}

// Leader asks the brokers themselves which of them leads a partition, and for the topic's id.
func (r *Rig) Leader(topic string, partition int32) (broker int, topicID [16]byte) {
	r.t.Helper()
	c := r.Direct()
	defer c.Close()
	for ctx := r.Context(); ; time.Sleep(20 * time.Millisecond) {
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, c)
		r.Must(err)
		t := resp.Topics[0]
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil && !kerr.IsRetriable(err) {
			r.t.Fatalf("no leader for %s: %v", topic, err)
		}
		for _, p := range t.Partitions {
			if p.Partition == partition && p.Leader >= 0 {
				return int(p.Leader), t.TopicID
			}
		}
	}
}

// Send produces a batch exactly as it is, once, and returns the partition's answer.
func (r *Rig) Send(c *kgo.Client, topic string, partition int32, batch []byte) kmsg.ProduceResponseTopicPartition {
	r.t.Helper()
	return r.Sender(c, topic, partition)(batch)
}

// Sender is Send for many batches, while the partition keeps its leader.
func (r *Rig) Sender(c *kgo.Client, topic string, partition int32) func(batch []byte) kmsg.ProduceResponseTopicPartition {
	r.t.Helper()
	leader, id := r.Leader(topic, partition)
	return func(batch []byte) kmsg.ProduceResponseTopicPartition {
		r.t.Helper()
		req := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, TopicID: id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
		}}}
		resp, err := req.RequestWith(r.Context(), c.Broker(leader))
		r.Must(err)
		return resp.Topics[0].Partitions[0]
	}
}

// ShareFromTheBeginning has a share group start at the oldest records.
func (r *Rig) ShareFromTheBeginning(group string) {
	r.t.Helper()
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	resp, err := req.RequestWith(r.Context(), r.Admin.Client())
	r.Must(err)
	r.Must(kerr.ErrorForCode(resp.Resources[0].ErrorCode))
}
