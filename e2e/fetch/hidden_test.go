package fetch

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestAConsumerThatStartsAmongABatchsHiddenRecordsMovesPastIt(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("vvhhh hh v vhhh")
	inside, atTail := map[string]reader{}, map[string]reader{}
	for name, open := range readers {
		inside[name], atTail[name] = open(f, f.basic, 3), open(f, f.basic, 10)
		f.expect(name, inside[name](2), 7, 8)
	}
	f.write("v")
	for name := range readers {
		f.expect(name, inside[name](1), 12)
		f.expect(name+", from the tail,", atTail[name](1), 12)
	}
}

func TestOnlyAKnownLibraryGetsAMarker(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("v hh hh")
	for software, want := range map[string][]int64{
		"apache-kafka-java": {4}, "librdkafka": {4}, "confluent-kafka-python": {4}, "kafka-python": {4}, "kgo": {4}, "sarama": {4},
		"stranger": nil,
	} {
		l := f.dial(f.basic, 0, kgo.SoftwareNameAndVersion(software, "1"))
		records, markers := f.unpack(only(l.do(l.from(0))))
		f.expect(software, records, 0)
		f.expect(software+", of markers,", markers, want...)
	}
}

func TestAFetchBehindAHiddenTailWaitsAsOneAtTheEndDoes(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("v hh hh")
	const wait = 200 * time.Millisecond
	for from, l := range map[int64]*line{5: f.dial(f.basic, 0), 1: f.dial(f.basic, 0, stranger)} {
		for range 2 {
			req := l.from(from)
			req.MaxWaitMillis = int32(wait.Milliseconds())
			began := time.Now()
			a := only(l.do(req))
			if took := time.Since(began); took < wait*9/10 || len(a.RecordBatches) > 0 || a.HighWatermark != from {
				t.Errorf("a fetch from %d took %v, and has %d bytes and the end at %d", from, took, len(a.RecordBatches), a.HighWatermark)
			}
		}
	}
}

func TestKafkaGoDoesNotSpinBehindAHiddenTail(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("v hh hh")
	began, r := time.Now(), f.kafkaGo(f.basic, 0)
	f.expect("kafka-go", f.readWith(r)(1), 0)
	var fetches int64
	weirtest.Eventually(t, "four fetches", func() bool { fetches += r.Stats().Fetches; return fetches >= 4 })
	if took := time.Since(began); took < kafkaGoWait {
		t.Errorf("it made %d fetches in %v", fetches, took)
	}
}

// step asks for as little as can be, so that it passes one hidden batch.
func (l *line) step(from int64) []int64 {
	req := l.from(from)
	req.Topics[0].Partitions[0].PartitionMaxBytes = 1
	return l.offsets(only(l.do(req)))
}

func TestALongStretchIsPassedThoughTheViewKeepsChanging(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("h h h h h v")
	l := f.dial(f.basic, 0, stranger)
	for i := range 5 {
		f.expect("a step", l.step(0))
		f.Grant("user:owner", fmt.Sprint("use group:", i))
	}
	f.expect("the last step", l.step(0), 5)
}

func TestALongStretchIsPassedThoughTheClientKeepsReconnecting(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("h h h v")
	for range 3 {
		f.expect("a step", f.dial(f.basic, 0, stranger).step(0))
	}
	f.expect("the last step", f.dial(f.basic, 0, stranger).step(0), 3)
}

func TestWhatWasPassedAsHiddenIsNotKeptFromAWiderView(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("h h h v")
	old := f.dial(f.basic, 0, stranger)
	f.expect("basic", old.step(0))
	f.expect("the owner", f.dial(f.owner, 0, stranger).step(0), 0)

	f.WritePolicy("package weir\n")
	fresh := f.dial(f.basic, 0)
	weirtest.Eventually(t, "the new policy", func() bool { return len(fresh.step(0)) > 0 })

	f.expect("a new connection", f.dial(f.basic, 0, stranger).step(0), 0)
	f.expect("the old connection", old.step(0), 1)
	f.expect("the old connection", old.step(2), 2)
	f.expect("the old connection, seeking back,", old.step(0), 0)
}

func TestReadCommittedLeavesOutWhatWasAbortedOrIsStillOpen(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	one, two := f.newProducer(kgo.TransactionalID(f.Name("one"))), f.newProducer(kgo.TransactionalID(f.Name("two")))
	direct := f.dial(f.owner, 0)
	begin := func(producer *kgo.Client, letters string) {
		f.Must(producer.BeginTransaction())
		f.send(producer, 0, f.records(letters, 0))
	}
	// Kafka writes a marker after it has answered, so each end is awaited to keep the offsets fixed.
	end := func(producer *kgo.Client, how kgo.TransactionEndTry, marker int64) {
		f.Must(producer.EndTransaction(f.Context(), how))
		weirtest.Eventually(t, "the marker", func() bool { return only(direct.do(direct.from(0))).HighWatermark > marker })
	}
	begin(one, "vh") // 0 and 1
	begin(two, "vv") // 2 and 3
	end(two, kgo.TryAbort, 4)
	end(one, kgo.TryCommit, 5)
	begin(two, "hv") // 6 and 7
	end(two, kgo.TryCommit, 8)
	begin(one, "v") // 9
	f.write("v")    // 10

	filtered := f.dial(f.basic, 0, stranger)
	records, markers := f.unpack(only(filtered.do(filtered.from(0))))
	f.expect("basic, with a transaction open,", append(records, markers...), 0, 7)
	records, markers = f.unpack(only(direct.do(direct.from(0))))
	f.expect("the owner", records, 0, 1, 6, 7)
	f.expect("the owner, of markers,", markers, 4, 5, 8)
	uncommitted := filtered.from(0)
	uncommitted.IsolationLevel = 0
	f.expect("basic, reading uncommitted,", f.offsets(only(filtered.do(uncommitted))), 0, 2, 3, 7, 9, 10)

	end(one, kgo.TryAbort, 11)
	for name, open := range readers {
		f.expect(name, open(f, f.basic, 0)(3), 0, 7, 10)
		f.expect(name+", from inside what was aborted,", open(f, f.basic, 3)(2), 7, 10)
	}
	f.expect("the owner", f.franzGo(f.owner, 0)(5), 0, 1, 6, 7, 10)
}

func TestWhatOneViewPassedIsNotTakenAsHiddenByTheNext(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	first := f.records("h", 0)
	first[0].Key = []byte("first")
	f.send(f.producer, 0, first)
	f.write("h h v")
	old := f.dial(f.basic, 0, stranger)
	f.expect("basic", old.step(0))

	f.WritePolicy(policy + `visible if input.record.key == "first"`)
	fresh := f.dial(f.basic, 0)
	weirtest.Eventually(t, "the new policy", func() bool { return len(fresh.step(0)) > 0 })
	f.expect("the old connection", old.step(0))
	f.expect("a new connection", f.dial(f.basic, 0, stranger).step(0), 0)
}
