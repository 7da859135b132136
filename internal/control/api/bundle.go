package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// A Bundle says which policy one replica decides by.
type Bundle struct {
	Name     string    `json:"name"`
	Source   string    `json:"source"`
	Since    time.Time `json:"since"`
	Verified bool      `json:"verified"`
	// Problem is why what the source holds now is not active, or cannot be known.
	Problem string `json:"problem,omitempty"`
}

// An Activation says that a replica began to decide by a bundle.
type Activation struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
}

// BundleFiles are staff's rules and data, as a gzipped tarball.
type BundleFiles struct {
	Name    string `json:"name"`
	Tarball []byte `json:"tarball"`
}

// A Checked bundle has passed unless one of its findings is an error.
type Checked struct {
	Bundle   string    `json:"bundle"`
	Findings []Finding `json:"findings"`
}

// A Finding is something wrong with a bundle, or that could be better.
type Finding struct {
	Error   bool   `json:"error"`
	Where   string `json:"where"`
	Message string `json:"message"`
}

// Bundle describes the bundle that is active.
func (c *Client) Bundle(ctx context.Context) (Bundle, error) {
	return call[Bundle](ctx, c, http.MethodGet, "bundle", nil)
}

// BundleHistory lists every bundle that was active, oldest first.
func (c *Client) BundleHistory(ctx context.Context) ([]Activation, error) {
	return call[[]Activation](ctx, c, http.MethodGet, "bundle/history", nil)
}

// BundleFiles downloads the bundle that was active at a time, or with the zero time the one that is.
func (c *Client) BundleFiles(ctx context.Context, at time.Time) (BundleFiles, error) {
	query := url.Values{}
	if !at.IsZero() {
		query.Set("at", at.Format(time.RFC3339Nano))
	}
	return call[BundleFiles](ctx, c, http.MethodGet, "bundle/files?"+query.Encode(), nil)
}

// CheckBundle checks the active bundle against the gateway's catalog and schemas.
func (c *Client) CheckBundle(ctx context.Context) (Checked, error) {
	return call[Checked](ctx, c, http.MethodGet, "bundle/check", nil)
}
