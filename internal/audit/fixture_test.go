package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

var quotes = record.Stream.Named("quotes")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A memoryTopic is a topic with which a test can do what a broker can.
type memoryTopic struct {
	record.Log
	mu     sync.Mutex
	start  int64
	values [][]byte // by offset
	// away fails appends; with lostAnswers they are stored all the same.
	away, lostAnswers atomic.Bool
}

func (m *memoryTopic) Append(_ context.Context, _, value []byte) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.away.Load() {
		m.values = append(m.values, bytes.Clone(value))
	}
	if m.away.Load() || m.lostAnswers.Load() {
		return 0, errors.New("the broker is away")
	}
	return int64(len(m.values) - 1), nil
}

func (m *memoryTopic) Read(_ context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	m.mu.Lock()
	start, values := m.start, slices.Clone(m.values)
	m.mu.Unlock()
	if from < start || from > int64(len(values)) {
		return from, fmt.Errorf("offset %d is out of range", from)
	}
	for ; from < int64(len(values)); from++ {
		if err := visit(record.Entry{Offset: from, Value: values[from]}); err != nil {
			return from, err
		}
	}
	return from, nil
}

func (m *memoryTopic) Bounds(context.Context) (start, end int64, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.start, int64(len(m.values)), nil
}

func (m *memoryTopic) OffsetAt(context.Context, time.Time) (int64, error) { return 0, nil }

func (m *memoryTopic) DeleteBefore(_ context.Context, offset int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.start = offset
	return nil
}

// A site is an installation: one topic and one set of keys.
type site struct {
	t        testing.TB
	topic    *memoryTopic
	keystore string
	keysLog  record.Log
	keys     *keymgmt.Keyring
	revision atomic.Uint64
	history  History
}

func newSite(t testing.TB, keyHeaders ...[]byte) *site {
	s := &site{t: t, topic: new(memoryTopic), keysLog: embedded.NewLog()}
	for _, header := range keyHeaders {
		must(s.keysLog.Append(t.Context(), nil, header))
	}
	s.keystore = filepath.Join(t.TempDir(), "keystore.pem")
	s.must(os.WriteFile(s.keystore, must(os.ReadFile("../../keymgmt/testdata/keystore.pem")), 0o600))
	s.openKeys()
	return s
}

// openKeys gives the replicas that start from now on a keyring of their own.
func (s *site) openKeys() {
	s.keys = must(keymgmt.Open(s.t.Context(), keymgmt.Config{Provider: must(keymgmt.OpenKeystore(s.keystore, "")), Log: s.keysLog}))
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// A replica stores only when the test tells it to.
type replica struct {
	*Chain
	*Gatherer
	site *site
}

func (s *site) start(memoryFile string) replica {
	s.t.Helper()
	g := new(Gatherer)
	c, err := Open(s.t.Context(), Config{
		Topic: s.topic, Keys: s.keys, Gatherer: g, Replica: "a test", MemoryFile: memoryFile, History: s.history, Events: g.Note,
		InForce: func() (string, uint64) { return "bundle-1", s.revision.Load() }, Flush: time.Second, Checkpoint: 10 * time.Second,
	})
	s.must(err)
	return replica{c, g, s}
}

// deny stores a block for each user.
func (r replica) deny(users ...string) {
	r.site.t.Helper()
	for _, user := range users {
		r.Note(record.Event{Kind: record.Denied, User: user, Right: record.Read, Object: quotes, Reason: "no grant", Peer: "192.0.2.1:4000"})
		r.site.must(r.flush(r.site.t.Context()))
	}
}

func (r replica) sync() { r.site.must(r.Sync(r.site.t.Context())) }

func (r replica) search(q Query) []Entry { return must(r.Search(r.site.t.Context(), q)).Entries }

func (r replica) problems() []Problem { return must(r.Verify(r.site.t.Context())).Problems }

func (r replica) export(since time.Time) string {
	var file strings.Builder
	r.site.must(r.Export(r.site.t.Context(), &file, "auditor", since))
	return file.String()
}

func users(entries []Entry) string {
	var names []string
	for _, e := range entries {
		names = append(names, e.User)
	}
	return strings.Join(names, " ")
}

func ofKind(kind record.EventKind) Query { return Query{Kinds: []record.EventKind{kind}} }

// wantProblem checks the first problem, or with no damage that there is none.
func wantProblem(t *testing.T, problems []Problem, damage Damage, words string) {
	t.Helper()
	switch {
	case damage == "" && len(problems) > 0:
		t.Errorf("a whole log has the problems %+v", problems)
	case damage != "" && (len(problems) == 0 || problems[0].Damage != damage || !strings.Contains(problems[0].Where+": "+problems[0].What, words)):
		t.Errorf("want %s with %q, got %+v", damage, words, problems)
	}
}
