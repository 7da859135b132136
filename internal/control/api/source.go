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
	State       string    `json:"state"`
	Enrolled    time.Time `json:"enrolled"`
	Expires     time.Time `json:"expires,omitzero"`
	Revoked     time.Time `json:"revoked,omitzero"`
	// DER is the public key, for whoever checks a receipt.
	DER []byte `json:"der"`
	// Subject and Issuer are those of the certificate that it was enrolled with.
	Subject string `json:"subject,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
}

// The states of a source key.
const (
	KeyActive  = "active"
	KeyExpired = "expired"
	KeyRevoked = "revoked"
)

// A PublicKey is the public half of a source key, as PKIX in DER.
type PublicKey struct {
	Scheme string `json:"scheme"`
	DER    []byte `json:"der"`
}

// An Enrolment is a key to add to a source.
type Enrolment struct {
	PublicKey
	// Certificates are the key's own and then any intermediates, in DER.
	Certificates [][]byte `json:"certificates,omitempty"`
	// Overlap, such as "24h", makes this a rotation: the source's other keys expire that much later.
	Overlap string `json:"overlap,omitempty"`
}

// RevokeKeys names one key, by its fingerprint or the start of it, or else all.
type RevokeKeys struct {
	Fingerprint string `json:"fingerprint,omitempty"`
	All         bool   `json:"all,omitempty"`
}

// Enrol adds a bare source key to a user.
func (c *Client) Enrol(ctx context.Context, name string, key PublicKey) (UserDetail, error) {
	return c.EnrolWith(ctx, name, Enrolment{PublicKey: key})
}

// EnrolWith adds a source key to a user, with its certificates or in place of its other keys.
func (c *Client) EnrolWith(ctx context.Context, name string, req Enrolment) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users/"+escape(name)+"/keys", req)
}

// RevokeKeys ends source keys. When it returns, no replica accepts them.
func (c *Client) RevokeKeys(ctx context.Context, name string, req RevokeKeys) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users/"+escape(name)+"/keys/revoke", req)
}
