package api

import (
	"context"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/record/access"
)

// A Question asks about a right on an object. All that follows At describes a
// session, and is for Explain.
type Question struct {
	Right  string `json:"right"`
	Object string `json:"object"`
	// At, unless it is zero, asks by the bundle, the catalog and the clock of that moment.
	At time.Time `json:"at,omitzero"`

	User         string            `json:"user,omitempty"` // the caller, if it is empty
	Login        string            `json:"login,omitempty"`
	Roles        []string          `json:"roles,omitempty"` // to activate
	ClaimedRoles []string          `json:"claimed_roles,omitempty"`
	Attributes   map[string]string `json:"attributes,omitempty"`
}

// An Explanation says why a user may or may not.
type Explanation struct {
	access.Explanation
	Warnings []string `json:"warnings,omitempty"`
}

// Holders are all who may.
type Holders struct {
	access.Holders
	Warnings []string `json:"warnings,omitempty"`
}

// Explain says why a user may or may not use a right. Without the audit right, the
// caller learns only of itself, now, and nothing of the rules.
func (c *Client) Explain(ctx context.Context, q Question) (Explanation, error) {
	return call[Explanation](ctx, c, http.MethodPost, "explain", q)
}

// WhoCan lists those who may use a right. It takes the audit right.
func (c *Client) WhoCan(ctx context.Context, q Question) (Holders, error) {
	return call[Holders](ctx, c, http.MethodPost, "who-can", q)
}
