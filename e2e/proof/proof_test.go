package proof

import (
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

func TestVerifyPassesWhatSourcesSentAndFindsWhatTheBrokerAdds(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("quotes", api.Settings{Signatures: api.Required, Partitions: 3})
	exchange := r.User("exchange", "insert,read stream:"+topic)
	producer := exchange.Signing(kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	for i := range 4 {
		r.Produce(producer, topic, fmt.Sprint("a", i), "b", "c", "d", "e")
	}
	r.Produce(producer, topic, "alone")

	out, _ := rig.Run(t, r.User("auditor", "audit cluster", "discover stream:"+topic), 0, "verify", topic)
	weirtest.Says(t, out, "21 with a good seal and a good source signature", "exchange", "ok")
	rig.Run(t, r.User("outsider"), 1, "verify", topic)

	for _, s := range r.Stored(topic, 21) {
		if s.Partition == 1 {
			r.Plant(topic, s)
		}
	}
	r.Plant(topic, &kgo.Record{Value: []byte("planted")})
	out, errs := rig.Run(t, exchange, 1, "verify", topic, "--json")
	var report proof.Report
	r.Must(json.Unmarshal([]byte(out), &report))
	if report.OK || report.Found[proof.Repeat] != 1 || report.Found[proof.BadSeal] != 1 || len(report.Found) != 2 {
		t.Errorf("got %s", out)
	}
	weirtest.Says(t, errs, "does not verify")

	r.Stop()
	if offline, _ := rig.Run(t, exchange, 1, "verify", topic, "--json", "-c", r.ConfigFile()); offline != out {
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
	rig.Run(t, r.User("auditor", "audit cluster", "discover stream:"+topic), 1, "verify", topic, "--receipt", receipt, "--offset", "1")
	rig.Run(t, reader, 2, "verify", topic, "--receipt", receipt)
	rig.Run(t, reader, 0, "verify", topic, "--receipt", receipt, "--offset", "1")
	r.Stop()

	out, _ := rig.Run(t, reader, 0, "receipt", receipt, "--key", key)
	if weirtest.Says(t, out, "exchange", `ACME \x1b[2J at 101`, "offset 1"); strings.Contains(out, "neighbour") {
		t.Error("the receipt shows a neighbour")
	}
	text, err := os.ReadFile(receipt)
	r.Must(err)
	text[len(text)/2] ^= 1
	r.Must(os.WriteFile(receipt, text, 0o600))
	_, errs := rig.Run(t, reader, 1, "receipt", receipt, "--key", key)
	weirtest.Says(t, errs, "proves nothing")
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
	r.Plant(topic, &kgo.Record{Value: []byte("planted")})
	r.Produce(writer.Client(), topic, "last")
	r.Stop()

	out, errs := rig.Run(t, writer, 1, "open", topic, "-c", r.ConfigFile())
	if weirtest.Says(t, errs, "it has no seal"); out != "first\nlast\n" {
		t.Errorf("got %q", out)
	}

	r.Must(r.Start())
	rig.Run(t, r.Admin, 0, "stream", "detach", topic, "--force")
	r.Stop()
	out, _ = rig.Run(t, writer, 0, "open", topic, "-c", r.ConfigFile(), "--json")
	weirtest.Says(t, out, `"key":"who","value":"first"`, `"weir-source":"writer"`, `"weir-unauthenticated":"true"`)
}

func TestAnotherStreamsDestroyedKeyExcusesNothing(t *testing.T) {
	r := rig.Start(t)
	quotes, old := r.Stream("quotes", api.Settings{}), r.Stream("old", api.Settings{})
	r.Produce(r.Admin.Client(), old, "gone")
	rig.Run(t, r.Admin, 0, "keys", "destroy", old, "--grace", "0s", "--yes")
	weirtest.Eventually(t, "the destruction", func() bool {
		out, _ := rig.Run(t, r.Admin, 0, "verify", old)
		return strings.Contains(out, "1 under keys that were destroyed")
	})
	r.Plant(quotes, r.Stored(old, 1)...)
	out, _ := rig.Run(t, r.Admin, 1, "verify", quotes)
	weirtest.Says(t, out, "bad seal")
}
