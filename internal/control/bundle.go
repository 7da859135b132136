package control

import (
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/journal/archive"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/bundle":         forAuditors((*caller).describeBundle),
		"GET /v1/bundle/history": forAuditors((*caller).bundleHistory),
		"GET /v1/bundle/files":   forAuditors((*caller).bundleFiles),
		"GET /v1/bundle/check":   forAuditors((*caller).checkBundle),
	})
}

// forAuditors guards what shows the rules, which tell of everyone's rights.
func forAuditors(handle handler) handler {
	return func(c *caller, r *http.Request) (any, error) {
		if err := c.need(record.Audit, record.TheCluster); err != nil {
			return nil, err
		}
		return handle(c, r)
	}
}

func (c *caller) describeBundle(*http.Request) (any, error) {
	s := c.config.Policy.Status()
	return api.Bundle{Name: s.Bundle, Source: s.Source, Since: s.Since.UTC(), Verified: s.Verified, Problem: s.Problem}, nil
}

func (c *caller) bundleHistory(r *http.Request) (any, error) {
	history, err := c.config.Bundles.History(r.Context())
	activations := []api.Activation{}
	for _, a := range history {
		activations = append(activations, api.Activation{Name: a.Name, Time: a.Time})
	}
	return activations, err
}

func (c *caller) bundleFiles(r *http.Request) (_ any, err error) {
	var files api.BundleFiles
	if !r.URL.Query().Has("at") {
		files.Tarball, files.Name, err = c.config.Policy.Files()
		return files, err
	}
	at, err := time.Parse(time.RFC3339, r.URL.Query().Get("at"))
	if err != nil {
		return nil, invalid("%q must be a time such as 2026-03-01T09:00:00Z", "at")
	}
	if files.Tarball, files.Name, err = c.config.Bundles.At(r.Context(), at); errors.Is(err, archive.ErrNone) {
		return nil, refuse(http.StatusNotFound, "%v", err)
	}
	return files, err
}

func (c *caller) checkBundle(r *http.Request) (any, error) {
	checked := api.Checked{Bundle: c.config.Policy.Bundle(), Findings: []api.Finding{}}
	findings, err := c.config.Policy.Check(r.Context())
	for _, finding := range findings {
		checked.Findings = append(checked.Findings, api.Finding(finding))
	}
	return checked, err
}
