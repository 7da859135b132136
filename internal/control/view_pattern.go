package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

const (
	maxViewPatterns = 256
	// tendEvery is how soon a failure is tried again, or a new policy bundle is heeded.
	tendEvery = 30 * time.Second
	// tendPause keeps a busy catalog from being searched after every change.
	tendPause = 250 * time.Millisecond
)

// findPattern lets a pattern's owner do anything to it. Anyone else needs the right on all that it may match.
func (c *caller) findPattern(state *catalog.State, right record.Right, name string) (*catalog.ViewPattern, error) {
	p, object := state.ViewPatterns[name], record.View.Named(name)
	switch {
	case p == nil || !c.may(record.Discover, object):
		return nil, refuse(http.StatusNotFound, "there is no pattern of views %.255q\nhint: \"weir view list\" shows those that you may discover", name)
	case right == record.Discover, p.Owner == c.who.Name && c.may(record.Create, object):
		return p, nil
	}
	return p, c.needAll(state, right, record.Stream.Named(name))
}

func (c *caller) showPattern(state *catalog.State, name string) (api.ViewDetail, error) {
	p, err := c.findPattern(state, record.Discover, name)
	if err != nil {
		return api.ViewDetail{}, err
	}
	return api.ViewDetail{View: c.describePattern(state, p), Outcome: outcome(state)}, nil
}

func (c *caller) describePattern(state *catalog.State, p *catalog.ViewPattern) api.View {
	var members []string
	for name, stream := range state.Streams {
		if stream.View != nil && stream.View.Pattern == p.Name {
			members = append(members, name)
		}
	}
	slices.Sort(members)
	return api.View{
		Name: p.Name, On: p.On, Owner: p.Owner, Created: p.Created, Selection: api.Selection(p.Selection),
		Members: c.discoverable(record.Stream, members),
	}
}

func (c *caller) createPattern(ctx context.Context, req api.CreateView) (api.ViewDetail, error) {
	p := &catalog.ViewPattern{Name: req.Name, On: req.On, Owner: cmp.Or(req.Owner, c.who.Name), Created: c.now(), Selection: catalog.Selection(req.Selection)}
	return c.changePattern(ctx, req.Name, req.AdvertisementSettings, func(state *catalog.State) (*catalog.ViewPattern, error) {
		switch err := c.needAll(state, record.Create, record.View.Named(p.Name)); {
		case err != nil:
			return nil, err
		case state.ViewPatterns[p.Name] != nil:
			return nil, conflict("the pattern %q exists already", p.Name)
		case len(state.ViewPatterns) >= maxViewPatterns:
			return nil, conflict("there are %d patterns of views, which is the limit\nhint: drop one", maxViewPatterns)
		}
		return p, nil
	})
}

func (c *caller) alterPattern(ctx context.Context, name string, req api.AlterView) (api.ViewDetail, error) {
	return c.changePattern(ctx, name, req.AdvertisementSettings, func(state *catalog.State) (*catalog.ViewPattern, error) {
		old, err := c.findPattern(state, record.Alter, name)
		if err != nil {
			return nil, err
		}
		if req.Owner != "" && req.Owner != old.Owner {
			return nil, invalid("a pattern acts with its owner's rights, and cannot be given away\nhint: drop it, and let %q create it", req.Owner)
		}
		next := *old
		reselect(&next.Selection, req)
		return &next, nil
	})
}

func (c *caller) changePattern(
	ctx context.Context, name string, ad api.AdvertisementSettings, next func(*catalog.State) (*catalog.ViewPattern, error),
) (api.ViewDetail, error) {
	if ad.Description != nil || ad.Lifetime != "" || len(ad.Tags)+len(ad.Untag) > 0 {
		return api.ViewDetail{}, invalid("a pattern has no advertisement\nhint: give each of its views one, with \"weir view alter\"")
	}
	_, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		p, err := next(state)
		if err != nil {
			return nil, err
		}
		if err := c.mayKeep(state, p); err != nil {
			return nil, err
		}
		// Its streams may be of any format, so it is tried on one that allows the most.
		lenient := &catalog.Stream{Payload: catalog.Payload{KeyFormat: catalog.JSON}}
		if p.XPath != "" {
			lenient.Payload.Format = catalog.XML
		}
		return append(c.register(state, p.Owner), catalog.Change{PutViewPattern: p}), c.checkSelection(&p.Selection, lenient)
	})
	if err != nil {
		return api.ViewDetail{}, err
	}
	problems := c.tend(ctx, name)
	detail, err := c.showPattern(c.state(), name)
	if detail.Warnings = problems; detail.Owner != c.who.Name && len(problems) > 0 { // they name streams that the owner may read
		detail.Warnings = []string{fmt.Sprintf("%d of the pattern's views could not be made; the gateway's log says why", len(problems))}
	}
	if err == nil && len(detail.Members)+len(problems) == 0 {
		detail.Warnings = []string{fmt.Sprintf("no stream that %s may read matches %q yet", detail.Owner, detail.On)}
	}
	return detail, err
}

