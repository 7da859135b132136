package wire

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestASplicedFrameHasTheBytesOfAPlainOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	blob := func() []byte {
		size := []int{-1, 0, 1, spliceFrom - 1, spliceFrom, 1<<14 - 1, 1 << 14, 1 << 21}[random.IntN(8)]
		if size < 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.Int())}, size)
	}
	for version := range int16(60) {
		produce, fetch := kmsg.NewPtrProduceRequest(), kmsg.NewPtrFetchResponse()
		produce.Version, fetch.Version = version%(produce.MaxVersion()+1), version%(fetch.MaxVersion()+1)
		for range random.IntN(3) {
			written, fetched := kmsg.ProduceRequestTopic{Topic: "t"}, kmsg.FetchResponseTopic{Topic: "t"}
			for range random.IntN(4) {
				written.Partitions = append(written.Partitions, kmsg.ProduceRequestTopicPartition{Records: blob()})
				fetched.Partitions = append(fetched.Partitions, kmsg.FetchResponseTopicPartition{RecordBatches: blob()})
			}
			produce.Topics, fetch.Topics = append(produce.Topics, written), append(fetch.Topics, fetched)
		}
		if !bytes.Equal(bytes.Join(RequestFrame(7, nil, produce).Parts, nil), AppendRequest(nil, 7, nil, produce)) {
			t.Errorf("Produce v%d differs", produce.Version)
		}
		if !bytes.Equal(bytes.Join(ResponseFrame(7, fetch).Parts, nil), AppendResponse(nil, 7, fetch)) {
			t.Errorf("Fetch v%d differs", fetch.Version)
		}
	}
}

func TestABorrowedBufferWastesAtMostAQuarter(t *testing.T) {
	for size := 0; size < 1<<22; size += 1 + size/17 {
		b := Borrow(size)
		if len(b) != 0 || cap(b) < size || Room(size) < size || Room(size) > max(size+size/4, 1024) {
			t.Fatalf("for %d bytes: room for %d, and a buffer of %d", size, Room(size), cap(b))
		}
		Return(make([]byte, size)) // as one that has grown
	}
}
