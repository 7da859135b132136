package control

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/grants": asked(func(c *caller, r *http.Request) ([]api.Grant, error) {
			return c.listGrants(r.URL.Query().Get("object"), r.URL.Query().Get("holder"))
		}, "object", "holder"),
		"POST /v1/grant":       post((*caller).grant),
		"POST /v1/revoke":      post((*caller).revoke),
		"POST /v1/import":      post((*caller).importACLs),
		"GET /v1/suggestions":  list((*caller).suggest),
		"POST /v1/suggestions": post((*caller).applySuggestions),
	})
}

// maxPassed bounds what one passer gives to one holder, whose every decision goes through its patterns.
const maxPassed = 1000

// writeRights are what "write" stands for.
var writeRights = []record.Right{record.Insert, record.Update, record.Delete}

func (c *caller) grant(ctx context.Context, req api.Rights) (api.Granted, error) {
	grants, err := c.parseRights(req)
	if err != nil {
		return api.Granted{}, err
	}
	var made []api.Grant
	var warnings []string
	state, err := c.change(ctx, func(state *catalog.State) (changes []catalog.Change, err error) {
		made, warnings = []api.Grant{}, nil
		for _, g := range grants {
			if g, err = c.give(state, g, req.PassedBy); err != nil {
				return nil, err
			}
			// An owner can share with users whom it may not discover, and so learns that they exist.
			if !state.Has(g.To) {
				return nil, c.absent(state, g.To)
			}
			if !state.HoldsOnTerms(g) {
				changes, made = append(changes, catalog.Change{Grant: &g}), append(made, describeGrant(g))
				warnings = append(warnings, surprises(state, g)...)
			}
		}
		return changes, nil
	})
	if err != nil {
		return api.Granted{}, err
	}
	return api.Granted{Outcome: outcome(state, append(warnings, c.cascaded()...)...), Grants: made}, nil
}

// surprises are what a new grant does that its maker may not expect.
func surprises(state *catalog.State, g catalog.Grant) (warnings []string) {
	if i := slices.IndexFunc(state.Grants[g.To], g.Same); i >= 0 {
		warnings = append(warnings, "this replaces the grant of "+state.Grants[g.To][i].String())
	}
	if g.Right == record.Grant && !g.Plain() {
		warnings = append(warnings, "what its holder grants will outlast this grant; for rights that end with it, use --passable on those")
	}
	return warnings
}

// give decides whether g is given outright or passed on. Whoever could give it outright
// may name another as its passer, as applying state files does: that gives less.
func (c *caller) give(state *catalog.State, g catalog.Grant, passer string) (_ catalog.Grant, err error) {
	own := passer == "" || passer == c.who.Name
	if own && !c.mayGiveOutright(g.Right, g.Object) && c.config.Policy.MayPass(c.who, g.Right, g.Object).Allowed {
		passer, err = c.who.Name, c.mayPassAll(state, g)
	} else {
		err = c.mayGrant(state, g)
	}
	if err != nil || passer == "" {
		return g, err
	}
	if g.Passed, g.By = true, passer; g.To == record.User.Named(passer) {
		return g, invalid("nobody can pass a right on to itself")
	}
	if !state.Holds(g) && passedTo(state, g.To, passer) >= maxPassed {
		return g, conflict("%.255q has passed %d grants on to %q, which is the limit\nhint: revoke some, or pass a pattern on", passer, maxPassed, g.To)
	}
	// The chain must stand with no session: on roles that Weir knows of, not those that a login claims.
	if backed, err := c.config.Policy.Backed(state, g); err != nil || backed {
		return g, err
	}
	return g, conflict("%s on %q would not hold if %.255q passed it on\nhint: a passer needs a passable grant, by fewer than 16 passes, and not by a role that only its login claims", g.Right, g.Object, passer)
}

func (c *caller) mayGiveOutright(right record.Right, o record.Object) bool {
	return c.may(record.Grant, o) && (right != record.Declassify || c.may(record.Grant, record.TheCluster))
}

func passedTo(state *catalog.State, holder record.Object, passer string) (count int) {
	for _, g := range state.Grants[holder] {
		if g.Passed && g.By == passer {
			count++
		}
	}
	return count
}

// mayPassAll keeps a pattern from getting around a rule that denies one of its names.
func (c *caller) mayPassAll(state *catalog.State, g catalog.Grant) error {
	for _, name := range names(state, g.Object.Kind) {
		if catalog.Match(g.Object.Name, name) && !c.config.Policy.MayPass(c.who, g.Right, g.Object.Kind.Named(name)).Allowed {
			return c.deny(record.Grant, g.Object, "policy denies that on something that the pattern matches")
		}
	}
	return nil
}

