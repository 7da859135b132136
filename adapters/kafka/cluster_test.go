package kafka

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func connectTo(t *testing.T, seeds []string) *Cluster {
	c := must(Connect(t.Context(), wire.Endpoint{Seeds: seeds}))
	t.Cleanup(c.Close)
	return c
}

// fake starts three embedded brokers that the test can interfere with.
func fake(t *testing.T) (*Cluster, *kfake.Cluster) {
	brokers := must(kfake.NewCluster(kfake.NumBrokers(3), kfake.AllowAutoTopicCreation()))
	t.Cleanup(brokers.Close)
	return connectTo(t, brokers.ListenAddrs()), brokers
}

// connect uses Apache Kafka if WEIR_TEST_BROKERS names it.
func connect(t *testing.T) *Cluster {
	if seeds := os.Getenv("WEIR_TEST_BROKERS"); seeds != "" {
		return connectTo(t, strings.Split(seeds, ","))
	}
	c, _ := fake(t)
	return c
}

func newName() string { return "test-" + record.NewID().String() }

func producer(t *testing.T, c *Cluster, topic string, options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	client := must(kgo.NewClient(append(ClientOptions(wire.Endpoint{Seeds: c.seeds}), options...)...))
	t.Cleanup(client.Close)
	return client
}

func deleteRecords(t *testing.T, c *Cluster, topic string, partition int32, before int64) {
	req := kmsg.NewPtrDeleteRecordsRequest()
	req.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: before}}}}
	check(t, kerr.ErrorForCode(must(req.RequestWith(t.Context(), c.Client())).Topics[0].Partitions[0].ErrorCode))
}

func TestConnectNamesTheBrokerThatDoesNotAnswer(t *testing.T) {
	brokers := must(kfake.NewCluster(kfake.NumBrokers(1)))
	seeds := brokers.ListenAddrs()
	brokers.Close()
	_, err := Connect(t.Context(), wire.Endpoint{Seeds: seeds})
	wantError(t, err, seeds[0], "\nhint: ")
}

func TestTopicIsCreatedConfiguredAndDeleted(t *testing.T) {
	c, ctx, name := connect(t), t.Context(), newName()
	made := must(c.CreateTopic(ctx, Topic{Name: name, Partitions: 3, Compacted: true, Configs: map[string]string{"retention.ms": "60000000"}}))
	if made.ID == (record.ID{}) || made.Partitions != 3 || made.Replication < 1 || !made.Compacted || made.Configs["retention.ms"] != "60000000" {
		t.Errorf("made %+v", made)
	}
	if _, err := c.CreateTopic(ctx, Topic{Name: name}); !errors.Is(err, ErrTopicExists) {
		t.Errorf("creating it again: %v", err)
	}
	if !slices.ContainsFunc(must(c.Topics(ctx)), func(t Topic) bool { return t.ID == made.ID }) {
		t.Error("it is not among all topics")
	}

	check(t, c.SetConfig(ctx, name, map[string]string{"cleanup.policy": "delete"}))
	if got := must(c.Topics(ctx, name, newName(), name)); len(got) != 1 || got[0].Compacted || got[0].Configs["retention.ms"] != "60000000" {
		t.Errorf("after SetConfig: %+v", got)
	}

	check(t, c.DeleteTopic(ctx, name))
	if got := must(c.Topics(ctx, name)); len(got) != 0 {
		t.Errorf("after DeleteTopic: %+v", got)
	}
	if again := must(c.CreateTopic(ctx, Topic{Name: name})); again.ID == made.ID {
		t.Error("the new topic has the old one's id")
	}
}

func TestMissingTopicIsReportedAndNeverCreated(t *testing.T) {
	c, ctx, name := connect(t), t.Context(), newName()
	_, ends := c.Ends(ctx, name)
	_, _, span := c.Span(ctx, name, 0)
	_, fetch := c.Fetch(ctx, name, 0, 0)
	for i, err := range []error{ends, span, fetch, c.DeleteTopic(ctx, name), c.SetConfig(ctx, name, map[string]string{"retention.ms": "1"})} {
		if !errors.Is(err, ErrNoTopic) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if got := must(c.Topics(ctx, name)); len(got) != 0 {
		t.Errorf("asking created %+v", got)
	}
}

func TestOffsetsAndBatchesAreThoseOfThePartition(t *testing.T) {
	c, ctx, name := connect(t), t.Context(), newName()
	must(c.CreateTopic(ctx, Topic{Name: name, Partitions: 2}))
	p := producer(t, c, name)
	for _, value := range []string{"a", "b", "c"} {
		check(t, p.ProduceSync(ctx, &kgo.Record{Partition: 1, Value: []byte(value)}).FirstErr())
	}
	deleteRecords(t, c, name, 1, 1)

	if got := must(c.Ends(ctx, name)); !slices.Equal(got, []int64{0, 3}) {
		t.Errorf("ends %v", got)
	}
	if start, end, err := c.Span(ctx, name, 1); start != 1 || end != 3 || err != nil {
		t.Errorf("span %d to %d, %v", start, end, err)
	}
	if got := must(splitBatches(must(c.Fetch(ctx, name, 1, 1)))); len(got) != 2 || got[0].first != 1 || got[1].next != 3 {
		t.Errorf("batches %+v", got)
	}
	if got := must(c.Fetch(ctx, name, 1, 3)); len(got) != 0 {
		t.Errorf("%d bytes at the end", len(got))
	}
	if _, err := c.Fetch(ctx, name, 1, 0); !errors.Is(err, kerr.OffsetOutOfRange) {
		t.Errorf("before the start: %v", err)
	}
}

func TestUnreplicatedRecordsCountAndSpanWaitsForThem(t *testing.T) {
	c, brokers := fake(t)
	must(c.CreateTopic(t.Context(), Topic{Name: "t", Partitions: 1}))
	watermarks := make(chan int64, 3)
	watermarks <- 5
	watermarks <- 6
	watermarks <- 7
	brokers.ControlKey(int16(kmsg.ListOffsets), func(r kmsg.Request) (kmsg.Response, error, bool) {
		brokers.KeepControl()
		req, offset := r.(*kmsg.ListOffsetsRequest), int64(7)
		if req.Topics[0].Partitions[0].Timestamp != -1 {
			return nil, nil, false
		}
		if req.ReplicaID == -1 {
			offset = <-watermarks
		}
		resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
		resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: offset}}}}
		return resp, nil, true
	})
	if got := must(c.Ends(t.Context(), "t")); got[0] != 7 {
		t.Errorf("ends %v", got)
	}
	if _, end, err := c.Span(t.Context(), "t", 0); end != 7 || err != nil || len(watermarks) > 0 {
		t.Errorf("span to %d, %v, with %d watermarks to go", end, err, len(watermarks))
	}
}
