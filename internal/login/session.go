package login

import (
	"bytes"
	"errors"
	"maps"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// A Session is a login that succeeded. It is safe for concurrent use.
type Session struct {
	Principal *record.Principal
	// Expires is the earliest of the token's end, the certificate's and
	// Settings.MaxSession, or zero for never. The caller enforces it.
	Expires time.Time

	stands func() error
	peer   netip.AddrPort
}

var (
	errNoLogin         = errors.New("the session does not come from a login")
	errDropped         = errors.New("the user has been dropped")
	errMadeAgain       = errors.New("the user has been dropped and made again")
	errPasswordChanged = errors.New("the user's password has changed")
	errSuspended       = errors.New("the user is suspended")
	errCompromised     = errors.New("the user has been declared compromised")
)

// Valid fails once the session's user has been dropped, made again or declared
// compromised, its password has changed, or the token of Weir's own that it showed is
// revoked or has expired. It is cheap enough for every request.
func (s *Session) Valid() error {
	if s.stands == nil {
		return errNoLogin
	}
	return s.stands()
}

// A standing ties a session to its user's entry in the catalog. A user known
// only to a certificate authority, an issuer or the broker has none, and is tied
// to the first that appears: granting it a right must not cut it off.
type standing struct {
	catalog func() *catalog.State
	name    string
	seen    atomic.Pointer[catalog.User]
}

func newStanding(state func() *catalog.State, name string, user *catalog.User) *standing {
	s := &standing{catalog: state, name: name}
	s.seen.Store(user)
	return s
}

func (s *standing) check() error {
	seen := s.seen.Load() // first, so that it is never newer than the catalog below
	user := s.catalog().Users[s.name]
	switch {
	case user != nil && user.Suspended:
		return errSuspended
	case user == seen:
		return nil
	case user == nil:
		return errDropped
	case seen == nil:
		if !user.Compromised.IsZero() {
			return errCompromised
		}
		if len(user.Credentials) > 0 {
			return errPasswordChanged
		}
	case user.ID != seen.ID:
		return errMadeAgain
	case !user.Compromised.Equal(seen.Compromised):
		return errCompromised
	case !maps.EqualFunc(user.Credentials, seen.Credentials, sameCredential):
		return errPasswordChanged
	}
	s.seen.CompareAndSwap(seen, user)
	return nil
}

func sameCredential(a, b catalog.Credential) bool { return bytes.Equal(a.StoredKey, b.StoredKey) }

// Until returns the same session, ending no later than a given time.
func (s *Session) Until(end time.Time) *Session {
	bounded := *s
	if s.Expires.IsZero() || end.Before(s.Expires) {
		bounded.Expires = end
	}
	return &bounded
}
