package keymgmt_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func subjects(n int) []keymgmt.Subject {
	wanted := make([]keymgmt.Subject, n)
	for i := range wanted {
		wanted[i].Name = fmt.Appendf(nil, "customer-%d", i)
	}
	return wanted
}

func counting(p keymgmt.Provider, calls *atomic.Int32) keymgmt.Provider {
	return hookedProvider{p, func(context.Context) error {
		calls.Add(1)
		return nil
	}}
}

func TestManyNewSubjectsCostOneEntryAndOneCallAndStoreNoName(t *testing.T) {
	var calls atomic.Int32
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: counting(keystore, &calls)}
	ring := open(t, c)
	keys := must(ring.SubjectKeys(t.Context(), quotes, append(subjects(1000), subjects(1)...)))
	distinct := map[seal.KeyID]bool{}
	for _, key := range keys {
		distinct[key.ID()] = true
	}
	if n := len(entries(t, c.Log)); n != 1 || len(distinct) != 1000 || keys[0] != keys[1000] || opens(keys[0], keys[1]) {
		t.Errorf("%d entries for %d keys", n, len(distinct))
	}
	keys = append(keys, subjectKey(t, ring, notes, "customer-0"))
	other := open(t, c)
	if wantOpen(t, other, keys...); calls.Load() != 2 || subjectKey(t, other, quotes, "customer-7").ID() != keys[7].ID() {
		t.Errorf("%d calls to the provider, or the other replica made a key of its own", calls.Load())
	}
	if bytes.Contains(bytes.Join(entries(t, c.Log), nil), []byte("customer")) {
		t.Error("a name is in the log")
	}
}

func TestConnectionsThatMeetTheSameSubjectsMakeOneKeyEach(t *testing.T) {
	ring := open(t, keymgmt.Config{})
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() { must(ring.SubjectKeys(t.Context(), quotes, subjects(i+1))) })
	}
	callers.Wait()
	if n := len(must(ring.Select(t.Context(), keymgmt.Selection{Stream: quotes}))[quotes]); n != 50 {
		t.Errorf("%d keys for 50 subjects", n)
	}
}

func TestErasureTakesEveryStreamLabelAndEpochAndAReturningSubjectGetsANewKey(t *testing.T) {
	path, ctx := ownKeystore(t), t.Context()
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: at(path)}
	ring := open(t, c)
	erased := must(ring.SubjectKeys(ctx, quotes, []keymgmt.Subject{{Name: []byte("ann")}, {Label: "secret", Name: []byte("ann")}}))
	kept := []*seal.Key{subjectKey(t, ring, quotes, "bob"), subjectKey(t, ring, quotes, "Ann"), must(ring.StreamKey(ctx, quotes, "", 1))}
	check(t, ring.Rotate(ctx, quotes))
	erased = append(erased, subjectKey(t, ring, quotes, "ann"), subjectKey(t, ring, notes, "ann"))
	if erased[0] == erased[2] {
		t.Error("rotation left the subject's key in use")
	}
	oldTopic := logOf(t, entries(t, c.Log)...)

	must(ring.Destroy(ctx, "admin", keymgmt.Selection{Subject: []byte("ann")}, 0))
	check(t, ring.Tend(ctx))
	kept = append(kept, subjectKey(t, ring, quotes, "ann"))
	wantRefused(t, open(t, c), keymgmt.ErrDestroyed, erased...)
	wantOpen(t, open(t, c), kept...)
	for _, key := range erased {
		_, err := open(t, keymgmt.Config{Log: oldTopic, Provider: at(path)}).Lookup(ctx, key.ID(), true)
		wantError(t, err, "was deleted from the keystore")
	}
}

func BenchmarkSubjectKeys(b *testing.B) {
	ring, wanted := open(b, keymgmt.Config{}), subjects(100)
	must(ring.SubjectKeys(b.Context(), quotes, wanted))
	b.ReportAllocs()
	for b.Loop() {
		must(ring.SubjectKeys(b.Context(), quotes, wanted))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(wanted)), "ns/record")
}

func BenchmarkNewSubjects(b *testing.B) {
	wanted := subjects(1000)
	for b.Loop() {
		must(open(b, keymgmt.Config{}).SubjectKeys(b.Context(), quotes, wanted))
	}
}

func BenchmarkRewrap(b *testing.B) {
	ring := open(b, keymgmt.Config{Provider: at(ownKeystore(b))})
	must(ring.SubjectKeys(b.Context(), quotes, subjects(100_000)))
	for b.Loop() {
		must(ring.Rewrap(b.Context(), "admin"))
	}
}
