package differential

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// Weir differs from a broker on purpose in these ways, which the comparison allows or
// the script avoids:
//
//   - Records of a sealed stream gain weir-source and weir-op. A client's own weir-*
//     headers are checked or removed, on any stream.
//   - A sealed stream's topic has a larger max.message.bytes, which applies to the sealed batch.
//   - Opened batches are not compressed, begin at the offset asked for, and leave out what
//     was aborted if the reader wants only committed records. A client delivers the same.
//   - Broker addresses, fetch session ids, error messages, and the order of topics differ.
//   - A topic that is created on first use may be in the first answer already.
//   - The description of a group leaves out subscriptions to topics that do not exist.
//   - A stream that is sealed by batch refuses to become compacted, and so sets
//     cleanup.policy=delete on its topic in place of the default.
//   - Of two faults in one batch, such as a bad checksum and no such partition, either may be reported.

// eras are the releases whose newest API versions a run speaks.
var eras = []struct {
	name     string
	versions func() *kversion.Versions
}{{"1.1", kversion.V1_1_0}, {"2.4", kversion.V2_4_0}, {"3.5", kversion.V3_5_0}, {"newest", kversion.Tip}}

// embeddedBroker is one broker that creates topics on first use, as Kafka does by default.
func embeddedBroker(t *testing.T) rig.Options {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(1), kfake.AllowAutoTopicCreation(),
		kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "true"}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return rig.Options{Brokers: broker.ListenAddrs()}
}

// startWeir gives the admin every right, on an installation whose new streams have this seal.
// No default is "batch": a side alters its streams to that.
func startWeir(t *testing.T, options rig.Options, seal string) *rig.Rig {
	if seal == "batch" {
		seal = "record"
	}
	options.Configure = func(c *node.Config) { c.Streams.DefaultSeal = seal }
	r := rig.Start(t, options)
	r.Admin.Granted("read,write,purge stream:*", "use group:*", "use transaction:*")
	return r
}

// sealByBatch alters a stream, unless its topic was created compacted.
func sealByBatch(r *rig.Rig, topic string) {
	control := r.Admin.Control()
	stream, err := control.Stream(r.Context(), topic)
	if r.Must(err); !stream.Compacted {
		_, err := control.AlterStream(r.Context(), topic, api.AlterStream{Settings: api.Settings{Seal: "batch"}, Confirmed: true})
		r.Must(err)
	}
}

