package catalog

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/record"
)

// Limits on tokens.
const (
	MaxTokenLifetime   = 366 * 24 * time.Hour
	MaxPermits         = 64 // in one token
	maxTokensPerIssuer = 1000
	maxTokenNote       = 256
)

// tokenRights are all that a token can carry. None of them changes the catalog, so
// a token can be turned into nothing that outlasts it.
var tokenRights = map[record.Kind][]record.Right{
	record.Stream:      {record.Discover, record.Read, record.Insert, record.Update, record.Delete},
	record.Group:       {record.Use},
	record.Transaction: {record.Use},
}

// A Token is the record of a token that was issued and is not revoked. It holds
// nothing with which to log in.
type Token struct {
	ID record.ID `json:"id"`
	// Subject names whom the token was given to. It need not be a user.
	Subject string `json:"subject"`
	// Issuer is the user whose rights the token lends.
	Issuer   string    `json:"issuer"`
	IssuerID record.ID `json:"issuer_id"`
	// Roles are those that the issuer's session had chosen. Empty means its default roles.
	Roles   []string        `json:"roles,omitempty"`
	Scope   []record.Permit `json:"scope"`
	Issued  time.Time       `json:"issued"`
	Expires time.Time       `json:"expires"`
	Note    string          `json:"note,omitempty"`
}

// Identity is what the token logs in as: its issuer, narrowed. So the issuer's row
// filters, masks, clearance and quotas bind it, and nothing is borrowed from its subject.
func (t *Token) Identity() record.Identity {
	return record.Identity{
		Name: t.Issuer, Login: record.ByWeirToken, Activate: t.Roles, Scope: t.Scope,
		Token: t.ID.String(), Issuer: t.Issuer, Subject: t.Subject,
	}
}

// Standing is what limits a user's logins.
type Standing struct {
	// Compromised is when the user's credentials were last declared stolen. No
	// session, certificate or token from before then counts.
	Compromised time.Time `json:"compromised,omitzero"`
	// Suspended bars every login, until the user is reinstated.
	Suspended bool `json:"suspended,omitempty"`
}

// Stands reports whether the catalog still vouches for a token: it is not revoked,
// and its issuer is the same user as ever and may log in. It does not ask the time.
func (s *State) Stands(id record.ID) bool {
	t := s.Tokens[id]
	if t == nil {
		return false
	}
	issuer := s.Users[t.Issuer]
	return issuer != nil && issuer.ID == t.IssuerID && !issuer.Suspended
}

func (s *State) checkToken(t *Token) error {
	if err := CheckName(record.User.Named(t.Subject)); err != nil {
		return fmt.Errorf("a token's subject is named as a user is: %w", err)
	}
	issuer, subject := s.Users[t.Issuer], s.Users[t.Subject]
	switch lifetime := t.Expires.Sub(t.Issued); {
	case t.ID == record.ID{} || s.Tokens[t.ID] != nil:
		return errors.New("a token needs an id of its own")
	case issuer == nil || issuer.ID != t.IssuerID:
		return fmt.Errorf("there is no user %.255q to issue the token", t.Issuer)
	case subject != nil && subject.Suspended:
		return fmt.Errorf("no token can be issued to %q, who is suspended", t.Subject)
	case lifetime < time.Second || lifetime > MaxTokenLifetime:
		return errors.New("a token's lifetime must be from 1 second to 366 days")
	case len(t.Note) > maxTokenNote || !utf8.ValidString(t.Note):
		return fmt.Errorf("a token's note is text of at most %d bytes", maxTokenNote)
	case s.tokensOf(t.Issuer) >= maxTokensPerIssuer:
		return fmt.Errorf("%q has issued %d tokens that are still good, which is the limit\nhint: revoke some, with \"weir token revoke\"", t.Issuer, maxTokensPerIssuer)
	}
	return checkScope(t.Scope)
}

func (s *State) tokensOf(issuer string) (count int) {
	for _, t := range s.Tokens {
		if t.Issuer == issuer {
			count++
		}
	}
	return count
}

func checkScope(scope []record.Permit) error {
	// A session with no scope is not narrowed at all.
	if len(scope) == 0 || len(scope) > MaxPermits {
		return fmt.Errorf("a token carries from 1 to %d rights, and this has %d", MaxPermits, len(scope))
	}
	for _, p := range scope {
		if !slices.Contains(tokenRights[p.Object.Kind], p.Right) {
			return fmt.Errorf("a token cannot carry %.40q on %.300q\n"+
				"hint: it can carry discover, read, insert, update and delete on streams, and use on groups and transactional ids", p.Right, p.Object)
		}
		if err := CheckPattern(p.Object); err != nil {
			return err
		}
	}
	return nil
}
