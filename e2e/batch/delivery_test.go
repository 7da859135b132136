package batch

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/wire"
)

var committed = kgo.FetchIsolationLevel(kgo.ReadCommitted())

func TestAnIdempotentProducersRetryIsStoredOnce(t *testing.T) {
	f := start(t, api.Settings{})
	id, epoch, err := f.writer.ProducerID(f.Context())
	f.Must(err)
	log := quotes(0, "vvvvvvv")
	batch := func(from, to int) []byte {
		return wire.AppendProduced(nil, wire.Producer{ID: id, Epoch: epoch, Sequence: int32(from)}, wire.Uncompressed, log[from:to])
	}
	var told []int64
	for _, b := range [][]byte{batch(0, 3), batch(0, 3), batch(3, 5), batch(0, 3), batch(3, 5)} {
		told = append(told, f.store(f.writer, f.topic, 0, b))
	}
	same(t, "the offsets that the producer was told", told, []int64{0, 0, 3, 0, 3})
	if answer := f.Send(f.writer, f.topic, 0, batch(6, 7)); answer.ErrorCode != kerr.OutOfOrderSequenceNumber.Code {
		t.Errorf("a batch after a gap gets %v", kerr.ErrorForCode(answer.ErrorCode))
	}
	f.store(f.writer, f.topic, 0, batch(5, 7))
	f.wantRecords("the owner", f.owner.Read(f.topic, 7), log, span(0, 7)...)
}

func TestOnlyReadersOfUncommittedRecordsGetAnAbortedBatch(t *testing.T) {
	f := start(t, api.Settings{})
	producer := func(name string) *kgo.Client {
		return f.owner.Client(kgo.TransactionalID(f.Name(name)), kgo.ManualFlushing())
	}
	one, two, basic, direct := producer("one"), producer("two"), f.basic(), kadm.NewClient(f.Direct())
	log := quotes(0, "vhvvvh--hv-v") // a marker at each "-"
	begin := func(producer *kgo.Client, from, to int) {
		f.Must(producer.BeginTransaction())
		f.Flush(producer, forClient(f.topic, log[from:to])...)
	}
	// Kafka writes a marker after it has answered, so each end is awaited to keep the offsets fixed.
	end := func(producer *kgo.Client, how kgo.TransactionEndTry, marker int64) {
		f.Must(producer.EndTransaction(f.Context(), how))
		weirtest.Eventually(t, "the marker", func() bool {
			ends, err := direct.ListEndOffsets(f.Context(), f.topic)
			return err == nil && ends[f.topic][0].Offset > marker
		})
	}
	begin(one, 0, 3)
	begin(two, 3, 6)
	end(two, kgo.TryAbort, 6)
	end(one, kgo.TryCommit, 7)
	begin(two, 8, 10)
	end(two, kgo.TryCommit, 10)
	f.write(f.topic, log[11:])

	f.wantRecords("the owner, committed", f.owner.Read(f.topic, 6, committed), log, 0, 1, 2, 8, 9, 11)
	f.wantRecords("the owner, from inside what was aborted", f.readFrom(f.owner, f.topic, 4, 3, committed), log, 8, 9, 11)
	f.wantRecords("the owner, uncommitted", f.owner.Read(f.topic, 9), log, 0, 1, 2, 3, 4, 5, 8, 9, 11)
	same(t, "basic, committed", offsets(basic.Read(f.topic, 4, committed)), []int64{0, 2, 9, 11})
	same(t, "basic, uncommitted", offsets(basic.Read(f.topic, 6)), []int64{0, 2, 3, 4, 9, 11})
}

func TestAShareGroupGetsEachRecordOnceAndAReleasedOneAgain(t *testing.T) {
	f := start(t, api.Settings{})
	log := quotes(0, "vhvvhvvvhv")
	f.write(f.topic, log[:7], log[7:])
	const released = 3
	for user, want := range map[string][]int64{"owner": {0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9}, "basic": {0, 2, 3, 3, 5, 6, 7, 9}} {
		u, group := f.owner, f.Name(user)
		if user == "basic" {
			u = f.basic()
		}
		f.ShareFromTheBeginning(group)
		// Fewer than a batch holds, so that the broker hands out parts of one.
		c := u.Client(kgo.ShareGroup(group), kgo.ConsumeTopics(f.topic), kgo.ShareMaxRecords(3), kgo.ShareMaxRecordsStrict())
		var got []int64
		for len(got) < len(want) {
			records, err := f.Poll(c, 1)
			f.Must(err)
			for _, r := range records {
				if r.Offset == released && !slices.Contains(got, released) {
					r.Ack(kgo.AckRelease)
				}
				if got = append(got, r.Offset); string(r.Key) != fmt.Sprint("key-", r.Offset) {
					t.Errorf("%s gets the key %q at offset %d", user, r.Key, r.Offset)
				}
			}
		}
		slices.Sort(got)
		same(t, user, got, want)
	}
}
