package api

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/weirproxy/weir/internal/record/access"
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

// BundleSources are staff's files in the active bundle.
type BundleSources struct {
	Name string `json:"name"`
	// Files has the text of each by its path. Omitted lists those that are too large, or not UTF-8.
	Files   map[string]string `json:"files"`
	Omitted []string          `json:"omitted,omitempty"`
}

// TryBundle describes a change to the active bundle.
type TryBundle struct {
	// Files are replaced or added, by their paths.
	Files  map[string]string `json:"files,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}

// A Trial is what would come of a change. If that does not compile, it has only Findings.
type Trial struct {
	Checked
	Tests    []TestResult    `json:"tests"`
	Changes  []access.Change `json:"changes"`
	Warnings []string        `json:"warnings,omitempty"`
}

// A TestResult is the outcome of one test rule.
type TestResult struct {
	Name    string `json:"name"`
	Where   string `json:"where"`
	Passed  bool   `json:"passed"`
	Skipped bool   `json:"skipped,omitempty"`
	// Why is the error, or the expression that did not hold.
	Why string `json:"why,omitempty"`
	// Output is what the test printed.
	Output string `json:"output,omitempty"`
}

// BundleSources returns the active bundle's files as text.
func (c *Client) BundleSources(ctx context.Context) (BundleSources, error) {
	return call[BundleSources](ctx, c, http.MethodGet, "bundle/sources", nil)
}

// TryBundle checks and tests a change, and says who would gain or lose by it. Nothing is stored.
func (c *Client) TryBundle(ctx context.Context, req TryBundle) (Trial, error) {
	return call[Trial](ctx, c, http.MethodPost, "bundle/trial", req)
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