func (c *caller) mayGrant(state *catalog.State, g catalog.Grant) error {
	// An owner may grant, but holds neither of these, which reach the next topic of that name.
	isTopic := g.Object.Kind == record.Stream || g.Object.Kind == record.View
	if isTopic && (g.Right == record.Create || g.Right == record.Attach) {
		if err := c.need(g.Right, g.Object); err != nil {
			return err
		}
	}
	// It undoes a clearance, so it is given as one is: an owner could otherwise give it to itself.
	if g.Right == record.Declassify {
		if err := c.need(record.Grant, record.TheCluster); err != nil {
			return err
		}
	}
	listed := isTopic || g.Object.Kind == record.User || g.Object.Kind == record.Role
	if listed && g.NeedsObject() {
		return c.find(state, record.Grant, g.Object)
	}
	return c.needAll(state, record.Grant, g.Object)
}

func (c *caller) listGrants(object, holder string) ([]api.Grant, error) {
	var on, to record.Object
	var err error
	if object != "" {
		if on, err = parseObject(object); err != nil {
			return nil, err
		}
	}
	state := c.state()
	if holder != "" {
		if to, err = parseHolder(holder); err != nil {
			return nil, err
		}
	}
	holders := []record.Object{to}
	if holder != "" && c.may(record.Discover, to) { // or this would tell which roles it has
		holders = state.Holders(to)
	}
	return c.visibleGrants(state, func(g catalog.Grant) bool {
		return (object == "" || covers(g.Object, on) || covers(on, g.Object)) && (holder == "" || slices.Contains(holders, g.To))
	}), nil
}

// visibleGrants lists, in order, the wanted grants that the caller holds or may
// change. It never returns nil.
func (c *caller) visibleGrants(state *catalog.State, wanted func(catalog.Grant) bool) []api.Grant {
	own := state.Holders(record.User.Named(c.who.Name))
	visible := []api.Grant{}
	for holder, grants := range state.Grants {
		for _, g := range grants {
			if wanted(g) && (slices.Contains(own, holder) && c.may(record.Discover, g.Object) || c.mayList(g)) {
				visible = append(visible, describeGrant(g))
			}
		}
	}
	slices.SortFunc(visible, func(a, b api.Grant) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Right, b.Right), cmp.Compare(a.String(), b.String()))
	})
	return visible
}

func describeGrant(g catalog.Grant) api.Grant {
	return api.Grant{
		Right: string(g.Right), Object: g.Object.String(), Holder: g.To.String(), By: g.By, At: g.At,
		Passed: g.Passed, Terms: api.Terms{Passable: g.Passable, Expires: g.Expires, Hours: g.Hours.String()},
	}
}

// parseRights returns one grant for each distinct right, and at least one.
func (c *caller) parseRights(req api.Rights) (grants []catalog.Grant, _ error) {
	object, err := parseObject(req.Object)
	if err != nil {
		return nil, err
	}
	holder, err := parseHolder(req.Holder)
	if err != nil {
		return nil, err
	}
	terms, err := c.parseTerms(req.Terms)
	if err != nil {
		return nil, err
	}
	for _, name := range req.Rights {
		rights := []record.Right{record.Right(name)}
		if name == "write" && object.Kind == record.Stream {
			rights = writeRights
		}
		for _, right := range rights {
			if err := cmp.Or(catalog.CheckRight(right, object), terms.CheckFor(right)); err != nil {
				return nil, invalid("%v", err)
			}
			if g := c.newGrant(right, object, holder); !slices.ContainsFunc(grants, g.Same) {
				g.Terms = terms
				grants = append(grants, g)
			}
		}
	}
	if len(grants) == 0 {
		return nil, invalid("the request names no right")
	}
	return grants, nil
}

func (c *caller) parseTerms(asked api.Terms) (terms catalog.Terms, err error) {
	terms = catalog.Terms{Passable: asked.Passable, Expires: asked.Expires.UTC().Truncate(time.Second)}
	if !terms.Expires.IsZero() && !terms.Expires.After(c.now()) {
		return terms, invalid("the grant would expire at %s, which has passed\nhint: a date alone means the start of that day", terms.Expires.Format(time.RFC3339))
	}
	if asked.Hours != "" {
		if terms.Hours, err = calendar.Hours(asked.Hours, ""); err != nil {
			return terms, invalid("%v", err)
		}
	}
	return terms, nil
}

func (c *caller) newGrant(right record.Right, on, to record.Object) catalog.Grant {
	return catalog.Grant{Right: right, Object: on, To: to, By: c.who.Name, At: c.now()}
}

func parseObject(text string) (record.Object, error) {
	object, err := record.ParseObject(text)
	if err == nil {
		err = catalog.CheckPattern(object)
	}
	if err != nil {
		return record.Object{}, invalid("%.400v", err)
	}
	return object, nil
}

func parseHolder(text string) (record.Object, error) {
	holder, err := record.ParseObject(text)
	if err != nil || holder.Kind != record.User && holder.Kind != record.Role {
		return record.Object{}, invalid("%.80q cannot hold a right\nhint: write user:NAME or role:NAME", text)
	}
	if err := catalog.CheckName(holder); err != nil {
		return record.Object{}, invalid("%v", err)
	}
	return holder, nil
}
