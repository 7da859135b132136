package pipeline

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/policies"
)

const rego = `package weir
restricted if input.principal.name == "basic"
visible if input.record.value.symbol in {"ACME", "INIT"}
masks contains {"field": "trader", "kind": "redact"} if input.principal.name == "basic"
`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	keystore  = sync.OnceValue(func() keymgmt.Provider { return must(keymgmt.OpenKeystore("../../keymgmt/testdata/keystore.pem", "")) })
	sourceKey = sync.OnceValue(func() *run.Key { return must(run.LoadKey(must(run.GenerateKey(run.RSAPSS)), "")) })
)

// A site is a pipeline over one partition in memory. "exchange" owns the stream "quotes",
// and "basic" reads it through a filter and a mask.
type site struct {
	*Pipeline
	t       testing.TB
	state   *catalog.State
	signer  *run.Signer
	now     time.Time
	keysLog *flakyLog
	batches [][]byte
	end     int64
	fetches int
	events  []record.Event
}

func start(t testing.TB, edits ...func(*catalog.Stream)) *site {
	s := &site{t: t, now: time.Now(), state: catalog.Empty(), keysLog: &flakyLog{Log: embedded.NewLog()}}
	stream := &catalog.Stream{Name: "quotes", ID: record.NewID(), Owner: "exchange", Seal: catalog.SealRecord, OnInvalid: catalog.Halt, Created: s.now}
	for _, edit := range edits {
		edit(stream)
	}
	stream.WasProtected = stream.WasProtected || stream.Protected()
	public := sourceKey().Public()
	s.change(catalog.Change{PutStream: stream},
		catalog.Change{PutUser: &catalog.User{Name: "exchange", Keys: []catalog.SourceKey{{Scheme: public.Scheme, PublicKey: public.DER}}}})
	s.grant("basic", record.Read)
	s.signer = run.NewSigner("exchange", sourceKey(), func() time.Time { return s.now })

	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "basic.rego"), []byte(rego), 0o600); err != nil {
		t.Fatal(err)
	}
	state, sink := func() *catalog.State { return s.state }, func(e record.Event) { s.events = append(s.events, e) }
	s.Pipeline = &Pipeline{cfg: Config{
		Catalog: state, Policy: must(policies.Load(t.Context(), policies.Config{Dir: dir, Catalog: state, Events: sink})),
		Sessions: embedded.NewLog(), Store: s, Events: sink, Now: func() time.Time { return s.now },
		Freshness: 15 * time.Minute, ClockSkew: time.Minute, MaxBatch: 4 << 20,
	}}
	s.restart()
	return s
}

func signedOnly(s *catalog.Stream) { s.RequireSignatures = true }
func plain(s *catalog.Stream)      { s.Seal, s.Unprotected = catalog.SealNone, []catalog.Period{{}} }
func witnessed(s *catalog.Stream)  { s.Seal, s.RequireSignatures = catalog.SealNone, true }
func compacted(s *catalog.Stream)  { s.Compacted = true }
func skipping(s *catalog.Stream)   { s.OnInvalid = catalog.Skip }

// restart forgets all that is not in a log.
func (s *site) restart() {
	cfg := s.cfg
	cfg.Keys = must(keymgmt.Open(s.t.Context(), keymgmt.Config{Provider: keystore(), Log: s.keysLog}))
	s.Pipeline = New(cfg)
	s.now = s.now.Add(landing)
}

func (s *site) change(changes ...catalog.Change) { s.state = must(s.state.Apply(changes...)) }

func (s *site) grant(user string, rights ...record.Right) {
	for _, right := range rights {
		s.change(catalog.Change{Grant: &catalog.Grant{Right: right, Object: record.Stream.Named("quotes"), To: record.User.Named(user)}})
	}
}

func as(user string) Caller {
	return Caller{Principal: record.NewPrincipal(record.Identity{Name: user})}
}

func recordsOf(values ...string) (records []record.Record) {
	for _, v := range values {
		records = append(records, record.Record{Key: []byte("k"), Value: []byte(v)})
	}
	return records
}

