package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// An attempt is one login on its way to a verdict. Every kind of login ends in
// conclude, which alone makes sessions and decides what the client is told.
type attempt struct {
	*Service
	how      string // for events: the mechanism, or the like
	peer     Peer
	identity record.Identity // only claimed, until conclude
	choice   *string         // the roles asked for, if any, as the client wrote them
	user     *catalog.User   // the entry that the credentials were judged by, if any
	job      *jobClaim
	validity
	// stands, if set, says whether the login still holds, in place of its user's entry.
	stands func() error
}

// A validity is when a token or certificate was made, and when it ends. Either may be unknown.
type validity struct{ issued, expires time.Time }

func (s *Service) attempt(how string, peer Peer) *attempt {
	return &attempt{Service: s, how: how, peer: peer}
}

// claim notes who the client says it is.
func (a *attempt) claim(name string, login record.Login) {
	a.identity.Name, a.identity.Login = name, login
	a.user = a.config.Catalog().Users[name]
}

// claimWithRoles is claim for a name that may choose roles: alice/analyst+auditor.
func (a *attempt) claimWithRoles(text string) {
	name, roles, chose := strings.Cut(text, "/")
	if chose {
		a.choice = &roles
	}
	a.claim(name, record.ByPassword)
	a.claimJob(name)
}

func (a *attempt) hasPassword() bool { return a.user != nil && len(a.user.Credentials) > 0 }

// A rejection is the true reason why credentials are bad. The client never sees it.
type rejection string

func (r rejection) Error() string { return string(r) }

func rejected(err error) bool {
	var r rejection
	return errors.As(err, &r)
}

// A refusal is ErrFailed with a reason that is safe to give.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrFailed }
func (r refusal) Unwrap() error      { return r.error }

var errNeedsTLS = refusal{errors.New("cannot log in: passwords and tokens are accepted only over TLS")}

// guess concludes a login whose credentials could be a guess, and so must wait
// their turn to be checked at all.
func (a *attempt) guess(ctx context.Context, check func() error) (*Session, error) {
	var checked time.Time
	verdict := a.throttle.guess(ctx, a.peer.Addr.Addr(), a.identity.Name, func() error {
		checked = time.Now()
		return check()
	})
	if settings := a.config.Settings; verdict != nil && (settings.BrokerPasswords || settings.RelaySCRAM) {
		sleepUntil(ctx, checked.Add(brokerCover))
	}
	return a.conclude(verdict)
}

// fail concludes a login that is already known to have failed.
func (a *attempt) fail(ctx context.Context, verdict error) error {
	a.throttle.penalize(ctx, a.peer.Addr.Addr())
	_, err := a.conclude(verdict)
	return err
}

// conclude takes the verdict on the credentials, which is nil if they were proved.
func (a *attempt) conclude(verdict error) (*Session, error) {
	var session *Session
	if verdict == nil && a.job != nil {
		verdict = a.becomeJob()
	}
	if verdict == nil {
		session, verdict = a.open()
	}
	if verdict == nil {
		a.report(record.LoggedIn, "by "+string(a.identity.Login))
		if a.identity.Login == record.ByEmergency { // it was made where no replica saw it, and perhaps with no entry
			a.report(record.Emergency, "used at this replica")
		}
		return session, nil
	}
	a.report(record.LoginFailed, verdict.Error())
	var safe refusal
	switch {
	case errors.As(verdict, &safe):
		return nil, safe
	case rejected(verdict):
		return nil, ErrFailed
	}
	return nil, ErrUnavailable
}

func (a *attempt) open() (*Session, error) {
	if !validName(a.identity.Name) {
		return nil, errBadName
	}
	session := &Session{stands: a.stands, peer: a.peer.Addr}
	if session.stands == nil {
		session.stands = newStanding(a.config.Catalog, a.identity.Name, a.user).check
	}
	if err := cmp.Or(session.Valid(), a.sinceCompromise()); err != nil {
		return nil, rejection(err.Error())
	}

	now := a.config.Now()
	session.Expires = earliest(a.expires, a.peer.certificateExpiry())
	if !session.Expires.IsZero() && !now.Before(session.Expires) {
		return nil, rejection("the certificate or token has expired")
	}
	if limit := a.config.Settings.MaxSession; limit > 0 {
		session.Expires = earliest(session.Expires, now.Add(limit))
	}

	if a.choice != nil {
		var err error
		if a.identity.Activate, err = parseRoles(*a.choice); err != nil {
			return nil, err
		}
	}
	return session, a.assume(session, a.identity)
}

// sinceCompromise refuses what may have been stolen, but is not Weir's to withdraw.
func (a *attempt) sinceCompromise() error {
	switch login := a.identity.Login; {
	case a.user == nil || a.user.Compromised.IsZero() || login == record.ByPassword:
		return nil
	case a.user.Suspended:
		return errSuspended
	case login == record.ByBrokerPassword || login == record.ByBrokerRelay:
		return errors.New("the user was compromised, so the broker's word no longer counts for it")
	case !a.issued.After(a.user.Compromised):
		return errors.New("the certificate or token is not dated after the user was compromised")
	}
	return nil
}

func (a *attempt) report(kind record.EventKind, reason string) {
	event := record.Event{Kind: kind, User: clip(a.identity.Name), Reason: fmt.Sprintf("%s: %s", a.how, reason)}
	event.Token, event.Subject = a.identity.Token, a.identity.Subject
	if a.peer.Addr.IsValid() {
		event.Peer = a.peer.Addr.String()
	}
	a.config.Events(event)
}

const errBadName = rejection("the name is empty or too long, or has a * or an unprintable character")

// validName keeps out names that could not be told apart in a log, or that a
// grant would read as a pattern.
func validName(name string) bool {
	return name != "" && len(name) <= maxName && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '*' || !unicode.IsPrint(r) })
}

// clip makes a client's text fit for an event. It leaves a valid name as it is.
func clip(text string) string {
	if len(text) > maxName {
		text = text[:maxName] + "…"
	}
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

// earliest takes the zero time to mean never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func sleepUntil(ctx context.Context, t time.Time) {
	select {
	case <-time.After(time.Until(t)):
	case <-ctx.Done():
	}
}
