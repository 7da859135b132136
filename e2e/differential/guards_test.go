package differential

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// These are writes that Weir refuses although a broker might store them.

func batchOf(value []byte) *kmsg.RecordBatch {
	r := kmsg.Record{Value: value}
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	return &kmsg.RecordBatch{Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: r.AppendTo(nil)}
}

// produceToEach sends a batch to each of a topic's first partitions, in one request.
func produceToEach(r *rig.Rig, c *kgo.Client, transaction *string, topic string, partitions int32, batch []byte) (codes []int16) {
	_, id := r.Leader(topic, 0)
	req := &kmsg.ProduceRequest{TransactionID: transaction, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: id}}}
	for partition := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: batch})
	}
	resp, err := req.RequestWith(r.Context(), c.SeedBrokers()[0])
	r.Must(err)
	for _, p := range resp.Topics[0].Partitions {
		codes = append(codes, p.ErrorCode)
	}
	return codes
}

func TestOneRequestIsInflatedOnlySoFar(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, embeddedBroker(t))
	notes := r.Stream("notes", api.Settings{Seal: "none", Partitions: 5})
	batch := rig.Encode(compress(batchOf(make([]byte, 30<<20)), kgo.ZstdCompression()))
	tooLarge := kerr.MessageTooLarge.Code
	if got := produceToEach(r, r.Admin.Client(), nil, notes, 5, batch); !slices.Equal(got, []int16{0, 0, 0, tooLarge, tooLarge}) {
		t.Errorf("five batches of 30 MiB got the codes %v", got)
	}
}

func TestProducerIDServesOnlyItsUserOrItsTransactionalID(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, embeddedBroker(t))
	notes := r.Stream("notes", api.Settings{})
	alice, bob := r.User("alice", "write stream:"+notes).Client(), r.User("bob", "write stream:"+notes).Client()
	hers, his := new(r.Name("alice")), new(r.Name("bob"))
	for _, given := range []*string{nil, hers} {
		req := &kmsg.InitProducerIDRequest{TransactionalID: given, TransactionTimeoutMillis: timeout, ProducerID: -1, ProducerEpoch: -1}
		id, err := req.RequestWith(r.Context(), alice)
		r.Must(err)
		send := func(c *kgo.Client, transaction *string) int16 {
			b := batchOf([]byte("x"))
			if b.ProducerID, b.ProducerEpoch, b.FirstSequence = id.ProducerID, id.ProducerEpoch, 0; transaction != nil {
				b.Attributes = transactional
			}
			return produceToEach(r, c, transaction, notes, 1, rig.Encode(b))[0]
		}
		denied := kerr.TopicAuthorizationFailed.Code
		if got := []int16{send(bob, nil), send(bob, his), send(alice, given)}; !slices.Equal(got, []int16{denied, denied, 0}) {
			t.Errorf("with the transactional id %s, the codes are %v", describe(given), got)
		}
	}
}
