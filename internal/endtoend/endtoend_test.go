package endtoend

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

var alice = Config{Streams: []string{"payroll"}, Readers: "testdata/readers", Key: "testdata/alice.key", Sources: "testdata/sources"}

func golden() []record.Record {
	batch := must(os.ReadFile("testdata/v1.batch"))
	_, records, err := new(wire.Decoder).DecodeProduced(batch, len(batch))
	return must(records, err)
}

func TestVersion1StillOpens(t *testing.T) {
	opener, records := must(NewOpener(alice)), golden()
	for i, want := range [][]byte{[]byte("salary 1"), nil, {}} {
		r := &records[i]
		signed, err := opener.Open("payroll", 0, r)
		if err != nil || signed.Source != "hr" || !bytes.Equal(r.Value, want) || (r.Value == nil) != (want == nil) || !bytes.Contains(r.Headers.Encoded, []byte("senior")) {
			t.Errorf("record %d opens as %q, %+v, %v", i, r.Value, signed, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	opener := must(NewOpener(alice))
	for _, r := range golden() {
		f.Add(r.Value, r.Headers.Encoded)
	}
	f.Fuzz(func(t *testing.T, value, headers []byte) {
		r := record.Record{Key: []byte("7"), Value: value, Headers: record.Headers{Encoded: headers}}
		if _, err := opener.Open("payroll", 0, &r); err == nil && len(r.Value) > 0 && string(r.Value) != "salary 1" {
			t.Errorf("%q opens, and was never signed", r.Value)
		}
	})
}

// gateway names readers as it pleases, and keeps the keys that it is given.
func gateway(t *testing.T, status int, readers ...string) (*Sealer, *[]Wraps) {
	var kept []Wraps
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/wraps") {
			kept = append(kept, Wraps{})
			must(0, json.NewDecoder(r.Body).Decode(&kept[len(kept)-1]))
		}
		w.WriteHeader(status)
		must(0, json.NewEncoder(w).Encode(Readers{readers}))
	}))
	t.Cleanup(server.Close)
	return must(NewSealer(alice, "hr", NewControl(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig, func(*http.Request) {}))), &kept
}

func TestGatewayCannotAddAReader(t *testing.T) {
	sealer, kept := gateway(t, http.StatusOK, "alice", "gateway")
	must(0, sealer.For(t.Context(), "payroll")([]record.Record{{Value: []byte("salary")}}))
	if readers := (*kept)[0].Readers; len(readers) != 1 || len(readers["alice"]) != WrappedSize {
		t.Errorf("the key is wrapped for %q", readers)
	}
}

func TestNothingIsSentWithoutAKey(t *testing.T) {
	for status, passing := range map[int]bool{http.StatusOK: false, http.StatusForbidden: false, http.StatusServiceUnavailable: true} {
		sealer, _ := gateway(t, status)
		if err := sealer.For(t.Context(), "payroll")([]record.Record{{Value: []byte("salary")}}); err == nil || errors.Is(err, run.ErrKeyUnavailable) != passing {
			t.Errorf("after %d: %v", status, err)
		}
	}
}

func TestRetryIsKnownThoughItIsSealedAfresh(t *testing.T) {
	sealer, _ := gateway(t, http.StatusOK, "alice")
	signer := run.NewSigner("hr", must(run.LoadKey(must(run.GenerateKey(run.Ed25519)), "")), time.Now)
	var signed run.Run
	for range 2 {
		records := []record.Record{{Value: []byte("salary")}}
		must(signer.SignSealed("payroll", run.Place{Producer: wire.NoProducer}, records, sealer.For(t.Context(), "payroll"))).Failed()
		for name, value := range records[0].Headers.All() {
			if string(name) == record.HeaderRun {
				must(0, signed.Parse(value))
			}
		}
	}
	if signed.First != 0 || signed.Attempt != 2 {
		t.Errorf("the retry has the number %d, as attempt %d", signed.First, signed.Attempt)
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	key := string(must(os.ReadFile("testdata/readers/alice.pub")))
	for text, says := range map[string]string{
		"\ufeff" + strings.ReplaceAll(key, "\n", "\r\n"):                                            "",
		"Alice's key\n\n" + key:                                                                     "",
		strings.Join(strings.Split(key, ""), "\x00"):                                                "no key in PEM",
		string(must(os.ReadFile("testdata/alice.key"))):                                             "not one X25519 public key",
		string(must(os.ReadFile("testdata/sources/hr.pub"))):                                        "not one X25519 public key",
		string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: make([]byte, maxKeyFile)})): "over the limit",
	} {
		dir := t.TempDir()
		must(0, os.WriteFile(filepath.Join(dir, "alice.PUB"), []byte(text), 0o600))
		if readers, err := readReaders(dir); says == "" && readers["alice"] == nil || says != "" && (err == nil || !strings.Contains(err.Error(), says)) {
			t.Errorf("%.40q: %v, want %q", text, err, says)
		}
	}
}
