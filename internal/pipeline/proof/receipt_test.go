package proof

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/dsse"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/run"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var gateway = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// receipts signs one run, and returns a receipt for each of its records.
func receipts(key *run.Key, count int) (all []Receipt) {
	records := make([]record.Record, count)
	for i := range records {
		records[i] = record.Record{Key: []byte("k"), Value: fmt.Appendf(nil, "neighbour-%d", i)}
		records[i].Headers.Add("h", []byte("v"))
	}
	must(run.NewSigner("exchange", key, time.Now).Sign("quotes", run.Place{Partition: 2, Producer: wire.NoProducer}, records))
	headers := map[string][]byte{}
	for name, value := range records[0].Headers.All() {
		headers[string(name)] = value
	}
	var (
		signed   run.Run
		verifier run.Verifier
	)
	must(0, signed.Parse(headers[record.HeaderRun]))
	must(0, verifier.Verify(must(run.ParseSession(headers[record.HeaderSession])), &signed, "quotes", records))
	for i := range records {
		c := Receipt{
			Topic: "quotes", Scheme: key.Public().Scheme, Session: headers[record.HeaderSession],
			Proof: verifier.AppendProof(nil, &signed, i, true), Stored: Stored{Partition: 2, Offset: int64(i)},
		}
		must(0, c.SetRecord(&records[i]))
		all = append(all, c)
	}
	return all
}

func newKey(scheme string) *run.Key { return must(run.LoadKey(must(run.GenerateKey(scheme)), "")) }

func TestReceiptVerifiesAtEveryPlaceInARun(t *testing.T) {
	key := newKey(run.Ed25519)
	for count := 1; count <= 17; count++ {
		for i, c := range receipts(key, count) {
			got, err := Verify(must(c.Sign(gateway)), key.Public())
			if err != nil || string(got.Value) != fmt.Sprint("neighbour-", i) || got.Number != uint64(i) {
				t.Fatalf("record %d of %d: %+v, %v", i, count, got, err)
			}
		}
	}
}

func TestReceiptFailsWhenAnyByteChanges(t *testing.T) {
	key := newKey(run.ECDSA)
	receipt := must(receipts(key, 3)[1].Sign(gateway))
	must(Verify(receipt, key.Public()))
	for i := range receipt {
		for _, changed := range [][]byte{
			slices.Concat(receipt[:i], []byte{receipt[i] ^ 1}, receipt[i+1:]),
			slices.Concat(receipt[:i], []byte{receipt[i] ^ 0x20}, receipt[i+1:]), // the other case
			slices.Concat(receipt[:i], receipt[i+1:]),
			slices.Concat(receipt[:i+1], []byte(" "), receipt[i+1:]),
		} {
			if _, err := Verify(changed, key.Public()); err == nil {
				t.Fatalf("it verifies with a change at byte %d: %s", i, changed)
			}
		}
	}
}

// Anyone can sign an envelope, so the source's signature must do the work.
func TestReceiptThatIsRewrittenAndSignedAgainFails(t *testing.T) {
	key := newKey(run.Ed25519)
	all := receipts(key, 3)
	for name, edit := range map[string]func(*Receipt){
		"topic":           func(c *Receipt) { c.Topic = "notes" },
		"operation":       func(c *Receipt) { c.Op = "delete" },
		"label":           func(c *Receipt) { c.Label = "secret" },
		"key":             func(c *Receipt) { c.Key = nil },
		"value":           func(c *Receipt) { c.Value = []byte("forged") },
		"header":          func(c *Receipt) { c.Headers = nil },
		"reserved header": func(c *Receipt) { c.Headers = append(c.Headers, Header{[]byte("weir-source"), []byte("bank")}) },
		"partition":       func(c *Receipt) { c.Stored.Partition = 0 },
		"proof":           func(c *Receipt) { c.Proof = all[0].Proof },
		"longer proof":    func(c *Receipt) { c.Proof = slices.Concat(c.Proof, make([]byte, 32)) },
		"session":         func(c *Receipt) { c.Session = receipts(key, 1)[0].Session },
		"scheme":          func(c *Receipt) { c.Scheme = run.ECDSA },
	} {
		c := all[1]
		edit(&c)
		if _, err := Verify(must(c.Sign(gateway)), key.Public()); err == nil {
			t.Errorf("it verifies with another %s", name)
		}
	}
	if _, err := Verify(must(all[1].Sign(gateway)), newKey(run.Ed25519).Public()); err == nil || !strings.Contains(err.Error(), "another key") {
		t.Errorf("with another key: %v", err)
	}
}

func TestReceiptIsADSSEEnvelopeThatSigstoreVerifies(t *testing.T) {
	receipt := must(receipts(newKey(run.Ed25519), 1)[0].Sign(gateway))
	verifier := dsse.WrapVerifier(must(signature.LoadED25519Verifier(gateway.Public().(ed25519.PublicKey))))
	if err := verifier.VerifySignature(bytes.NewReader(receipt), nil); err != nil {
		t.Error(err)
	}
}

func golden() ([]byte, run.PublicKey) {
	return must(os.ReadFile("testdata/v1.receipt")), must(run.ParsePublicKey(must(os.ReadFile("testdata/v1.pub"))))
}

func TestStoredReceiptStillVerifies(t *testing.T) {
	got, err := Verify(golden())
	if err != nil || got.Source != "exchange" || got.Topic != "quotes" || string(got.Value) != "neighbour-4" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestReceiptThatWasSavedAgainSaysSo(t *testing.T) {
	receipt, key := golden()
	var pretty bytes.Buffer
	must(0, json.Indent(&pretty, receipt, "", "  "))
	for _, saved := range []string{string(receipt) + "\r\n", "\ufeff" + string(receipt), pretty.String()} {
		if _, err := Verify([]byte(saved), key); err == nil || !strings.Contains(err.Error(), "use the original file") {
			t.Errorf("got %v", err)
		}
	}
}

// The payload is signed again, so that the fuzzer reaches what lies behind the envelope.
func FuzzVerify(f *testing.F) {
	receipt, key := golden()
	want := must(Verify(receipt, key))
	f.Add(receipt, want.Session, want.Proof, want.Value)
	f.Fuzz(func(t *testing.T, envelope, session, proof, value []byte) {
		_, _ = Verify(envelope, key)
		c := want.Receipt
		c.Session, c.Proof, c.Value = session, proof, value
		if _, err := Verify(must(c.Sign(gateway)), key); err == nil && !bytes.Equal(value, want.Value) {
			t.Error("a value verifies that was never signed")
		}
	})
}
