package api

import (
	"context"
	"net/http"
	"time"
)

// A Session is a Kafka connection, or a login to the console, that is open on one replica.
type Session struct {
	ID    string `json:"id"`
	User  string `json:"user"`
	Login string `json:"login"`
	// Subject is whom the user issued the session's token for.
	Subject string   `json:"subject,omitempty"`
	Roles   []string `json:"roles,omitempty"`
	// Via is "kafka" or "console". Client is what the client calls itself.
	Via     string    `json:"via"`
	Client  string    `json:"client,omitempty"`
	Peer    string    `json:"peer"`
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires,omitzero"`
}

// A Visit is a login to the console.
type Visit struct {
	Session string `json:"session"`
	// Proof goes in the header Weir-Proof of every request. Neither it nor the cookie is of use alone.
	Proof string `json:"proof"`
}

// Self is the caller.
type Self struct {
	User  string   `json:"user"`
	Roles []string `json:"roles"`
	// Rights are those that it has on the cluster.
	Rights []string `json:"rights"`
}

// Sessions lists the caller's own on the replica, or with the audit right everyone's.
func (c *Client) Sessions(ctx context.Context) ([]Session, error) {
	return call[[]Session](ctx, c, http.MethodGet, "sessions", nil)
}

// EndSession closes one. Its client may log in again.
func (c *Client) EndSession(ctx context.Context, id string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "sessions/"+escape(id), nil)
}
