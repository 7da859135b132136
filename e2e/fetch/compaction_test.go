package fetch

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// startCompacted writes each word as a batch, with its letters for keys, and then one more
// record. It returns the records once the broker's cleaner has left only so many.
func startCompacted(t *testing.T, left int, words ...string) (*fixture, []*kgo.Record) {
	var options rig.Options
	if os.Getenv("WEIR_TEST_BROKERS") == "" {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "50"}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(cluster.Close)
		options.Brokers = cluster.ListenAddrs()
	}
	f := start(t, options, api.Settings{Compacted: new(true), Config: map[string]string{"segment.ms": "600000", "min.cleanable.dirty.ratio": "0"}})
	var written []*kgo.Record
	began := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	for _, word := range words {
		var batch []*kgo.Record
		for _, key := range word {
			r := f.records("v", 0)[0]
			r.Key, r.Timestamp = []byte{byte(key)}, began.Add(time.Duration(len(written))*time.Second)
			batch, written = append(batch, r), append(written, r)
		}
		f.send(f.producer, 0, batch)
	}
	last := f.records("v", 0) // an hour later, so it closes the segment
	last[0].Key, last[0].Timestamp = []byte("last"), began.Add(time.Hour)
	f.send(f.producer, 0, last)

	l := f.dial(f.owner, 0)
	weirtest.Eventually(t, "the log cleaner", func() bool {
		// Kafka answers from one segment at a time, so the last record may or may not be among these.
		return len(slices.DeleteFunc(f.offsets(only(l.do(l.from(0)))), func(o int64) bool { return o == last[0].Offset })) == left
	})
	return f, append(written, last...)
}

func TestACompactedSealedLogKeepsItsOffsetsAndTimestamps(t *testing.T) {
	f, written := startCompacted(t, 3, "cccab", "ccccc")
	var offsets []int64
	for _, r := range f.owner.Read(f.topic, 4) {
		offsets = append(offsets, r.Offset)
		if want := written[r.Offset]; !r.Timestamp.Equal(want.Timestamp) || string(r.Key) != string(want.Key) || string(r.Value) != string(want.Value) {
			t.Errorf("offset %d has %s=%s at %v, want %s=%s at %v", r.Offset, r.Key, r.Value, r.Timestamp, want.Key, want.Value, want.Timestamp)
		}
	}
	f.expect("the owner", offsets, 3, 4, 9, 10)
	for name, open := range readers {
		f.expect(name, open(f, f.basic, 0)(4), 3, 4, 9, 10)
	}
}

func TestAConsumerThatStartsAmongABatchsCompactedRecordsMovesPastIt(t *testing.T) {
	f, _ := startCompacted(t, 3, "abccc", "c")
	for name, open := range readers {
		f.expect(name+", as basic,", open(f, f.basic, 3)(2), 5, 6)
		f.expect(name+", as the owner,", open(f, f.owner, 3)(2), 5, 6)
	}
}
