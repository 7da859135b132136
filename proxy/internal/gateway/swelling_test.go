package gateway

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
)

func TestASwellingLowersALimitButNeverToNothing(t *testing.T) {
	for _, c := range []struct {
		swelling         swelling
		released, stored int32
	}{
		{0, 1000, 1000}, {0.5, 1000, 1000}, {1, 1000, 1000}, {4, 1000, 250}, {2, math.MaxInt32, math.MaxInt32 / 2},
		{4, 3, 1}, {swelling(math.Inf(1)), 1000, 1}, {4, 0, 0}, {4, -1, -1},
	} {
		if got := c.swelling.stored(c.released); got != c.stored {
			t.Errorf("%v makes %d of %d, want %d", c.swelling, got, c.released, c.stored)
		}
	}
}

func TestAStreamsSwellingIsThatOfItsLastRead(t *testing.T) {
	var s session
	stream, other := &catalog.Stream{ID: record.ID{1}}, &catalog.Stream{ID: record.ID{2}}
	s.noteSwelling(other, &pipeline.Released{Taken: 1, Batches: make([]byte, 9)})
	for _, c := range []struct {
		taken, released int
		want            swelling
	}{{100, 500, 5}, {0, 0, 5}, {0, 70, 5}, {100, 250, 2.5}, {100, 100, 0}, {100, 300, 3}, {100, 0, 0}} {
		s.noteSwelling(stream, &pipeline.Released{Taken: c.taken, Batches: make([]byte, c.released)})
		if got := s.swellings[stream.ID]; got != c.want || s.swellings[other.ID] != 9 {
			t.Errorf("after %d bytes from %d: %v, want %v", c.released, c.taken, s.swellings, c.want)
		}
	}
}

// askFor returns the broker's request for 1,000 bytes from each stream: 8,000 at most, and 800 at least.
func askFor(swellings ...swelling) *kmsg.FetchRequest {
	r := read{
		exchange: &exchange{session: &session{swellings: map[record.ID]swelling{}}},
		req:      &kmsg.FetchRequest{Version: firstFetchByID, MinBytes: 800}, limit: 8000,
	}
	for i, s := range swellings {
		stream := &catalog.Stream{ID: record.ID{byte(i + 1)}, TopicID: record.ID{byte(i + 1)}}
		r.swellings[stream.ID] = s
		r.cursors = append(r.cursors, cursor{
			wanted: &wanted{asked: kmsg.FetchRequestTopicPartition{PartitionMaxBytes: 1000}}, stream: stream, base: stream, turn: turn{due: true},
		})
	}
	ask, _, _ := r.ask()
	return ask
}

func TestTheBrokerIsAskedForLessOnlyOfAStreamThatSwells(t *testing.T) {
	if ask := askFor(10, 4); ask.MaxBytes != 2000 {
		t.Errorf("the whole may take %d bytes", ask.MaxBytes)
	}
	ask := askFor(10, 0)
	if swollen, plain := ask.Topics[0].Partitions[0].PartitionMaxBytes, ask.Topics[1].Partitions[0].PartitionMaxBytes; swollen != 100 || plain != 1000 || ask.MaxBytes != 8000 {
		t.Errorf("the limits are %d and %d, and %d for the whole", swollen, plain, ask.MaxBytes)
	}
}

// Otherwise every fetch of a busy stream would last its whole wait while the others are idle.
func TestOneFullPartitionEndsTheBrokersWaitIfItWouldEndTheClients(t *testing.T) {
	for _, swellings := range [][]swelling{{0}, {10}, {10, 0}, {2, 10}} {
		ask := askFor(swellings...)
		for _, topic := range ask.Topics {
			if limit := topic.Partitions[0].PartitionMaxBytes; ask.MinBytes > limit || ask.MinBytes < 80 {
				t.Errorf("%v: the broker waits for %d bytes, and may send %d of a partition", swellings, ask.MinBytes, limit)
			}
		}
	}
}
