package api

import (
	"context"
	"net/http"
	"time"
)

// A Key describes an enrolled source key.
type Key struct {
	Fingerprint string    `json:"fingerprint"`
	Scheme      string    `json:"scheme"`
	Enrolled    time.Time `json:"enrolled"`
}

// A PublicKey is the public half of a source key, as PKIX in DER.
type PublicKey struct {
	Scheme string `json:"scheme"`
	DER    []byte `json:"der"`
}

// Enrol adds a source key to a user.
func (c *Client) Enrol(ctx context.Context, name string, key PublicKey) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users/"+escape(name)+"/keys", key)
}
