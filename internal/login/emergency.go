package login

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// MaxEmergency is the longest that an emergency login lasts. Nothing revokes one.
const MaxEmergency = time.Hour

// An Emergency is a login that rests on the gateway's signing key alone.
type Emergency struct {
	ID record.ID
	// Who is the holder's own word for who it is.
	Who             string
	Issued, Expires time.Time
}

// User is the name under which the session acts.
func (e Emergency) User() string { return "emergency:" + e.Who }

// Check says why no gateway would take the login.
func (e Emergency) Check() error {
	switch lifetime := e.Expires.Sub(e.Issued); {
	case e.Who == "" || !validName(e.User()):
		return fmt.Errorf("%.300q cannot name who logs in: a name is printable, has no * and is at most %d bytes", e.Who, maxName-len("emergency:"))
	case lifetime < time.Second || lifetime > MaxEmergency:
		return fmt.Errorf("an emergency login lasts from 1s to %v, not %v", MaxEmergency, lifetime)
	}
	return nil
}

// Sign returns the bearer token for the control API.
func (e Emergency) Sign(ctx context.Context, keys Signer) (record.Secret, error) {
	return emergencyForm.sign(ctx, keys, statement{ID: e.ID, Subject: e.Who, Issued: e.Issued.Unix(), Expires: e.Expires.Unix()})
}

// emergency asks neither the catalog nor policy: either may be what is broken.
func (a *attempt) emergency(ctx context.Context, token record.Secret) (*Session, error) {
	s, err := emergencyForm.open(a.config.Keys, token)
	if err != nil {
		return nil, a.fail(ctx, err)
	}
	e, now := Emergency{s.ID, s.Subject, time.Unix(s.Issued, 0), time.Unix(s.Expires, 0)}, a.config.Now
	a.identity, a.expires = record.Identity{Name: e.User(), Login: record.ByEmergency, Token: e.ID.String()}, e.Expires
	a.stands = func() error {
		if !now().Before(e.Expires) {
			return errors.New("the emergency login has expired\nhint: make another with \"weir emergency\"")
		}
		return nil
	}
	if err = e.Check(); err == nil {
		err = a.stands()
	}
	if err == nil && e.Issued.After(now().Add(clockSkew)) {
		err = errors.New("the emergency login is dated in the future\nhint: compare the clocks of the gateway and of the machine that made it")
	}
	if err != nil {
		return a.conclude(refusal{err}) // whoever has the signature may know why
	}
	return a.conclude(nil)
}
