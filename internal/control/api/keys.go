package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Keys describes the keys that the caller may rotate or destroy.
type Keys struct {
	Keys []DataKey `json:"keys"`
	// Subjects counts, by stream, the subjects that have keys of their own.
	Subjects     map[string]int `json:"subjects"`
	Destructions []Destruction  `json:"destructions"`
	// The rest is for those with a right on the cluster.
	SigningKey  string   `json:"signing_key,omitempty"`
	SigningKeys []string `json:"signing_keys,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`
}

// A DataKey is a stream's key, or else one for a purpose of Weir's own. A stream that was
// dropped goes by its id.
type DataKey struct {
	ID          string    `json:"id"`
	Stream      string    `json:"stream,omitempty"`
	Purpose     string    `json:"purpose,omitempty"`
	Label       string    `json:"label,omitempty"`
	Epoch       uint64    `json:"epoch"`
	Created     time.Time `json:"created"`
	WrappingKey string    `json:"wrapping_key,omitempty"`
	State       string    `json:"state"` // sealing, opening, doomed or destroyed
}

// A Destruction is an order to destroy keys.
type Destruction struct {
	ID      string    `json:"id"`
	Stream  string    `json:"stream,omitempty"`
	What    string    `json:"what"`
	Keys    int       `json:"keys"`
	User    string    `json:"user"`
	Ordered time.Time `json:"ordered"`
	Due     time.Time `json:"due"`
	State   string    `json:"state"` // pending, cancelled, destroyed or complete
	// Awaits lists the wrapping keys that still have a version under which a key was.
	Awaits []string `json:"awaits,omitempty"`
}

// RotateKeys names some streams, or all and Weir's own logs.
type RotateKeys struct {
	Streams []string `json:"streams,omitempty"`
	All     bool     `json:"all,omitempty"`
}

// DestroyKeys picks a subject's keys, in one stream or in all, or else a stream's.
type DestroyKeys struct {
	// Lost picks, in their place, every key that the provider can no longer unwrap.
	Lost bool `json:"lost,omitempty"`

	Stream     string `json:"stream,omitempty"`
	Subject    []byte `json:"subject,omitempty"`
	FirstEpoch uint64 `json:"first_epoch,omitempty"`
	LastEpoch  uint64 `json:"last_epoch,omitempty"`
	// Grace is a duration such as "72h". Empty is the default.
	Grace   string `json:"grace,omitempty"`
	Confirm bool   `json:"confirm,omitempty"`
}

// A DestructionPlan is what a destruction would cost.
type DestructionPlan struct {
	Keys     int      `json:"keys"`
	Grace    string   `json:"grace"`
	Losses   []Loss   `json:"losses"`
	Warnings []string `json:"warnings"`
}

// A Loss is the records of one partition that would become unreadable.
type Loss struct {
	Stream    string `json:"stream"`
	Partition int32  `json:"partition"`
	Records   int64  `json:"records"`
	From      int64  `json:"from"`
	// Resumes is the offset from which every record is still readable.
	Resumes int64 `json:"resumes"`
	// Unfinished says that time ran out: Records is at least that, and Resumes at most.
	Unfinished bool `json:"unfinished,omitempty"`
	// Behind lists the groups that have not read up to Resumes.
	Behind []string `json:"behind,omitempty"`
}

// Ordered is a destruction, as it stands after a request.
type Ordered struct {
	Destruction
	Outcome
}

// SigningKey is the outcome of rotating it.
type SigningKey struct {
	ID string `json:"id"`
	Outcome
}

// ExportKeys asks for a backup.
type ExportKeys struct {
	Passphrase string `json:"passphrase"`
	// SkipLost leaves out the keys that the provider can no longer unwrap.
	SkipLost bool `json:"skip_lost,omitempty"`
}

// A Backup is a file that "weir keys import" reads.
type Backup struct {
	File []byte    `json:"file"`
	Keys int       `json:"keys"`
	Lost []DataKey `json:"lost"`
}

// Keys lists keys: those of one stream, unless that is empty.
func (c *Client) Keys(ctx context.Context, stream string) (Keys, error) {
	return call[Keys](ctx, c, http.MethodGet, "keys?"+url.Values{"stream": {stream}}.Encode(), nil)
}

// RotateKeys returns once no replica seals under the old keys.
func (c *Client) RotateKeys(ctx context.Context, req RotateKeys) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "keys/rotation", req)
}

// RotateSigningKey replaces the gateway's signing key.
func (c *Client) RotateSigningKey(ctx context.Context) (SigningKey, error) {
	return call[SigningKey](ctx, c, http.MethodPost, "keys/signing", struct{}{})
}

// RewrapKeys puts every key under a new wrapping key, and deletes the old one.
func (c *Client) RewrapKeys(ctx context.Context) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPost, "keys/rewrap", struct{}{})
}

// ExportKeys returns an encrypted backup.
func (c *Client) ExportKeys(ctx context.Context, req ExportKeys) (Backup, error) {
	return call[Backup](ctx, c, http.MethodPost, "keys/export", req)
}

// PlanDestruction changes nothing.
func (c *Client) PlanDestruction(ctx context.Context, req DestroyKeys) (DestructionPlan, error) {
	return call[DestructionPlan](ctx, c, http.MethodPost, "keys/destruction-plan", req)
}

// DestroyKeys orders a destruction. Without Confirm it is refused with status 428.
func (c *Client) DestroyKeys(ctx context.Context, req DestroyKeys) (Ordered, error) {
	return call[Ordered](ctx, c, http.MethodPost, "keys/destructions", req)
}

// CancelDestruction withdraws an order within its grace period.
func (c *Client) CancelDestruction(ctx context.Context, id string) (Ordered, error) {
	return call[Ordered](ctx, c, http.MethodPost, "keys/destructions/"+escape(id)+"/cancellation", struct{}{})
}
