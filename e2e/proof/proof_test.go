package proof

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/proof"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// weir runs the command, and checks its exit status.
func weir(t *testing.T, u *rig.User, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := u.Weir(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("weir %q: %v, want the status %d\n%s%s", args, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func configOf(r *rig.Rig) string { return filepath.Join(r.Dir, "weir.yaml") }

// stored returns a topic's first n records, as its brokers hold them.
func stored(r *rig.Rig, topic string, n int) []*kgo.Record {
	direct := r.Direct(kgo.ConsumeTopics(topic))
	defer direct.Close()
	records, err := r.Poll(direct, n)
	r.Must(err)
	return records
}

// plant writes stored records to their partitions of a topic, around Weir.
func plant(r *rig.Rig, topic string, records ...*kgo.Record) {
	direct := r.Direct(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer direct.Close()
	for _, s := range records {
		r.Must(direct.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Partition: s.Partition, Key: s.Key, Value: s.Value, Headers: s.Headers}).FirstErr())
	}
}

func TestVerifyPassesWhatSourcesSentAndFindsWhatTheBrokerAdds(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("quotes", api.Settings{Signatures: api.Required, Partitions: 3})
	exchange := r.User("exchange", "insert,read stream:"+topic)
	producer := exchange.Signing(kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	for i := range 4 {
		r.Produce(producer, topic, fmt.Sprint("a", i), "b", "c", "d", "e")
	}
	r.Produce(producer, topic, "alone")

	out, _ := weir(t, r.User("auditor", "audit cluster", "discover stream:"+topic), 0, "verify", topic)
	says(t, out, "21 with a good seal and a good source signature", "exchange", "ok")
	weir(t, r.User("outsider"), 1, "verify", topic)

	for _, s := range stored(r, topic, 21) {
		if s.Partition == 1 {
			plant(r, topic, s)
		}
	}
	plant(r, topic, &kgo.Record{Value: []byte("planted")})
	out, errs := weir(t, exchange, 1, "verify", topic, "--json")
	var report proof.Report
	r.Must(json.Unmarshal([]byte(out), &report))
	if report.OK || report.Found[proof.Repeat] != 1 || report.Found[proof.BadSeal] != 1 || len(report.Found) != 2 {
		t.Errorf("got %s", out)
	}
	says(t, errs, "does not verify")

	r.Stop()
	if offline, _ := weir(t, exchange, 1, "verify", topic, "--json", "-c", configOf(r)); offline != out {
		t.Errorf("without a gateway: %s", offline)
	}
}

func TestReceiptVerifiesOfflineWithOnlyTheSourcesKey(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("quotes", api.Settings{Signatures: api.Required})
	exchange, reader := r.User("exchange", "insert stream:"+topic), r.User("reader", "read stream:"+topic)
	r.Produce(exchange.Signing(), topic, "neighbour", "ACME \x1b[2J at 101", "neighbour")

	receipt, key := filepath.Join(t.TempDir(), "receipt.json"), filepath.Join(t.TempDir(), "exchange.pub")
	r.Must(os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: exchange.Key.Public().DER}), 0o600))
	weir(t, r.User("auditor", "audit cluster", "discover stream:"+topic), 1, "verify", topic, "--receipt", receipt, "--offset", "1")
	weir(t, reader, 2, "verify", topic, "--receipt", receipt)
	weir(t, reader, 0, "verify", topic, "--receipt", receipt, "--offset", "1")
	r.Stop()

	out, _ := weir(t, reader, 0, "receipt", receipt, "--key", key)
	if says(t, out, "exchange", `ACME \x1b[2J at 101`, "offset 1"); strings.Contains(out, "neighbour") {
		t.Error("the receipt shows a neighbour")
	}
	text, err := os.ReadFile(receipt)
	r.Must(err)
	text[len(text)/2] ^= 1
	r.Must(os.WriteFile(receipt, text, 0o600))
	_, errs := weir(t, reader, 1, "receipt", receipt, "--key", key)
	says(t, errs, "proves nothing")
}

func TestOpenNeedsNoGatewayAndNoCatalogEntry(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("notes", api.Settings{SealKeys: new(true)})
	writer := r.User("writer", "insert stream:"+topic)
	r.Must(writer.Client().ProduceSync(r.Context(), &kgo.Record{Topic: topic, Key: []byte("who"), Value: []byte("first")}).FirstErr())
	aborting := writer.Client(kgo.TransactionalID(r.Name("t")))
	r.Must(aborting.BeginTransaction())
	r.Produce(aborting, topic, "aborted")
	r.Must(aborting.EndTransaction(r.Context(), kgo.TryAbort))
	plant(r, topic, &kgo.Record{Value: []byte("planted")})
	r.Produce(writer.Client(), topic, "last")
	r.Stop()

	out, errs := weir(t, writer, 1, "open", topic, "-c", configOf(r))
	if says(t, errs, "it has no seal"); out != "first\nlast\n" {
		t.Errorf("got %q", out)
	}

	r.Must(r.Start())
	weir(t, r.Admin, 0, "stream", "detach", topic, "--force")
	r.Stop()
	out, _ = weir(t, writer, 0, "open", topic, "-c", configOf(r), "--json")
	says(t, out, `"key":"who","value":"first"`, `"weir-source":"writer"`, `"weir-unauthenticated":"true"`)
}

func TestAnotherStreamsDestroyedKeyExcusesNothing(t *testing.T) {
	r := rig.Start(t)
	quotes, old := r.Stream("quotes", api.Settings{}), r.Stream("old", api.Settings{})
	r.Produce(r.Admin.Client(), old, "gone")
	weir(t, r.Admin, 0, "keys", "destroy", old, "--grace", "0s", "--yes")
	weirtest.Eventually(t, "the destruction", func() bool {
		out, _ := weir(t, r.Admin, 0, "verify", old)
		return strings.Contains(out, "1 under keys that were destroyed")
	})
	plant(r, quotes, stored(r, old, 1)...)
	out, _ := weir(t, r.Admin, 1, "verify", quotes)
	says(t, out, "bad seal")
}
