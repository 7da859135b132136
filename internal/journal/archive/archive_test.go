package archive

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyring(t testing.TB, log record.Log) *keymgmt.Keyring {
	return must(keymgmt.Open(t.Context(), keymgmt.Config{Provider: must(keymgmt.OpenKeystore("../../../keymgmt/testdata/keystore.pem", "")), Log: log}))
}

func logOf(t testing.TB, values ...[]byte) record.Log {
	log := embedded.NewLog()
	for _, value := range values {
		must(log.Append(t.Context(), nil, value))
	}
	return log
}

func valuesOf(t testing.TB, log record.Log) (values [][]byte) {
	must(log.Read(t.Context(), 0, func(e record.Entry) error { values = append(values, e.Value); return nil }))
	return values
}

func ignore(record.Event) {}

func hour(n int) time.Time { return noon.Add(time.Duration(n) * time.Hour) }

func want(t *testing.T, a *Archive, at time.Time, name string, tarball []byte) {
	t.Helper()
	if got, gotName, err := a.At(t.Context(), at); err != nil || gotName != name || !bytes.Equal(got, tarball) {
		t.Errorf("at %v: got %q of %d bytes and %v, want %q", at, gotName, len(got), err, name)
	}
}

func TestEachTimeFindsTheBundleThatWasActiveThen(t *testing.T) {
	keys, log := keyring(t, logOf(t)), logOf(t)
	one, other := New(log, keys, ignore), New(log, keys, ignore)
	small, large := []byte("secret rules"), bytes.Repeat([]byte("0123456789"), partSize/4)
	must(0, errors.Join(
		one.Record(t.Context(), hour(0), "small", small), other.Record(t.Context(), hour(1), "small", small),
		other.Record(t.Context(), hour(2), "large", large), one.Record(t.Context(), hour(4), "small", small),
		other.Record(t.Context(), hour(3), "late", []byte("by a slow clock")),
	))
	fresh := New(log, keys, ignore)
	want(t, fresh, hour(2).Add(-1), "small", small)
	want(t, fresh, hour(2), "large", large)
	want(t, fresh, hour(4), "small", small)
	want(t, fresh, hour(5), "late", []byte("by a slow clock"))
	if _, _, err := fresh.At(t.Context(), hour(-1)); !errors.Is(err, ErrNone) {
		t.Errorf("before the first: %v", err)
	}
	if history := must(fresh.History(t.Context())); len(history) != 4 {
		t.Errorf("a second replica with the same bundle added to the history: %+v", history)
	}
	for _, value := range valuesOf(t, log) {
		if len(value) > partSize+200 || bytes.Contains(value, small) || bytes.Contains(value, []byte("large")) {
			t.Errorf("an entry of %d bytes is too large for Kafka, or readable", len(value))
		}
	}
}

func TestBrokerCannotChangeWhatWasActive(t *testing.T) {
	keys, log := keyring(t, logOf(t)), logOf(t)
	for i, name := range []string{"a", "b", "c"} {
		must(0, New(log, keys, ignore).Record(t.Context(), hour(i), name, []byte(name)))
	}
	values := valuesOf(t, log) // a part and an activation for each
	flipped := func(i int) []byte {
		value := slices.Clone(values[i])
		value[len(value)-1] ^= 1
		return value
	}

	forged := 0
	noisy := slices.Concat([][]byte{[]byte("junk"), flipped(2), flipped(3)}, values[4:], values[:4], values[:2])
	a := New(logOf(t, noisy...), keys, func(record.Event) { forged++ })
	want(t, a, hour(1), "b", []byte("b"))
	want(t, a, hour(9), "c", []byte("c"))
	if history := must(a.History(t.Context())); forged != 2 || len(history) != 3 {
		t.Errorf("%d entries were reported, and the history is %+v", forged, history)
	}

	for lost, words := range map[int]string{2: "a part of it is missing", 3: "is missing from the archive"} {
		a := New(logOf(t, slices.Delete(slices.Clone(values), lost, lost+1)...), keys, ignore)
		if _, name, err := a.At(t.Context(), hour(1)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("without entry %d: got %q, %v", lost, name, err)
		}
		want(t, a, hour(0), "a", []byte("a"))
	}
}

var update = flag.Bool("update", false, "write the golden files of a new version of the format")

func TestGoldenEntriesStillOpen(t *testing.T) {
	names := []string{"key-header", "part", "activation"}
	path := func(i int) string { return fmt.Sprintf("testdata/v%d-%s.bin", version, names[i]) }
	if *update {
		headers, log := logOf(t), logOf(t)
		must(0, New(log, keyring(t, headers), ignore).Record(t.Context(), noon, "v1@0123456789abcdef", []byte("the tarball")))
		for i, value := range slices.Concat(valuesOf(t, headers), valuesOf(t, log)) {
			must(0, os.WriteFile(path(i), value, 0o644))
		}
	}
	golden := func(i int) []byte { return must(os.ReadFile(path(i))) }
	want(t, New(logOf(t, golden(1), golden(2)), keyring(t, logOf(t, golden(0))), ignore), noon, "v1@0123456789abcdef", []byte("the tarball"))
}

func FuzzEntry(f *testing.F) {
	genuine := must(os.ReadFile("testdata/v1-activation.bin"))
	keys := keyring(f, logOf(f, must(os.ReadFile("testdata/v1-key-header.bin"))))
	f.Add(genuine)
	f.Fuzz(func(t *testing.T, value []byte) {
		history, err := New(logOf(t, value), keys, ignore).History(t.Context())
		if err != nil || (len(history) == 1) != bytes.Equal(value, genuine) {
			t.Errorf("got %+v, %v", history, err)
		}
	})
}
