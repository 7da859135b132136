package login

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwk"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weirproxy/weir/internal/record"
)

// An issuer is an OIDC provider, and the keys that it was last seen to publish.
// Logins fetch them as needed, so nothing runs in the background.
type issuer struct {
	OIDC
	now    func() time.Time
	events record.Sink
	client *http.Client

	keys     atomic.Pointer[keySet]
	fetching *semaphore.Weighted
	fetches  *rate.Limiter // anyone can send a token that names a new key
}

type keySet struct {
	keys    []signingKey
	fetched time.Time
}

type signingKey struct {
	id, algorithm string // either may be empty
	public        any
}

func newIssuer(settings OIDC, now func() time.Time, events record.Sink) (*issuer, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.CA != "" {
		contents, err := readFile(settings.CA)
		if err == nil {
			secure.RootCAs, err = parseAuthorities(contents)
		}
		if err != nil {
			return nil, fmt.Errorf("logins.oidc.ca: cannot load %s: %w", settings.CA, err)
		}
	}
	i := &issuer{
		OIDC: settings, now: now, events: events,
		client: &http.Client{
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		fetching: semaphore.NewWeighted(1),
		fetches:  rate.NewLimiter(rate.Every(fetchEvery), fetchBurst),
	}
	i.keys.Store(&keySet{})
	return i, nil
}

// keysFor returns the keys that a token with this key id may be signed with.
func (i *issuer) keysFor(ctx context.Context, id string) ([]signingKey, error) {
	set := i.keys.Load()
	age := i.now().Sub(set.fetched)
	if keys := set.named(id); len(keys) > 0 && age < keysUsable {
		// One login pays for a refresh. If that fails, the old keys serve on.
		if age > keysFresh && i.fetching.TryAcquire(1) {
			defer i.fetching.Release(1)
			_ = i.refresh(ctx, set) // reported there
		}
		return i.keys.Load().named(id), nil
	}
	if err := i.fetching.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("gave up waiting for the issuer's keys: %w", err)
	}
	defer i.fetching.Release(1)
	if err := i.refresh(ctx, set); err != nil {
		return nil, err
	}
	return i.keys.Load().named(id), nil
}

func (s *keySet) named(id string) (keys []signingKey) {
	for _, key := range s.keys {
		if id == "" || key.id == id {
			keys = append(keys, key)
		}
	}
	return keys
}

// refresh replaces the stale set, unless another login already has.
func (i *issuer) refresh(ctx context.Context, stale *keySet) error {
	if i.keys.Load() != stale {
		return nil
	}
	if !i.fetches.AllowN(i.now(), 1) {
		return errors.New("the token's key is not known, and it is too soon to ask the issuer again")
	}
	// A client that hangs up must not waste a fetch that others are waiting for.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), issuerTimeout)
	defer cancel()
	keys, err := i.fetchKeys(ctx)
	if err != nil {
		err = fmt.Errorf("cannot fetch the keys of %s: %w", i.Issuer, err)
		i.events(record.Event{Kind: record.Fault, Reason: err.Error()})
		return err
	}
	i.keys.Store(&keySet{keys: keys, fetched: i.now()})
	return nil
}

func (i *issuer) fetchKeys(ctx context.Context) ([]signingKey, error) {
	url, err := i.keysURL(ctx)
	if err != nil {
		return nil, err
	}
	var document struct{ Keys []json.RawMessage }
	if err := i.get(ctx, url, &document); err != nil {
		return nil, err
	}
	if document.Keys == nil {
		return nil, fmt.Errorf("%s is not a key set", url)
	}
	var keys []signingKey
	for _, raw := range document.Keys {
		if key, ok := parseSigningKey(raw); ok {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (i *issuer) keysURL(ctx context.Context) (string, error) {
	if i.JWKSURL != "" {
		return i.JWKSURL, nil
	}
	var discovered struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	err := i.get(ctx, strings.TrimSuffix(i.Issuer, "/")+"/.well-known/openid-configuration", &discovered)
	switch {
	case err != nil:
		return "", err
	case discovered.Issuer != i.Issuer:
		return "", fmt.Errorf("it calls itself %q\nhint: logins.oidc.issuer must match that exactly", clip(discovered.Issuer))
	case !safeURL(discovered.JWKSURI), strings.HasPrefix(i.Issuer, "https:") && !strings.HasPrefix(discovered.JWKSURI, "https:"):
		return "", fmt.Errorf("its jwks_uri %q is not an https URL", clip(discovered.JWKSURI))
	}
	return discovered.JWKSURI, nil
}

func (i *issuer) get(ctx context.Context, url string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", url, response.StatusCode)
	}
	body, err := readBounded(response.Body)
	if err == nil {
		err = json.Unmarshal(body, document)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", url, err)
	}
	return nil
}

// parseSigningKey passes over what is not a sound public key for signatures, so
// that one odd key does not spoil a set.
func parseSigningKey(raw []byte) (key signingKey, ok bool) {
	parsed, err := jwk.ParseKey(raw)
	if err != nil || jwk.Export(parsed, &key.public) != nil {
		return key, false
	}
	if use, _ := parsed.KeyUsage(); use != "" && use != "sig" {
		return key, false
	}
	key.id, _ = parsed.KeyID()
	if algorithm, stated := parsed.Algorithm(); stated {
		key.algorithm = algorithm.String()
	}
	switch public := key.public.(type) {
	case *rsa.PublicKey:
		return key, public.N.BitLen() >= minRSABits
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return key, true
	}
	return key, false
}
