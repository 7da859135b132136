package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Grant is one right, on an object such as "stream:quotes", held by a user or
// role such as "user:basic".
type Grant struct {
	Right  string    `json:"right"`
	Object string    `json:"object"`
	Holder string    `json:"holder"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Passed says that the grant holds only while By may pass the right on.
	Passed bool `json:"passed,omitempty"`
	Terms
}

// Terms say when a grant holds, and whether its holder may pass it on.
type Terms struct {
	Passable bool      `json:"passable,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	// Hours are written as in "mon-fri 09:00-17:00 Europe/Berlin".
	Hours string `json:"hours,omitempty"`
}

// Conditions words all that sets g apart from a plain grant.
func (g Grant) Conditions() (words []string) {
	if g.Passed {
		words = append(words, "passed on by "+g.By)
	}
	if g.Passable {
		words = append(words, "passable")
	}
	if g.Hours != "" {
		words = append(words, "during "+g.Hours)
	}
	if !g.Expires.IsZero() {
		words = append(words, "until "+g.Expires.UTC().Format(time.RFC3339))
	}
	return words
}

func (g Grant) String() string {
	return strings.Join(append([]string{g.Right + " on " + g.Object + " to " + g.Holder}, g.Conditions()...), ", ")
}

// Rights are what to grant or revoke, all or none. "write" stands for insert,
// update and delete.
type Rights struct {
	Rights []string `json:"rights"`
	Object string   `json:"object"`
	Holder string   `json:"holder"`
	// Terms are for granting, and replace those of a grant that exists.
	Terms
	// PassedBy revokes only what one user passed on, or grants as if that user did.
	PassedBy string `json:"passed_by,omitempty"`
}

// Granted lists the grants that a request made or revoked.
type Granted struct {
	Outcome
	Grants []Grant `json:"grants"`
}

// Import turns the broker's ACLs into users and grants.
type Import struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// A Plan is the users and grants that importing or observing calls for, and what
// could not be turned into any.
type Plan struct {
	Outcome
	Applied bool      `json:"applied"`
	Users   []string  `json:"users"` // new, and without passwords
	Grants  []Rights  `json:"grants"`
	Skipped []Skipped `json:"skipped"`
}

// Grants lists the grants that the caller holds or may change. An object or
// holder that is not empty narrows the list to the grants that reach it.
func (c *Client) Grants(ctx context.Context, object, holder string) ([]Grant, error) {
	query := url.Values{"object": {object}, "holder": {holder}}
	return call[[]Grant](ctx, c, http.MethodGet, "grants?"+query.Encode(), nil)
}

// Grant gives rights, and returns those that are new.
func (c *Client) Grant(ctx context.Context, req Rights) (Granted, error) {
	return call[Granted](ctx, c, http.MethodPost, "grant", req)
}

// Revoke takes rights away.
func (c *Client) Revoke(ctx context.Context, req Rights) (Granted, error) {
	return call[Granted](ctx, c, http.MethodPost, "revoke", req)
}

// Import turns the broker's ACLs into users and grants.
func (c *Client) Import(ctx context.Context, req Import) (Plan, error) {
	return call[Plan](ctx, c, http.MethodPost, "import", req)
}

// Suggest returns the grants that would allow what this replica observed, and
// with apply makes them.
func (c *Client) Suggest(ctx context.Context, apply bool) (Plan, error) {
	if apply {
		return call[Plan](ctx, c, http.MethodPost, "suggestions", struct{}{})
	}
	return call[Plan](ctx, c, http.MethodGet, "suggestions", nil)
}
