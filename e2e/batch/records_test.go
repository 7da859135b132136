package batch

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// varied has each kind of key with each kind of value, and timestamps out of order.
// The last is null in both, as the records that only hold a place at the broker are.
func varied() (records []record.Record) {
	kinds := [][]byte{bytes.Repeat([]byte("text \x00\xff"), 40), {}, nil}
	for _, key := range kinds {
		for _, value := range kinds {
			r := record.Record{Timestamp: began + int64(len(records)*7%9)*1000, Key: key, Value: value}
			for _, header := range kinds[:len(records)%4] {
				r.Headers.Add("repeated", header)
			}
			records = append(records, r)
		}
	}
	return records
}

func TestRecordsComeBackAsTheyWereSentWithEveryCodec(t *testing.T) {
	f := start(t, api.Settings{})
	var log []record.Record
	for codec := wire.Uncompressed; codec <= wire.Zstd; codec++ {
		f.store(f.writer, f.topic, 0, wire.AppendProduced(nil, wire.NoProducer, codec, varied()))
		log = append(log, varied()...)
	}
	for _, alone := range varied() {
		f.write(f.topic, []record.Record{alone})
		log = append(log, alone)
	}
	got := f.owner.Read(f.topic, len(log))
	f.wantRecords("the owner", got, log, span(0, len(log))...)
	for _, r := range got {
		if source, op := rig.Header(r, "weir-source"), rig.Header(r, "weir-op"); source != "owner" || (op == "delete") != (r.Value == nil) {
			t.Errorf("offset %d has the source %q and the operation %q", r.Offset, source, op)
		}
	}
}

func speaking(produce, fetch int16) kgo.Opt {
	versions := kversion.V2_4_0()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), produce)
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), fetch)
	return kgo.MaxVersions(versions)
}

// A broker takes zstd only from Produce 7 on, and hands it out only from Fetch 10 on.
func TestClientsFromBeforeZstdProduceAndFetch(t *testing.T) {
	f := start(t, api.Settings{})
	var want []string
	for version := int16(3); version <= 7; version++ {
		options := []kgo.Opt{speaking(version, 4), kgo.ManualFlushing()}
		f.Flush(f.owner.Client(options...), forClient(f.topic, varied())...)
		transacting := f.owner.Client(append(options, kgo.TransactionalID(f.Name(fmt.Sprint(version))))...)
		f.Must(transacting.BeginTransaction())
		f.Flush(transacting, forClient(f.topic, varied())...)
		f.Must(transacting.EndTransaction(f.Context(), kgo.TryCommit))
		want = append(want, describe(forClient("", slices.Repeat(varied(), 2)))...)
	}
	for _, version := range []int16{4, 5, 7, 9, 10, 11} {
		same(t, fmt.Sprint("Fetch ", version), describe(f.owner.Read(f.topic, len(want), speaking(3, version), committed)), want)
	}
}

func TestTheBrokerHoldsOneBlockAndNoPlaintextOrRecordKey(t *testing.T) {
	f := start(t, api.Settings{})
	records := quotes(0, "vvvvv")
	records[1].Value = nil
	for i := range records {
		records[i].Headers.Add("department", []byte("treasury"))
	}
	f.write(f.topic, records, records[:1])
	blocks := 0
	for _, r := range f.Stored(f.topic, 6) {
		held := fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers)
		for _, secret := range []string{"key-", "ACME", "department", "treasury", "owner"} {
			if bytes.Contains([]byte(held), []byte(secret)) {
				t.Errorf("offset %d shows %q", r.Offset, secret)
			}
		}
		if r.Key != nil || r.Value != nil || len(r.Headers) > 0 {
			blocks++
		}
	}
	if blocks != 2 {
		t.Errorf("%d records of two batches hold anything", blocks)
	}
}

