package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/internal/record"
)

// read returns entries as offset=value, and a long value as its length.
func read(t *testing.T, log record.Log, from int64) (entries []string, next int64, err error) {
	next, err = log.Read(t.Context(), from, func(e record.Entry) error {
		value := string(e.Value)
		if e.Value == nil {
			value = "null"
		} else if len(value) > 20 {
			value = fmt.Sprintf("%d bytes", len(value))
		}
		entries = append(entries, fmt.Sprintf("%d=%s", e.Offset, value))
		return nil
	})
	return entries, next, err
}

func wantEntries(t *testing.T, log record.Log, from, wantNext int64, want ...string) {
	t.Helper()
	if got, next, err := read(t, log, from); !slices.Equal(got, want) || next != wantNext || err != nil {
		t.Fatalf("from %d: %q, next %d, %v; want %q, next %d", from, got, next, err, want, wantNext)
	}
}

func add(t *testing.T, log record.Log, key, value string) int64 {
	return must(log.Append(t.Context(), []byte(key), []byte(value)))
}

func TestRacingReplicasShareOneDurableLog(t *testing.T) {
	c, name := connect(t), newName()
	var replicas errgroup.Group
	for range 4 {
		other := connectTo(t, c.seeds)
		replicas.Go(func() error {
			log, err := other.Log(t.Context(), name, false)
			if err == nil {
				_, err = log.Append(t.Context(), nil, []byte("x"))
			}
			return err
		})
	}
	check(t, replicas.Wait())
	wantEntries(t, must(c.Log(t.Context(), name, false)), 0, 4, "0=x", "1=x", "2=x", "3=x")

	topic := must(c.Topics(t.Context(), name))[0]
	replication := min(3, len(c.Client().DiscoveredBrokers()))
	if topic.Partitions != 1 || topic.Replication != replication || topic.Configs["retention.ms"] != "-1" ||
		(replication == 3) != (topic.Configs["min.insync.replicas"] == "2") {
		t.Errorf("the topic is %+v", topic)
	}
}

func TestTopicThatWouldLoseEntriesIsRefused(t *testing.T) {
	c := connect(t)
	for _, tc := range []struct {
		policy, ms, bytes string
		compacted         bool
		fault             string
	}{
		{"delete", "604800000", "-1", false, "retention.ms=604800000"},
		{"delete", "-1", "5000000", false, "retention.bytes=5000000"},
		{"compact", "-1", "-1", false, "with cleanup.policy=compact"},
		{"compact,delete", "604800000", "-1", true, "retention.ms=604800000"},
		{"compact", "604800000", "-1", true, ""},
	} {
		name := newName()
		must(c.CreateTopic(t.Context(), Topic{Name: name, Partitions: 1, Configs: map[string]string{"cleanup.policy": tc.policy, "retention.ms": tc.ms, "retention.bytes": tc.bytes}}))
		if _, err := c.Log(t.Context(), name, tc.compacted); tc.fault == "" {
			check(t, err)
		} else {
			wantError(t, err, tc.fault, "\nhint: kafka-configs.sh")
		}
	}
}

func TestReadGetsPastWhateverIsPlanted(t *testing.T) {
	c, ctx, name := connect(t), t.Context(), newName()
	log := must(c.Log(ctx, name, false))
	long := bytes.Repeat([]byte("x"), 1000)
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		p := producer(t, c, name, kgo.ProducerBatchCompression(codec))
		check(t, p.ProduceSync(ctx, kgo.SliceRecord(long), kgo.SliceRecord(nil)).FirstErr())
	}
	wantEntries(t, log, 3, 8, "3=null", "4=1000 bytes", "5=null", "6=1000 bytes", "7=null")

	bomber := producer(t, c, name, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(2*maxInflated))
	check(t, bomber.ProduceSync(ctx, kgo.SliceRecord(make([]byte, maxInflated+1))).FirstErr())
	for range 3 {
		must(log.Append(ctx, nil, make([]byte, maxEntry)))
	}
	wantEntries(t, log, 8, 12, "9=1000000 bytes", "10=1000000 bytes", "11=1000000 bytes")

	p := producer(t, c, name, kgo.TransactionalID(newName()))
	check(t, p.BeginTransaction())
	check(t, p.ProduceSync(ctx, kgo.StringRecord("aborted")).FirstErr())
	check(t, p.EndTransaction(ctx, kgo.TryAbort))
	check(t, log.Wait(ctx, 13))
	wantEntries(t, log, 12, 14, "12=aborted")
	check(t, p.BeginTransaction())
	check(t, p.ProduceSync(ctx, kgo.StringRecord("open")).FirstErr())
	add(t, log, "", "ours")
	wantEntries(t, log, 13, 16, "14=open", "15=ours")
}

func TestReadStopsAtTheVisitorsError(t *testing.T) {
	log := must(connect(t).Log(t.Context(), newName(), false))
	add(t, log, "", "a")
	add(t, log, "", "b")
	stop := errors.New("stop")
	next, err := log.Read(t.Context(), 0, func(e record.Entry) error { return map[int64]error{1: stop}[e.Offset] })
	if next != 1 || !errors.Is(err, stop) {
		t.Errorf("next %d, %v", next, err)
	}
}

