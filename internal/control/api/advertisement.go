package api

import (
	"context"
	"net/http"
	"time"
)

// Forever is the lifetime of an advertisement that does not expire.
const Forever = "forever"

// AdvertisementSettings are what an owner says about a stream.
type AdvertisementSettings struct {
	Description *string `json:"description,omitempty"`
	// Tags are added, each in the place of any with the same key. Untag names keys to remove.
	Tags  []string `json:"tags,omitempty"`
	Untag []string `json:"untag,omitempty"`
	// Lifetime is a span from now, such as "30d" or "12h", a time in RFC 3339, or Forever.
	Lifetime string `json:"lifetime,omitempty"`
}

// Advertised is a stream's advertisement, and its base if it is a view.
type Advertised struct {
	ViewOf        string         `json:"view_of,omitempty"`
	Advertisement *Advertisement `json:"advertisement,omitempty"`
}

// An Advertisement is what a stream's owner says of it, signed by the gateway.
type Advertisement struct {
	Status      string    `json:"status"`
	Owner       string    `json:"owner,omitempty"`
	Description string    `json:"description,omitempty"`
	Tags        []string  `json:"tags,omitempty"`
	Schema      string    `json:"schema,omitempty"`
	Issued      time.Time `json:"issued,omitzero"`
	Expires     time.Time `json:"expires,omitzero"`
	Signature   []byte    `json:"signature,omitempty"`
}

// The values of an advertisement's Status.
const (
	Verified = "verified"
	Expired  = "expired"
	Outdated = "outdated" // the stream has another owner or schema now
	Forged   = "forged"   // the signature does not verify, so nothing else is shown
)

// FindStreams is a search. A stream must meet all that is set.
type FindStreams struct {
	// Words are looked for, in any case, in names, descriptions and tags. One with a * is a pattern for names.
	Words []string `json:"words,omitempty"`
	// Tags are keys or key=value, and may have wildcards.
	Tags   []string `json:"tags,omitempty"`
	Owner  string   `json:"owner,omitempty"`
	Format string   `json:"format,omitempty"`
	// Expired includes the streams whose advertisements have expired.
	Expired bool `json:"expired,omitempty"`
}

// FindStreams searches the streams that the caller may discover.
func (c *Client) FindStreams(ctx context.Context, req FindStreams) ([]Stream, error) {
	return call[[]Stream](ctx, c, http.MethodPost, "find", req)
}