func compareEverywhere(t *testing.T, options rig.Options, steps int) {
	// WEIR_TEST_SEED tries other sequences.
	first, err := strconv.ParseUint(cmp.Or(os.Getenv("WEIR_TEST_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	for _, seal := range []string{"none", "record", "batch"} {
		t.Run("seal="+seal, func(t *testing.T) {
			t.Parallel()
			r := startWeir(t, options, seal)
			for i, era := range eras {
				seed := first + uint64(i)
				direct, weir := newSides(t, r, era.versions(), seed)
				if seal == "batch" {
					direct.neverCompacts, weir.neverCompacts = true, true
					direct.adopt = direct.referee.pinCleanupPolicy
					weir.adopt = func(topic string) { sealByBatch(r, topic) }
				}
				if difference := compare(direct, weir, steps); difference != "" {
					t.Errorf("as a client of release %s, with seed %d, %s", era.name, seed, difference)
				}
				t.Logf("%s: %d records read, error codes %v", era.name, weir.recordsRead, weir.codes)
				if !t.Failed() && (weir.recordsRead == 0 || len(weir.codes) < 6) {
					t.Errorf("the run was too shallow to show anything")
				}
			}
		})
	}
}

// compare runs both sides in step, and describes the first difference.
func compare(direct, weir *side, steps int) string {
	for step := range steps {
		want, got := direct.step(), weir.step()
		for i := range max(len(want), len(got)) {
			if i >= len(want) || i >= len(got) || want[i].answer != got[i].answer {
				i = min(i, len(want)-1, len(got)-1)
				return fmt.Sprintf("step %d differs\nrequest: %.1500s\nbroker:  %.3000s\nweir:    %.3000s", step, want[i].request, want[i].answer, got[i].answer)
			}
		}
	}
	return ""
}

func TestWeirAnswersAsTheEmbeddedBrokerDoes(t *testing.T) {
	t.Parallel()
	compareEverywhere(t, embeddedBroker(t), 300)
}

func TestWeirAnswersAsKafkaDoes(t *testing.T) {
	weirtest.Slow(t)
	for _, version := range []string{"", "3.9.2"} {
		t.Run(cmp.Or(version, "newest"), func(t *testing.T) {
			compareEverywhere(t, rig.Options{Kafka: weirtest.StartKafka(t, weirtest.KafkaOptions{Version: version})}, 150)
		})
	}
}

func TestComparisonCatchesAPlantedDifference(t *testing.T) {
	t.Parallel()
	r := startWeir(t, embeddedBroker(t), "record")
	for name, plant := range map[string]func(any){
		"null becomes empty": func(v any) {
			if r, ok := v.(*kgo.Record); ok && r.Value == nil {
				r.Value = []byte{}
			}
		},
		"a repeated header is lost": func(v any) {
			if r, ok := v.(*kgo.Record); ok && len(r.Headers) > 1 && r.Headers[0].Key == r.Headers[1].Key {
				r.Headers = r.Headers[1:]
			}
		},
		"an offset is off by one": func(v any) {
			if r, ok := v.(*kmsg.ProduceResponse); ok {
				r.Topics[0].Partitions[0].BaseOffset++
			}
		},
		"an error code is another": func(v any) {
			if r, ok := v.(*kmsg.FetchResponse); ok && len(r.Topics) > 0 && r.Topics[0].Partitions[0].ErrorCode == kerr.OffsetOutOfRange.Code {
				r.Topics[0].Partitions[0].ErrorCode = kerr.UnknownServerError.Code
			}
		},
	} {
		direct, weir := newSides(t, r, kversion.Tip(), 4)
		weir.plant = plant
		if compare(direct, weir, 500) == "" {
			t.Errorf("nothing was found when %s", name)
		}
	}
}

func TestRecordThatNoLongerFitsOnceSealedIsTooLarge(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	batch := rig.Batch(rig.Records(strings.Repeat("x", 2000)))
	limit := map[string]string{"max.message.bytes": strconv.Itoa(len(batch) + 10)}
	plain, sealed := r.Stream("plain", api.Settings{Seal: "none", Config: limit}), r.Stream("sealed", api.Settings{Config: limit})
	c := r.Admin.Client()
	r.Must(c.ProduceSync(r.Context(), &kgo.Record{Topic: plain}, &kgo.Record{Topic: sealed}).FirstErr()) // the leaders are ready

	if got := r.Send(c, plain, 0, batch); got.ErrorCode != 0 {
		t.Errorf("unsealed, the batch got %v", kerr.ErrorForCode(got.ErrorCode))
	}
	got := r.Send(c, sealed, 0, batch)
	if got.ErrorCode != kerr.MessageTooLarge.Code || got.ErrorMessage == nil || !strings.Contains(*got.ErrorMessage, "once sealed") {
		t.Errorf("sealed, the batch got %s", describe(got))
	}
	if got := r.Send(c, sealed, 0, rig.Batch(rig.Records("small"))); got.ErrorCode != 0 || got.BaseOffset != 1 {
		t.Errorf("the next batch got %s", describe(got))
	}
}

func TestTopicCreatedOnFirstUseIsItsCreatorsSealedStream(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, embeddedBroker(t))
	alice := r.User("alice", "create stream:alice.*", "write stream:other*")
	c := alice.Client(kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(1))
	r.Produce(c, "alice.notes", "secret")
	stream, err := r.Admin.Control().Stream(r.Context(), "alice.notes")
	if err != nil || stream.Owner != "alice" || stream.Seal != "record" {
		t.Errorf("the stream is %+v (%v)", stream, err)
	}

	if err := c.ProduceSync(r.Context(), &kgo.Record{Topic: "other"}).FirstErr(); err == nil {
		t.Error("a write to a topic that alice may not create was stored")
	}
	topics, err := kadm.NewClient(r.Direct()).ListTopics(r.Context())
	if err != nil || topics.Has("other") {
		t.Errorf("the broker has %q (%v)", topics.Names(), err)
	}
}
