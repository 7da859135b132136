package sidecar

import (
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// start returns the address of a sidecar.
func start(t *testing.T, gateway *kfake.Cluster) string {
	s := must(New(Config{
		Gateway: wire.Endpoint{Seeds: gateway.ListenAddrs()}, Listen: Listen{Address: "127.0.0.1:0"},
		Source: "exchange", Key: must(run.LoadKey(must(run.GenerateKey(run.Ed25519)), "")),
	}))
	t.Cleanup(s.Close)
	return must(s.Listen(t.Context())).String()
}

func produceFrame(acks int16) []byte {
	batch := wire.AppendProduced(nil, wire.NoProducer, wire.Gzip, []record.Record{{Timestamp: 1, Value: []byte("v")}})
	return wire.AppendRequest(nil, 1, nil, &kmsg.ProduceRequest{Version: 8, Acks: acks, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "quotes", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}})
}

// numbering describes the run on a request's first record.
func numbering(req *kmsg.ProduceRequest) string {
	_, records, _ := new(wire.Decoder).DecodeProduced(req.Topics[0].Partitions[0].Records, maxBatch)
	var r run.Run
	for name, value := range records[0].Headers.All() {
		if string(name) == record.HeaderRun && r.Parse(value) == nil {
			return fmt.Sprintf("number %d, attempt %d", r.First, r.Attempt)
		}
	}
	return "unsigned"
}

func TestABatchIsARetryUntilItsProducerHasBeenAcknowledged(t *testing.T) {
	gateway := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SleepOutOfOrder()))
	defer gateway.Close()
	const silence = -1
	answers, seen := make(chan int16, 1), make(chan string, 1)
	gateway.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		gateway.KeepControl()
		seen <- numbering(r.(*kmsg.ProduceRequest))
		code := <-answers
		if code == silence {
			return nil, nil, true
		}
		resp := r.ResponseKind().(*kmsg.ProduceResponse)
		resp.Topics = []kmsg.ProduceResponseTopic{{Topic: "quotes", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: code}}}}
		return resp, nil, true
	})
	address, produce := start(t, gateway), produceFrame(-1)
	metadata := wire.AppendRequest(nil, 2, nil, &kmsg.MetadataRequest{Version: 4})
	for _, step := range []struct {
		sends  []byte
		answer int16
		want   string
	}{
		{produce, silence, "number 0, attempt 1"},
		{slices.Concat(produce, metadata), silence, "number 0, attempt 2"},
		{slices.Concat(produce, metadata[:9]), silence, "number 0, attempt 3"},
		{produce, kerr.NotLeaderForPartition.Code, "number 0, attempt 4"},
		{produce, 0, "number 0, attempt 5"},
		{produce, 0, "number 1, attempt 1"},
	} {
		conn := must(net.Dial("tcp", address)).(*net.TCPConn)
		must(conn.Write(step.sends))
		answers <- step.answer
		if got := <-seen; got != step.want {
			t.Fatalf("the gateway got %s, want %s", got, step.want)
		}
		if step.answer != silence {
			must(conn.Read(make([]byte, 4)))
		}
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn) // until the sidecar has hung up too
		conn.Close()
	}
}

func TestAProducerThatWantsNoAnswersMayLeaveAtOnce(t *testing.T) {
	gateway := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "quotes")))
	defer gateway.Close()
	const writes = 500
	conn := must(net.Dial("tcp", start(t, gateway)))
	must(conn.Write(slices.Repeat(produceFrame(0), writes)))
	conn.Close()
	weirtest.Eventually(t, "every write to be stored", func() bool { return gateway.PartitionInfo("quotes", 0).HighWatermark == writes })
}
