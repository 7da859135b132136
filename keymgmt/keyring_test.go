package keymgmt_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var (
	keystore      = must(keymgmt.OpenKeystore("testdata/keystore.pem", ""))
	quotes, notes = record.ID{1}, record.ID{2}
	errDown       = errors.New("down")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t testing.TB, c keymgmt.Config) *keymgmt.Keyring {
	if c.Provider == nil {
		c.Provider = keystore
	}
	if c.Log == nil {
		c.Log = embedded.NewLog()
	}
	return must(keymgmt.Open(t.Context(), c))
}

func entries(t *testing.T, log record.Log) (values [][]byte) {
	must(log.Read(t.Context(), 0, func(e record.Entry) error {
		values = append(values, e.Value)
		return nil
	}))
	return values
}

func logOf(t *testing.T, values ...[]byte) record.Log {
	log := embedded.NewLog()
	for _, v := range values {
		must(log.Append(t.Context(), nil, v))
	}
	return log
}

func opens(opener, sealer *seal.Key) bool {
	var e seal.Envelope
	e.Parse(sealer.SealEntry(nil, []byte("text")))
	text, _ := opener.OpenEntry(nil, &e)
	return string(text) == "text"
}

// A hookedProvider calls before ahead of each wrap and unwrap.
type hookedProvider struct {
	keymgmt.Provider
	before func(context.Context) error
}

func (p hookedProvider) Wrap(ctx context.Context, level string, key, binding []byte) (string, []byte, error) {
	if err := p.before(ctx); err != nil {
		return "", nil, err
	}
	return p.Provider.Wrap(ctx, level, key, binding)
}

func (p hookedProvider) Unwrap(ctx context.Context, name string, wrapped, binding []byte) ([]byte, error) {
	if err := p.before(ctx); err != nil {
		return nil, err
	}
	return p.Provider.Unwrap(ctx, name, wrapped, binding)
}

type hookedLog struct {
	record.Log
	appendErr error
	afterRead func()
}

func (l *hookedLog) Append(ctx context.Context, key, value []byte) (int64, error) {
	if l.appendErr != nil {
		return 0, l.appendErr
	}
	return l.Log.Append(ctx, key, value)
}

func (l *hookedLog) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	if l.afterRead != nil {
		defer l.afterRead()
	}
	return l.Log.Read(ctx, from, visit)
}

func TestGoldenHeaderOpensItsGoldenEnvelope(t *testing.T) {
	ring := open(t, keymgmt.Config{Log: logOf(t, must(os.ReadFile("testdata/key-header.bin")))})
	var e seal.Envelope
	e.Parse(must(os.ReadFile("testdata/sealed-under-stream-key.bin")))
	if got := must(must(ring.Lookup(t.Context(), e.Key, false)).OpenEntry([]byte("context"), &e)); string(got) != "plaintext" {
		t.Errorf("opened %q", got)
	}
	if got := hex.EncodeToString(ring.Secret("lease")); got != "b610d415a29b3637a4e63c54b49e8a9157e66bf894fb51dc7294106d293efeae" {
		t.Errorf("the secret for leases is %s", got)
	}
	if bytes.Equal(ring.Secret("lease"), ring.Secret("scram")) {
		t.Error("two purposes share a secret")
	}
}

func TestAnotherReplicaFindsTheKeyByReadingOn(t *testing.T) {
	log, ctx := embedded.NewLog(), t.Context()
	a, b := open(t, keymgmt.Config{Log: log}), open(t, keymgmt.Config{Log: log})
	key := must(a.StreamKey(ctx, quotes, "", 1))
	if _, err := b.Lookup(ctx, key.ID(), false); !errors.Is(err, keymgmt.ErrUnknownKey) {
		t.Errorf("without refresh: %v", err)
	}
	found := must(b.Lookup(ctx, key.ID(), true))
	if cached, _ := b.Key(key.ID()); !opens(found, key) || cached != found || must(b.StreamKey(ctx, quotes, "", 1)) != found {
		t.Error("the other replica does not have one working copy of the key")
	}
	if _, err := a.Lookup(ctx, seal.KeyID{1}, true); !errors.Is(err, keymgmt.ErrUnknownKey) {
		t.Errorf("an id that nobody made: %v", err)
	}
	if cached, _ := a.Key(key.ID()); cached != key {
		t.Error("reading its own header replaced the key")
	}
}

