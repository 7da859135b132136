package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/through"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/views":           list((*caller).listViews),
		"POST /v1/views":          post((*caller).createView),
		"GET /v1/views/{name}":    named((*caller).showView),
		"PATCH /v1/views/{name}":  edit((*caller).alterView),
		"DELETE /v1/views/{name}": named((*caller).dropView),
	})
}

func (c *caller) listViews() []api.View {
	state, views := c.state(), []api.View{}
	for _, name := range c.discoverable(record.View, slices.Collect(maps.Keys(state.ViewPatterns))) {
		views = append(views, c.describePattern(state, state.ViewPatterns[name]))
	}
	for name, stream := range state.Streams {
		if stream.View != nil && c.may(record.Discover, record.Stream.Named(name)) {
			views = append(views, describeView(state, stream))
		}
	}
	slices.SortFunc(views, func(a, b api.View) int { return strings.Compare(a.Name, b.Name) })
	return views
}

// findView is find, for a stream that must be a view.
func (c *caller) findView(state *catalog.State, right record.Right, name string) (*catalog.Stream, error) {
	if err := c.find(state, right, record.Stream.Named(name)); err != nil {
		return nil, err
	}
	if view := state.Streams[name]; view.View != nil {
		return view, nil
	}
	return nil, refuse(http.StatusNotFound, "%q is a stream with records of its own, and not a view\nhint: use \"weir stream\"", name)
}

func (c *caller) showView(ctx context.Context, name string) (api.ViewDetail, error) {
	state := c.state()
	if catalog.IsPattern(name) {
		return c.showPattern(state, name)
	}
	view, err := c.findView(state, record.Discover, name)
	if err != nil {
		return api.ViewDetail{}, err
	}
	return c.viewDetail(ctx, state, view), nil
}

func (c *caller) createView(ctx context.Context, req api.CreateView) (api.ViewDetail, error) {
	if catalog.IsPattern(req.Name) || catalog.IsPattern(req.On) {
		return c.createPattern(ctx, req)
	}
	view, state, err := c.makeView(ctx, req, "")
	if err != nil {
		return api.ViewDetail{}, err
	}
	return c.viewDetail(ctx, state, view), nil
}

// findBase demands read on a view's base, or the right to grant it, as an admin has.
func (c *caller) findBase(state *catalog.State, name string) error {
	base := record.Stream.Named(name)
	if c.may(record.Grant, base) {
		return c.find(state, record.Grant, base)
	}
	return c.find(state, record.Read, base)
}

func (c *caller) makeView(ctx context.Context, req api.CreateView, pattern string) (*catalog.Stream, *catalog.State, error) {
	view := c.newStream(req.Name, cmp.Or(req.Owner, c.who.Name), catalog.SealNone)
	view.View = &catalog.View{On: req.On, Pattern: pattern, Selection: catalog.Selection(req.Selection)}
	begin(view)
	decide := decision(func(state *catalog.State) ([]catalog.Change, error) {
		if err := c.vacant(state, record.View.Named(req.Name)); err != nil {
			return nil, err
		}
		if state.Streams[req.Name] != nil {
			return nil, conflict("the stream %q exists already", req.Name)
		}
		if err := c.findBase(state, req.On); err != nil {
			return nil, err
		}
		view.View.Base = cmp.Or(view.View.Base, state.Streams[req.On].ID)
		return c.own(state, view)
	})
	state := c.state()
	if _, err := decide.try(state); err != nil {
		return nil, nil, err
	}
	base := state.Base(view)
	if err := c.checkSelection(&view.View.Selection, base); err != nil {
		return nil, nil, err
	}
	if err := c.advertise(ctx, view, req.AdvertisementSettings); err != nil {
		return nil, nil, err
	}
	shadow, err := c.castShadow(ctx, req.Name, base)
	if err != nil {
		return nil, nil, err
	}
	view.TopicID = shadow.ID
	state, err = c.change(ctx, decide) // if this fails, the next attempt takes the shadow over
	return view, state, err
}

func (s *Service) checkSelection(selection *catalog.Selection, base *catalog.Stream) error {
	if _, err := through.Compile(selection, base, s.config.Schemas); err != nil {
		return invalid("%v", err)
	}
	return nil
}

func (c *caller) alterView(ctx context.Context, name string, req api.AlterView) (api.ViewDetail, error) {
	if catalog.IsPattern(name) {
		return c.alterPattern(ctx, name, req)
	}
	var view *catalog.Stream
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		old, err := c.findView(state, record.Alter, name)
		if err != nil {
			return nil, err
		}
		view = new(*old)
		view.Owner, view.View = cmp.Or(req.Owner, old.Owner), new(*old.View)
		if reselect(&view.View.Selection, req); !view.View.Equal(&old.View.Selection) {
			if err := c.mayReselect(state, view); err != nil {
				return nil, err
			}
		}
		if err := c.advertise(ctx, view, req.AdvertisementSettings); err != nil {
			return nil, err
		}
		return c.replace(state, old, view)
	})
	if err != nil {
		return api.ViewDetail{}, err
	}
	return c.viewDetail(ctx, state, view), nil
}

