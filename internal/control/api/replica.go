package api

import (
	"context"
	"net/http"
)

// A Replica is the gateway process that answers.
type Replica struct {
	Name string `json:"name"`
	// Revision is the catalog's.
	Revision uint64 `json:"revision"`
	LogLevel string `json:"log_level,omitempty"`
	// Withdrawn says that it tells load balancers that it is not ready, and serves on.
	Withdrawn bool `json:"withdrawn"`
}

// Adjust changes a replica until it next starts.
type Adjust struct {
	// LogLevel is "debug", "info", "warn" or "error".
	LogLevel  string `json:"log_level,omitempty"`
	Withdrawn *bool  `json:"withdrawn,omitempty"`
}

// Health is the answer to a probe that passes.
type Health struct {
	Status string `json:"status"`
}

// Adjust changes the replica, if req asks for anything, and describes it.
func (c *Client) Adjust(ctx context.Context, req Adjust) (Replica, error) {
	return call[Replica](ctx, c, http.MethodPost, "adjust", req)
}

// Restart has the replica drain its connections, and start again.
func (c *Client) Restart(ctx context.Context) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "restart", struct{}{})
}

// Shutdown has the replica drain its connections, and exit.
func (c *Client) Shutdown(ctx context.Context) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "shutdown", struct{}{})
}
