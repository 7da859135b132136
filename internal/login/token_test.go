package login

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/weirproxy/weir/internal/login/logintest"
	"github.com/weirproxy/weir/internal/record"
)

var carol = record.Identity{Name: "carol", Login: record.ByToken}

type oidc struct {
	*logintest.Issuer
	settings *OIDC
	now      time.Time
}

func newOIDC(t testing.TB) *oidc {
	issuer := logintest.NewIssuer(t)
	return &oidc{issuer, &OIDC{Issuer: issuer.URL, Audience: logintest.Audience}, time.Now()}
}

func (o *oidc) fixture(t testing.TB) *fixture {
	return newFixture(t, Config{Settings: Settings{OIDC: o.settings}, Now: func() time.Time { return o.now }})
}

// present starts the throttle afresh, so that failures cost no time.
func (f *fixture) present(token string) (*Session, error) {
	f.throttle = newThrottle()
	return f.Bearer(f.t.Context(), secure, record.Secret(token))
}

// withHeader replaces a token's header, and keeps the rest.
func withHeader(header, token string) string {
	_, rest, _ := strings.Cut(token, ".")
	return base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + rest
}

func TestClaimsBecomeNameRolesAndAttributes(t *testing.T) {
	o := newOIDC(t)
	o.settings.UserClaim, o.settings.UserPrefix, o.settings.RolesClaim = "preferred_username", "sso.", "realm_access.roles"
	o.settings.AttributeClaims = map[string]string{"desk": "https://example.com/org.desk", "level": "level", "absent": "a.b"}
	f := o.fixture(t)
	token := o.Mint("1234", logintest.Claims{
		"preferred_username": "alice", "aud": []string{"other", "weir"}, "level": 12345678901,
		"realm_access":            map[string]any{"roles": []string{"auditor", "analyst"}},
		"https://example.com/org": map[string]any{"desk": "fx"},
	})
	reply, session, err := f.say(OAuthBearer, "n,a=alice,\x01auth=Bearer "+token+"\x01roles=analyst\x01traceId=7\x01\x01")
	f.wantLogin(session, err, record.Identity{
		Name: "sso.alice", Login: record.ByToken, Activate: []string{"analyst"},
		ClaimedRoles: []string{"analyst", "auditor"}, Attributes: map[string]string{"desk": "fx", "level": "12345678901"},
	})
	if reply != "" {
		t.Errorf("clients take the reply %q for an error", reply)
	}
}

func TestBadTokensAreRefused(t *testing.T) {
	o := newOIDC(t)
	o.settings.RolesClaim, o.settings.AttributeClaims = "roles", map[string]string{"desk": "desk"}
	f := o.fixture(t)
	good, other := strings.Split(o.Mint("carol", nil), "."), strings.Split(o.Mint("dave", nil), ".")
	payload := must(base64.RawURLEncoding.DecodeString(good[1]))
	for _, c := range []struct{ token, reason string }{
		{o.Mint("carol", logintest.Claims{"iss": o.URL + "/"}), "another issuer"},
		{o.Mint("carol", logintest.Claims{"iss": nil}), "another issuer"},
		{o.Mint("carol", logintest.Claims{"aud": "other"}), "another audience"},
		{o.Mint("carol", logintest.Claims{"aud": nil}), "another audience"},
		{o.Mint("carol", logintest.Claims{"exp": o.now.Unix()}), "expired"},
		{o.Mint("carol", logintest.Claims{"exp": nil}), "expired"},
		{o.Mint("carol", logintest.Claims{"nbf": o.now.Unix() + 120}), "not valid yet"},
		{o.Mint("carol", logintest.Claims{"roles": []int{1}}), "not a list"},
		{o.Mint("carol", logintest.Claims{"desk": []string{"fx"}}), "attribute cannot hold"},
		{o.Mint("", nil), "no text"},
		{o.Mint("*", nil), "has a *"},
		{o.Mint("alice", nil), "has a password"},
		{good[0] + "." + other[1] + "." + good[2], "no key of the issuer"},
		{withHeader(`{"alg":"none"}`, "."+good[1]+"."), "public-key algorithm"},
		{string(must(jws.Sign(payload, jws.WithKey(jwa.HS256(), []byte(rand.Text()+rand.Text()))))), "public-key algorithm"},
		{"opaque-token", "not a signed JWT"},
	} {
		session, err := f.present(c.token)
		if event := f.wantFailure(session, err, c.reason); strings.Contains(fmt.Sprint(event), c.token) {
			t.Errorf("the event holds the token: %v", event)
		}
	}
}

