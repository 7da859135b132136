package fetch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// Basic sees the records whose value says "show".
const policy = `package weir

restricted if input.principal.name == "basic"

visible if input.record.value.show == true
`

// A fixture is a sealed stream with a user who writes and reads all of it, and one who is filtered.
type fixture struct {
	*rig.Rig
	t            *testing.T
	topic        string
	owner, basic *rig.User
	producer     *kgo.Client
}

func start(t *testing.T, options rig.Options, settings api.Settings) *fixture {
	t.Helper()
	t.Parallel()
	options.Policy = policy
	f := &fixture{Rig: rig.Start(t, options), t: t}
	f.topic = f.Stream("log", settings)
	f.owner, f.basic = f.User("owner", "read,write stream:"+f.topic), f.User("basic", "read stream:"+f.topic)
	f.producer = f.newProducer()
	return f
}

func (f *fixture) newProducer(options ...kgo.Opt) *kgo.Client {
	return f.owner.Client(append(options, kgo.ManualFlushing(), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

// records makes a record for each letter: "v" is visible to basic, and "h" is hidden.
func (f *fixture) records(letters string, padding int) (records []*kgo.Record) {
	for _, letter := range letters {
		value := fmt.Appendf(nil, `{"show":%t,"padding":%q}`, letter == 'v', strings.Repeat("x", padding))
		records = append(records, &kgo.Record{Topic: f.topic, Value: value})
	}
	return records
}

// send writes records as one batch.
func (f *fixture) send(producer *kgo.Client, partition int32, records []*kgo.Record) {
	f.t.Helper()
	for _, r := range records {
		r.Partition = partition
	}
	f.Flush(producer, records...)
}

// write writes each word to partition 0, as a batch.
func (f *fixture) write(words string) {
	f.t.Helper()
	for word := range strings.FieldsSeq(words) {
		f.send(f.producer, 0, f.records(word, 0))
	}
}

// stranger makes franz-go a library that the gateway does not know, and so sends no markers.
var stranger = kgo.SoftwareNameAndVersion("stranger", "1")

// A reader is a client of partition 0.
type reader func(n int) (offsets []int64)

// readers start each kind of client at an offset.
var readers = map[string]func(f *fixture, u *rig.User, from int64) reader{
	"franz-go":           func(f *fixture, u *rig.User, from int64) reader { return f.franzGo(u, from) },
	"franz-go, unmarked": func(f *fixture, u *rig.User, from int64) reader { return f.franzGo(u, from, stranger) },
	"kafka-go":           func(f *fixture, u *rig.User, from int64) reader { return f.readWith(f.kafkaGo(u, from)) },
}

func (f *fixture) franzGo(u *rig.User, from int64, options ...kgo.Opt) reader {
	at := map[string]map[int32]kgo.Offset{f.topic: {0: kgo.NewOffset().At(from)}}
	client := u.Client(append(options, kgo.ConsumePartitions(at), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	return func(n int) (offsets []int64) {
		records, err := f.Poll(client, n)
		f.Must(err)
		for _, r := range records {
			offsets = append(offsets, r.Offset)
		}
		return offsets
	}
}

const kafkaGoWait = 800 * time.Millisecond

func (f *fixture) kafkaGo(u *rig.User, from int64) *kafka.Reader {
	login, err := scram.Mechanism(scram.SHA256, u.Name, u.Profile.Password.Reveal())
	f.Must(err)
	r := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{f.Bootstrap}, Dialer: &kafka.Dialer{TLS: u.Endpoint().TLS, SASLMechanism: login},
		Topic: f.topic, IsolationLevel: kafka.ReadCommitted, MaxWait: kafkaGoWait, ReadLagInterval: -1,
	})
	f.t.Cleanup(func() { r.Close() })
	f.Must(r.SetOffset(from))
	return r
}

func (f *fixture) readWith(r *kafka.Reader) reader {
	return func(n int) (offsets []int64) {
		for ctx := f.Context(); len(offsets) < n; {
			message, err := r.ReadMessage(ctx)
			f.Must(err)
			offsets = append(offsets, message.Offset)
		}
		return offsets
	}
}

func (f *fixture) expect(who string, got []int64, want ...int64) {
	f.t.Helper()
	if !slices.Equal(got, want) {
		f.t.Errorf("%s got offsets %v, want %v", who, got, want)
	}
}

// A line is one connection to a partition's leader, for fetches made by hand.
type line struct {
	*fixture
	broker  kmsg.Requestor
	topicID [16]byte
}

func (f *fixture) dial(u *rig.User, partition int32, options ...kgo.Opt) *line {
	leader, id := f.Leader(f.topic, partition)
	l := &line{f, u.Client(options...).Broker(leader), id}
	weirtest.Eventually(f.t, "the leader to take up its partition", func() bool {
		return only(l.do(l.request(map[int32]int64{partition: 1 << 40}))).ErrorCode != kerr.NotLeaderForPartition.Code
	})
	return l
}

// request is a fetch with no session, that does not wait.
func (l *line) request(offsets map[int32]int64) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.SessionEpoch, req.MinBytes, req.MaxBytes, req.IsolationLevel = -1, 1, 50<<20, 1
	topic := kmsg.FetchRequestTopic{Topic: l.topic, TopicID: l.topicID}
	for partition, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
		topic.Partitions = append(topic.Partitions, p)
	}
	if len(offsets) > 0 {
		req.Topics = append(req.Topics, topic)
	}
	return req
}

func (l *line) from(offset int64) *kmsg.FetchRequest { return l.request(map[int32]int64{0: offset}) }

func (l *line) do(req *kmsg.FetchRequest) *kmsg.FetchResponse {
	l.t.Helper()
	resp, err := req.RequestWith(l.Context(), l.broker)
	l.Must(err)
	return resp
}

type answer = kmsg.FetchResponseTopicPartition

func answers(resp *kmsg.FetchResponse) (all []answer) {
	for _, t := range resp.Topics {
		all = append(all, t.Partitions...)
	}
	return all
}

func only(resp *kmsg.FetchResponse) answer { return answers(resp)[0] }

// unpack returns the offsets of an answer's records, and those of its markers.
func (f *fixture) unpack(a answer) (records, markers []int64) {
	f.t.Helper()
	f.Must(kerr.ErrorForCode(a.ErrorCode))
	for rest := a.RecordBatches; len(rest) > 0; {
		batch, after, err := wire.CutBatch(rest)
		f.Must(err)
		decoded, err := new(wire.Decoder).Decode(&batch, 1<<30)
		f.Must(err)
		if len(decoded) == 0 {
			f.t.Errorf("the batch at %d is empty, which several clients misread", batch.BaseOffset)
		}
		for _, r := range decoded {
			if batch.Control() {
				markers = append(markers, r.Offset)
			} else {
				records = append(records, r.Offset)
			}
		}
		rest = after
	}
	return records, markers
}

func (f *fixture) offsets(a answer) []int64 {
	f.t.Helper()
	records, _ := f.unpack(a)
	return records
}
