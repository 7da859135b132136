package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// begin leaves a transaction open, with one record in the topic "one".
func (c *cluster) begin(value string) (end func(kgo.TransactionEndTry)) {
	client := c.client(kgo.TransactionalID(value))
	c.check(client.BeginTransaction())
	c.check(client.ProduceSync(c.context(), &kgo.Record{Topic: "one", Value: []byte(value)}).FirstErr())
	return func(how kgo.TransactionEndTry) { c.check(client.EndTransaction(c.context(), how)) }
}

func TestTheEndIsReachedPastMarkersAndAbortedRecords(t *testing.T) {
	c := startCluster(t)
	c.expect(everything("one"), "")
	c.begin("kept")(kgo.TryCommit)
	c.expect(everything("one"), "kept")
	c.begin("dropped")(kgo.TryAbort)
	c.expect(everything("one"), "kept")

	// The readable log now ends in an aborted record whose marker cannot be read yet.
	endFirst := c.begin("first")
	c.begin("open")
	endFirst(kgo.TryAbort)
	c.expect(everything("one"), "kept")
}

func TestTheEndIsReachedInACompactedLog(t *testing.T) {
	c := startCluster(t)
	c.check(c.CreateTopic("table", 1, map[string]string{"cleanup.policy": "compact"}))
	client := c.client()
	for _, value := range []string{"a1", "b1", "a2", "b2"} {
		c.check(client.ProduceSync(c.context(), &kgo.Record{Topic: "table", Key: []byte(value[:1]), Value: []byte(value)}).FirstErr())
	}
	c.Compact()
	if got, err := c.consume(everything("table")); err != nil || len(got) > 3 || !strings.HasSuffix(words(got), "a2 b2") {
		t.Errorf("got %q, %v", words(got), err)
	}
}

// answerFetches rewrites the answer to each fetch, as a gateway would.
func (c *cluster) answerFetches(answer func(offset int64, p *kmsg.FetchResponseTopicPartition)) {
	c.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			p := kmsg.NewFetchResponseTopicPartition()
			answer(topic.Partitions[0].FetchOffset, &p)
			response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}})
		}
		return response, nil, true
	})
}

// batch covers the offsets from first to last, with a record for each value.
func batch(first, last int64, attributes int16, values ...string) []byte {
	b := kmsg.RecordBatch{FirstOffset: first, LastOffsetDelta: int32(last - first), Magic: 2, Attributes: attributes, ProducerID: -1, NumRecords: int32(len(values))}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Key: []byte{0, 0, 0, 1}, Value: []byte(value)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	b.Length = int32(len(b.AppendTo(nil)) - 12)
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

func TestTheEndIsReachedPastAHiddenTail(t *testing.T) {
	const control = 0x20
	for name, tail := range map[string][]byte{
		"control batch": batch(4, 4, control, "marker"),
		"empty batch":   batch(1, 4, 0),
		"later record":  batch(9, 9, 0, "late"),
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			c.store("one", "a b c d e")
			c.answerFetches(func(offset int64, p *kmsg.FetchResponseTopicPartition) {
				p.RecordBatches = map[int64][]byte{0: batch(0, 0, 0, "a"), 1: tail}[offset]
			})
			c.expect(everything("one"), "a")
		})
	}
}

func TestAHaltOrADenialComesAfterTheRecordsBeforeIt(t *testing.T) {
	for code, want := range map[*kerr.Error]string{
		kerr.InvalidRecord:            `cannot read "one": it is halted at partition 0, offset 2`,
		kerr.TopicAuthorizationFailed: `cannot read "one": at partition 0, offset 2: you have no right`,
	} {
		t.Run(code.Message, func(t *testing.T) {
			c := startCluster(t)
			c.store("one", "a b c")
			c.answerFetches(func(offset int64, p *kmsg.FetchResponseTopicPartition) {
				if p.ErrorCode = code.Code; offset == 0 {
					p.ErrorCode, p.RecordBatches = 0, batch(0, 1, 0, "a", "b")
				}
			})
			for _, untilEnd := range []bool{true, false} {
				got, err := c.consume(Selection{Topic: "one", FromBeginning: true, UntilEnd: untilEnd})
				if expectError(t, err, want); words(got) != "a b" {
					t.Errorf("got %q", words(got))
				}
			}
		})
	}
}

