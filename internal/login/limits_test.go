package login

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/login/logintest"
	"github.com/weirproxy/weir/internal/record"
)

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("r", i))
	}
	return names
}

func TestAnIssuersTokenIsTakenAtItsLimitsAndRefusedPastThem(t *testing.T) {
	o := newOIDC(t)
	o.settings.RolesClaim = "roles"
	f := o.fixture(t)
	for reason, pair := range map[string][2]logintest.Claims{
		"too long":          {{"padding": strings.Repeat("x", 47<<10)}, {"padding": strings.Repeat("x", 48<<10)}}, // base64 adds a third
		"at most 256 names": {{"roles": numbered(256)}, {"roles": numbered(257)}},
		"not valid yet":     {{"nbf": o.now.Unix() + 59}, {"nbf": o.now.Unix() + 62}},
	} {
		if _, err := f.present(o.Mint("carol", pair[0])); err != nil {
			t.Errorf("%s: %v", reason, f.take())
		}
		f.take()
		session, err := f.present(o.Mint("carol", pair[1]))
		f.wantFailure(session, err, reason)
	}
}

func TestAnIssuersShortRSAKeyIsNotUsed(t *testing.T) {
	for bits, want := range map[int]bool{2040: false, 2048: true} {
		modulus := base64.RawURLEncoding.EncodeToString(bytes.Repeat([]byte{0xff}, bits/8))
		if _, ok := parseSigningKey(fmt.Appendf(nil, `{"kty":"RSA","e":"AQAB","n":%q}`, modulus)); ok != want {
			t.Errorf("%d bits: usable is %t", bits, ok)
		}
	}
}

func TestALoginChoosesAtMost32Roles(t *testing.T) {
	f := newFixture(t, Config{})
	must(f.Password(t.Context(), secure, "alice/"+strings.Join(numbered(32), "+"), alicePassword))
	if _, err := f.Password(t.Context(), secure, "alice/"+strings.Join(numbered(33), "+"), alicePassword); !strings.Contains(fmt.Sprint(err), "1 to 32 names") {
		t.Error(err)
	}
}

func TestATokenThatWouldBeTooLongIsNotSigned(t *testing.T) {
	l := newLending(t)
	for names, want := range map[int]error{11: nil, 12: ErrTokenTooLong} {
		token := *l.token
		token.Scope = slices.Repeat([]record.Permit{{Right: record.Use, Object: record.Group.Named(strings.Repeat("g", 1024))}}, names)
		if _, err := SignToken(t.Context(), l.keys, &token, 1); !errors.Is(err, want) {
			t.Errorf("%d long names: %v", names, err)
		}
	}
}

func TestIssuingIsRationedForEachUser(t *testing.T) {
	l := newLending(t)
	for _, step := range []struct {
		later time.Duration
		user  string
		want  int
	}{{0, "alice", 200}, {9 * time.Second, "alice", 0}, {2 * time.Second, "alice", 1}, {0, "bob", 200}} {
		l.now = l.now.Add(step.later)
		issued := 0
		for issued < 1000 && l.MayIssue(step.user) {
			issued++
		}
		if issued != step.want {
			t.Errorf("%+v: issued %d", step, issued)
		}
	}
}

func TestALoginWhoseTurnDoesNotComeGetsNoVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThrottle()
		var guesses sync.WaitGroup
		defer guesses.Wait()
		for range perPair.free {
			guesses.Go(func() {
				_ = th.guess(t.Context(), netip.MustParseAddr("192.0.2.1"), "alice", func() error { time.Sleep(time.Minute); return nil })
			})
		}
		synctest.Wait()
		if took, err := try(t.Context(), th, "192.0.2.1", "alice", nil); err == nil || errors.Is(err, ErrFailed) || took != 10*time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

func TestASilentBrokerGivesNoVerdictOnAPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Config{Settings: Settings{BrokerPasswords: true}, TryAtBroker: func(ctx context.Context, _ string, _ record.Secret) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		start := time.Now()
		if _, err := f.Password(t.Context(), secure, "bob", "at the broker"); !errors.Is(err, ErrUnavailable) || time.Since(start).Round(time.Second) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

type silentTransport struct{}

func (silentTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestASilentIssuerGivesNoVerdictOnAToken(t *testing.T) {
	token := newOIDC(t).Mint("carol", nil)
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Config{Settings: Settings{OIDC: &OIDC{Issuer: "https://issuer.invalid", Audience: "weir"}}})
		f.issuer.client.Transport = silentTransport{}
		start := time.Now()
		if _, err := f.present(token); !errors.Is(err, ErrUnavailable) || time.Since(start) != 5*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
