package differential

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// epoch is when the records are stamped: after all that the broker stamps itself.
var epoch = time.Now().Add(30 * time.Minute).UnixMilli()

const (
	transactional = 0x10
	control       = 0x20
)

type producer struct {
	id          int64
	epoch       int16
	transaction *string
	sequences   map[string]int32 // nil until it has an id
	last        func()           // sends its last batch again
}

func (s *side) bytes() []byte {
	return pick(s, nil, []byte{}, []byte("k"), fmt.Append(nil, s.Uint64()), []byte{0, 1, 0xff}, bytes.Repeat([]byte("ab"), s.IntN(40)))
}

// uncompressed builds a batch with none of Weir's code.
func (s *side) uncompressed() *kmsg.RecordBatch {
	b := &kmsg.RecordBatch{Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1 + s.Int32N(4)}
	b.FirstTimestamp, b.LastOffsetDelta = epoch+s.Int64N(1000), b.NumRecords-1
	for i := range b.NumRecords {
		r := kmsg.Record{OffsetDelta: i, TimestampDelta64: int64(min(i, 1)) * (s.Int64N(100) - 20), Key: s.bytes(), Value: s.bytes()}
		for range s.IntN(4) {
			r.Headers = append(r.Headers, kmsg.Header{Key: pick(s, "h", "h", "", "trace"), Value: s.bytes()})
		}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records, b.MaxTimestamp = r.AppendTo(b.Records), max(b.MaxTimestamp, b.FirstTimestamp+r.TimestampDelta64)
	}
	return b
}

func compress(b *kmsg.RecordBatch, codec kgo.CompressionCodec) *kmsg.RecordBatch {
	if compressor, _ := kgo.DefaultCompressor(codec); compressor != nil {
		compressed, kind := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = compressed, int16(kind)
	}
	return b
}

func (s *side) batch() *kmsg.RecordBatch {
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression()}
	if s.version(kmsg.Produce) >= 7 {
		codecs = append(codecs, kgo.ZstdCompression())
	}
	return compress(s.uncompressed(), pick(s, codecs...))
}

func (s *side) produce(t *topic, partition int32, transaction *string, batch []byte) (stored bool) {
	got := ask(s, &kmsg.ProduceRequest{TransactionID: transaction, Acks: -1, TimeoutMillis: timeout, Topics: []kmsg.ProduceRequestTopic{{
		Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}}).Topics[0].Partitions[0]
	s.exchanges[len(s.exchanges)-1].request += fmt.Sprintf(" with the batch %x", batch)
	if got.ErrorCode == 0 {
		t.ends[partition] = max(t.ends[partition], got.BaseOffset+1)
	}
	return got.ErrorCode == 0
}

func (s *side) producePlainly() {
	t, partition := s.partition()
	s.produce(t, partition, nil, rig.Encode(s.batch()))
}

func (s *side) produceMalformed() {
	t, partition := s.existingPartition()
	b := s.batch()
	raw := rig.Encode(b)
	faults := []func(){
		func() { raw[len(raw)-1]++ },
	}
	if s.onKafka { // the embedded broker stores these, or has its own codes for them
		faults = append(faults,
			func() { b.LastOffsetDelta++; raw = rig.Encode(b) },
			func() { b.NumRecords++; b.LastOffsetDelta++; raw = rig.Encode(b) },
			func() { b.NumRecords, b.LastOffsetDelta = 0, -1; raw = rig.Encode(b) },
			func() { b.FirstOffset = 5; raw = rig.Encode(b) },
			func() { b.Attributes |= control; raw = rig.Encode(b) },
			func() { raw = append(raw, raw...) },
			func() { raw = raw[:len(raw)-1] },
			func() { raw = []byte{} },
			func() { raw = rig.Encode(compress(s.uncompressed(), kgo.ZstdCompression())) }, // too new for some versions
		)
	}
	pick(s, faults...)()
	s.produce(t, partition, nil, raw)
}

func (s *side) producer(i int) *producer {
	p := &s.producers[i]
	if p.sequences != nil {
		return p
	}
	if i > 0 {
		p.transaction = new(fmt.Sprint(s.prefix, "txn", i))
	}
	got := ask(s, &kmsg.InitProducerIDRequest{TransactionalID: p.transaction, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1})
	p.id, p.epoch, p.sequences = got.ProducerID, got.ProducerEpoch, map[string]int32{}
	return p
}

// restartProducer fences the old one, and aborts its transaction.
func (s *side) restartProducer() {
	i := s.IntN(len(s.producers))
	s.producers[i].sequences = nil
	s.producer(i)
}

func (s *side) produceInSequence() {
	p := s.producer(0)
	if p.last != nil && s.IntN(5) == 0 {
		p.last()
		return
	}
	t, partition := s.partition()
	s.produceAs(p, t, partition)
}

func (s *side) produceInTransaction() {
	p := s.producer(1 + s.IntN(2))
	t, partition := s.partition()
	if s.version(kmsg.Produce) < 12 { // later ones add their partitions themselves
		ask(s, &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: *p.transaction, ProducerID: p.id, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: []int32{partition}}},
		})
	}
	s.produceAs(p, t, partition)
}

