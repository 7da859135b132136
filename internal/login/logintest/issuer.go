// Package logintest runs an OIDC issuer on loopback, for tests.
package logintest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// Audience is the aud claim of a token, unless its claims say otherwise.
const Audience = "weir"

// Claims are added to a token's defaults. A nil value removes a default.
type Claims map[string]any

// An Issuer serves discovery, its keys and a token endpoint, over plain HTTP. It
// signs with the standard library alone, so it shares no code with the verifier.
type Issuer struct {
	URL      string // the iss claim
	JWKSURL  string
	TokenURL string // for the client-credentials grant

	t       testing.TB
	mu      sync.Mutex
	keys    []key // the last one signs
	clients map[string]client
	down    bool
	fetches int
}

type key struct {
	id      string
	private *rsa.PrivateKey
}

type client struct {
	secret   string
	lifetime time.Duration
	claims   Claims
}

// NewIssuer starts an issuer that stops when the test ends.
func NewIssuer(t testing.TB) *Issuer {
	t.Helper()
	i := &Issuer{t: t, clients: map[string]client{}}
	i.Rotate()
	server := httptest.NewUnstartedServer(http.HandlerFunc(i.serve))
	i.URL = "http://" + server.Listener.Addr().String()
	i.JWKSURL, i.TokenURL = i.URL+"/keys", i.URL+"/token"
	server.Start()
	t.Cleanup(server.Close)
	return i
}

// Mint returns a token for a subject that lasts an hour.
func (i *Issuer) Mint(subject string, claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.mint(subject, time.Hour, claims)
}

// AddClient lets a client fetch tokens from TokenURL. Their subject is its id.
func (i *Issuer) AddClient(id, secret string, lifetime time.Duration, claims Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.clients[id] = client{secret, lifetime, claims}
}

// Rotate signs with a new key from now on. Older keys stay published.
func (i *Issuer) Rotate() {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, key{rand.Text(), private})
}

// Retire stops publishing every key but the newest.
func (i *Issuer) Retire() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// SetDown makes every request fail, or work again.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Fetches is how often the keys have been served.
func (i *Issuer) Fetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.fetches
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	status, body := i.answer(r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(i.marshal(body)) // a client that has left is not the issuer's problem
}

func (i *Issuer) answer(r *http.Request) (status int, body map[string]any) {
	switch {
	case i.down:
		return http.StatusServiceUnavailable, nil
	case r.URL.Path == "/.well-known/openid-configuration":
		return http.StatusOK, map[string]any{"issuer": i.URL, "jwks_uri": i.JWKSURL, "token_endpoint": i.TokenURL}
	case r.URL.Path == "/keys":
		i.fetches++
		var keys []map[string]string
		for _, k := range i.keys {
			keys = append(keys, map[string]string{
				"kty": "RSA", "use": "sig", "alg": "RS256", "kid": k.id,
				"n": encode(k.private.N.Bytes()), "e": encode(big.NewInt(int64(k.private.E)).Bytes()),
			})
		}
		return http.StatusOK, map[string]any{"keys": keys}
	case r.URL.Path == "/token":
		return i.grant(r)
	}
	return http.StatusNotFound, nil
}

func (i *Issuer) grant(r *http.Request) (status int, body map[string]any) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	c, known := i.clients[id]
	switch {
	case r.PostFormValue("grant_type") != "client_credentials":
		return http.StatusBadRequest, map[string]any{"error": "unsupported_grant_type"}
	case !known || c.secret != secret:
		return http.StatusUnauthorized, map[string]any{"error": "invalid_client"}
	}
	return http.StatusOK, map[string]any{
		"access_token": i.mint(id, c.lifetime, c.claims), "token_type": "Bearer", "expires_in": int(c.lifetime.Seconds()),
	}
}

func (i *Issuer) mint(subject string, lifetime time.Duration, extra Claims) string {
	now := time.Now()
	claims := Claims{"iss": i.URL, "aud": Audience, "sub": subject, "iat": now.Unix(), "exp": now.Add(lifetime).Unix()}
	maps.Copy(claims, extra)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })

	k := i.keys[len(i.keys)-1]
	signed := encode(i.marshal(Claims{"alg": "RS256", "typ": "JWT", "kid": k.id})) + "." + encode(i.marshal(claims))
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, k.private, crypto.SHA256, digest[:])
	if err != nil {
		i.t.Error(err)
	}
	return signed + "." + encode(signature)
}

func (i *Issuer) marshal(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		i.t.Error(err)
	}
	return text
}

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }
