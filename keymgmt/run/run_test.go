package run

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

var (
	epoch = time.UnixMilli(1_700_000_000_000)
	plain = Place{Partition: 2, Producer: wire.NoProducer}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(scheme string) *Key { return must(LoadKey(must(GenerateKey(scheme)), "")) }

func newSigner(now *time.Time) *Signer {
	return NewSigner("exchange", newKey(Ed25519), func() time.Time { return *now })
}

func recordsOf(values string) (records []record.Record) {
	for _, v := range strings.Fields(values) {
		records = append(records, record.Record{Key: []byte("k"), Value: []byte(v)})
	}
	return records
}

func header(r record.Record, name string) (last []byte) {
	for n, value := range r.Headers.All() {
		if string(n) == name {
			last = value
		}
	}
	return last
}

// verify checks a batch as a gateway does, and describes its runs.
func verify(key PublicKey, topic string, records []record.Record) (runs []string, err error) {
	for len(records) > 0 {
		var r Run
		s, err := ParseSession(header(records[0], record.HeaderSession))
		if err = errors.Join(err, r.Parse(header(records[0], record.HeaderRun))); err != nil {
			return nil, err
		}
		count := min(int(r.Count), len(records))
		if err := errors.Join(s.Verify(key), new(Verifier).Verify(s, &r, topic, records[:count])); err != nil {
			return nil, err
		}
		runs, records = append(runs, fmt.Sprintf("%d+%d#%d", r.First, r.Count, r.Attempt)), records[count:]
	}
	return runs, nil
}

// sign returns the attempt, and its runs as first+count#attempt.
func sign(s *Signer, place Place, values string) (*Attempt, string) {
	records := recordsOf(values)
	attempt := must(s.Sign("quotes", place, records))
	return attempt, strings.Join(must(verify(s.key.public, "quotes", records)), " ")
}

func TestEachSchemeSignsAndOnlyItsOwnKeyVerifies(t *testing.T) {
	stranger := newKey(Ed25519).Public()
	for _, scheme := range []string{RSAPSS, ECDSA, Ed25519} {
		key, records := newKey(scheme), recordsOf("a b c")
		must(NewSigner("exchange", key, time.Now).Sign("quotes", plain, records))
		if _, err := verify(key.Public(), "quotes", records); err != nil || key.Public().Scheme != scheme {
			t.Errorf("%s: %v", scheme, err)
		}
		if _, err := verify(stranger, "quotes", records); err == nil {
			t.Errorf("%s: verified by a stranger's key", scheme)
		}
	}
}

func TestTheSignatureCoversEverythingThatASubscriberGets(t *testing.T) {
	s := newSigner(&epoch)
	signed := recordsOf("a b c")
	signed[1].Headers.Add("trace", []byte("1"))
	must(s.Sign("quotes", plain, signed))
	for name, change := range map[string]func(r []record.Record) []record.Record{
		"a value":        func(r []record.Record) []record.Record { r[2].Value = []byte("x"); return r },
		"a key":          func(r []record.Record) []record.Record { r[2].Key = nil; return r },
		"a boundary":     func(r []record.Record) []record.Record { r[2].Key, r[2].Value = []byte("kc"), []byte{}; return r },
		"a header":       func(r []record.Record) []record.Record { r[1].Headers = record.Headers{}; return r },
		"the operation":  func(r []record.Record) []record.Record { r[2].Headers.Add("weir-op", []byte("delete")); return r },
		"the label":      func(r []record.Record) []record.Record { r[2].Headers.Add("weir-label", []byte("x")); return r },
		"the order":      func(r []record.Record) []record.Record { r[1], r[2] = r[2], r[1]; return r },
		"a record fewer": func(r []record.Record) []record.Record { return r[:2] },
		"a record more":  func(r []record.Record) []record.Record { return append(r, r[2]) },
	} {
		if _, err := verify(s.key.public, "quotes", change(slices.Clone(signed))); err == nil {
			t.Errorf("verified after changing %s", name)
		}
	}
	if _, err := verify(s.key.public, "notes", signed); err == nil {
		t.Error("verified for another topic")
	}
	for _, name := range []string{record.HeaderSession, record.HeaderRun} {
		h := header(signed[0], name)
		for i := range h {
			h[i] ^= 1
			if _, err := verify(s.key.public, "quotes", signed); err == nil {
				t.Errorf("verified with byte %d of %s changed", i, name)
			}
			h[i] ^= 1
		}
	}
	must(verify(s.key.public, "quotes", signed))
}

func TestARetryKeepsItsNumbersHoweverItIsRegrouped(t *testing.T) {
	s := newSigner(&epoch)
	for _, step := range []struct {
		values, want string
		fails        bool
	}{
		{"a b c", "0+3#1", false},
		{"a b c", "3+3#1", true}, // equal to what was acknowledged, and so new
		{"d d", "6+2#1", true},
		{"a b c d d e", "3+3#2 6+2#2 8+1#1", true},
		{"a b", "3+2#3", false},
		{"c d", "5+1#3 6+1#3", false},
		{"d e d", "7+1#3 8+1#2 9+1#1", false},
	} {
		attempt, got := sign(s, plain, step.values)
		if got != step.want {
			t.Fatalf("%q was signed as %s, want %s", step.values, got, step.want)
		}
		if step.fails {
			attempt.Failed()
		}
	}
	if _, got := sign(s, Place{Partition: 9, Producer: wire.NoProducer}, "a"); got != "0+1#1" {
		t.Errorf("another partition began at %s", got)
	}
}

func TestAnIdempotentProducersRecordsAreNewUnderANewEpoch(t *testing.T) {
	s := newSigner(&epoch)
	first, _ := sign(s, Place{Producer: wire.Producer{ID: 7}}, "a b")
	first.Failed()
	if _, got := sign(s, Place{Producer: wire.Producer{ID: 7, Epoch: 1}}, "a b"); got != "2+2#1" {
		t.Errorf("a transaction that is run again was signed as %s", got)
	}
	if _, got := sign(s, Place{Producer: wire.Producer{ID: 7}}, "a b"); got != "0+2#2" {
		t.Errorf("the retry was signed as %s", got)
	}
}

func TestARetryOutlivesItsSessionButNotTheRetryWindow(t *testing.T) {
	now := epoch
	s := newSigner(&now)
	sign(s, plain, "first")
	now = now.Add(renewAfter - time.Second)
	attempt, _ := sign(s, plain, "a")
	attempt.Failed()
	now = now.Add(time.Minute)
	attempt, got := sign(s, plain, "a b")
	if got != "1+1#2 0+1#1" {
		t.Errorf("across two sessions: %s", got)
	}
	attempt.Failed()
	now = now.Add(2 * retryWindow)
	if attempt, got = sign(s, plain, "a b"); got != "1+2#1" {
		t.Errorf("too late to be fresh: %s", got)
	}
	now = now.Add(2 * retryWindow)
	attempt.Failed()
	if _, got := sign(s, plain, "a b"); got != "3+2#1" {
		t.Errorf("a failure that was reported too late: %s", got)
	}
}

// rfc6962 is the tree hash as that document defines it, and the path of leaf i.
func rfc6962(leaves []digest, i int) (root digest, path []byte) {
	if len(leaves) == 1 {
		return leaves[0], nil
	}
	k := 1
	for 2*k < len(leaves) {
		k *= 2
	}
	left, leftPath := rfc6962(leaves[:k], i)
	right, rightPath := rfc6962(leaves[k:], i-k)
	if path = slices.Concat(rightPath, left[:]); i < k {
		path = slices.Concat(leftPath, right[:])
	}
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:])), path
}