func encode(records []record.Record) []byte {
	return wire.AppendProduced(nil, wire.NoProducer, wire.Uncompressed, records)
}

func (s *site) sign(values ...string) ([]byte, *run.Attempt) {
	records := recordsOf(values...)
	attempt := must(s.signer.Sign("quotes", run.Place{Producer: wire.NoProducer}, records))
	return encode(records), attempt
}

func (s *site) admit(user string, batch []byte) (*Admission, error) {
	return s.Admit(s.t.Context(), Write{Caller: as(user), Stream: s.state.Streams["quotes"], Batch: batch, Limit: 8 << 20})
}

// write admits a batch and stores it, and returns the offset that its producer is told.
func (s *site) write(user string, batch []byte) (int64, error) {
	a, err := s.admit(user, batch)
	if err != nil {
		return 0, err
	}
	return a.Settle(Stored, s.store(a.Batch)), nil
}

// store is the broker's append.
func (s *site) store(batch []byte) (offset int64) {
	if batch == nil {
		return -1
	}
	batch, offset = slices.Clone(batch), s.end
	binary.BigEndian.PutUint64(batch, uint64(offset))
	b, _, _ := wire.CutBatch(batch)
	s.batches, s.end = append(s.batches, batch), b.NextOffset()
	return offset
}

func (s *site) Partitions(context.Context, string) (int, error) { return 1, nil }

func (s *site) Span(context.Context, string, int32) (int64, int64, error) { return 0, s.end, nil }

func (s *site) Fetch(_ context.Context, _ string, _ int32, offset int64) ([]byte, error) {
	s.fetches++
	for _, batch := range s.batches {
		if b, _, _ := wire.CutBatch(batch); b.NextOffset() > offset {
			return batch, nil
		}
	}
	return nil, nil
}

func (s *site) release(user string, from int64, aborted ...Aborted) (Released, error) {
	return s.Release(s.t.Context(), Read{
		Caller: as(user), Stream: s.state.Streams["quotes"], From: from, Batches: slices.Concat(s.batches...), Aborted: aborted, Limit: math.MaxInt,
	})
}

// describe lists released records as offset:value, then any headers.
func describe(batches []byte) string {
	var lines []string
	for len(batches) > 0 {
		b, rest, _ := wire.CutBatch(batches)
		for _, r := range must(new(wire.Decoder).Decode(&b, 8<<20)) {
			line := fmt.Sprintf("%d:%s", r.Offset, r.Value)
			if b.Control() {
				line = fmt.Sprintf("%d:marker", r.Offset)
			}
			for name, value := range r.Headers.All() {
				line += fmt.Sprintf(" %s=%s", strings.TrimPrefix(string(name), "weir-"), value)
			}
			lines = append(lines, line)
		}
		batches = rest
	}
	return strings.Join(lines, ", ")
}

func (s *site) expect(user string, want string, aborted ...Aborted) {
	s.t.Helper()
	released, err := s.release(user, 0, aborted...)
	if got := describe(released.Batches); err != nil || got != want {
		s.t.Errorf("%s reads %q, %v\nwant %q", user, got, err, want)
	}
}

func (s *site) expectRefusal(err error, cause Cause, says string) {
	s.t.Helper()
	if err == nil || CauseOf(err) != cause || !strings.Contains(err.Error(), says) {
		s.t.Errorf("got %v; want a refusal of cause %d that says %q", err, cause, says)
	}
}

func (s *site) reported(kind record.EventKind) (events []record.Event) {
	return slices.DeleteFunc(slices.Clone(s.events), func(e record.Event) bool { return e.Kind != kind })
}

type flakyLog struct {
	record.Log
	down atomic.Bool
}

var errDown = errors.New("the broker is down")

func (l *flakyLog) Append(ctx context.Context, key, value []byte) (int64, error) {
	if l.down.Load() {
		return 0, errDown
	}
	return l.Log.Append(ctx, key, value)
}

func (l *flakyLog) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	if l.down.Load() {
		return from, errDown
	}
	return l.Log.Read(ctx, from, visit)
}
