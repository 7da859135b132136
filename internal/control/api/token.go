package api

import (
	"context"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/audit"
)

// IssueToken lends some of the caller's rights for a time.
type IssueToken struct {
	// Subject names whom the token is for, and need not be a user. Empty means the caller.
	Subject string `json:"subject,omitempty"`
	// Actions are rights on each of Streams. "write" stands for insert, update and delete.
	Actions []string `json:"actions"`
	Streams []string `json:"streams"`
	// Groups and Transactions are those that the token may use. Any name may be a pattern.
	Groups       []string `json:"groups,omitempty"`
	Transactions []string `json:"transactions,omitempty"`
	Seconds      int64    `json:"seconds"`
	Note         string   `json:"note,omitempty"`
}

// A Token describes a token, and holds nothing with which to log in.
type Token struct {
	ID      string    `json:"id"`
	Subject string    `json:"subject"`
	Issuer  string    `json:"issuer"`
	Scope   []string  `json:"scope"` // such as "read stream:quotes"
	Issued  time.Time `json:"issued"`
	Expires time.Time `json:"expires"`
	Note    string    `json:"note,omitempty"`
}

// IssuedToken is the one response that holds a credential. Weir does not keep it.
type IssuedToken struct {
	Outcome
	Token
	Secret string `json:"token,omitempty"`
}

// Compromise says since when a user's credentials may have been in the wrong hands.
type Compromise struct {
	Since time.Time `json:"since"`
}

// Contained says what was done about a compromised user, and what the user had done.
type Contained struct {
	Outcome
	User            string    `json:"user"`
	Since           time.Time `json:"since"`
	PasswordRemoved bool      `json:"password_removed"`
	KeysRevoked     []string  `json:"keys_revoked"`
	TokensRevoked   []Token   `json:"tokens_revoked"`
	// Rotated are the streams that got new keys.
	Rotated  []string       `json:"rotated"`
	Activity audit.Activity `json:"activity"`
}

// IssueToken makes a token.
func (c *Client) IssueToken(ctx context.Context, req IssueToken) (IssuedToken, error) {
	return call[IssuedToken](ctx, c, http.MethodPost, "tokens", req)
}

// Tokens lists the good tokens that the caller may revoke.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return call[[]Token](ctx, c, http.MethodGet, "tokens", nil)
}

// RevokeToken ends a token, and its sessions.
func (c *Client) RevokeToken(ctx context.Context, id string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "tokens/"+escape(id), nil)
}

// Compromise shuts a user out. It is safe to repeat.
func (c *Client) Compromise(ctx context.Context, name string, req Compromise) (Contained, error) {
	return call[Contained](ctx, c, http.MethodPost, "users/"+escape(name)+"/compromise", req)
}

// Reinstate lets a compromised user log in again, with new credentials.
func (c *Client) Reinstate(ctx context.Context, name string) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users/"+escape(name)+"/reinstate", struct{}{})
}
