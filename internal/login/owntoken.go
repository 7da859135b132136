package login

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

var (
	errRevoked    = errors.New("the token has been revoked, or its issuer dropped")
	errExpired    = errors.New("the token has expired")
	errTokenRoles = refusal{errors.New("cannot choose roles: a token has those with which it was issued")}
)

// MayIssue rations a user's tokens: any user can issue one to itself, and the catalog's
// log keeps each for good.
func (s *Service) MayIssue(user string) bool {
	limiter, _ := s.issuing.LoadOrStore(user, rate.NewLimiter(rate.Every(issueEvery), issueBurst))
	return limiter.(*rate.Limiter).AllowN(s.config.Now(), 1)
}

// SignToken returns the text that logs in as a token, once the catalog has it at that revision.
func SignToken(ctx context.Context, keys Signer, t *catalog.Token, revision uint64) (record.Secret, error) {
	return tokenForm.sign(ctx, keys, statement{
		ID: t.ID, Issuer: t.Issuer, Subject: t.Subject, Issued: t.Issued.Unix(), Expires: t.Expires.Unix(), Permits: t.Scope, Revision: revision,
	})
}

// ownToken logs in with a token that a user issued. The signature shows that the client
// was given it, and the catalog that it still stands.
func (a *attempt) ownToken(ctx context.Context, message bearerMessage) (*Session, error) {
	s, err := tokenForm.open(a.config.Keys, message.token)
	if err != nil {
		return nil, a.fail(ctx, err)
	}
	a.identity = record.Identity{Name: s.Issuer, Token: s.ID.String(), Subject: s.Subject}
	if a.config.Catalog().Revision < s.Revision && a.config.Sync != nil {
		_ = a.config.Sync(ctx) // the revision shows whether it helped
	}
	state := a.config.Catalog()
	t := state.Tokens[s.ID]
	switch {
	case state.Revision < s.Revision:
		return a.conclude(fmt.Errorf("the token is of revision %d, and this replica's catalog is at %d", s.Revision, state.Revision))
	case !a.config.Now().Before(time.Unix(s.Expires, 0)):
		return nil, a.fail(ctx, rejection(errExpired.Error()))
	case t == nil:
		return nil, a.fail(ctx, rejection(errRevoked.Error()))
	case message.roles != nil:
		return nil, a.fail(ctx, errTokenRoles)
	case !a.actsAsItself(message.authzID, t.Subject):
		return nil, a.fail(ctx, errAuthzID)
	}
	a.identity, a.expires = t.Identity(), t.Expires
	current, now := a.config.Catalog, a.config.Now
	a.stands = func() error {
		switch {
		case !current().Stands(t.ID):
			return errRevoked
		case !now().Before(t.Expires):
			return errExpired
		}
		return nil
	}
	return a.conclude(nil)
}