func TestManyCallersMakeOneKeyAndOneUnwrap(t *testing.T) {
	var calls atomic.Int32
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: hookedProvider{keystore, func(context.Context) error {
		calls.Add(1)
		return nil
	}}}
	for range 2 {
		ring := open(t, c)
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() { must(ring.StreamKey(t.Context(), quotes, "", 1)) })
		}
		callers.Wait()
	}
	if n := len(entries(t, c.Log)); n != 1 || calls.Load() != 2 {
		t.Errorf("%d headers and %d calls to the provider", n, calls.Load())
	}
}

func TestKeysThatReplicasMadeAtOnceAllOpen(t *testing.T) {
	var both, replicas sync.WaitGroup
	both.Add(2)
	log, keys := embedded.NewLog(), make([]*seal.Key, 2)
	for i := range keys {
		ring := open(t, keymgmt.Config{Log: log, Provider: hookedProvider{keystore, func(context.Context) error {
			both.Done()
			both.Wait()
			return nil
		}}})
		replicas.Go(func() { keys[i] = must(ring.StreamKey(t.Context(), quotes, "", 1)) })
	}
	replicas.Wait()
	third := open(t, keymgmt.Config{Log: log})
	for _, key := range keys {
		if !opens(must(third.Lookup(t.Context(), key.ID(), false)), key) {
			t.Errorf("%v does not open", key)
		}
	}
}

func TestKeyRotatesByUseUnderLoadWithoutAnError(t *testing.T) {
	const limit = 5000
	ring := open(t, keymgmt.Config{MaxUses: limit})
	var (
		mu        sync.Mutex
		used      = map[*seal.Key]int{}
		producers sync.WaitGroup
	)
	for p := range 16 {
		producers.Go(func() {
			for batch := range 50 {
				uses := 100
				if p == 0 && batch == 25 {
					uses = 3 * limit
				}
				key := must(ring.StreamKey(t.Context(), quotes, "", uses))
				mu.Lock()
				used[key] += uses
				mu.Unlock()
			}
		})
	}
	producers.Wait()
	for key, n := range used {
		if n > limit && n != 3*limit {
			t.Errorf("%v sealed %d records", key, n)
		}
	}
	if len(used) > 19 {
		t.Errorf("%d keys, where 17 or 18 would do", len(used))
	}
}

func TestKeyRotatesByAgeAndOldRecordsStillOpen(t *testing.T) {
	now := time.Unix(1e9, 0)
	c := keymgmt.Config{Log: embedded.NewLog(), MaxAge: time.Hour, Now: func() time.Time { return now }}
	ring := open(t, c)
	first := must(ring.StreamKey(t.Context(), quotes, "", 1))
	now = now.Add(time.Hour - time.Millisecond)
	if must(ring.StreamKey(t.Context(), quotes, "", 1)) != first {
		t.Error("it rotated early")
	}
	now = now.Add(time.Millisecond)
	second := must(ring.StreamKey(t.Context(), quotes, "", 1))
	now = now.Add(time.Hour)
	restarted := open(t, c)
	if third := must(restarted.StreamKey(t.Context(), quotes, "", 1)); second == first || third.ID() == second.ID() {
		t.Error("an expired key is in use")
	}
	if !opens(must(restarted.Lookup(t.Context(), first.ID(), false)), first) {
		t.Error("the first key no longer opens")
	}
}

func TestKeyFromAClockFarAheadIsNotTakenUp(t *testing.T) {
	log := embedded.NewLog()
	ahead := open(t, keymgmt.Config{Log: log, Now: func() time.Time { return time.Now().AddDate(10, 0, 0) }})
	key := must(ahead.StreamKey(t.Context(), quotes, "", 1))
	if must(open(t, keymgmt.Config{Log: log}).StreamKey(t.Context(), quotes, "", 1)).ID() == key.ID() {
		t.Error("a key that lasts ten years is in use")
	}
}

func TestReplayedHeaderDoesNotBecomeCurrentAgain(t *testing.T) {
	c := keymgmt.Config{Log: embedded.NewLog(), MaxUses: 1}
	ring := open(t, c)
	must(ring.StreamKey(t.Context(), quotes, "", 1))
	second := must(ring.StreamKey(t.Context(), quotes, "", 1))
	headers := entries(t, c.Log)
	for _, log := range []record.Log{logOf(t, headers[0], headers[1], headers[0]), logOf(t, headers[1], headers[0])} {
		if got := must(open(t, keymgmt.Config{Log: log}).StreamKey(t.Context(), quotes, "", 1)); got.ID() != second.ID() {
			t.Errorf("current is %v, want %v", got, second)
		}
	}
}