func TestUnverifiedAddressIsNotAName(t *testing.T) {
	o := newOIDC(t)
	o.settings.UserClaim = "email"
	f := o.fixture(t)
	session, err := f.present(o.Mint("1", logintest.Claims{"email": "carol@example.com", "email_verified": false}))
	f.wantFailure(session, err, "not verified")
}

func TestBadTokenGetsAChallengeAndThenFails(t *testing.T) {
	o := newOIDC(t)
	f := o.fixture(t)
	good := "\x01auth=Bearer " + o.Mint("carol", nil) + "\x01\x01"
	for first, reason := range map[string]string{"n,,\x01auth=Bearer bad\x01\x01": "JWT", "n,a=admin," + good: "another user"} {
		c := must(f.Begin(OAuthBearer, secure))
		if reply, session, err := c.Step(t.Context(), []byte(first)); string(reply) != `{"status":"invalid_token"}` || session != nil || err != nil {
			t.Fatalf("got %q, %v, %v", reply, session, err)
		}
		_, session, err := c.Step(t.Context(), []byte("n,,"+good))
		f.wantFailure(session, err, reason)
	}
}

func TestSessionExpiresWithTheEarliestOfItsLimits(t *testing.T) {
	o := newOIDC(t)
	o.now = o.now.Truncate(time.Second)
	f := o.fixture(t)
	if expires := must(f.Password(t.Context(), secure, "alice", alicePassword)).Expires; !expires.IsZero() {
		t.Errorf("a password's session ends at %s", expires)
	}
	token := o.Mint("carol", logintest.Claims{"exp": o.now.Add(time.Hour).Unix()})
	for limit, want := range map[time.Duration]time.Duration{0: time.Hour, time.Minute: time.Minute, 2 * time.Hour: time.Hour} {
		f.config.Settings.MaxSession = limit
		if got := must(f.present(token)).Expires.Sub(o.now); got != want {
			t.Errorf("with max_session %s it lasts %s, want %s", limit, got, want)
		}
	}
}

func TestNewKeyWorksAtOnceAndARetiredOneStops(t *testing.T) {
	o := newOIDC(t)
	f := o.fixture(t)
	old := o.Mint("carol", nil)
	must(f.present(old))
	o.Rotate()
	must(f.present(o.Mint("carol", nil)))
	must(f.present(old))
	if o.Fetches() != 2 {
		t.Errorf("the keys were fetched %d times", o.Fetches())
	}
	o.Retire()
	o.now = o.now.Add(keysFresh + time.Second)
	f.take()
	session, err := f.present(old)
	f.wantFailure(session, err, "no key of the issuer")
}

func TestUnknownKeysCannotFloodTheIssuer(t *testing.T) {
	o := newOIDC(t)
	f := o.fixture(t)
	token := o.Mint("carol", nil)
	for n := range 50 {
		if _, err := f.present(withHeader(fmt.Sprintf(`{"alg":"RS256","kid":"%d"}`, n), token)); err == nil {
			t.Fatal("accepted")
		}
	}
	must(f.present(token))
	if o.Fetches() != fetchBurst {
		t.Errorf("the keys were fetched %d times", o.Fetches())
	}
}

