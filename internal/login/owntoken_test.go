package login

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login/logintest"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

var updateTokens = flag.Bool("update", false, "write the golden tokens of a new version")

// A lending is a fixture in which alice has issued a token to a partner.
type lending struct {
	*fixture
	keys   *keymgmt.Keyring
	now    time.Time
	token  *catalog.Token
	secret record.Secret
}

func newLending(t testing.TB) *lending {
	l := &lending{now: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	provider := must(keymgmt.OpenKeystore("../../keymgmt/testdata/keystore.pem", ""))
	l.keys = must(keymgmt.Open(t.Context(), keymgmt.Config{Provider: provider, Log: embedded.NewLog()}))
	l.fixture = newFixture(t, Config{Keys: l.keys, Now: func() time.Time { return l.now }})
	l.token = &catalog.Token{
		ID: record.ID{1}, Subject: "partner", Issuer: "alice", IssuerID: l.state.Load().Users["alice"].ID,
		Scope: []record.Permit{{Right: record.Read, Object: record.Stream.Named("quotes")}}, Issued: l.now, Expires: l.now.Add(time.Hour),
	}
	l.apply(catalog.Change{PutToken: l.token})
	l.secret = must(SignToken(t.Context(), l.keys, l.token, l.state.Load().Revision))
	return l
}

func (l *lending) emergency(lifetime time.Duration) record.Secret {
	return must(Emergency{ID: record.ID{2}, Who: "root", Issued: l.now, Expires: l.now.Add(lifetime)}.Sign(l.t.Context(), l.keys))
}

func (l *lending) overSASL(token record.Secret, extensions string) (*Session, error) {
	_, session, err := l.say(OAuthBearer, "n,,\x01auth=Bearer "+token.Reveal()+extensions+"\x01\x01")
	return session, err
}

func TestVersion1TokensStillLogIn(t *testing.T) {
	l := newLending(t)
	for path, c := range map[string]struct {
		fresh record.Secret
		want  record.Identity
	}{
		"testdata/token.v1.jwt":     {l.secret, l.token.Identity()},
		"testdata/emergency.v1.jwt": {l.emergency(time.Minute), record.Identity{Name: "emergency:root", Login: record.ByEmergency, Token: record.ID{2}.String()}},
	} {
		if *updateTokens {
			must(0, errors.Join(os.MkdirAll("testdata", 0o755), os.WriteFile(path, []byte(c.fresh), 0o644)))
		}
		stored := string(must(os.ReadFile(path)))
		if signed := stored[:strings.LastIndex(stored, ".")+1]; !strings.HasPrefix(c.fresh.Reveal(), signed) {
			t.Errorf("%s is now written %s", signed, c.fresh.Reveal())
		}
		session, err := l.Bearer(t.Context(), secure, record.Secret(stored))
		l.wantLogin(session, err, c.want)
	}
}

func TestTokenEndsOnItsOpenSession(t *testing.T) {
	for name, end := range map[string]func(*lending){
		"revoked":           func(l *lending) { l.apply(catalog.Change{DropToken: l.token.ID}) },
		"expired":           func(l *lending) { l.now = l.token.Expires },
		"issuer dropped":    func(l *lending) { l.apply(catalog.Change{DropUser: "alice"}) },
		"issuer made again": func(l *lending) { l.put(newUser(t, "alice", "")) },
		"issuer suspended": func(l *lending) {
			l.put(&catalog.User{Name: "alice", ID: l.token.IssuerID, Standing: catalog.Standing{Suspended: true}})
		},
	} {
		l := newLending(t)
		session := must(l.overSASL(l.secret, ""))
		l.put(&catalog.User{Name: "alice", ID: l.token.IssuerID}) // another password ends no token
		if err := session.Valid(); err != nil || !session.Expires.Equal(l.token.Expires) {
			t.Fatalf("the session gives %v, and expires at %v", err, session.Expires)
		}
		end(l)
		if _, err := l.Bearer(t.Context(), secure, l.secret); session.Valid() == nil || !errors.Is(err, ErrFailed) {
			t.Errorf("%s: the session gives %v, and a login %v", name, session.Valid(), err)
		}
	}
}

func TestTokenCannotChooseItsIssuersOtherRoles(t *testing.T) {
	l := newLending(t)
	if _, err := l.overSASL(l.secret, "\x01roles=senior"); !errors.Is(err, ErrFailed) {
		t.Errorf("by extension: %v", err)
	}
	if _, err := l.Activate(must(l.overSASL(l.secret, "")), "app;roles=senior"); !errors.Is(err, ErrFailed) {
		t.Errorf("by client id: %v", err)
	}
}

func TestTokenNewerThanTheReplicaIsNotRefusedForGood(t *testing.T) {
	l := newLending(t)
	current := l.state.Swap(catalog.Empty())
	if _, err := l.Bearer(t.Context(), secure, l.secret); !errors.Is(err, ErrUnavailable) {
		t.Errorf("behind the catalog: %v", err)
	}
	l.config.Sync = func(context.Context) error { l.state.Store(current); return nil }
	if _, err := l.Bearer(t.Context(), secure, l.secret); err != nil {
		t.Errorf("after catching up: %v", err)
	}
}

func TestOnlyWhatWasSignedForItsUseLogsIn(t *testing.T) {
	l := newLending(t)
	parts, urgent := strings.Split(l.secret.Reveal(), "."), strings.Split(l.emergency(time.Minute).Reveal(), ".")
	for name, token := range map[string]string{
		"unsigned":              parts[0] + "." + parts[1] + ".",
		"another's signature":   parts[0] + "." + parts[1] + "." + urgent[2],
		"a token as emergency":  urgent[0] + "." + parts[1] + "." + parts[2],
		"too long an emergency": l.emergency(MaxEmergency + time.Second).Reveal(),
		"a postdated emergency": must(Emergency{Who: "root", Issued: l.now.Add(time.Hour), Expires: l.now.Add(2 * time.Hour)}.Sign(t.Context(), l.keys)).Reveal(),
	} {
		if _, err := l.Bearer(t.Context(), secure, record.Secret(token)); !errors.Is(err, ErrFailed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEmergencyLoginNeedsNoPolicyExpiresAndNeverReachesKafka(t *testing.T) {
	l := newLending(t)
	l.config.Roles = func(*record.Principal) ([]string, error) { return nil, errors.New("the bundle fails") }
	token := l.emergency(time.Minute)
	if _, err := l.overSASL(token, ""); !errors.Is(err, ErrFailed) {
		t.Errorf("over SASL: %v", err)
	}
	session := must(l.Bearer(t.Context(), secure, token))
	l.now = l.now.Add(time.Minute)
	if _, err := l.Bearer(t.Context(), secure, token); session.Valid() == nil || !errors.Is(err, ErrFailed) {
		t.Errorf("after its minute, the session gives %v and a login %v", session.Valid(), err)
	}
}

func TestNothingFromBeforeACompromiseLogsInAfterReinstating(t *testing.T) {
	issuer := logintest.NewIssuer(t)
	f := newFixture(t, Config{Settings: Settings{Certificates: Certificates{Rules: []string{"DNS:(.*)/$1/"}}, OIDC: &OIDC{Issuer: issuer.URL, Audience: logintest.Audience}}})
	compromised := time.Now().Add(-time.Minute)
	for name, logIn := range map[string]func(issued time.Time) (*Session, error){
		"by-certificate": func(issued time.Time) (*Session, error) {
			leaf := &x509.Certificate{RawSubject: []byte{0x30, 0}, DNSNames: []string{"by-certificate"}, NotBefore: issued}
			return f.Certificate(Peer{TLS: &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{leaf}}}})
		},
		"by-oidc": func(issued time.Time) (*Session, error) {
			return f.Bearer(t.Context(), secure, record.Secret(issuer.Mint("by-oidc", logintest.Claims{"iat": issued.Unix()})))
		},
	} {
		old, fresh := compromised.Add(-time.Minute), compromised.Add(time.Second)
		unknown := must(logIn(old))
		user := newUser(t, name, "")
		f.put(user)
		known := must(logIn(old))

		f.put(&catalog.User{Name: name, ID: user.ID, Standing: catalog.Standing{Compromised: compromised, Suspended: true}})
		if _, err := logIn(fresh); !errors.Is(err, ErrFailed) {
			t.Errorf("%s, suspended: %v", name, err)
		}
		f.put(&catalog.User{Name: name, ID: user.ID, Standing: catalog.Standing{Compromised: compromised}})
		if _, err := logIn(old); !errors.Is(err, ErrFailed) || known.Valid() == nil || unknown.Valid() == nil {
			t.Errorf("%s, reinstated: the old login gives %v, and sessions that slept through it %v and %v", name, err, known.Valid(), unknown.Valid())
		}
		if session, err := logIn(fresh); err != nil || session.Valid() != nil {
			t.Errorf("%s, with a new credential: %v", name, err)
		}
	}
}

func FuzzOwnToken(f *testing.F) {
	l := newLending(f)
	f.Add(l.secret.Reveal())
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := tokenForm.open(l.keys, record.Secret(text)); err == nil && s.ID != l.token.ID {
			t.Errorf("%q opens as %+v", text, s)
		}
		if _, err := emergencyForm.open(l.keys, record.Secret(text)); err == nil {
			t.Errorf("%q opens as an emergency login", text)
		}
	})
}
