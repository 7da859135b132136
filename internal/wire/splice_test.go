package wire

import (
	"bytes"
	"math/rand/v2"
	"strings"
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
		if !bytes.Equal(joined(RequestFrame(7, nil, produce)), AppendRequest(nil, 7, nil, produce)) {
			t.Errorf("Produce v%d differs", produce.Version)
		}
		if !bytes.Equal(joined(ResponseFrame(7, fetch)), AppendResponse(nil, 7, fetch)) {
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

func joined(f Frame, err error) []byte {
	if err != nil {
		panic(err)
	}
	return bytes.Join(f.Parts, nil)
}

// A length that wrapped round would make the rest of the field pass for another message.
func TestAFieldTooLongForItsLengthIsNotSent(t *testing.T) {
	long, batches := strings.Repeat("x", 1<<16+1), make([]byte, spliceFrom)
	for _, version := range []int16{8, 9} {
		req := &kmsg.ProduceRequest{Version: version, Topics: []kmsg.ProduceRequestTopic{{Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batches}}}}}
		_, ofClient := RequestFrame(1, &long, req)
		req.TransactionID = &long
		_, ofRequest := RequestFrame(1, nil, req)
		_, ofResponse := ResponseFrame(1, &kmsg.ProduceResponse{Version: version, Topics: []kmsg.ProduceResponseTopic{{Topic: long}}})
		for i, err := range []error{ofClient, ofRequest, ofResponse} {
			if err == nil || !strings.Contains(err.Error(), "too long") {
				t.Errorf("v%d, case %d: got %v", version, i, err)
			}
		}
		if !bytes.Equal(req.Topics[0].Partitions[0].Records, batches) {
			t.Error("the request has lost its batches")
		}
	}
}