func TestCompactedLogIsReadAcrossItsGaps(t *testing.T) {
	c, brokers := fake(t)
	log := must(c.Log(t.Context(), "t", true))
	for i, key := range []string{"a", "b", "a", "a", "c"} {
		add(t, log, key, fmt.Sprint(key, i))
	}
	brokers.Compact()
	wantEntries(t, log, 0, 5, "1=b1", "3=a3", "4=c4")
	wantEntries(t, log, 2, 5, "3=a3", "4=c4")
}

func TestLogThatLostEntriesSaysSo(t *testing.T) {
	c, name := connect(t), newName()
	log := must(c.Log(t.Context(), name, false))
	add(t, log, "", "a")
	add(t, log, "", "b")
	_, _, err := read(t, log, 3)
	wantError(t, err, "ends at offset 2, and had reached 3")

	deleteRecords(t, c, name, 0, 1)
	_, _, err = read(t, log, 0)
	wantError(t, err, "before offset 1 were deleted")

	check(t, c.DeleteTopic(t.Context(), name))
	must(c.Log(t.Context(), name, false))
	_, _, err = read(t, log, 0)
	wantError(t, err, "deleted and made again")
}

func TestWaitReturnsOnlyPastItsOffset(t *testing.T) {
	log := must(connect(t).Log(t.Context(), newName(), false))
	var waiters errgroup.Group
	for offset := range int64(3) {
		waiters.Go(func() error {
			if err := log.Wait(t.Context(), offset); err != nil {
				return err
			}
			if _, next, err := read(t, log, 0); err != nil || next <= offset {
				return errors.Join(err, fmt.Errorf("woke for %d at %d", offset, next))
			}
			return nil
		})
	}
	for range 3 {
		add(t, log, "", "x")
	}
	check(t, waiters.Wait())
}

// hang makes the brokers swallow the requests that match, and announces each.
func hang(t *testing.T, match func(kmsg.Request) bool) (*Cluster, record.Log, chan struct{}) {
	c, brokers := fake(t)
	log, swallowed := must(c.Log(t.Context(), "t", false)), make(chan struct{}, 100)
	brokers.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
		if !match(r) {
			return nil, nil, false
		}
		brokers.KeepControl()
		swallowed <- struct{}{}
		return nil, nil, true
	})
	return c, log, swallowed
}

func TestLongPollHoldsUpNothingAndEndsWithTheCluster(t *testing.T) {
	c, log, swallowed := hang(t, func(r kmsg.Request) bool {
		fetch, ok := r.(*kmsg.FetchRequest)
		return ok && fetch.MaxWaitMillis > 0
	})
	done := make(chan error)
	go func() { done <- log.Wait(t.Context(), 5) }()
	<-swallowed
	add(t, log, "", "a")
	wantEntries(t, log, 0, 1, "0=a")
	if len(swallowed) > 0 {
		t.Error("the read waited for the poll to time out")
	}
	c.Close()
	wantError(t, <-done, "closed")
}

func TestAppendEndsWithItsContext(t *testing.T) {
	_, log, swallowed := hang(t, func(r kmsg.Request) bool { return r.Key() == int16(kmsg.Produce) })
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-swallowed
		cancel()
	}()
	if _, err := log.Append(ctx, nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLogFollowsItsLeader(t *testing.T) {
	c, brokers := fake(t)
	log := must(c.Log(t.Context(), "t", false))
	move := func() { check(t, brokers.MoveTopicPartition("t", 0, (brokers.LeaderFor("t", 0)+1)%3)) }
	for offset := range int64(4) {
		done := make(chan error)
		go func() { done <- log.Wait(t.Context(), offset) }()
		move()
		if offset == 3 {
			check(t, brokers.RemoveNode(brokers.LeaderFor("t", 0)))
		}
		if got := add(t, log, "", "x"); got != offset {
			t.Fatalf("appended at %d, want %d", got, offset)
		}
		check(t, <-done)
		if offset < 3 {
			move()
		}
		wantEntries(t, log, offset, offset+1, fmt.Sprintf("%d=x", offset))
	}
}

func TestDamagedBatchIsAnErrorAndNotAGap(t *testing.T) {
	b := batchOfOne(nil, []byte("value"), time.Unix(0, 0))
	if got := must(splitBatches(slices.Concat(b, b[:len(b)-1]))); len(got) != 1 {
		t.Errorf("%d batches from one and a part", len(got))
	}
	b[len(b)-2] ^= 1
	_, err := splitBatches(b)
	wantError(t, err, "damaged")
}

func FuzzBatchYieldsRisingOffsetsOfItsOwn(f *testing.F) {
	f.Add(batchOfOne([]byte("key"), []byte("value"), time.Unix(0, 0)))
	f.Fuzz(func(t *testing.T, src []byte) {
		if src = bytes.Clone(src); len(src) > crcFrom {
			binary.BigEndian.PutUint32(src[crcAt:], crc32.Checksum(src[crcFrom:], castagnoli))
		}
		batches, _ := splitBatches(src)
		for _, b := range batches {
			b.codec = kgo.CodecNone
			last := int64(-1)
			for e := range b.entries(0, kgo.DefaultDecompressor()) {
				if e.Offset <= last || e.Offset >= b.next {
					t.Fatalf("offset %d after %d, in a batch that ends at %d", e.Offset, last, b.next)
				}
				last = e.Offset
			}
		}
	})
}
