package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

// maxSwept is how many spent tokens the issuing of one removes from the catalog.
const maxSwept = 100

// tokenRoutes are all that a token's session may call. It bears its issuer's name, so it
// is kept from whatever goes by name alone.
var tokenRoutes = []string{
	"GET /v1/streams", "GET /v1/streams/{name}", "GET /v1/views", "GET /v1/views/{name}", "POST /v1/find",
	"POST /v1/streams/{name}/check", "POST /v1/streams/{name}/receipt", "GET /v1/tokens", "DELETE /v1/tokens/{name}",
}

func init() {
	route(map[string]handler{
		"GET /v1/tokens":           list((*caller).listTokens),
		"POST /v1/tokens":          post((*caller).issueToken),
		"DELETE /v1/tokens/{name}": named((*caller).revokeToken),
	})
}

func (c *caller) issueToken(ctx context.Context, req api.IssueToken) (issued api.IssuedToken, err error) {
	// A token keeps none of the limits that policy puts on the other logins.
	if len(c.who.Scope) > 0 || c.who.Login != record.ByPassword && c.who.Login != record.ByCertificate {
		return issued, c.deny(record.Grant, record.User.Named(c.who.Name), "a token is issued from a login by password or certificate")
	}
	t := &catalog.Token{
		ID: record.NewID(), Subject: cmp.Or(req.Subject, c.who.Name), Issuer: c.who.Name, Roles: c.who.Activate, Issued: c.now(), Note: req.Note,
	}
	t.Expires = t.Issued.Add(time.Duration(min(max(req.Seconds, 0), 1<<32)) * time.Second)
	if t.Scope, err = scopeOf(req); err != nil {
		return issued, err
	}
	var secret record.Secret
	state, err := c.change(ctx, func(state *catalog.State) (changes []catalog.Change, err error) {
		issuer := state.Users[t.Issuer]
		if issuer == nil {
			issuer = &catalog.User{Name: t.Issuer, ID: record.NewID()}
			changes = append(changes, catalog.Change{PutUser: issuer})
		}
		t.IssuerID = issuer.ID
		changes = append(append(changes, c.spentTokens(state)...), catalog.Change{PutToken: t})
		if err := state.CheckAll(changes...); err != nil {
			return nil, invalid("%v", err)
		}
		if err := c.mayLend(state, t); err != nil {
			return nil, err
		}
		if secret == "" && !c.config.Logins.MayIssue(t.Issuer) {
			return nil, refuse(http.StatusTooManyRequests, "you have issued many tokens lately\nhint: wait ten seconds, and give tokens longer lives")
		}
		secret, err = login.SignToken(ctx, c.config.Keys, t, state.Revision+1)
		if errors.Is(err, login.ErrTokenTooLong) {
			return nil, invalid("%v", err)
		}
		return changes, err
	})
	if err != nil {
		return issued, err
	}
	return api.IssuedToken{Outcome: outcome(state), Token: describeToken(t), Secret: secret.Reveal()}, nil
}

func scopeOf(req api.IssueToken) (scope []record.Permit, _ error) {
	if len(req.Streams) == 0 || len(req.Actions) == 0 {
		return nil, invalid("a token needs at least one stream and one action")
	}
	add := func(kind record.Kind, names []string, rights ...record.Right) {
		for _, name := range names {
			for _, right := range rights {
				// One too many is enough for the catalog to refuse.
				if p := (record.Permit{Right: right, Object: kind.Named(name)}); len(scope) <= catalog.MaxPermits && !slices.Contains(scope, p) {
					scope = append(scope, p)
				}
			}
		}
	}
	actions := slices.Compact(slices.Sorted(slices.Values(req.Actions)))
	if len(actions) > catalog.MaxPermits {
		return nil, invalid("a token carries at most %d rights", catalog.MaxPermits)
	}
	for _, action := range actions {
		if action == "write" {
			add(record.Stream, req.Streams, record.Insert, record.Update, record.Delete)
		} else {
			add(record.Stream, req.Streams, record.Right(action))
		}
	}
	add(record.Group, req.Groups, record.Use)
	add(record.Transaction, req.Transactions, record.Use)
	return scope, nil
}

// mayLend asks policy what it will be asked whenever the token is used.
func (c *caller) mayLend(state *catalog.State, t *catalog.Token) error {
	bearer := record.NewPrincipal(t.Identity())
	for _, p := range t.Scope {
		var err error
		if catalog.IsPattern(p.Object.Name) {
			err = c.needAll(state, p.Right, p.Object)
		} else {
			err = c.find(state, p.Right, p.Object)
		}
		if err != nil {
			return err
		}
		if !c.config.Policy.Allow(bearer, p.Right, p.Object).Allowed {
			return c.deny(p.Right, p.Object, fmt.Sprintf("you hold that right, but may not lend it to %q\n"+
				"hint: an owner may, and so may the holder of a grant that can be passed on", t.Subject))
		}
	}
	return nil
}

// spentTokens removes some tokens that can no longer log in, the caller's own first.
func (c *caller) spentTokens(state *catalog.State) []catalog.Change {
	var own, others []catalog.Change
	for id, t := range state.Tokens {
		if !c.isGood(state, t) && t.Issuer == c.who.Name {
			own = append(own, catalog.Change{DropToken: id})
		} else if !c.isGood(state, t) {
			others = append(others, catalog.Change{DropToken: id})
		}
	}
	return append(own, others...)[:min(len(own)+len(others), maxSwept)]
}

func (s *Service) isGood(state *catalog.State, t *catalog.Token) bool {
	return state.Stands(t.ID) && s.config.Now().Before(t.Expires)
}

// mayRevoke is true for a token's issuer, for the token itself, and for whoever
// may revoke its issuer's rights.
func (c *caller) mayRevoke(t *catalog.Token) bool {
	if c.who.Login == record.ByWeirToken {
		return c.who.Token == t.ID.String()
	}
	return t.Issuer == c.who.Name || c.may(record.Revoke, record.User.Named(t.Issuer))
}

func (c *caller) listTokens() []api.Token {
	state, tokens := c.state(), []api.Token{}
	for _, t := range sortedTokens(state) {
		if c.isGood(state, t) && c.mayRevoke(t) {
			tokens = append(tokens, describeToken(t))
		}
	}
	return tokens
}

func (c *caller) revokeToken(ctx context.Context, text string) (api.Outcome, error) {
	var id record.ID
	if id.UnmarshalText([]byte(text)) != nil {
		// The text may be the token itself, so it is not quoted.
		return api.Outcome{}, invalid("a token's id is 32 hexadecimal digits\nhint: \"weir token list\" shows the ids")
	}
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		t := state.Tokens[id]
		if t != nil && c.mayRevoke(t) {
			return []catalog.Change{{DropToken: id}}, nil
		}
		if t != nil {
			c.report(record.Revoke, record.User.Named(t.Issuer), "the token "+id.String()+" is another's")
		}
		return nil, refuse(http.StatusNotFound, "there is no token %s\nhint: \"weir token list\" shows those that you may revoke", id)
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome(state), nil
}

func sortedTokens(state *catalog.State) []*catalog.Token {
	return slices.SortedFunc(maps.Values(state.Tokens), func(a, b *catalog.Token) int {
		return cmp.Or(a.Issued.Compare(b.Issued), strings.Compare(a.ID.String(), b.ID.String()))
	})
}

func describeToken(t *catalog.Token) api.Token {
	described := api.Token{ID: t.ID.String(), Subject: t.Subject, Issuer: t.Issuer, Issued: t.Issued, Expires: t.Expires, Note: t.Note}
	for _, p := range t.Scope {
		described.Scope = append(described.Scope, fmt.Sprint(p.Right, " ", p.Object))
	}
	return described
}
