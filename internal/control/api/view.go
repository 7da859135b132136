package api

import (
	"context"
	"net/http"
	"time"
)

// A Selection says which rows and fields a view has. A row must meet every condition that is set.
type Selection struct {
	Where      string            `json:"where,omitempty"` // a SQL condition
	Match      []string          `json:"match,omitempty"` // tag=value, with wildcards
	Regex      string            `json:"regex,omitempty"`
	XPath      string            `json:"xpath,omitempty"`
	Namespaces map[string]string `json:"namespaces,omitempty"` // XPath's prefixes
	Select     string            `json:"select,omitempty"`     // a SQL projection
	// MatchesOnly leaves out the tombstones that tell of a row which has left the view.
	MatchesOnly bool `json:"matches_only,omitempty"`
}

// A View is a topic name that shows part of a stream. If Name and On have a *, it is a
// pattern, which keeps a view of each stream that it matches.
type View struct {
	Name    string    `json:"name"`
	On      string    `json:"on"`
	Owner   string    `json:"owner"`
	Created time.Time `json:"created"`
	Selection
	// Pattern names the pattern that keeps this view, and Members the views that this pattern keeps.
	Pattern string   `json:"pattern,omitempty"`
	Members []string `json:"members,omitempty"`
	// Problem says why the view cannot be read.
	Problem string `json:"problem,omitempty"`
}

// A ViewDetail is a view with its advertisement and grants. A pattern has neither.
type ViewDetail struct {
	View
	Outcome
	Advertisement *Advertisement `json:"advertisement,omitempty"`
	Grants        []Grant        `json:"grants,omitempty"`
}

// CreateView asks for a view, or a pattern of views.
type CreateView struct {
	Name  string `json:"name"`
	On    string `json:"on"`
	Owner string `json:"owner,omitempty"`
	Selection
	AdvertisementSettings
}

// AlterView replaces the parts of a view that it sets. An empty value removes its part.
type AlterView struct {
	Owner       string             `json:"owner,omitempty"`
	Where       *string            `json:"where,omitempty"`
	Match       *[]string          `json:"match,omitempty"`
	Regex       *string            `json:"regex,omitempty"`
	XPath       *string            `json:"xpath,omitempty"`
	Namespaces  *map[string]string `json:"namespaces,omitempty"`
	Select      *string            `json:"select,omitempty"`
	MatchesOnly *bool              `json:"matches_only,omitempty"`
	AdvertisementSettings
}

// Views lists the views and patterns that the caller may discover.
func (c *Client) Views(ctx context.Context) ([]View, error) {
	return call[[]View](ctx, c, http.MethodGet, "views", nil)
}

// View describes one view or pattern.
func (c *Client) View(ctx context.Context, name string) (ViewDetail, error) {
	return call[ViewDetail](ctx, c, http.MethodGet, "views/"+escape(name), nil)
}

// CreateView creates a view, or a pattern with its present members.
func (c *Client) CreateView(ctx context.Context, req CreateView) (ViewDetail, error) {
	return call[ViewDetail](ctx, c, http.MethodPost, "views", req)
}

// AlterView changes a view or a pattern. Groups keep their offsets.
func (c *Client) AlterView(ctx context.Context, name string, req AlterView) (ViewDetail, error) {
	return call[ViewDetail](ctx, c, http.MethodPatch, "views/"+escape(name), req)
}

// DropView deletes a view, or a pattern with its members, and no record.
func (c *Client) DropView(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "views/"+escape(name), nil)
}
