package wire

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func parse(frame []byte) (kmsg.Request, error) {
	h, rest, err := CutRequestHeader(frame)
	if err != nil {
		return nil, err
	}
	return ParseRequest(h, rest)
}

func TestUnknownTagsAreDroppedAtEveryDepth(t *testing.T) {
	req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: kmsg.StringPtr("kept")}}}
	req.UnknownTags.Set(9, []byte("smuggled"))
	req.Topics[0].UnknownTags.Set(9, []byte("smuggled"))
	parsed, err := parse(AppendRequest(nil, 1, nil, req)[4:])
	if err != nil {
		t.Fatal(err)
	}
	resp := &kmsg.MetadataResponse{Version: 12, Brokers: []kmsg.MetadataResponseBroker{{Host: "kept"}}}
	resp.Brokers[0].UnknownTags.Set(9, []byte("smuggled"))
	answer, err := ParseResponse(AppendResponse(nil, 1, resp)[4:], 1, req)
	if err != nil {
		t.Fatal(err)
	}
	for _, again := range [][]byte{parsed.AppendTo(nil), answer.AppendTo(nil)} {
		if bytes.Contains(again, []byte("smuggled")) || !bytes.Contains(again, []byte("kept")) {
			t.Errorf("it became %q", again)
		}
	}
}

func TestAProduceRequestThatNamesTooMuchIsRefusedUnparsed(t *testing.T) {
	for _, version := range []int16{3, 9, 13} {
		for partitions, refused := range map[int]bool{MaxPartitions/2 - 1: false, MaxPartitions / 2: true} {
			topic := kmsg.ProduceRequestTopic{Topic: "t", Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)}
			_, err := parse(AppendRequest(nil, 1, nil, &kmsg.ProduceRequest{Version: version, Topics: []kmsg.ProduceRequestTopic{topic, topic}})[4:])
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "more than 100000") {
				t.Errorf("v%d, twice %d partitions: %v", version, partitions, err)
			}
		}
	}
}

func TestAnyRequestThatListsTooMuchIsRefused(t *testing.T) {
	for groups, refused := range map[int]bool{MaxItems: false, MaxItems + 1: true} {
		if _, err := parse(AppendRequest(nil, 1, nil, &kmsg.DescribeGroupsRequest{Groups: make([]string, groups)})[4:]); (err != nil) != refused {
			t.Errorf("%d groups: %v", groups, err)
		}
	}
}

func TestTextPastItsLimitIsRefusedWhereverItStands(t *testing.T) {
	for length, refused := range map[int]bool{32_000: false, 32_001: true} {
		text := strings.Repeat("x", length)
		for place, frame := range map[string][]byte{
			"the client's id": AppendRequest(nil, 1, &text, &kmsg.JoinGroupRequest{}),
			"an optional one": AppendRequest(nil, 1, nil, &kmsg.JoinGroupRequest{Version: 9, InstanceID: &text}),
			"in a list":       AppendRequest(nil, 1, nil, &kmsg.DescribeGroupsRequest{Groups: []string{"", text}}),
			"in an item":      AppendRequest(nil, 1, nil, &kmsg.FetchRequest{Version: 12, Topics: []kmsg.FetchRequestTopic{{Topic: text}}}),
		} {
			if _, err := parse(frame[4:]); (err != nil) != refused || refused && !strings.Contains(err.Error(), "the limit is 32000") {
				t.Errorf("%d bytes, %s: %v", length, place, err)
			}
		}
	}
}

func TestAnAnswerOutOfTurnIsAnError(t *testing.T) {
	req := kmsg.NewPtrHeartbeatRequest()
	if _, err := ParseResponse(AppendResponse(nil, 2, req.ResponseKind())[4:], 1, req); err == nil {
		t.Error("it was accepted")
	}
}

func TestABorrowedBufferIsEmptyAndLargeEnough(t *testing.T) {
	Return(make([]byte, 3000))
	for _, size := range []int{0, 1, 1024, 1025, 2048, 3001, 1<<largestBits + 1} {
		if b := Borrow(size); len(b) != 0 || cap(b) < size {
			t.Errorf("for %d bytes: length %d, capacity %d", size, len(b), cap(b))
		}
	}
}

func FuzzRequest(f *testing.F) {
	for key := range int16(kmsg.MaxKey + 1) {
		if req := kmsg.RequestForKey(key); req != nil {
			req.SetVersion(req.MaxVersion())
			f.Add(AppendRequest(nil, 1, nil, req)[4:])
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if req, err := parse(frame); err == nil {
			if _, err := parse(AppendRequest(nil, 1, nil, req)[4:]); err != nil {
				t.Errorf("what was parsed cannot be sent on: %v", err)
			}
		}
	})
}

func FuzzResponse(f *testing.F) {
	for key := range int16(kmsg.MaxKey + 1) {
		if resp := kmsg.ResponseForKey(key); resp != nil {
			resp.SetVersion(resp.MaxVersion())
			f.Add(uint8(key), uint8(0), AppendResponse(nil, 1, resp)[8:])
		}
	}
	brokers := &kmsg.MetadataResponse{Version: 12, Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1, Host: "inner", Port: 9092}}}
	f.Add(uint8(kmsg.Metadata), uint8(brokers.MaxVersion()-brokers.Version), AppendResponse(nil, 1, brokers)[8:])
	f.Fuzz(func(t *testing.T, key, older uint8, body []byte) {
		req := kmsg.RequestForKey(int16(key))
		if req == nil {
			return
		}
		req.SetVersion(max(0, req.MaxVersion()-int16(older)))
		resp, err := ParseResponse(append([]byte{0, 0, 0, 1}, body...), 1, req)
		if err != nil {
			return
		}
		outer := Address{"outer", 1}
		_ = RewriteAddresses(resp, func(int32, Address) (Address, error) { return outer, nil })
		if tidy(resp).longestText > math.MaxInt16 {
			return
		}
		again, err := ParseResponse(joined(ResponseFrame(1, resp))[4:], 1, req)
		if err != nil {
			t.Fatalf("what was parsed cannot be sent on: %v", err)
		}
		_ = RewriteAddresses(again, func(node int32, sent Address) (Address, error) {
			if sent != outer {
				t.Errorf("a client is told that broker %d is at %v", node, sent)
			}
			return sent, nil
		})
	})
}