func TestTheTreeAndItsPathsAreThoseOfRFC6962(t *testing.T) {
	for count := 1; count <= 20; count++ {
		var tr tree
		root := must(tr.build(&[seedSize]byte{}, recordsOf(strings.Repeat("same ", count))))
		for i := range count {
			if want, path := rfc6962(tr.nodes[:count], i); *root != want || !bytes.Equal(tr.appendPath(nil, i), path) {
				t.Fatalf("leaf %d of %d", i, count)
			}
			if i > 0 && tr.nodes[i] == tr.nodes[i-1] {
				t.Fatal("equal records have equal leaves, so they are not salted")
			}
		}
	}
}

// A vector is one batch of testdata/v1.json, for other implementations too.
type vector struct {
	Key         PublicKey
	Topic       string
	Batch       []byte
	Proofs      [][]byte
	AloneProofs [][]byte
}

func TestVersion1StillVerifies(t *testing.T) {
	var vectors []vector
	if err := json.Unmarshal(must(os.ReadFile("testdata/v1.json")), &vectors); err != nil || len(vectors) != 3 {
		t.Fatal(err, len(vectors))
	}
	for _, v := range vectors {
		_, records, err := new(wire.Decoder).DecodeProduced(v.Batch, len(v.Batch))
		if err != nil {
			t.Fatal(err)
		}
		var (
			r, stored Run
			verifier  Verifier
		)
		s := must(ParseSession(header(records[0], record.HeaderSession)))
		if err := errors.Join(s.Verify(v.Key), r.Parse(header(records[0], record.HeaderRun)), verifier.Verify(s, &r, v.Topic, records)); err != nil {
			t.Fatalf("%s: %v", v.Key.Scheme, err)
		}
		if want := (Place{2, wire.Producer{ID: 7, Epoch: 1, Sequence: 40}}); s.Source != "exchange" || r.Place != want || r.Signed != epoch.UnixMilli() {
			t.Errorf("%s: from %q, %+v", v.Key.Scheme, s.Source, r)
		}
		for i := range records {
			if !bytes.Equal(verifier.AppendProof(nil, &r, i, false), v.Proofs[i]) || !bytes.Equal(verifier.AppendProof(nil, &r, i, true), v.AloneProofs[i]) {
				t.Errorf("%s: the proofs of record %d have changed", v.Key.Scheme, i)
			}
			if _, ok := stored.ParseProof(v.Proofs[i]); ok != (i == 0) {
				t.Errorf("%s: whether the proof of record %d names its run: %v", v.Key.Scheme, i, ok)
			}
			if index, ok := stored.ParseProof(v.AloneProofs[i]); !ok || index != i || stored.signature != r.signature || stored.seed == r.seed {
				t.Errorf("%s: record %d alone gives index %d of %+v", v.Key.Scheme, i, index, stored)
			}
		}
	}
}

