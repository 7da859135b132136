package run

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// The files that the signers of all languages share; see the README there.
const shared = "../../adapters/testdata"

var keyNames = []string{"rsa", "p256", "p384", "p521", "ed25519"}

type hexBytes []byte

func (h hexBytes) MarshalJSON() ([]byte, error) {
	if h == nil {
		return []byte("null"), nil
	}
	return json.Marshal(hex.EncodeToString(h))
}

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode([]byte{}, text)
	return err
}

type vectors struct {
	Session struct {
		Source    string   `json:"source"`
		ID        hexBytes `json:"id"`
		NotBefore int64    `json:"not_before"`
		NotAfter  int64    `json:"not_after"`
		RunKey    hexBytes `json:"run_key_seed"`
		Header    hexBytes `json:"header"` // signed with keys/ed25519
	} `json:"session"`
	Records []vectorRecord `json:"records"`
	Refused []vectorRecord `json:"refused"`
}

type vectorRecord struct {
	Name    string         `json:"name"`
	Topic   string         `json:"topic"`
	Key     hexBytes       `json:"key"`
	Value   hexBytes       `json:"value"`
	Headers []vectorHeader `json:"headers"`
	Signed  int64          `json:"signed,omitempty"`
	Number  uint64         `json:"number"`
	Seed    hexBytes       `json:"seed,omitempty"`
	Run     hexBytes       `json:"run,omitempty"`
}

type vectorHeader struct {
	Name  string   `json:"name"`
	Value hexBytes `json:"value"`
}

func (v *vectorRecord) record() record.Record {
	r := record.Record{Key: v.Key, Value: v.Value}
	for _, h := range v.Headers {
		r.Headers.Add(h.Name, h.Value)
	}
	return r
}

// A signedSet is the records of vectors.json, in order, under one session.
type signedSet struct {
	Key     string     `json:"key"`
	Session hexBytes   `json:"session"`
	Runs    []hexBytes `json:"runs"`
}

func readShared[T any](name string) (v T) {
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(shared, name))), &v); err != nil {
		panic(err)
	}
	return v
}

func writeShared(t *testing.T, name string, v any) {
	if os.Getenv("WEIR_WRITE_VECTORS") != "1" {
		return
	}
	if err := os.WriteFile(filepath.Join(shared, name), append(must(json.MarshalIndent(v, "", "  ")), '\n'), 0o644); err != nil {
		t.Fatal(err)
	}
}

func keyFile(name string) []byte { return must(os.ReadFile(filepath.Join(shared, "keys", name))) }

func TestTheSharedVectorsAreWhatGoSigns(t *testing.T) {
	v := readShared[vectors]("vectors.json")
	key, private := must(LoadKey(keyFile("ed25519.pkcs8.pem"), "")), ed25519.NewKeyFromSeed(v.Session.RunKey)
	s := &session{private: private, Session: Session{
		ID: record.ID(v.Session.ID), Source: v.Session.Source, notBefore: v.Session.NotBefore, notAfter: v.Session.NotAfter,
		runKey: [32]byte(private.Public().(ed25519.PublicKey)), signedBy: sha256.Sum256(key.public.DER),
	}}
	if s.header = must(s.sign(key)); !bytes.Equal(s.header, v.Session.Header) {
		t.Errorf("the session header is %x", s.header)
	}
	v.Session.Header = s.header
	for i := range v.Records {
		want := &v.Records[i]
		records := []record.Record{want.record()}
		sp := span{s, Run{Session: s.ID, Signed: want.Signed, First: want.Number, Count: 1, Attempt: 1, seed: [seedSize]byte(want.Seed)}}
		if err := sp.sign(new(tree), want.Topic, records); err != nil || !bytes.Equal(header(records[0], record.HeaderRun), want.Run) {
			t.Errorf("%s: the run header differs (%v)", want.Name, err)
		}
		want.Run = header(records[0], record.HeaderRun)
	}
	for _, bad := range v.Refused {
		if _, err := NewSigner("exchange", key, time.Now).Sign(bad.Topic, plain, []record.Record{bad.record()}); err == nil {
			t.Errorf("signed %s", bad.Name)
		}
	}
	writeShared(t, "vectors.json", v)
}

func TestWhatEachLanguageSignedVerifies(t *testing.T) {
	v := readShared[vectors]("vectors.json")
	own := signWithEachKey(v.Records)
	writeShared(t, "signed-by-go.json", own)
	for _, language := range []string{"go", "java", "python"} {
		sets := readShared[[]signedSet]("signed-by-" + language + ".json")
		if !slices.EqualFunc(sets, keyNames, func(s signedSet, name string) bool { return s.Key == name }) {
			t.Fatalf("%s has not signed with each key", language)
		}
		for _, set := range append(sets, own...) {
			var records []record.Record
			for _, r := range v.Records {
				records = append(records, r.record())
			}
			first := 0
			for _, runHeader := range set.Runs {
				var r Run
				if err := r.Parse(runHeader); err != nil {
					t.Fatal(language, set.Key, err)
				}
				records[first].Headers.Add(record.HeaderSession, set.Session)
				records[first].Headers.Add(record.HeaderRun, runHeader)
				first += int(r.Count)
			}
			if _, err := verify(must(ParsePublicKey(keyFile(set.Key+".pub"))), v.Records[0].Topic, records); err != nil {
				t.Errorf("%s, with %s: %v", language, set.Key, err)
			}
		}
	}
}

func signWithEachKey(all []vectorRecord) (sets []signedSet) {
	for _, name := range keyNames {
		var records []record.Record
		for _, r := range all {
			records = append(records, r.record())
		}
		must(NewSigner("exchange", must(LoadKey(keyFile(name+".pkcs8.pem"), "")), time.Now).Sign(all[0].Topic, plain, records))
		sets = append(sets, signedSet{name, header(records[0], record.HeaderSession), []hexBytes{header(records[0], record.HeaderRun)}})
	}
	return sets
}