func (c *caller) mayReselect(state *catalog.State, view *catalog.Stream) error {
	base := state.Base(view)
	switch {
	case view.View.Pattern != "":
		return conflict("%q is defined by the pattern %q\nhint: alter the pattern", view.Name, view.View.Pattern)
	case base == nil:
		return conflict("cannot alter %q: %s\nhint: drop the view, and create it again", view.Name, baseGone(view))
	}
	if err := c.findBase(state, base.Name); err != nil {
		return err
	}
	return c.checkSelection(&view.View.Selection, base)
}

func reselect(s *catalog.Selection, req api.AlterView) {
	s.Where, s.Match, s.Regex = *cmp.Or(req.Where, &s.Where), *cmp.Or(req.Match, &s.Match), *cmp.Or(req.Regex, &s.Regex)
	if s.XPath = *cmp.Or(req.XPath, &s.XPath); s.XPath == "" {
		s.Namespaces = nil
	}
	s.Namespaces, s.Select = *cmp.Or(req.Namespaces, &s.Namespaces), *cmp.Or(req.Select, &s.Select)
	s.MatchesOnly = *cmp.Or(req.MatchesOnly, &s.MatchesOnly)
}

func (c *caller) dropView(ctx context.Context, name string) (api.Outcome, error) {
	if catalog.IsPattern(name) {
		return c.dropPattern(ctx, name)
	}
	view, err := c.findView(c.state(), record.Drop, name)
	if err != nil {
		return api.Outcome{}, err
	}
	state, err := c.removeView(ctx, view)
	if err != nil {
		return api.Outcome{}, err
	}
	if state.ViewPatterns[view.View.Pattern] != nil {
		return outcome(state, fmt.Sprintf("the pattern %q makes this view again, with no offsets; drop the pattern to be rid of it", view.View.Pattern)), nil
	}
	return outcome(state), nil
}

// removeView deletes the shadow first, so that a failure leaves something to drop again.
func (c *caller) removeView(ctx context.Context, view *catalog.Stream) (*catalog.State, error) {
	if err := c.removeShadow(ctx, view); err != nil {
		return nil, err
	}
	return c.change(ctx, forget(view))
}

func baseGone(view *catalog.Stream) string {
	return fmt.Sprintf("the stream %q that it was made on is gone", view.View.On)
}

func describeView(state *catalog.State, view *catalog.Stream) api.View {
	described := api.View{
		Name: view.Name, On: view.View.On, Owner: view.Owner, Created: view.Created,
		Selection: api.Selection(view.View.Selection), Pattern: view.View.Pattern,
	}
	if state.Base(view) == nil {
		described.Problem = baseGone(view)
	}
	return described
}

func (c *caller) viewDetail(ctx context.Context, state *catalog.State, view *catalog.Stream) api.ViewDetail {
	object := record.Stream.Named(view.Name)
	detail := api.ViewDetail{
		View: describeView(state, view), Outcome: outcome(state), Advertisement: c.advertised(view).Advertisement,
		Grants: c.visibleGrants(state, func(g catalog.Grant) bool { return covers(g.Object, object) }),
	}
	if shadow, err := c.topic(ctx, view.Name); err == nil && (shadow == nil || !Carries(shadow, view)) {
		detail.Problem = "its topic at the broker was deleted around Weir; drop the view, and create it again"
	}
	base := state.Base(view)
	if base == nil || !c.may(record.Discover, record.Stream.Named(base.Name)) {
		return detail
	}
	compiled, err := through.Compile(&view.View.Selection, base, c.config.Schemas)
	if err != nil {
		detail.Problem = "it no longer suits its stream: " + oneLine(err)
		return detail
	}
	detail.Warnings = c.schemaMisfits(ctx, compiled, base)
	return detail
}

// schemaMisfits finds a misspelt field, which would otherwise only make the view empty.
func (s *Service) schemaMisfits(ctx context.Context, view *through.View, base *catalog.Stream) (warnings []string) {
	for i, spec := range view.Specs() {
		if len(spec.Fields) == 0 && spec.Only == nil {
			continue
		}
		misfits, err := s.config.Schemas.Try(ctx, base, i == 0, spec)
		if err != nil {
			warnings = append(warnings, "cannot try the view's fields against the schema: "+oneLine(err))
		}
		for _, m := range misfits[:min(len(misfits), maxNamed)] {
			warnings = append(warnings, m.String())
		}
	}
	return warnings
}