// mayKeep is about the rights with which a pattern makes views later, when no session is there.
func (c *caller) mayKeep(state *catalog.State, p *catalog.ViewPattern) error {
	object := record.View.Named(p.Name)
	if state.ViewPatterns[p.Name] == nil && p.Owner != c.who.Name {
		if err := c.needAll(state, record.Grant, record.Stream.Named(p.On)); err != nil {
			return err
		}
	}
	switch {
	case len(c.who.Scope) > 0:
		return c.deny(record.Create, object, "a pattern acts with all of its owner's rights, which is more than this session has")
	case !c.config.Policy.Allow(loggedInAs(p.Owner), record.Create, object).Allowed:
		return c.deny(record.Create, object, "a pattern acts with its owner's default roles, and those may not create its views")
	}
	return nil
}

func (c *caller) dropPattern(ctx context.Context, name string) (api.Outcome, error) {
	_, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		_, err := c.findPattern(state, record.Drop, name)
		return []catalog.Change{{DropViewPattern: name}}, err
	})
	if err != nil {
		return api.Outcome{}, err
	}
	problems := c.tend(ctx, name)
	return outcome(c.state(), problems...), nil
}

// TendViews keeps the patterns' views in step with the streams, until ctx ends. Every
// replica does so, and of two that make the same view, one wins.
func (s *Service) TendViews(ctx context.Context) {
	var reported []string
	for {
		changed := s.config.Journal.Changed()
		problems := s.tend(ctx, "")
		for _, problem := range problems {
			if ctx.Err() == nil && !slices.Contains(reported, problem) {
				s.config.Events(record.Event{Kind: record.Fault, Reason: problem})
			}
		}
		reported = problems
		select {
		case <-changed:
		case <-time.After(tendEvery):
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(tendPause):
		case <-ctx.Done():
			return
		}
	}
}

// tend deals with one pattern, or with all, and says what it could not do.
func (s *Service) tend(ctx context.Context, only string) (problems []string) {
	note := func(verb, view string, err error) {
		if err != nil {
			problems = append(problems, fmt.Sprintf("cannot %s the view %q: %s", verb, view, oneLine(err)))
		}
	}
	state := s.state()
	for name, stream := range state.Streams {
		if stream.View != nil && stream.View.Pattern != "" && (only == "" || only == stream.View.Pattern) {
			note("update", name, s.tendMember(ctx, state, stream))
		}
	}
	for _, patternName := range slices.Sorted(maps.Keys(state.ViewPatterns)) {
		if only != "" && only != patternName {
			continue
		}
		p := state.ViewPatterns[patternName]
		for _, base := range state.Streams {
			if name, covered := p.ViewOf(base.Name); covered && base.View == nil && !base.EndToEnd {
				note("make", name, s.makeMember(ctx, p, name, base))
			}
		}
	}
	slices.Sort(problems)
	return problems
}

// keeperOf returns the pattern that a view belongs to, or nil if that no longer calls for it.
func keeperOf(state *catalog.State, view *catalog.Stream) *catalog.ViewPattern {
	if p := state.ViewPatterns[view.View.Pattern]; p != nil && state.Base(view) != nil {
		if name, _ := p.ViewOf(view.View.On); name == view.Name {
			return p
		}
	}
	return nil
}

func (s *Service) tendMember(ctx context.Context, state *catalog.State, view *catalog.Stream) error {
	c := &caller{Service: s, who: loggedInAs(view.Owner)}
	switch p := keeperOf(state, view); {
	case p == nil:
		_, err := c.removeView(ctx, view)
		return err
	case p.Equal(&view.View.Selection):
		return nil
	}
	_, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		now := state.Streams[view.Name]
		if now == nil || now.ID != view.ID {
			return nil, nil
		}
		p := keeperOf(state, now)
		if p == nil || p.Equal(&now.View.Selection) {
			return nil, nil
		}
		next := *now
		next.View = &catalog.View{On: now.View.On, Base: now.View.Base, Pattern: p.Name, Selection: p.Selection}
		return []catalog.Change{{PutStream: &next}}, nil
	})
	return err
}

// makeMember passes over a stream that the owner may not read, as if it did not exist.
func (s *Service) makeMember(ctx context.Context, p *catalog.ViewPattern, name string, base *catalog.Stream) error {
	made := func() bool {
		view := s.state().Streams[name]
		return view != nil && view.View != nil && view.View.Pattern == p.Name
	}
	if made() {
		return nil
	}
	owner := &caller{Service: s, who: loggedInAs(p.Owner)}
	if user := s.state().Users[p.Owner]; user == nil || user.Suspended || !owner.may(record.Read, record.Stream.Named(base.Name)) {
		return nil
	}
	if !owner.may(record.Create, record.View.Named(name)) { // asked here, so that retries do not fill the audit log
		return fmt.Errorf("%q, who owns the pattern %q, may not create it", p.Owner, p.Name)
	}
	_, _, err := owner.makeView(ctx, api.CreateView{Name: name, On: base.Name, Selection: api.Selection(p.Selection)}, p.Name)
	if err != nil && (s.config.Journal.Sync(ctx) != nil || !made()) {
		return err
	}
	return nil
}
