package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/plan/remote"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/progress"
)

func init() {
	route(map[string]handler{
		"GET /v1/queries":              get((*caller).listQueries),
		"POST /v1/queries":             post((*caller).createQuery),
		"POST /v1/sinks":               post((*caller).createSink),
		"GET /v1/queries/{name}":       named((*caller).showQuery),
		"PATCH /v1/queries/{name}":     edit((*caller).alterQuery),
		"DELETE /v1/queries/{name}":    asked((*caller).dropQuery, "keep_results"),
		"GET /v1/queries/{name}/boxes": named((*caller).showBoxes),
	})
}

func (c *caller) asReader() pipeline.Caller { return pipeline.Caller{Principal: c.who, Peer: c.peer} }

// fromEngine tells the engine's refusal of a request from a fault.
func fromEngine(err error) error {
	refusal, ok := errors.AsType[*pipeline.Refusal](err)
	switch {
	case !ok || refusal.Cause == pipeline.Fault:
		return err
	case refusal.Cause == pipeline.Denied:
		return refuse(http.StatusForbidden, "%v", err)
	}
	return invalid("%v", err)
}

func (c *caller) listQueries(ctx context.Context) ([]api.Query, error) {
	state, listed := c.state(), []api.Query{}
	var queries []*catalog.Query
	for _, name := range c.discoverable(record.Query, names(state, record.Query)) {
		queries = append(queries, state.Queries[name])
	}
	statuses, err := c.config.Engine.Status(ctx, queries...)
	for i := range statuses {
		listed = append(listed, c.describeQuery(queries[i], statuses[i]))
	}
	return listed, err
}

// findQuery is find, for an object that the catalog does not vouch for.
func (c *caller) findQuery(state *catalog.State, right record.Right, name string) (*catalog.Query, error) {
	object := record.Query.Named(name)
	if err := catalog.CheckName(object); err != nil {
		return nil, invalid("%v", err)
	}
	if state.Queries[name] == nil {
		return nil, c.absent(state, object)
	}
	return state.Queries[name], c.find(state, right, object)
}

func (c *caller) showQuery(ctx context.Context, name string) (api.QueryDetail, error) {
	state := c.state()
	q, err := c.findQuery(state, record.Discover, name)
	if err != nil {
		return api.QueryDetail{}, err
	}
	return c.queryDetail(ctx, state, q), nil
}

func (c *caller) describeQuery(q *catalog.Query, status progress.Status) api.Query {
	described := api.Query{
		Name: q.Name, Owner: q.Owner.Name, Created: q.Created, Version: q.Version, Status: status,
		Results: q.Results.Name, Errors: q.Errors.Name, Late: q.Late.Name, Sink: q.Sink, Webhook: q.Webhook,
		FromHistory: q.FromHistory, Traces: q.Traces, Engine: q.Engine, Parallelism: max(q.Parallelism, 1), Offload: describeOffload(q.Offload),
	}
	if q.Action != nil {
		described.Action = c.describeAction(q.Action)
	}
	if d := q.Deploys; d != nil && c.may(record.Discover, record.Model.Named(d.Model)) {
		described.Deploys = &api.Deployment{Query: q.Name, Model: d.Model, Version: d.Version}
	}
	if c.who.Name == q.Owner.Name {
		return described
	}
	if status.Cause != "" && status.Reason != remote.ErrUnreachable.Error() { // it may quote an event
		described.Status.Cause = "its owner is shown the cause"
	}
	if u, err := url.Parse(q.Webhook); err == nil && q.Webhook != "" {
		described.Webhook = u.Scheme + "://" + u.Host
	}
	hidden := func(stream string) bool { return !c.may(record.Discover, record.Stream.Named(stream)) }
	described.Status.Inputs = slices.DeleteFunc(status.Inputs, func(in progress.Input) bool { return hidden(in.Stream) })
	if status.State == progress.Waiting && (len(described.Status.Inputs) < len(status.Inputs) || q.Engine != "" && status.Cause == "") {
		described.Status.Reason = "its owner is shown why"
	}
	maps.DeleteFunc(described.Status.Since, func(stream string, _ []int64) bool { return hidden(stream) })
	return described
}

// queryDetail never fails: a status that cannot be read becomes a warning.
func (c *caller) queryDetail(ctx context.Context, state *catalog.State, q *catalog.Query, warnings ...string) api.QueryDetail {
	statuses, err := c.config.Engine.Status(ctx, q)
	if err != nil {
		statuses, warnings = []progress.Status{{}}, append(warnings, "cannot read its status: "+oneLine(err))
	}
	detail := api.QueryDetail{Query: c.describeQuery(q, statuses[0]), Outcome: outcome(state, warnings...), Text: q.Text, Variables: q.Variables}
	if !c.clearedForText(state, q) {
		detail.Text, detail.Variables = "", nil
	}
	if c.who.Name == q.Owner.Name { // an inferred schema is made of what the owner could read
		detail.Schemas = q.Schemas
	}
	return detail
}

// clearedForText hides the query of a model as the model itself is hidden.
func (c *caller) clearedForText(state *catalog.State, q *catalog.Query) bool {
	return q.Deploys == nil || state.Models[q.Deploys.Model] == nil || c.clearedFor(state.Models[q.Deploys.Model])
}

// showBoxes gives others than the owner only the kinds of box: their texts name inferred fields.
func (c *caller) showBoxes(_ context.Context, name string) ([]api.Box, error) {
	state := c.state()
	q, err := c.findQuery(state, record.Discover, name)
	if err != nil {
		return nil, err
	}
	planned, err := c.config.Engine.Plan(&q.Definition)
	if err != nil {
		return nil, conflict("the query can no longer be planned\nhint: \"weir query show\" says why")
	}
	var boxes []api.Box
	for _, step := range planned.Steps() {
		if c.who.Name != q.Owner.Name || !c.clearedForText(state, q) {
			step.Text = ""
		}
		boxes = append(boxes, api.Box(step))
	}
	return boxes, nil
}

// dropQuery deletes the streams after the query, so that nothing writes to a topic that is going.
func (c *caller) dropQuery(r *http.Request) (api.Outcome, error) {
	ctx := r.Context()
	var q *catalog.Query
	state, err := c.change(ctx, func(state *catalog.State) (_ []catalog.Change, err error) {
		if q, err = c.findQuery(state, record.Drop, r.PathValue("name")); err != nil {
			return nil, err
		}
		return []catalog.Change{{DropQuery: q.Name}}, nil
	})
	if err != nil {
		return api.Outcome{}, err
	}
	var warnings []string
	for _, output := range q.Outputs() {
		kept := output == q.Results && r.URL.Query().Get("keep_results") == "true"
		if kept || output.In(state) == nil || len(writers(state, output)) > 0 {
			continue
		}
		if _, err := c.dropStream(ctx, output.Name); err != nil {
			warnings = append(warnings, fmt.Sprintf("its stream %q is left: %s", output.Name, oneLine(err)))
		}
	}
	return outcome(c.state(), warnings...), nil
}

func writers(state *catalog.State, output catalog.Output) (queries []*catalog.Query) {
	for _, q := range state.Queries {
		if q.Results == output || q.Errors == output || q.Late == output {
			queries = append(queries, q)
		}
	}
	return queries
}

// settings takes the colon off a name that is written as in the query.
func settings(given map[string]string) map[string]string {
	tidied := map[string]string{}
	for name, value := range given {
		tidied[strings.TrimPrefix(name, ":")] = value
	}
	return tidied
}
