package api

import (
	"context"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/model"
)

// A Model says what to learn from a stream.
type Model struct {
	Name   string `json:"name"`
	Owner  string `json:"owner"`
	Label  string `json:"label"`
	Latest int    `json:"latest"`
}

// A ModelDetail has versions only for a caller who may read the model, and is cleared for it.
type ModelDetail struct {
	Model
	Outcome
	Versions    []ModelVersion `json:"versions,omitempty"`
	Deployments []Deployment   `json:"deployments,omitempty"`
}

// A ModelVersion never changes.
type ModelVersion struct {
	Number  int       `json:"number"`
	Created time.Time `json:"created"`
	Author  string    `json:"author"`
	model.Spec
}

// A Deployment is a query that runs one version of a model.
type Deployment struct {
	Query   string `json:"query"`
	Model   string `json:"model"`
	Version int    `json:"version"`
}

// ModelSettings leave what they do not set as the latest version has it, or else at its default.
type ModelSettings struct {
	Stream    *string  `json:"stream,omitempty"`
	Value     *string  `json:"value,omitempty"`
	Time      *string  `json:"time,omitempty"`
	By        *string  `json:"by,omitempty"`
	Context   *string  `json:"context,omitempty"`
	Where     *string  `json:"where,omitempty"`
	Kind      *string  `json:"kind,omitempty"`
	Season    *string  `json:"season,omitempty"`
	OnDrift   *string  `json:"on_drift,omitempty"`
	Threshold *float64 `json:"threshold,omitempty"`
	// Label can only raise the model's, which is at least its stream's.
	Label string `json:"label,omitempty"`
}

// CreateModel asks for a model's first version.
type CreateModel struct {
	Name string `json:"name"`
	ModelSettings
}

// DeployModel has a query run a model. If it does already, it changes to that version.
type DeployModel struct {
	// Query is by default the model's name, and Version its latest.
	Query   string `json:"query,omitempty"`
	Version int    `json:"version,omitempty"`
}

// Relearn has a model's query learn again, from the events since a time, or if that is zero from all.
type Relearn struct {
	Since time.Time `json:"since,omitzero"`
	// Object, if it is set, is the only one for which Since counts.
	Object string `json:"object,omitempty"`
}

// AskBand names one series of a model, as its alerts do.
type AskBand struct {
	Object  string `json:"object,omitempty"`
	Context string `json:"context,omitempty"`
}

// A Band is the latest events of one series, with what the model expected of each.
type Band struct {
	Points []Point `json:"points"`
	// Threshold is the score above which there is an alert.
	Threshold float64 `json:"threshold"`
}

// A Point is one event. While the model is young it expects nothing.
type Point struct {
	Time     string   `json:"ts"`
	Seen     float64  `json:"seen"`
	Expected *float64 `json:"expected,omitempty"`
	Low      *float64 `json:"low,omitempty"`
	High     *float64 `json:"high,omitempty"`
	Score    float64  `json:"anomaly_score"`
}

// Band takes the name of a query that deploys a model. It learns the series again, from what the caller may read.
func (c *Client) Band(ctx context.Context, query string, req AskBand) (Band, error) {
	return call[Band](ctx, c, http.MethodPost, "queries/"+escape(query)+"/band", req)
}

// Models lists those that the caller may discover.
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	return call[[]Model](ctx, c, http.MethodGet, "models", nil)
}

// Model describes one.
func (c *Client) Model(ctx context.Context, name string) (ModelDetail, error) {
	return call[ModelDetail](ctx, c, http.MethodGet, "models/"+escape(name), nil)
}

// CreateModel stores a model, which learns nothing until it is deployed.
func (c *Client) CreateModel(ctx context.Context, req CreateModel) (ModelDetail, error) {
	return call[ModelDetail](ctx, c, http.MethodPost, "models", req)
}

// AlterModel adds a version. Its queries keep theirs.
func (c *Client) AlterModel(ctx context.Context, name string, req ModelSettings) (ModelDetail, error) {
	return call[ModelDetail](ctx, c, http.MethodPatch, "models/"+escape(name), req)
}

// DeployModel returns the query, whose results are the alerts.
func (c *Client) DeployModel(ctx context.Context, name string, req DeployModel) (QueryDetail, error) {
	return call[QueryDetail](ctx, c, http.MethodPost, "models/"+escape(name)+"/deployments", req)
}

// Relearn takes the name of a query that deploys a model.
func (c *Client) Relearn(ctx context.Context, query string, req Relearn) (QueryDetail, error) {
	return call[QueryDetail](ctx, c, http.MethodPost, "queries/"+escape(query)+"/relearn", req)
}

// DropModel deletes one that is not deployed.
func (c *Client) DropModel(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "models/"+escape(name), nil)
}