func TestAConsumerStartsAtAnyOffsetOfABatch(t *testing.T) {
	f := start(t, api.Settings{})
	log, basic := quotes(0, "vhvvhhvhvv"), f.basic()
	f.write(f.topic, log[:6], log[6:7], log[7:])
	for from := range log {
		f.wantRecords(fmt.Sprint("the owner from ", from), f.readFrom(f.owner, f.topic, int64(from), len(log)-from), log, span(from, len(log))...)
		visible := slices.DeleteFunc([]int64{0, 2, 3, 6, 8, 9}, func(offset int64) bool { return offset < int64(from) })
		same(t, fmt.Sprint("basic from ", from), offsets(f.readFrom(basic, f.topic, int64(from), len(visible))), visible)
	}
}

func TestLookupByTimeFindsWhatItDoesInABareTopic(t *testing.T) {
	f := start(t, api.Settings{})
	bare, direct, later := f.bareTopic("bare"), f.Direct(), varied()
	for i := range later {
		later[i].Timestamp += 5500
	}
	batches := [][]byte{rig.Batch(varied()), rig.Batch(later), rig.Batch(varied())}
	f.store(f.writer, f.topic, 0, batches...)
	f.store(direct, bare, 0, batches...)

	found := map[int64]bool{}
	compare := func(what string, list func(*kadm.Client, string) (kadm.ListedOffsets, error)) {
		through, err := list(kadm.NewClient(f.writer), f.topic)
		f.Must(err)
		around, err := list(kadm.NewClient(direct), bare)
		f.Must(err)
		got, want := through[f.topic][0], around[bare][0]
		if got.Err != nil || got.Offset != want.Offset || got.Timestamp != want.Timestamp {
			t.Errorf("%s: got %+v, want %+v", what, got, want)
		}
		found[got.Offset] = true
	}
	for after := int64(0); after <= 14_000; after += 500 {
		compare(fmt.Sprint(after, " ms in"), func(c *kadm.Client, topic string) (kadm.ListedOffsets, error) {
			return c.ListOffsetsAfterMilli(f.Context(), began+after, topic)
		})
	}
	compare("the latest timestamp", func(c *kadm.Client, topic string) (kadm.ListedOffsets, error) {
		return c.ListMaxTimestampOffsets(f.Context(), topic)
	})
	if !found[1] || !found[14] {
		t.Errorf("the lookups missed the inside of the batches: %v", found)
	}
}

func TestRecordsTakeTheBrokersTimeWhereTheTopicSaysSo(t *testing.T) {
	f := start(t, api.Settings{Config: map[string]string{"message.timestamp.type": "LogAppendTime"}})
	f.needKafka()
	f.write(f.topic, varied(), varied())
	want := forClient("", slices.Repeat(varied(), 2))
	got := f.owner.Read(f.topic, len(want))
	for i, stored := range f.Stored(f.topic, len(want)) {
		want[i].Timestamp = stored.Timestamp
		if got[i].Attrs.TimestampType() != 1 || time.Since(got[i].Timestamp) > 30*time.Minute {
			t.Errorf("offset %d has the time %v, of type %d", i, got[i].Timestamp, got[i].Attrs.TimestampType())
		}
	}
	same(t, "the owner", describe(got), describe(want))
}

func TestBlocksOpenAfterTheBrokerHasRecompressedThem(t *testing.T) {
	f := start(t, api.Settings{})
	for name, codec := range map[string]wire.Codec{"uncompressed": wire.Uncompressed, "gzip": wire.Gzip, "lz4": wire.LZ4} {
		topic := f.stream(name, api.Settings{Config: map[string]string{"compression.type": name}})
		f.write(topic, varied(), varied())
		// The embedded broker stores what it is given.
		if got := f.StoredBatches(topic, 0)[0].Codec(); f.OnKafka() && got != codec {
			t.Errorf("%s: the broker holds the codec %d", name, got)
		}
		f.wantRecords(name, f.owner.Read(topic, 18), slices.Repeat(varied(), 2), span(0, 18)...)
	}
}
