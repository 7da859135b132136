package api

import (
	"context"
	"net/http"
)

// Restart has the replica drain its connections, and start again.
func (c *Client) Restart(ctx context.Context) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "restart", struct{}{})
}

// Shutdown has the replica drain its connections, and exit.
func (c *Client) Shutdown(ctx context.Context) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "shutdown", struct{}{})
}