func (s *side) produceAs(p *producer, t *topic, partition int32) {
	b, place := s.batch(), fmt.Sprintf("%p/%d", t, partition)
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, p.sequences[place]
	if s.rarely() {
		b.FirstSequence += 3
	} else if s.rarely() && p.epoch > 0 {
		b.ProducerEpoch--
	}
	if p.transaction != nil {
		b.Attributes |= transactional
	}
	if s.produce(t, partition, p.transaction, rig.Encode(b)) {
		p.sequences[place] = b.FirstSequence + b.NumRecords
		p.last = func() { s.produce(t, partition, p.transaction, rig.Encode(b)) }
	}
}

func (s *side) endTransaction() {
	p := s.producer(1 + s.IntN(2))
	got := ask(s, &kmsg.EndTxnRequest{TransactionalID: *p.transaction, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: s.IntN(2) == 0})
	if got.ErrorCode == 0 && got.Version >= 5 {
		p.id, p.epoch, p.sequences = got.ProducerID, got.ProducerEpoch, map[string]int32{}
	}
	s.referee.awaitMarkers(*p.transaction)
}

func (s *side) offset(t *topic, partition int32) int64 {
	if s.rarely() {
		return pick[int64](s, -5, 1<<40)
	}
	return s.Int64N(t.ends[partition] + 3)
}

func (s *side) fetch() {
	t, partition := s.partition()
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, s.offset(t, partition), 1<<20
	if s.rarely() {
		p.CurrentLeaderEpoch = pick[int32](s, 0, 5)
	}
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.SessionEpoch = pick[int8](s, 0, 1), -1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	resp := ask(s, req)
	if len(errorCodes(resp)) > 0 {
		return
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: p.FetchOffset, IsolationLevel: kgo.ReadUncommitted()}
	if req.IsolationLevel == 1 {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	got, next := kgo.ProcessFetchPartition(options, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	request := s.exchanges[len(s.exchanges)-1].request
	s.note(request, fmt.Sprintf("%d records up to offset %d, %v", len(got.Records), next, got.Err))
	for _, r := range got.Records {
		s.note(request, s.describeRecord(r))
		s.recordsRead++
	}
}

func (s *side) describeRecord(r *kgo.Record) string {
	if s.plant(r); s.sealed {
		n := len(r.Headers) - 2
		if n < 0 || r.Headers[n].Key != "weir-source" || string(r.Headers[n].Value) != "admin" || r.Headers[n+1].Key != "weir-op" {
			return fmt.Sprintf("no provenance in %q", r.Headers)
		}
		r.Headers = slices.Delete(r.Headers, n, n+2)
	}
	var headers strings.Builder
	for _, h := range r.Headers {
		fmt.Fprintf(&headers, " %q=%s", h.Key, describeBytes(h.Value))
	}
	return fmt.Sprintf("offset %d at %d (type %d), epochs %d and %d, transactional %t: %s=%s%s", r.Offset, r.Timestamp.UnixMilli(), r.Attrs.TimestampType(),
		r.LeaderEpoch, r.ProducerEpoch, r.Attrs.IsTransactional(), describeBytes(r.Key), describeBytes(r.Value), &headers)
}

func (s *side) listOffsets() {
	t, partition := s.partition()
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.Timestamp = partition, pick(s, -1, -2, -3, epoch+s.Int64N(1200))
	ask(s, &kmsg.ListOffsetsRequest{
		ReplicaID: -1, IsolationLevel: pick[int8](s, 0, 1), TimeoutMillis: timeout,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}},
	})
}

func (s *side) deleteRecords() {
	t, partition := s.partition()
	ask(s, &kmsg.DeleteRecordsRequest{TimeoutMillis: timeout, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: s.offset(t, partition) / 2}},
	}}})
}
