package control

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/control/review"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
)

const (
	maxSourceBytes = 256 << 10 // of a file that is shown
	trialTimeout   = time.Minute
)

func init() {
	route(map[string]handler{
		"GET /v1/bundle/sources": forAuditors(list((*caller).bundleSources)),
		"POST /v1/bundle/trial":  forAuditors(post((*caller).tryBundle)),
	})
}

func (c *caller) bundleSources() api.BundleSources {
	rules := c.config.Policy.Fixed(c.state(), c.config.Now())
	sources := api.BundleSources{Name: rules.Bundle(), Files: map[string]string{}}
	for name, text := range rules.Sources() {
		if len(text) <= maxSourceBytes && utf8.Valid(text) {
			sources.Files[name] = string(text)
		} else {
			sources.Omitted = append(sources.Omitted, name)
		}
	}
	return sources
}

// tryBundle runs the caller's Rego in the gateway. That reaches neither network nor files, but nothing
// bounds its memory, so it takes a right with which the caller could harm the replica anyway.
func (c *caller) tryBundle(ctx context.Context, req api.TryBundle) (trial api.Trial, err error) {
	if err := c.need(record.Adjust, record.TheCluster); err != nil {
		return trial, err
	}
	if !c.trying.CompareAndSwap(false, true) {
		return trial, refuse(http.StatusTooManyRequests, "this replica is trying another change to the bundle\nhint: try again in a moment")
	}
	defer c.trying.Store(false)
	changed := enumerate(slices.Concat(slices.Sorted(maps.Keys(req.Files)), req.Remove), 0)
	if err := c.inspect("tried a change to the bundle: " + changed[:min(len(changed), maxObservedBytes)]); err != nil {
		return trial, err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	if trial = c.trial(ctx, req); ctx.Err() != nil {
		return trial, invalid("trying the change took over %v\nhint: use \"weir policy test\" and \"weir policy diff\", which have no limit", trialTimeout)
	}
	return trial, nil
}

func (c *caller) trial(ctx context.Context, req api.TryBundle) api.Trial {
	trial := api.Trial{Checked: api.Checked{Findings: []api.Finding{}}, Tests: []api.TestResult{}, Changes: []access.Change{}}
	failed := func(err error) bool {
		if err != nil {
			trial.Findings = append(trial.Findings, api.Finding{Error: true, Message: err.Error()})
		}
		return err != nil
	}
	after, err := c.config.Policy.Edited(ctx, req.Files, req.Remove)
	if failed(err) {
		return trial
	}
	trial.Checked, err = checked(ctx, after)
	failed(err)
	results, err := after.Test(ctx, "")
	failed(err)
	for _, result := range results {
		trial.Tests = append(trial.Tests, api.TestResult(result))
	}
	changes, err := review.Comparison{Before: c.config.Policy.Fixed(after.Catalog(), after.Basis().At), After: after}.Everything(ctx)
	if err != nil {
		trial.Warnings = []string{"access was not compared: " + oneLine(err)}
	} else {
		trial.Changes = append(trial.Changes, changes...)
	}
	return trial
}
