package fetch

import (
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestAResponseKeepsToTheClientsLimitsButAlwaysHoldsABatch(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	for range 5 {
		f.send(f.producer, 0, f.records("v", 10_000))
	}
	l := f.dial(f.owner, 0)
	for _, limits := range []struct {
		response, partition int32
		want                []int64
	}{{1 << 20, 25_000, []int64{0, 1}}, {35_000, 1 << 20, []int64{0, 1, 2}}, {1, 1 << 20, []int64{0}}, {1 << 20, 1, []int64{0}}, {0, 0, []int64{0}}} {
		req := l.from(0)
		req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = limits.response, limits.partition
		f.expect("a limited fetch", f.offsets(only(l.do(req))), limits.want...)
	}
}

func TestRecordsThatGrowWhenReleasedStillKeepToTheLimit(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{Seal: "none"}) // so the broker holds them compressed
	for range 20 {
		f.send(f.producer, 0, f.records("v", 100_000))
	}
	l := f.dial(f.basic, 0)
	req := l.from(0)
	req.Topics[0].Partitions[0].PartitionMaxBytes = 350_000
	f.expect("a limited fetch", f.offsets(only(l.do(req))), 0, 1, 2)
	for name, open := range readers {
		if got := open(f, f.basic, 0)(20); len(got) != 20 || got[19] != 19 {
			t.Errorf("%s got %v", name, got)
		}
	}
}

func TestABusyPartitionDoesNotStarveAnotherInItsSession(t *testing.T) {
	f, a, b := startPair(t)
	s := session{line: f.dial(f.owner, a)}
	var served []int32
	for _, offsets := range []map[int32]int64{{a: 0, b: 0}, nil} {
		req := s.request(offsets)
		req.MaxBytes = 1
		for _, answer := range answers(s.next(req)) {
			if len(answer.RecordBatches) > 0 {
				served = append(served, answer.Partition)
			}
		}
	}
	if len(served) != 2 || served[0] == served[1] {
		t.Errorf("two fetches with room for one batch served partitions %v", served)
	}
}

func TestAResponseIsBoundedWhateverTheClientAsksFor(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	for range 12 {
		f.send(f.producer, 0, f.records("v", 900_000))
	}
	l := f.dial(f.owner, 0)
	req := l.from(0)
	req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 1<<30, 1<<30
	if size := len(only(l.do(req)).RecordBatches); size == 0 || size > 8<<20 {
		t.Errorf("the response holds %d bytes", size)
	}
}
