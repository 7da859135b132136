package batch

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// replant stores records as one batch, as the broker's administrator can.
func (f *fixture) replant(topic string, partition int32, records []record.Record) {
	f.t.Helper()
	direct := f.Direct()
	defer direct.Close()
	f.store(direct, topic, partition, rig.Batch(records))
}

// sealed has Weir store three records in a partition, and returns what the broker holds: two empty records and the block.
func (f *fixture) sealed(topic string, partition int32) []record.Record {
	f.t.Helper()
	f.store(f.writer, topic, partition, rig.Batch(rig.Records(words[:3]...)))
	return f.unpack(f.StoredBatches(topic, partition)[0])
}

func flipped(b []byte, at int) []byte {
	b = bytes.Clone(b)
	b[at] ^= 1
	return b
}

func TestNothingOfATamperedBatchIsServed(t *testing.T) {
	f := start(t, api.Settings{})
	planted := rig.Records("planted")
	for name, forge := range map[string]func(topic string, own []record.Record) []record.Record{
		"flipped-block": func(_ string, own []record.Record) []record.Record {
			own[2].Value = flipped(own[2].Value, len(own[2].Value)-20)
			return own
		},
		"flipped-record-key": func(_ string, own []record.Record) []record.Record {
			own[2].Key = flipped(own[2].Key, len(own[2].Key)-1)
			return own
		},
		"other-partition":  func(topic string, _ []record.Record) []record.Record { return f.sealed(topic, 1) },
		"other-stream":     func(string, []record.Record) []record.Record { return f.sealed(f.topic, 0) },
		"block-alone":      func(_ string, own []record.Record) []record.Record { return own[2:] },
		"block-missing":    func(_ string, own []record.Record) []record.Record { return own[:2] },
		"block-first":      func(_ string, own []record.Record) []record.Record { return slices.Concat(own[2:], own[:2]) },
		"block-twice":      func(_ string, own []record.Record) []record.Record { return slices.Concat(own, own[2:]) },
		"shortened":        func(_ string, own []record.Record) []record.Record { return own[1:] },
		"shifted":          func(_ string, own []record.Record) []record.Record { return slices.Concat(own[:1], own) },
		"lengthened":       func(_ string, own []record.Record) []record.Record { return slices.Concat(own, own[:1]) },
		"planted-after":    func(_ string, own []record.Record) []record.Record { return slices.Concat(own, planted) },
		"planted-in-place": func(_ string, own []record.Record) []record.Record { return slices.Concat(planted, own[1:]) },
	} {
		topic := f.stream(name, api.Settings{Partitions: 2})
		forged := forge(topic, f.sealed(topic, 0))
		f.replant(topic, 0, forged)
		f.write(topic, rig.Records("after"))

		consumer := f.owner.Client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
		got, err := f.Poll(consumer, 4)
		consumer.Close()
		if !slices.Equal(rig.Values(got), words[:3]) || !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("%s: read %q, and then %v", name, rig.Values(got), err)
			continue
		}
		f.AwaitLog("invalid record", topic, "halts at offset 3")
		page, err := f.Admin.Control().Check(f.Context(), topic, proof.Cursor{})
		if err != nil || page.Found[proof.BadSeal] == 0 || page.Unsigned != 4 {
			t.Errorf("%s: a check of the partition counts %+v (%v)", name, page.Counts, err)
		}

		f.alter(topic, api.Settings{OnInvalid: "skip"})
		same(t, name+", skipping", offsets(f.readFrom(f.owner, topic, 0, 4)), []int64{0, 1, 2, int64(3 + len(forged))})
		f.AwaitLog("invalid record", topic, "skipped", "first at offset 3")
	}
}

// compactAtTheBroker goes around Weir, which would refuse.
func (f *fixture) compactAtTheBroker() {
	f.needKafka()
	altered, err := kadm.NewClient(f.Direct()).AlterTopicConfigs(f.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, f.topic)
	f.Must(err)
	f.Must(altered[0].Err)
}

func TestWeirRefusesToCompactTheTopic(t *testing.T) {
	f := start(t, api.Settings{})
	altered, err := kadm.NewClient(f.writer).AlterTopicConfigs(f.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact,delete")}}, f.topic)
	f.Must(err)
	if altered[0].Err == nil {
		t.Error("a Kafka client makes it compacted")
	}
	_, errs := rig.Run(t, f.Admin, 1, "stream", "alter", f.topic, "--compacted", "--yes")
	weirtest.Says(t, errs, "sealed by batch")

	described, err := kadm.NewClient(f.Direct()).DescribeTopicConfigs(f.Context(), f.topic)
	f.Must(err)
	if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "delete" }) {
		t.Error("the broker compacts it")
	}
}

func TestWritesAreRefusedOnceTheBrokerCompactsTheTopic(t *testing.T) {
	f := start(t, api.Settings{})
	f.write(f.topic, quotes(0, "vvv"))
	f.compactAtTheBroker()
	send := f.Sender(f.writer, f.topic, 0)
	weirtest.Eventually(t, "a refusal", func() bool { return send(rig.Batch(quotes(3, "vvv"))).ErrorCode == kerr.InvalidRecord.Code })
	f.wantRecords("the owner", f.owner.Read(f.topic, 3)[:3], quotes(0, "vvv"), 0, 1, 2)
}

func TestRecordsKeepTheirOffsetsThoughTheBrokersCleanerHasRun(t *testing.T) {
	weirtest.Slow(t)
	f := start(t, api.Settings{Config: map[string]string{"segment.ms": "600000", "min.cleanable.dirty.ratio": "0", "min.compaction.lag.ms": "0"}})
	reader, log := f.cleared("secret"), labelled("ppp"+"ppp"+"spsp"+"p")
	log[10].Timestamp = time.Now().UnixMilli() // an hour later, so it closes the segment
	f.write(f.topic, log[:3], log[3:6], log[6:10], log[10:])
	f.compactAtTheBroker()
	weirtest.Eventually(t, "the log cleaner", func() bool { return f.Stored(f.topic, 1)[0].Offset > 0 })

	// The times went with the empty records; each record now has that of its block.
	for offset, block := range []int{2, 2, 2, 5, 5, 5, 8, 9, 8, 9} {
		log[offset].Timestamp = log[block].Timestamp
	}
	for _, from := range []int{0, 1, 4, 7} {
		f.wantRecords("the reader", f.readFrom(reader, f.topic, int64(from), len(log)-from), log, span(from, len(log))...)
	}
}