func TestAKeyThatCannotServeIsRefusedWithItsCause(t *testing.T) {
	weak := must(rsa.GenerateKey(rand.Reader, 1024))
	_, short := LoadKey(must(cryptoutils.MarshalPrivateKeyToPEM(weak)), "")
	_, shortPublic := ParsePublicKey(must(cryptoutils.MarshalPublicKeyToPEM(&weak.PublicKey)))
	_, private := ParsePublicKey(must(GenerateKey(Ed25519)))
	_, text := LoadKey([]byte("hello"), "")
	for err, want := range map[error]string{
		short: "1024 bits", shortPublic: "1024 bits", private: "is a private key", text: "cannot read",
		PublicKey{RSAPSS, newKey(Ed25519).public.DER}.Check(): "is for ed25519",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzHeaders(f *testing.F) {
	records := recordsOf("a")
	must(newSigner(&epoch).Sign("quotes", plain, records))
	f.Add(header(records[0], record.HeaderSession))
	f.Add(header(records[0], record.HeaderRun))
	f.Fuzz(func(t *testing.T, b []byte) {
		if s, err := ParseSession(b); err == nil && !bytes.HasPrefix(b, s.message[len(sessionDomain):]) {
			t.Error("a session's signature would not cover its header")
		}
		var r Run
		r.ParseProof(b)
		if r.Parse(b) == nil && !bytes.Equal(r.appendHeader(nil), b) {
			t.Error("two run headers stand for one statement")
		}
	})
}
