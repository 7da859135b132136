package batch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// Basic sees ACME's quotes, without their trader.
const policy = `package weir

restricted if input.principal.name == "basic"

visible if input.record.value.symbol == "ACME"

masks contains {"field": "trader", "kind": "redact"} if input.principal.name == "basic"
`

// A fixture is a stream that is sealed by batch, and its owner.
type fixture struct {
	*rig.Rig
	t      *testing.T
	topic  string
	owner  *rig.User
	writer *kgo.Client // the owner's
}

func start(t *testing.T, settings api.Settings) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Rig: rig.Start(t, rig.Options{Policy: policy}), t: t}
	f.owner = f.User("owner", "read,write,purge,create stream:"+f.Name("*"))
	f.topic, f.writer = f.stream("quotes", settings), f.owner.Client()
	return f
}

// needKafka is for what the embedded broker does not do.
func (f *fixture) needKafka() {
	if !f.OnKafka() {
		f.t.Skip("this test needs Apache Kafka; set WEIR_TEST_BROKERS")
	}
}

func (f *fixture) stream(name string, settings api.Settings) string {
	f.t.Helper()
	settings.Owner, settings.Seal = f.owner.Name, cmp.Or(settings.Seal, "batch")
	return f.Stream(name, settings)
}

// bareTopic makes a topic that Weir has no part in.
func (f *fixture) bareTopic(name string) string {
	f.t.Helper()
	_, err := kadm.NewClient(f.Direct()).CreateTopic(f.Context(), 1, -1, nil, f.Name(name))
	f.Must(err)
	return f.Name(name)
}

func (f *fixture) basic() *rig.User { return f.User("basic", "read stream:"+f.Name("*")) }

func (f *fixture) alter(topic string, settings api.Settings) {
	f.t.Helper()
	_, err := f.Admin.Control().AlterStream(f.Context(), topic, api.AlterStream{Settings: settings, Confirmed: true})
	f.Must(err)
}

// store sends batches just as they are, and returns the offset of the last.
func (f *fixture) store(c *kgo.Client, topic string, partition int32, batches ...[]byte) (offset int64) {
	f.t.Helper()
	send := f.Sender(c, topic, partition)
	for _, batch := range batches {
		weirtest.Eventually(f.t, "the leader to take up its partition", func() bool {
			answer := send(batch)
			err := kerr.ErrorForCode(answer.ErrorCode)
			if err != nil && !kerr.IsRetriable(err) {
				f.t.Fatalf("%s refuses a batch with %v: %s", topic, err, *cmp.Or(answer.ErrorMessage, new("")))
			}
			offset = answer.BaseOffset
			return err == nil
		})
	}
	return offset
}

// write has the owner store each list of records as a batch.
func (f *fixture) write(topic string, batches ...[]record.Record) {
	f.t.Helper()
	for _, records := range batches {
		f.store(f.writer, topic, 0, rig.Batch(records))
	}
}

// quotes makes a record for each letter, priced from first upwards: "v" is visible to basic, and "h" is hidden.
func quotes(first int, letters string) []record.Record {
	records := make([]record.Record, len(letters))
	for i, letter := range letters {
		symbol := map[rune]string{'v': "ACME", 'h': "GLOB"}[letter]
		records[i] = record.Record{Timestamp: began + int64(first+i), Key: fmt.Append(nil, "key-", first+i), Value: []byte(quote(symbol, first+i, "ann"))}
	}
	return records
}

func quote(symbol string, price int, trader string) string {
	return fmt.Sprintf(`{"symbol":%q,"price":%d,"trader":%q}`, symbol, price, trader)
}

// began is when records are stamped, long before the broker's own clock.
var began = time.Now().Add(-time.Hour).UnixMilli()

// forClient turns records into a franz-go producer's.
func forClient(topic string, records []record.Record) (converted []*kgo.Record) {
	for _, r := range records {
		c := &kgo.Record{Topic: topic, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value}
		for name, value := range r.Headers.All() {
			c.Headers = append(c.Headers, kgo.RecordHeader{Key: string(name), Value: value})
		}
		converted = append(converted, c)
	}
	return converted
}

// readFrom returns at least n records of partition 0.
func (f *fixture) readFrom(u *rig.User, topic string, offset int64, n int, options ...kgo.Opt) []*kgo.Record {
	f.t.Helper()
	c := u.Client(append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(offset)}}))...)
	defer c.Close()
	records, err := f.Poll(c, n)
	f.Must(err)
	return records
}

// describe prints all that a producer chose of each record, keeping null and empty apart.
func describe(records []*kgo.Record) (lines []string) {
	text := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%q", b)
	}
	for _, r := range records {
		line := fmt.Sprintf("%s=%s at %d", text(r.Key), text(r.Value), r.Timestamp.UnixMilli()-began)
		for _, h := range r.Headers {
			if !strings.HasPrefix(h.Key, "weir-") {
				line += fmt.Sprintf(" %q:%s", h.Key, text(h.Value))
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func offsets(records []*kgo.Record) (found []int64) {
	for _, r := range records {
		found = append(found, r.Offset)
	}
	return found
}

func same[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\ngot  %.2000s\nwant %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantRecords checks that got are the records of a log at these offsets, and no others.
func (f *fixture) wantRecords(what string, got []*kgo.Record, log []record.Record, at ...int64) {
	f.t.Helper()
	var want []record.Record
	for _, offset := range at {
		want = append(want, log[offset])
	}
	same(f.t, what+", by offset", offsets(got), at)
	same(f.t, what, describe(got), describe(forClient("", want)))
}

// span lists the offsets from first up to, and without, end.
func span(first, end int) (at []int64) {
	for offset := first; offset < end; offset++ {
		at = append(at, int64(offset))
	}
	return at
}

// unpack returns a stored batch's records.
func (f *fixture) unpack(batch wire.Batch) []record.Record {
	f.t.Helper()
	records, err := new(wire.Decoder).Decode(&batch, 1<<30)
	f.Must(err)
	return records
}

// verify runs "weir verify", and checks its exit status.
func (f *fixture) verify(topic string, status int) (report proof.Report) {
	f.t.Helper()
	out, _ := rig.Run(f.t, f.Admin, status, "verify", topic, "--json")
	f.Must(json.Unmarshal([]byte(out), &report))
	return report
}

func (f *fixture) wantCounts(topic string, want proof.Counts) {
	f.t.Helper()
	if report := f.verify(topic, 0); report.Counts != want {
		f.t.Errorf("weir verify counts %+v, want %+v", report.Counts, want)
	}
}
