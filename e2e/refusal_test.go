package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

func TestABadBatchIsRefusedWholeAndTheOtherPartitionsGoOn(t *testing.T) {
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Limits.Batch = 2 << 20 }})
	alice := r.User("alice", "create,read,write stream:"+r.Name("*"))
	topic, c := r.Name("notes"), alice.Client()
	cluster, err := kadm.NewClient(c).BrokerMetadata(r.Context())
	r.Must(err)
	create := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for p := range int32(4) { // on one broker, so that one request reaches them all
		create.ReplicaAssignment = append(create.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: []int32{cluster.Brokers[0].NodeID}})
	}
	created, err := (&kmsg.CreateTopicsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{create}}).RequestWith(r.Context(), c)
	r.Must(errors.Join(err, kerr.ErrorForCode(created.Topics[0].ErrorCode)))
	r.Produce(alice.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())), topic, "ready")

	good := rig.Batch(rig.Records("a", "b"))
	damaged, miscounted := bytes.Clone(good), bytes.Clone(good)
	damaged[len(damaged)-2] ^= 1
	miscounted[60]++
	binary.BigEndian.PutUint32(miscounted[17:], crc32.Checksum(miscounted[21:], crc32.MakeTable(crc32.Castagnoli)))
	bomb := wire.AppendProduced(nil, wire.NoProducer, wire.Zstd, []record.Record{{Value: make([]byte, 64<<20)}})

	leader, id := r.Leader(topic, 0)
	req := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1, Records: damaged}, {Partition: 2, Records: miscounted}, {Partition: 3, Records: bomb}, {Records: good}},
	}}}
	resp, err := req.RequestWith(r.Context(), c.Broker(leader))
	r.Must(err)
	for i, want := range []error{kerr.CorruptMessage, kerr.InvalidRecord, kerr.MessageTooLarge, nil} {
		if got := kerr.ErrorForCode(resp.Topics[0].Partitions[i].ErrorCode); !errors.Is(got, want) {
			t.Errorf("batch %d: got %v, want %v", i, got, want)
		}
	}
	if got := rig.Values(everything(r, alice, topic)); !slices.Equal(got, []string{"ready", "a", "b"}) {
		t.Errorf("the stream holds %q", got)
	}
}

func TestEveryDenialIsLoggedWithItsReasonAndNoPayloadIs(t *testing.T) {
	r := rig.Start(t)
	quotes := r.Stream("quotes", api.Settings{Signatures: api.Required})
	exchange := r.User("exchange", "insert stream:"+quotes)
	for _, c := range []struct {
		producer *kgo.Client
		value    []byte
		want     error
		logged   []string
	}{
		{exchange.Client(), []byte("confidential"), kerr.InvalidRecord, []string{"refused", "has no signature"}},
		{exchange.Signing(), nil, kerr.TopicAuthorizationFailed, []string{"denied", `"right": "delete"`, "no grant"}},
	} {
		if err := c.producer.ProduceSync(r.Context(), &kgo.Record{Topic: quotes, Key: []byte("confidential"), Value: c.value}).FirstErr(); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
		r.AwaitLog(append(c.logged, "exchange", quotes)...)
	}
	if _, err := r.Poll(exchange.Client(kgo.ConsumeTopics(quotes)), 1); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a writer read: %v", err)
	}
	r.AwaitLog("denied", `"right": "read"`, "exchange", "no grant")
	if log := r.Log(); strings.Contains(log, "confidential") || strings.Contains(log, exchange.Profile.Password.Reveal()) {
		t.Error(log)
	}
}

func TestAnEditedBundleAppliesAndABrokenOneDoesNot(t *testing.T) {
	r := rig.Start(t)
	quotes := r.Stream("quotes", api.Settings{})
	basic := r.User("basic", "read,write stream:"+quotes)
	r.Produce(basic.Client(), quotes, `{"trader":"t"}`)
	sees := func(want string) bool { return string(basic.Read(quotes, 1)[0].Value) == want }

	r.WritePolicy("package weir\n\nmasks contains {\"field\": \"trader\", \"kind\": \"null\"}\n")
	weirtest.Eventually(t, "the mask to apply", func() bool { return sees(`{"trader":null}`) })
	r.WritePolicy("package weir\n\nmasks contains {\"field\": if\n")
	r.AwaitLog("fault", "test.rego:")
	if !sees(`{"trader":null}`) {
		t.Error("the last good bundle did not stay")
	}
}

func TestWithNoKeyOrNoPolicyNothingIsServed(t *testing.T) {
	broker, err := embedded.Start(embedded.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	r := rig.Start(t, rig.Options{Brokers: broker.Addrs()})
	r.Stop()
	for path, says := range map[string]string{r.Config.Keys.Keystore: "keystore", filepath.Join(r.Dir, "policy"): "policy"} {
		r.Must(os.Rename(path, path+".away"))
		if err := r.Start(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("without %s: %v", path, err)
		}
		r.Must(os.Rename(path+".away", path))
	}
}

func TestTheSidecarLeavesLoopbackOnlyIfItsClientsLogIn(t *testing.T) {
	r := rig.Start(t)
	quotes := r.Stream("quotes", api.Settings{Signatures: api.Required})
	exchange := r.User("exchange", "read,write stream:"+quotes)
	if out, err := exchange.Weir("sign", "--listen", ":0").CombinedOutput(); err == nil || !strings.Contains(string(out), "anyone who reached it") {
		t.Errorf("%v: %s", err, out)
	}

	password := filepath.Join(t.TempDir(), "password")
	r.Must(os.WriteFile(password, []byte("a long local secret\n"), 0o600))
	address := exchange.SidecarProcess("--client-user", "app", "--client-password-file", password)
	for secret, want := range map[string]error{"a long local secret": nil, "a guess": kerr.SaslAuthenticationFailed} {
		c, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.SASL(scram.Auth{User: "app", Pass: secret}.AsSha256Mechanism()))
		r.Must(err)
		if err = c.Ping(r.Context()); err == nil {
			r.Produce(c, quotes, "signed")
		}
		if c.Close(); !errors.Is(err, want) {
			t.Errorf("with %q: %v", secret, err)
		}
	}
	if got := everything(r, exchange, quotes); len(got) != 1 || rig.Header(got[0], "weir-source") != "exchange" {
		t.Errorf("the stream holds %q", rig.Values(got))
	}
}