func TestAGroupResumesAfterWhatWasPrinted(t *testing.T) {
	c := startCluster(t)
	c.store("three", "a b c d e")
	c.expect(Selection{Topic: "three", Group: "g", FromBeginning: true, Max: 2}, "a b")

	rest, closed := Selection{Topic: "three", Group: "g", UntilEnd: true}, errors.New("closed")
	if err := Consume(c.context(), c.profile, rest, func([]*kgo.Record) error { return closed }); !errors.Is(err, closed) {
		t.Fatal(err)
	}
	c.expect(rest, "c d e")
	c.expect(rest, "")
}

func TestANewGroupMissesNothingAfterItsFirstRun(t *testing.T) {
	c := startCluster(t)
	c.store("one", "old")
	s := Selection{Topic: "one", Group: "g", UntilEnd: true}
	c.expect(s, "")
	c.store("one", "new")
	c.expect(s, "new")
}

func TestADeniedGroupIsNamed(t *testing.T) {
	c := startCluster(t)
	c.ControlKey(int16(kmsg.JoinGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := request.ResponseKind().(*kmsg.JoinGroupResponse)
		response.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})
	_, err := c.consume(Selection{Topic: "one", Group: "theirs"})
	expectError(t, err, `group "theirs": you have no right to use this group`)
}

func TestAnOffsetIsTakenExactlyOrRefused(t *testing.T) {
	c := startCluster(t)
	c.store("one", "a b c d")
	c.check(c.DeleteRecords("one", 0, 1))
	c.expect(Selection{Topic: "one", Partition: new(int32(0)), Offset: new(int64(2)), UntilEnd: true}, "c d")
	_, err := c.consume(Selection{Topic: "one", Partition: new(int32(0)), Offset: new(int64(0))})
	expectError(t, err, "partition 0 has no offset 0\nhint: it now begins at 1 and ends at 4")
	_, err = c.consume(Selection{Topic: "three", Partition: new(int32(3))})
	expectError(t, err, "its partitions are 0 to 2")
}

func TestFollowingDeliversNewRecordsUntilInterrupted(t *testing.T) {
	c := startCluster(t)
	c.store("one", "a")
	ctx, interrupt := context.WithCancel(c.context())
	defer interrupt()
	var got []*kgo.Record
	c.check(Consume(ctx, c.profile, Selection{Topic: "one", FromBeginning: true}, func(records []*kgo.Record) error {
		if got = append(got, records...); len(got) == 1 {
			c.store("one", "b")
		} else {
			interrupt()
		}
		return nil
	}))
	if words(got) != "a b" {
		t.Errorf("got %q", words(got))
	}
}

func TestRecordsPrintSafelyAndWithoutLoss(t *testing.T) {
	records := []*kgo.Record{
		{Topic: "t", Offset: 7, Timestamp: time.UnixMilli(1500), Key: []byte{}, Value: []byte("<é>\x1b[2J\n\u009b\u202e")},
		{Topic: "t", Key: []byte{0xff}, Headers: []kgo.RecordHeader{
			{Key: "a", Value: []byte{0xff}}, {Key: "a", Value: []byte("last")}, {Key: "b", Value: []byte{0xfe}}, {Key: "c"}}},
	}
	for _, c := range []struct {
		json, terminal bool
		want           string
	}{
		{false, false, "<é>\x1b[2J\n\u009b\u202e\n\n"},
		{false, true, `<é>\x1b[2J\n\u009b\u202e` + "\n\n"},
		{true, true, `{"topic":"t","partition":0,"offset":7,"timestamp":"1970-01-01T00:00:01.500Z","key":"","value":"<é>\u001b[2J\n\u009b\u202e","headers":{}}
{"topic":"t","key":"/w==","key_encoding":"base64","value":null,"headers":{"a":"last","b":"/g==","c":null},"header_encodings":{"b":"base64"}}
`},
	} {
		var out bytes.Buffer
		if err := NewPrinter(&out, c.json, c.terminal).Print(records); err != nil || out.String() != c.want {
			t.Errorf("got %q, %v; want %q", &out, err, c.want)
		}
	}
}
