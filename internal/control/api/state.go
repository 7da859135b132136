package api

import (
	"context"
	"net/http"
)

// A State is what the lists of roles, users, streams, views and grants would show
// the caller, all at one revision.
type State struct {
	Revision uint64 `json:"revision"`
	Caller   string `json:"caller"`
	// Complete says that the caller may discover every role, user and stream, and list every grant.
	Complete bool `json:"complete"`
	// LowestLevel is the level that a label need not name.
	LowestLevel string   `json:"lowest_level"`
	Roles       []Role   `json:"roles"`
	Users       []User   `json:"users"`
	Streams     []Stream `json:"streams"`
	// Topics are by name. A stream whose topic is gone has none.
	Topics map[string]Topic `json:"topics"`
	Views  []View           `json:"views"`
	Grants []Grant          `json:"grants"`
}

// A Topic is what the broker says of a stream.
type Topic struct {
	Partitions int32 `json:"partitions"`
	// Config holds the settings made on the topic itself.
	Config map[string]string `json:"config,omitempty"`
	// OldBlocks says that the stream has left sealing by batch, and its topic is not empty yet.
	OldBlocks bool `json:"old_blocks,omitempty"`
}

// State lists all that the caller may discover.
func (c *Client) State(ctx context.Context) (State, error) {
	return call[State](ctx, c, http.MethodGet, "state", nil)
}
