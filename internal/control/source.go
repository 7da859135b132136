package control

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

const (
	minFingerprint = 8 // hexadecimal digits
	maxOverlap     = 366 * 24 * time.Hour
)

func init() {
	route(map[string]handler{
		"POST /v1/users/{name}/keys":        edit((*caller).enrol),
		"POST /v1/users/{name}/keys/revoke": edit((*caller).revokeKeys),
	})
}

func (c *caller) enrol(ctx context.Context, name string, req api.Enrolment) (api.UserDetail, error) {
	overlap, err := calendar.Span(req.Overlap)
	if req.Overlap != "" && (err != nil || overlap > maxOverlap) {
		return api.UserDetail{}, invalid("the overlap cannot be %.40q\nhint: write a duration from 0s to a year, such as 24h", req.Overlap)
	}
	return c.editUser(ctx, name, func(state *catalog.State, user *catalog.User) error {
		if err := c.mayBecome(state, record.Alter, user); err != nil {
			return err
		}
		key, err := c.vetKey(name, req)
		if err != nil {
			return err
		}
		if user.Keys, err = addKey(user.Keys, key); err == nil && req.Overlap != "" {
			retireOthers(user.Keys, key, key.Enrolled.Add(overlap))
		}
		return err
	})
}

// withKey is for a new user's first key, which comes without a certificate.
func (s *Service) withKey(keys []catalog.SourceKey, public api.PublicKey) ([]catalog.SourceKey, error) {
	key, err := s.vetKey("", api.Enrolment{PublicKey: public})
	if err != nil {
		return nil, err
	}
	return addKey(keys, key)
}

func (s *Service) vetKey(source string, req api.Enrolment) (key catalog.SourceKey, err error) {
	if err := run.PublicKey(req.PublicKey).Check(); err != nil {
		return key, invalid("cannot enrol the key: %v", err)
	}
	key = catalog.SourceKey{Scheme: req.Scheme, PublicKey: req.DER, Enrolled: s.now()}
	switch certified := len(req.Certificates) > 0; {
	case s.config.SourceCAs == nil && certified:
		return key, invalid("cannot check the certificate: this gateway trusts no authority for sources\n" +
			`hint: set "sources.ca", or enrol the bare key, which "openssl x509 -in FILE -pubkey -noout" writes`)
	case s.config.SourceCAs == nil:
		return key, nil
	case !certified:
		return key, invalid("this gateway enrols a source key only with a certificate from the authority in \"sources.ca\"\n" +
			`hint: pass the chain to "weir user enrol NAME --certificate FILE"`)
	}
	if key.Certificate, err = checkChain(s.config.SourceCAs, source, req, key.Enrolled); err != nil {
		return key, invalid("cannot enrol the key: %v", err)
	}
	key.Expires = key.Certificate.NotAfter
	return key, nil
}

// addKey returns a copy of keys. Enrolling a key again renews it, unless it was revoked.
func addKey(keys []catalog.SourceKey, key catalog.SourceKey) ([]catalog.SourceKey, error) {
	keys = slices.Clone(keys)
	i := slices.IndexFunc(keys, func(k catalog.SourceKey) bool { return bytes.Equal(k.PublicKey, key.PublicKey) })
	switch {
	case i < 0:
		return append(keys, key), nil
	case !keys[i].Revoked.IsZero():
		return nil, conflict("the key %.16s was revoked at %s, and cannot be enrolled again\nhint: make a new key", key.ID(), keys[i].Revoked.Format(time.RFC3339))
	case keys[i].Scheme != key.Scheme:
		return nil, conflict("the key is enrolled already, for %s, which what it has signed depends on\n"+
			`hint: if it has signed nothing, remove it first with "weir user alter NAME --remove-key %s"`, keys[i].Scheme, key.ID())
	}
	keys[i].Expires, keys[i].Certificate = key.Expires, key.Certificate
	return keys, nil
}

// retireOthers never puts off the end of a key.
func retireOthers(keys []catalog.SourceKey, kept catalog.SourceKey, end time.Time) {
	for i := range keys {
		if key := &keys[i]; key.UsableAt(end) && !bytes.Equal(key.PublicKey, kept.PublicKey) {
			key.Expires = end
		}
	}
}

func (c *caller) revokeKeys(ctx context.Context, name string, req api.RevokeKeys) (api.UserDetail, error) {
	if req.All == (req.Fingerprint != "") {
		return api.UserDetail{}, invalid("name one key to revoke, or all of them")
	}
	return c.editUser(ctx, name, func(state *catalog.State, user *catalog.User) error {
		if err := c.mayBecome(state, record.Alter, user); err != nil {
			return err
		}
		revoked := user.WithKeysRevoked(c.now()).Keys
		if req.All {
			user.Keys = revoked
			return nil
		}
		i, err := findKey(user, req.Fingerprint)
		if err == nil {
			user.Keys = slices.Clone(user.Keys)
			user.Keys[i] = revoked[i]
		}
		return err
	})
}

// findKey takes a fingerprint as openssl prints digests too: in capitals, or with colons.
func findKey(user *catalog.User, fingerprint string) (int, error) {
	start := strings.ToLower(strings.ReplaceAll(strings.TrimSpace(fingerprint), ":", ""))
	matches := func(k catalog.SourceKey) bool { return strings.HasPrefix(k.ID(), start) }
	switch i := slices.IndexFunc(user.Keys, matches); {
	case len(start) < minFingerprint || i >= 0 && slices.ContainsFunc(user.Keys[i+1:], matches):
		return 0, invalid("%.80q is too short to name one key\nhint: give at least %d digits of its fingerprint, or all of them", fingerprint, minFingerprint)
	case i < 0:
		return 0, conflict("%q has no key with the fingerprint %.80q\nhint: \"weir user keys\" lists them", user.Name, fingerprint)
	default:
		return i, nil
	}
}

func describeKey(key catalog.SourceKey) api.Key {
	described := api.Key{
		Fingerprint: key.ID(), Scheme: key.Scheme, State: api.KeyActive, DER: key.PublicKey,
		Enrolled: key.Enrolled, Expires: key.Expires, Revoked: key.Revoked,
	}
	if !key.Revoked.IsZero() {
		described.State = api.KeyRevoked
	} else if !key.UsableAt(time.Now()) {
		described.State = api.KeyExpired
	}
	if key.Certificate != nil {
		described.Subject, described.Issuer = key.Certificate.Subject, key.Certificate.Issuer
	}
	return described
}