func TestNoKeyIsUsedBeforeItsHeaderIsDurable(t *testing.T) {
	log := &hookedLog{Log: embedded.NewLog(), appendErr: errDown}
	ring := open(t, keymgmt.Config{Log: log})
	for range 2 {
		if _, err := ring.StreamKey(t.Context(), quotes, "", 1); !errors.Is(err, errDown) {
			t.Fatalf("got %v", err)
		}
	}
	log.appendErr = nil
	key := must(ring.StreamKey(t.Context(), quotes, "", 1))
	must(open(t, keymgmt.Config{Log: log}).Lookup(t.Context(), key.ID(), false))
}

func TestProviderFailureIsBackedOffAndNotRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fault, calls := errDown, 0
		c := keymgmt.Config{Log: embedded.NewLog(), Provider: hookedProvider{keystore, func(context.Context) error {
			calls++
			return fault
		}}}
		ring := open(t, c)
		for began := time.Now(); time.Since(began) < 10*time.Second && calls < 100; {
			if _, err := ring.StreamKey(t.Context(), quotes, "", 1); !errors.Is(err, errDown) {
				t.Fatalf("got %v", err)
			}
		}
		if calls > 30 {
			t.Errorf("%d calls in ten seconds", calls)
		}
		fault = nil
		key := must(ring.StreamKey(t.Context(), quotes, "", 1))

		fault, ring = errDown, open(t, c)
		if _, err := ring.Lookup(t.Context(), key.ID(), true); !errors.Is(err, errDown) || errors.Is(err, keymgmt.ErrUnknownKey) {
			t.Fatalf("got %v", err)
		}
		fault = nil
		must(ring.Lookup(t.Context(), key.ID(), true))
	})
}

func TestOneCallerGivingUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		impatient, cancel := context.WithCancel(t.Context())
		ring := open(t, keymgmt.Config{Provider: hookedProvider{keystore, func(ctx context.Context) error {
			<-impatient.Done()
			return ctx.Err()
		}}})
		results := make(chan error)
		for _, ctx := range []context.Context{impatient, t.Context()} {
			go func() {
				_, err := ring.StreamKey(ctx, quotes, "", 1)
				results <- err
			}()
			synctest.Wait()
		}
		cancel()
		if a, b := <-results, <-results; (a == nil) == (b == nil) {
			t.Errorf("got %v and %v, want one failure", a, b)
		}
	})
}

func TestLookupDoesNotTrustAReadThatBeganBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, finish := &hookedLog{Log: embedded.NewLog()}, make(chan struct{})
		writer, reader := open(t, keymgmt.Config{Log: log.Log}), open(t, keymgmt.Config{Log: log})
		log.afterRead = func() { <-finish }
		var lookups sync.WaitGroup
		lookups.Go(func() { _, _ = reader.Lookup(t.Context(), seal.KeyID{1}, true) })
		synctest.Wait()
		key := must(writer.StreamKey(t.Context(), quotes, "", 1))
		lookups.Go(func() {
			if _, err := reader.Lookup(t.Context(), key.ID(), true); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait()
		close(finish)
		lookups.Wait()
	})
}

func TestAlteredHeadersAreIgnoredAndReportedOnce(t *testing.T) {
	log, genuine := embedded.NewLog(), must(os.ReadFile("testdata/key-header.bin"))
	must(open(t, keymgmt.Config{Log: log}).PurposeKey(t.Context(), "catalog"))
	for i := range genuine {
		altered := bytes.Clone(genuine)
		altered[i] ^= 2
		must(log.Append(t.Context(), nil, altered))
	}
	must(log.Append(t.Context(), nil, nil))
	forged := 0
	ring := open(t, keymgmt.Config{Log: log, Events: func(e record.Event) {
		if e.Kind == record.ForgedEntry {
			forged++
		}
	}})
	if _, err := ring.Lookup(t.Context(), seal.KeyID(genuine[9:]), true); !errors.Is(err, keymgmt.ErrUnknownKey) || forged != len(genuine)+1 {
		t.Errorf("%d of %d reported; lookup: %v", forged, len(genuine)+1, err)
	}
}

func TestWrongKeystoreIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keystore")
	if err := keymgmt.CreateKeystore(path, ""); err != nil {
		t.Fatal(err)
	}
	c := keymgmt.Config{Provider: must(keymgmt.OpenKeystore(path, "")), Log: logOf(t, must(os.ReadFile("testdata/key-header.bin")))}
	if _, err := keymgmt.Open(t.Context(), c); err == nil || !strings.Contains(err.Error(), "wrong keystore") || !strings.Contains(err.Error(), "\nhint: ") {
		t.Errorf("got %v", err)
	}
	open(t, keymgmt.Config{Log: logOf(t, []byte("litter is no sign of another keystore"))})
}

func TestSignedHeaderOfALaterReleaseFailsClosed(t *testing.T) {
	for _, at := range []int{0, 1} { // the version, and the kind
		log := embedded.NewLog()
		ring := open(t, keymgmt.Config{Log: log})
		body, _, _ := header.Split(must(os.ReadFile("testdata/key-header.bin")))
		body[at]++
		must(log.Append(t.Context(), nil, must(header.Join(body, must(ring.Sign(t.Context(), header.Domain, body))))))

		_, opening := keymgmt.Open(t.Context(), keymgmt.Config{Provider: keystore, Log: log})
		_, first := ring.Lookup(t.Context(), seal.KeyID{1}, true)
		_, second := ring.Lookup(t.Context(), seal.KeyID{1}, true)
		for _, err := range []error{opening, first, second} {
			if !errors.Is(err, seal.ErrNewer) || !strings.Contains(err.Error(), "upgrade Weir") {
				t.Errorf("got %v", err)
			}
		}
	}
}

func TestKeyServesOnlyItsOwnScope(t *testing.T) {
	ring, ctx := open(t, keymgmt.Config{}), t.Context()
	catalog := must(ring.PurposeKey(ctx, "catalog"))
	others := []*seal.Key{
		must(ring.PurposeKey(ctx, "sessions")), must(ring.StreamKey(ctx, quotes, "", 1)),
		must(ring.StreamKey(ctx, quotes, "secret", 1)), must(ring.StreamKey(ctx, notes, "", 1)),
	}
	seen := map[seal.KeyID]bool{}
	for _, key := range others {
		if _, err := ring.LookupPurpose(ctx, "catalog", key.ID()); !errors.Is(err, keymgmt.ErrUnknownKey) || seen[key.ID()] {
			t.Errorf("%v is shared: %v", key, err)
		}
		seen[key.ID()] = true
	}
	if must(ring.LookupPurpose(ctx, "catalog", catalog.ID())) != catalog {
		t.Error("the catalog's key is not found")
	}
	if _, err := ring.StreamKey(ctx, record.ID{}, "", 1); err == nil {
		t.Error("the zero stream got a key")
	}
	for i, key := range append(others, catalog) {
		var (
			sealer seal.Sealer
			opener seal.Opener
			e      seal.Envelope
		)
		stored := sealer.Seal(key, &record.Record{Value: []byte("v")}, &seal.Note{Op: record.OpInsert})
		e.Find(&stored)
		opener.Begin(notes, 0)
		if _, err := opener.Open(key, &e, &stored, new(seal.Note)); (err == nil) != (i == 3) {
			t.Errorf("key %d, on the stream of key 3: %v", i, err)
		}
	}
}

func TestSignatureHoldsOnlyForItsDomainAndMessage(t *testing.T) {
	ring := open(t, keymgmt.Config{})
	signature := must(ring.Sign(t.Context(), "ab", []byte("c")))
	if err := open(t, keymgmt.Config{}).Verify("ab", []byte("c"), signature); err != nil {
		t.Error(err)
	}
	for _, tc := range [][2]string{{"a", "bc"}, {"ac", "c"}, {"ab", "d"}} {
		if ring.Verify(tc[0], []byte(tc[1]), signature) == nil {
			t.Errorf("it holds for %q", tc)
		}
	}
	for _, n := range []int{0, 7, 8, len(signature) - 1} {
		if ring.Verify("ab", []byte("c"), signature[:n]) == nil {
			t.Errorf("its first %d bytes hold", n)
		}
	}
}

func TestCachedKeysCostNoAllocation(t *testing.T) {
	ring := open(t, keymgmt.Config{})
	if n := testing.AllocsPerRun(100, func() { ring.Key(must(ring.StreamKey(t.Context(), quotes, "secret", 1)).ID()) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkStreamKey(b *testing.B) {
	ring := open(b, keymgmt.Config{})
	must(ring.StreamKey(b.Context(), quotes, "", 1))
	for b.Loop() {
		must(ring.StreamKey(b.Context(), quotes, "", 1))
	}
}
