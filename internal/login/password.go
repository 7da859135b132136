package login

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"strings"

	"github.com/weirproxy/weir/internal/record"
)

// Password logs in with a password that arrived over TLS or loopback. The user's
// name may choose roles, as in alice/analyst.
func (s *Service) Password(ctx context.Context, peer Peer, user string, password record.Secret) (*Session, error) {
	a := s.attempt("password", peer)
	a.claimWithRoles(user)
	if !peer.private() {
		return a.conclude(errNeedsTLS)
	}
	return a.password(ctx, password)
}

const (
	errMalformed = rejection("a malformed message")
	errAuthzID   = rejection("the client asked to act as another user")
)

// plain is the only step of PLAIN (RFC 4616).
func (a *attempt) plain(ctx context.Context, token []byte) (outcome, error) {
	if len(token) > maxMessage {
		return outcome{}, a.fail(ctx, errMalformed)
	}
	fields := strings.Split(string(token), "\x00")
	if len(fields) != 3 {
		return outcome{}, a.fail(ctx, errMalformed)
	}
	authzID, user, password := fields[0], fields[1], record.Secret(fields[2])
	a.claimWithRoles(user)
	if !a.actsAsItself(authzID, user) {
		return outcome{}, a.fail(ctx, errAuthzID)
	}
	session, err := a.password(ctx, password)
	return outcome{reply: []byte{}, session: session}, err
}

// actsAsItself reports whether an authorization id is absent, or is the user's
// name, either as Weir knows it or as the client gave it.
func (a *attempt) actsAsItself(authzID, given string) bool {
	return authzID == "" || authzID == given || authzID == a.identity.Name
}

func (a *attempt) password(ctx context.Context, password record.Secret) (*Session, error) {
	switch {
	case !validName(a.identity.Name):
		return nil, a.fail(ctx, errBadName)
	case password == "" || len(password) > maxPassword || strings.Contains(password.Reveal(), "\x00"):
		return nil, a.fail(ctx, rejection("the password is empty or too long, or has a NUL"))
	}
	return a.guess(ctx, func() error {
		verdict := a.checkInCatalog(ctx, password)
		switch {
		case !rejected(verdict) || !a.config.Settings.BrokerPasswords:
			return verdict
		case !a.hasPassword():
			a.identity.Login = record.ByBrokerPassword
			return a.checkAtBroker(ctx, a.identity.Name, password)
		}
		// While the broker is down, every other name gets ErrUnavailable, so this one
		// must too. The broker is not trusted with the name or the near miss.
		if err := a.checkAtBroker(ctx, "weir-decoy-"+randomText(), record.Secret(randomText())); err != nil && !rejected(err) {
			return hiddenBy(err, verdict)
		}
		return verdict
	})
}

// checkInCatalog does the same work whether or not the user exists.
func (a *attempt) checkInCatalog(ctx context.Context, password record.Secret) error {
	mechanism := SCRAMSHA256
	if a.hasPassword() && a.user.Credentials[mechanism].StoredKey == nil {
		mechanism = SCRAMSHA512
	}
	stored, mismatch := a.credential(mechanism)
	if err := a.hashing.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("gave up waiting to hash the password: %w", err)
	}
	defer a.hashing.Release(1)
	given, err := derive(mechanism, password, stored.Salt, stored.Iterations)
	if err == nil && !hmac.Equal(given.StoredKey, stored.StoredKey) {
		return mismatch
	}
	return err
}

func (a *attempt) checkAtBroker(ctx context.Context, user string, password record.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	return brokerVerdict(a.config.TryAtBroker(ctx, user, password))
}

const errBrokerRefused = rejection("the broker refused the name or password")

func brokerVerdict(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrFailed):
		return errBrokerRefused
	}
	return fmt.Errorf("cannot ask the broker: %w", err)
}

// hiddenBy gives the client the fault, and the event the verdict as well.
func hiddenBy(fault, verdict error) error { return fmt.Errorf("%s; also %w", verdict.Error(), fault) }
