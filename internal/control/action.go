package control

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

const (
	defaultClaim   = "10m"
	defaultRepeats = 20
)

func init() {
	route(map[string]handler{
		"POST /v1/actions":             post((*caller).createAction),
		"GET /v1/restraints":           list((*caller).listRestraints),
		"DELETE /v1/restraints/{name}": named((*caller).release),
	})
}

func (c *caller) createAction(ctx context.Context, req api.CreateAction) (none api.QueryDetail, err error) {
	a := &catalog.Action{
		Do: catalog.Deed(req.Do), Variable: strings.TrimPrefix(req.Variable, ":"), Rate: req.Rate, Priority: req.Priority, Repeats: *cmp.Or(req.Repeats, new(defaultRepeats)),
	}
	if a.Do.Claims() || req.For != "" {
		if a.For, err = calendar.Span(cmp.Or(req.For, defaultClaim)); err != nil {
			return none, invalid("%v", err)
		}
	}
	if err := a.Check(); err != nil {
		return none, invalid("%v", err)
	}
	if (a.Do == catalog.Call) != (req.Webhook != "") || (a.Do == catalog.Set) != (a.Variable != "") || (a.Do == catalog.Set || a.Do == catalog.Publish) != (req.Target != "") {
		return none, invalid("a webhook takes an address, publish a stream, and set a query and its variable; the others take none of those")
	}
	if a.Target, err = c.findTarget(c.state(), a, req.Target); err != nil {
		return none, err
	}
	return c.makeQuery(ctx, api.CreateQuery{Name: req.Name, FromNow: !req.FromBeginning},
		engine.Draft{Text: req.Text, Variables: settings(req.Variables), Webhook: req.Webhook, Action: a, Parallelism: 1})
}

// findTarget asks for the right that each deed will need again.
func (c *caller) findTarget(state *catalog.State, a *catalog.Action, name string) (target catalog.Output, _ error) {
	switch a.Do {
	case catalog.Publish:
		if err := c.find(state, record.Insert, record.Stream.Named(name)); err != nil {
			return target, err
		}
		return catalog.Output{Name: name, ID: state.Streams[name].ID}, fromEngine(c.config.Engine.CheckPublishing(state.Streams[name]))
	case catalog.Set:
		q, err := c.findQuery(state, record.Alter, name)
		if err != nil {
			return target, err
		}
		if !c.config.Engine.HasVariable(q, a.Variable) {
			return target, invalid("%q has no variable :%.64s", name, a.Variable)
		}
		return catalog.Output{Name: name, ID: q.ID}, nil
	}
	return target, nil
}

func (c *caller) describeAction(a *catalog.Action) *api.Action {
	described := &api.Action{Do: string(a.Do), Target: a.Target.Name, Variable: a.Variable, Rate: a.Rate, Priority: a.Priority, Repeats: &a.Repeats}
	if a.For > 0 {
		described.For = spanText(a.For)
	}
	kind := map[catalog.Deed]record.Kind{catalog.Publish: record.Stream, catalog.Set: record.Query}[a.Do]
	if kind != "" && !c.may(record.Discover, kind.Named(a.Target.Name)) {
		described.Target, described.Variable = "", ""
	}
	return described
}

func (c *caller) listRestraints() []api.Restraint {
	state, listed := c.state(), []api.Restraint{}
	for _, name := range c.discoverable(record.User, slices.Sorted(maps.Keys(state.Restraints))) {
		r := state.Restraints[name]
		if !c.config.Now().Before(r.Until) {
			continue
		}
		described := api.Restraint{User: name, Rate: r.Rate, Until: r.Until, Priority: r.Priority}
		if c.may(record.Discover, record.Query.Named(r.Action)) {
			described.Action, described.Cause = r.Action, r.Cause
		}
		listed = append(listed, described)
	}
	return listed
}

func (c *caller) release(ctx context.Context, name string) (api.Outcome, error) {
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		if err := catalog.CheckName(record.User.Named(name)); err != nil {
			return nil, invalid("%v", err)
		}
		if err := c.need(record.Alter, record.User.Named(name)); err != nil {
			return nil, err
		}
		if r := state.Restraints[name]; r == nil || !c.config.Now().Before(r.Until) {
			return nil, refuse(http.StatusNotFound, "no action restrains %q\nhint: \"weir action restraints\" lists those whom one does", name)
		}
		return []catalog.Change{{DropRestraint: name}}, nil
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome(state), nil
}
