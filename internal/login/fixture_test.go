package login

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/xdg-go/scram"
	"go.uber.org/goleak"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const alicePassword = "pässwörd=1,2"

// The addresses in these tests are labels; nothing connects to them.
var secure = from("192.0.2.1")

func from(addr string) Peer {
	return Peer{Addr: netip.AddrPortFrom(netip.MustParseAddr(addr), 4000), TLS: &tls.ConnectionState{}}
}

// A fixture is a Service whose catalog holds alice, who has a password.
type fixture struct {
	*Service
	eventLog
	t     testing.TB
	state atomic.Pointer[catalog.State]
}

func newFixture(t testing.TB, config Config) *fixture {
	f := &fixture{t: t}
	f.state.Store(catalog.Empty())
	f.put(newUser(t, "alice", alicePassword))
	config.Catalog, config.Events = f.state.Load, f.add
	if config.Decoy == nil {
		config.Decoy = []byte("the same on all replicas")
	}
	config.Roles = func(p *record.Principal) ([]string, error) {
		if slices.Contains(p.Activate, "admin") {
			return nil, errNotHeld
		}
		return p.Activate, nil
	}
	f.Service = must(New(config))
	return f
}

var errNotHeld = errors.New(`the role "admin" is not held`)

func newUser(t testing.TB, name string, password record.Secret) *catalog.User {
	t.Helper()
	user := &catalog.User{Name: name, ID: record.NewID()}
	if password != "" {
		user.Credentials = must(NewCredentials(password))
	}
	return user
}

func (f *fixture) put(user *catalog.User) { f.apply(catalog.Change{PutUser: user}) }

func (f *fixture) apply(change catalog.Change) { f.state.Store(must(f.state.Load().Apply(change))) }

// must is for a test's own preparations.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type eventLog struct {
	mu     sync.Mutex
	events []record.Event
}

func (l *eventLog) add(e record.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, e)
}

func (l *eventLog) take() []record.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	events := l.events
	l.events = nil
	return events
}

func (l *eventLog) wantEvent(t testing.TB, kind record.EventKind, reason string) record.Event {
	t.Helper()
	events := l.take()
	if len(events) != 1 || events[0].Kind != kind || !strings.Contains(events[0].Reason, reason) {
		t.Fatalf("want one %q event about %q, got %+v", kind, reason, events)
	}
	return events[0]
}

// wantFailure checks that the client learnt nothing and the event has the reason.
func (f *fixture) wantFailure(session *Session, err error, reason string) record.Event {
	f.t.Helper()
	if session != nil || !errors.Is(err, ErrFailed) || err.Error() != ErrFailed.Error() {
		f.t.Fatalf("want ErrFailed for %q, got %+v, %v", reason, session, err)
	}
	return f.wantEvent(f.t, record.LoginFailed, reason)
}

func (f *fixture) wantLogin(session *Session, err error, want record.Identity) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v: %+v", err, f.take())
	}
	if got := session.Principal.Key(); got != record.NewPrincipal(want).Key() {
		f.t.Fatalf("logged in as %s, want %+v", got, want)
	}
	if want.Login == record.ByEmergency {
		events := f.take()
		if len(events) != 2 || events[1].Kind != record.Emergency || events[1].User != want.Name {
			f.t.Fatalf("want the login and then its use, got %+v", events)
		}
		f.add(events[0])
	}
	f.wantEvent(f.t, record.LoggedIn, string(want.Login))
}

// say sends one token in a new conversation.
func (f *fixture) say(mechanism, token string) (string, *Session, error) {
	c := must(f.Begin(mechanism, secure))
	defer c.Close()
	reply, session, err := c.Step(f.t.Context(), []byte(token))
	return string(reply), session, err
}

// logInWithSCRAM also returns the server's first message.
func logInWithSCRAM(ctx context.Context, s *Service, mechanism, user, password string) (string, *Session, error) {
	client := must(hashes[mechanism].NewClient(user, password, "")).NewConversation()
	c := must(s.Begin(mechanism, secure))
	defer c.Close()
	first, _, err := c.Step(ctx, []byte(must(client.Step(""))))
	if err != nil {
		return "", nil, fmt.Errorf("at the first step: %w", err)
	}
	final, session, err := c.Step(ctx, []byte(must(client.Step(string(first)))))
	if err == nil {
		_, err = client.Step(string(final))
	}
	return string(first), session, err
}

// A mockBroker knows bob's password and, like Kafka, refuses other names at once.
type mockBroker struct {
	down  bool
	final string // replaces its last answer
	heard []string
	open  int
}

var errBrokerDown = errors.New("connection refused")

func (b *mockBroker) fixture(t testing.TB) *fixture {
	return newFixture(t, Config{Settings: Settings{BrokerPasswords: true, RelaySCRAM: true}, TryAtBroker: b.try, RelayToBroker: b.relay})
}

func (b *mockBroker) try(_ context.Context, user string, password record.Secret) error {
	b.heard = append(b.heard, user, password.Reveal())
	switch {
	case b.down:
		return errBrokerDown
	case password != "at the broker": // for any name, as if its administrator had made them all
		return ErrFailed
	}
	return nil
}

const brokerSalt = "1b2j0qjk3vzv9hx5u7m4w8c6da"

func (b *mockBroker) relay(_ context.Context, mechanism string) (Relay, error) {
	if b.down {
		return nil, errBrokerDown
	}
	server := must(hashes[mechanism].NewServer(func(name string) (scram.StoredCredentials, error) {
		if !slices.Contains([]string{"alice", "bob", "bob/analyst"}, name) {
			return scram.StoredCredentials{}, ErrFailed
		}
		client := must(hashes[mechanism].NewClient(name, "at the broker", ""))
		return client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: brokerSalt, Iters: 4096})
	}))
	b.open++
	return &mockRelay{b, server.WithNonceGenerator(randomText).NewConversation()}, nil
}

type mockRelay struct {
	*mockBroker
	server *scram.ServerConversation
}

func (r *mockRelay) Exchange(_ context.Context, token []byte) ([]byte, error) {
	r.heard = append(r.heard, string(token))
	reply, err := r.server.Step(string(token))
	switch {
	case r.server.Done() && r.final != "":
		return []byte(r.final), nil
	case err != nil:
		return nil, ErrFailed
	}
	return []byte(reply), nil
}

func (r *mockRelay) Close() error {
	r.open--
	return nil
}
