package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Each partition of the seeded log holds one case.
const (
	filtered = iota
	transactions
	compacted
	startInHidden
	startInCompacted
	startInTail
)

var cases = []string{"filtered", "transactions", "compacted", "start-in-hidden", "start-in-compacted", "start-in-tail"}

// starts are where a reader's group begins: inside a batch, with nothing more in it to see.
var starts = map[int32]int64{startInHidden: 3, startInCompacted: 3, startInTail: 3}

// A segment is closed, and so open to the cleaner, by a record stamped this much later than its first.
const segmentTime = 10 * time.Minute

// A log is what was written to a topic. It is the truth that readers are held to.
type log struct {
	topic     string
	compacted bool
	rows      []row
}

type place struct {
	partition int32
	offset    int64
}

type row struct {
	place
	value                    string
	hidden, aborted, cleaned bool
}

func trade(symbol string, n, padding int) string {
	return fmt.Sprintf(`{"symbol":%q,"price":%d,"trader":"Zoë","note":%q}`, symbol, n, strings.Repeat("x", padding))
}

// seedCompacted creates the topic as a Kafka client does, seeds it, and waits for the cleaner.
func (l *log) seedCompacted(ctx context.Context, d *demo, user string) error {
	config := map[string]*string{
		"cleanup.policy": new("compact"), "min.cleanable.dirty.ratio": new("0"), "min.compaction.lag.ms": new("0"),
		"segment.ms": new(fmt.Sprint(segmentTime.Milliseconds())),
	}
	if _, err := kadm.NewClient(d.connect(user)).CreateTopic(ctx, int32(len(cases)), -1, config, l.topic); err != nil {
		return err
	}
	l.compacted = true
	if err := l.seed(ctx, d, user); err != nil {
		return err
	}
	return l.awaitCleaner(ctx, d)
}

func (l *log) seed(ctx context.Context, d *demo, user string) error {
	s := &seeder{log: l, ctx: ctx}
	producer, retired := d.connect(user, producing()...), d.connect(user, producing()...)
	first := d.connect(user, producing(kgo.TransactionalID("exchange.1."+l.topic))...)
	second := d.connect(user, producing(kgo.TransactionalID("exchange.2."+l.topic))...)

	// The cleaner leaves gaps at the start, middle and end of a batch, removes whole
	// batches, and keeps an empty one as the last of a producer that it still knows.
	s.write(producer, compacted, "xvxhvx")
	s.write(producer, compacted, "xxx")
	s.write(retired, compacted, "xx")
	s.write(producer, compacted, "v")
	s.begin(first)
	s.write(first, compacted, "vxh")
	s.end(first, kgo.TryCommit)
	s.begin(second)
	s.write(second, compacted, "aa")
	s.end(second, kgo.TryAbort)
	s.write(producer, startInCompacted, "vvxxx")
	for _, partition := range []int32{compacted, startInCompacted} {
		s.write(producer, partition, "X")
		s.write(producer, partition, "v")
		s.write(producer, partition, "R")
	}

	s.write(producer, filtered, "hhvvh")
	s.write(producer, filtered, "hhh")
	s.write(producer, filtered, "v")
	s.write(producer, filtered, strings.Repeat("H", 10_000)) // several times what one fetch brings
	s.write(producer, filtered, "hvhhv")
	s.write(producer, filtered, "hhh")
	s.write(producer, filtered, "hh")

	s.begin(first)
	s.write(first, transactions, "vhv")
	s.begin(second)
	s.write(second, transactions, "aa")
	s.write(producer, transactions, "v")
	s.write(first, transactions, "hh")
	s.end(second, kgo.TryAbort)
	s.end(first, kgo.TryCommit)
	s.begin(second)
	s.write(second, transactions, "v")
	s.end(second, kgo.TryCommit)
	s.begin(first)
	s.write(first, transactions, "aa")
	s.end(first, kgo.TryAbort)

	s.write(producer, startInHidden, "vvhhh")
	s.write(producer, startInHidden, "v")
	s.write(producer, startInTail, "vvhhh")
	return s.err
}

// extend adds a visible row to every partition.
func (l *log) extend(ctx context.Context, d *demo, user string) error {
	s, producer := &seeder{log: l, ctx: ctx}, d.connect(user, producing()...)
	for partition := range cases {
		s.write(producer, int32(partition), "v")
	}
	return s.err
}

func producing(more ...kgo.Opt) []kgo.Opt {
	return append(more, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(256<<10), kgo.UnknownTopicRetries(-1))
}

// A seeder writes a log, and stops at its first error.
type seeder struct {
	*log
	ctx context.Context
	err error
}

// write sends one batch, with a record for each letter:
//
//	v  visible to basic               h  hidden from basic     H  hidden and large
//	x  visible, but overwritten by    X  which is hidden       R  visible, and closes the segment
//	a  visible, but its transaction will abort
func (s *seeder) write(producer *kgo.Client, partition int32, letters string) {
	if s.err != nil {
		return
	}
	rows, records := make([]row, len(letters)), make([]*kgo.Record, len(letters))
	sent := kgo.AbortingFirstErrPromise(producer)
	for i, letter := range letters {
		n := len(s.rows) + i
		r := row{hidden: strings.ContainsRune("hHX", letter), aborted: letter == 'a', cleaned: letter == 'x' && s.compacted}
		record := &kgo.Record{Topic: s.topic, Partition: partition, Key: fmt.Append(nil, n)}
		symbol, padding := []string{"ACME", "INIT"}[n%2], 0
		if r.hidden {
			symbol = "HUSH"
		}
		switch letter {
		case 'x', 'X':
			record.Key = []byte("overwritten")
		case 'H':
			padding = 300
		case 'R':
			record.Timestamp = time.Now().Add(2 * segmentTime)
		}
		r.value = trade(symbol, n, padding)
		record.Value, rows[i], records[i] = []byte(r.value), r, record
		producer.Produce(s.ctx, record, sent.Promise())
	}
	if s.err = producer.Flush(s.ctx); s.err == nil {
		s.err = sent.Err()
	}
	for i, record := range records {
		rows[i].place = place{partition, record.Offset}
	}
	s.rows = append(s.rows, rows...)
}

func (s *seeder) begin(producer *kgo.Client) {
	if s.err == nil {
		s.err = producer.BeginTransaction()
	}
}

func (s *seeder) end(producer *kgo.Client, how kgo.TransactionEndTry) {
	if s.err == nil {
		s.err = producer.EndTransaction(s.ctx, how)
	}
}

// awaitCleaner reads the broker's own copy until no overwritten row is left in it.
func (l *log) awaitCleaner(ctx context.Context, d *demo) error {
	for _, partition := range []int32{compacted, startInCompacted} {
		var last int64
		for _, r := range l.rows {
			if r.partition == partition {
				last = r.offset
			}
		}
		err := await(ctx, "the log cleaner", func() (bool, error) {
			from := map[string]map[int32]kgo.Offset{l.topic: {partition: kgo.NewOffset().AtStart()}}
			client := d.connect(nobody, kgo.ConsumePartitions(from))
			defer client.Close()
			for {
				fetches := client.PollFetches(ctx)
				if err := fetches.Err(); err != nil {
					return false, err
				}
				for record := range fetches.RecordsAll() {
					if slices.ContainsFunc(l.rows, func(r row) bool { return r.cleaned && r.place == place{partition, record.Offset} }) {
						return false, nil
					}
					if record.Offset == last {
						return true, nil
					}
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