func TestIssuersOutageIsRetriableAndKnownKeysOutlastItForADay(t *testing.T) {
	o := newOIDC(t)
	o.SetDown(true)
	f := o.fixture(t)
	token := o.Mint("carol", logintest.Claims{"exp": o.now.Add(2 * keysUsable).Unix()})
	for n, step := range []struct {
		down  bool
		later time.Duration
		want  error
	}{{true, 0, ErrUnavailable}, {false, 0, nil}, {true, time.Hour, nil}, {true, keysUsable, ErrUnavailable}} {
		o.SetDown(step.down)
		o.now = o.now.Add(step.later)
		_, err := f.present(token)
		if events := f.take(); !errors.Is(err, step.want) || (events[0].Kind == record.Fault) != step.down {
			t.Errorf("step %d: got %v and %+v", n, err, events)
		}
	}
}

func TestKeysComeOnlyFromWhereTheSettingsSay(t *testing.T) {
	o := newOIDC(t)
	var serve http.HandlerFunc
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r) }))
	defer server.Close()
	discovery := func(issuer string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q}`, issuer, o.JWKSURL)
		}
	}
	o.settings.Issuer, o.settings.CA = server.URL, write(t, t.TempDir()+"/ca.pem", certificatePEM(server.Certificate()))
	for reason, handler := range map[string]http.HandlerFunc{
		"calls itself":     discovery(o.URL),
		"not an https URL": discovery(server.URL),
		"status 302":       http.RedirectHandler(o.URL+"/.well-known/openid-configuration", http.StatusFound).ServeHTTP,
		"more than":        func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxFile+1)) },
	} {
		serve = handler
		f := o.fixture(t)
		_, err := f.present(o.Mint("carol", logintest.Claims{"iss": server.URL}))
		if events := f.take(); !errors.Is(err, ErrUnavailable) || !strings.Contains(events[0].Reason, reason) || o.Fetches() != 0 {
			t.Errorf("%s: got %v and %+v", reason, err, events)
		}
	}
}

func TestEllipticKeysWorkBesideUnusableOnes(t *testing.T) {
	ec := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ed := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"new"},{"kty":"oct","k":"AAAA"},%s,%s]}`,
			must(json.Marshal(must(jwk.Import(ec.Public())))), must(json.Marshal(must(jwk.Import(ed.Public())))))
	}))
	defer server.Close()
	f := newFixture(t, Config{Settings: Settings{OIDC: &OIDC{Issuer: server.URL, JWKSURL: server.URL, Audience: "weir"}}})
	payload := fmt.Appendf(nil, `{"iss":%q,"aud":"weir","sub":"carol","exp":%d}`, server.URL, time.Now().Unix()+600)
	for _, key := range []jws.SignOption{jws.WithKey(jwa.ES256(), ec), jws.WithKey(jwa.EdDSA(), ed)} {
		session, err := f.present(string(must(jws.Sign(payload, key))))
		f.wantLogin(session, err, carol)
	}
}

func TestTokenFromTheTokenEndpointLogsIn(t *testing.T) {
	o := newOIDC(t)
	o.AddClient("carol", "secret", time.Minute, nil)
	response, err := http.PostForm(o.TokenURL, url.Values{"grant_type": {"client_credentials"}, "client_id": {"carol"}, "client_secret": {"secret"}})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var grant map[string]any
	if err := json.NewDecoder(response.Body).Decode(&grant); err != nil {
		t.Fatal(err)
	}
	f := o.fixture(t)
	session, err := f.present(fmt.Sprint(grant["access_token"]))
	f.wantLogin(session, err, carol)
}

func FuzzClaims(f *testing.F) {
	f.Add(`{"sub":"a","x":{"y.z":["r"]},"exp":1}`, "x.y.z")
	f.Fuzz(func(t *testing.T, payload, path string) {
		i := &issuer{OIDC: OIDC{RolesClaim: path, AttributeClaims: map[string]string{"a": path}}, now: time.Now}
		_, _ = i.checkValidity([]byte(payload))
		_, _ = parseSigningKey([]byte(payload))
		var all claims
		_ = json.Unmarshal([]byte(payload), &all)
		if identity, err := i.identity(all); err == nil && identity.Name == "" {
			t.Fatal("an identity without a name")
		}
	})
}
