package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestSignedRecordsComeBackAsTheyWentInWithEveryCodec(t *testing.T) {
	r := rig.Start(t)
	quotes := r.Stream("quotes", api.Settings{Signatures: api.Required})
	exchange := r.User("exchange", "read,write stream:"+quotes)

	var sent []string
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		values := []string{fmt.Sprint("secret ", i), strings.Repeat("compressible secret ", 500)}
		r.Produce(exchange.Signing(kgo.ProducerBatchCompression(codec)), quotes, values...)
		sent = append(sent, values...)
	}

	got := exchange.Read(quotes, len(sent), kgo.ConsumerGroup(r.Name("readers")))
	if !slices.Equal(rig.Values(got), sent) {
		t.Errorf("read %.200q, want %.200q", rig.Values(got), sent)
	}
	for i, rec := range got {
		if rec.Offset != int64(i) || rig.Header(rec, "weir-source") != "exchange" || rig.Header(rec, "weir-op") != "insert" || len(rec.Headers) != 2 {
			t.Errorf("record %d has offset %d and headers %q", i, rec.Offset, rec.Headers)
		}
	}
	stored, err := r.Poll(r.Direct(kgo.ConsumeTopics(quotes)), len(sent))
	r.Must(err)
	for _, rec := range stored {
		if bytes.Contains(rec.Value, []byte("secret")) || len(rec.Headers) > 0 {
			t.Errorf("the broker holds %q with headers %q", rec.Value, rec.Headers)
		}
	}
}

func TestAGatewayThatIsAProcessKeepsItsAddressesAndItsRecords(t *testing.T) {
	r := rig.Start(t, rig.Options{Process: true})
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	producer := alice.Client()
	r.Produce(producer, notes, "before")
	r.Kill()
	r.Must(r.Start())
	r.Produce(producer, notes, "after")
	if got := rig.Values(alice.Read(notes, 2)); !slices.Equal(got, []string{"before", "after"}) {
		t.Errorf("read %q", got)
	}
}

func TestWeirProduceTakesTheLargestRecordsAndTheSmallest(t *testing.T) {
	r := rig.Start(t)
	// Each record of a compacted stream carries its own proof, so small ones grow the most.
	table := r.Stream("table", api.Settings{Signatures: api.Required, Compacted: new(true)})
	exchange := r.User("exchange", "read,write stream:"+table)
	var lines []string
	for i := range 20_000 {
		lines = append(lines, fmt.Sprintf(`{"k":%d}`, i))
	}
	lines = append(lines, fmt.Sprintf(`{"k":-1,"v":%q}`, strings.Repeat("x", 900<<10)))

	produce := exchange.Weir("produce", table, "--key", "k")
	produce.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	if out, err := produce.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if got := rig.Values(exchange.Read(table, len(lines))); !slices.Equal(got, lines) {
		t.Errorf("read %d records of %d, or other ones", len(got), len(lines))
	}
}
