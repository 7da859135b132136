package control

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/journal/archive"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

func init() {
	route(map[string]handler{
		"GET /v1/bundle":         forAuditors(list((*caller).describeBundle)),
		"GET /v1/bundle/history": forAuditors(get((*caller).bundleHistory)),
		"GET /v1/bundle/files":   forAuditors(asked((*caller).bundleFiles, "at")),
		"GET /v1/bundle/check":   forAuditors(get((*caller).checkBundle)),
	})
}

// forAuditors guards what shows the rules, which tell of everyone's rights.
func forAuditors(handle handler) handler {
	serve := handle.serve
	handle.serve = func(c *caller, r *http.Request) (any, error) {
		if err := c.need(record.Audit, record.TheCluster); err != nil {
			return nil, err
		}
		return serve(c, r)
	}
	return handle
}

func (c *caller) describeBundle() api.Bundle {
	s := c.config.Policy.Status()
	return api.Bundle{Name: s.Bundle, Source: s.Source, Since: s.Since.UTC(), Verified: s.Verified, Problem: s.Problem}
}

func (c *caller) bundleHistory(ctx context.Context) ([]api.Activation, error) {
	history, err := c.config.Bundles.History(ctx)
	activations := []api.Activation{}
	for _, a := range history {
		activations = append(activations, api.Activation{Name: a.Name, Time: a.Time})
	}
	return activations, err
}

func (c *caller) bundleFiles(r *http.Request) (files api.BundleFiles, err error) {
	if !r.URL.Query().Has("at") {
		files.Tarball, files.Name, err = c.config.Policy.Files()
		return files, err
	}
	at, err := time.Parse(time.RFC3339, r.URL.Query().Get("at"))
	if err != nil {
		return files, invalid("%q must be a time such as 2026-03-01T09:00:00Z", "at")
	}
	if files.Tarball, files.Name, err = c.config.Bundles.At(r.Context(), at); errors.Is(err, archive.ErrNone) {
		return files, refuse(http.StatusNotFound, "%v", err)
	}
	return files, err
}

func (c *caller) checkBundle(ctx context.Context) (api.Checked, error) {
	return checked(ctx, c.config.Policy)
}

func checked(ctx context.Context, engine *policies.Engine) (api.Checked, error) {
	checked := api.Checked{Bundle: engine.Bundle(), Findings: []api.Finding{}}
	findings, err := engine.Check(ctx)
	for _, finding := range findings {
		checked.Findings = append(checked.Findings, api.Finding(finding))
	}
	return checked, err
}
