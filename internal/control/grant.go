package control

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/grants": func(c *caller, r *http.Request) (any, error) {
			return c.listGrants(r.URL.Query().Get("object"), r.URL.Query().Get("holder"))
		},
		"POST /v1/grant":       post((*caller).grant),
		"POST /v1/revoke":      post((*caller).revoke),
		"POST /v1/import":      post((*caller).importACLs),
		"GET /v1/suggestions":  list((*caller).suggest),
		"POST /v1/suggestions": post((*caller).applySuggestions),
	})
}

// writeRights are what "write" stands for.
var writeRights = []record.Right{record.Insert, record.Update, record.Delete}

func (c *caller) grant(ctx context.Context, req api.Rights) (api.Granted, error) {
	grants, err := c.parseRights(req)
	if err != nil {
		return api.Granted{}, err
	}
	var made []api.Grant
	state, err := c.change(ctx, func(state *catalog.State) (changes []catalog.Change, _ error) {
		made = []api.Grant{}
		for _, g := range grants {
			if err := c.mayGrant(state, g); err != nil {
				return nil, err
			}
			// An owner can share with users whom it may not discover, and so learns that they exist.
			if !state.Has(g.To) {
				return nil, c.absent(state, g.To)
			}
			if !state.Holds(g) {
				changes, made = append(changes, catalog.Change{Grant: &g}), append(made, describeGrant(g))
			}
		}
		return changes, nil
	})
	if err != nil {
		return api.Granted{}, err
	}
	return api.Granted{Outcome: outcome(state), Grants: made}, nil
}

func (c *caller) mayGrant(state *catalog.State, g catalog.Grant) error {
	// An owner may grant, but holds neither of these, which reach the next topic of that name.
	if g.Object.Kind == record.Stream && (g.Right == record.Create || g.Right == record.Attach) {
		if err := c.need(g.Right, g.Object); err != nil {
			return err
		}
	}
	listed := g.Object.Kind == record.Stream || g.Object.Kind == record.User || g.Object.Kind == record.Role
	if listed && g.NeedsObject() {
		return c.find(state, record.Grant, g.Object)
	}
	return c.needAll(state, record.Grant, g.Object)
}

func (c *caller) revoke(ctx context.Context, req api.Rights) (api.Granted, error) {
	grants, err := c.parseRights(req)
	if err != nil {
		return api.Granted{}, err
	}
	state, err := c.change(ctx, func(state *catalog.State) (changes []catalog.Change, _ error) {
		if err := c.needAll(state, record.Revoke, grants[0].Object); err != nil {
			return nil, err
		}
		for _, g := range grants {
			if !state.Holds(g) {
				return nil, c.neverGranted(state, g)
			}
			changes = append(changes, catalog.Change{Revoke: &g})
		}
		return changes, nil
	})
	if err != nil {
		return api.Granted{}, err
	}
	result := api.Granted{Outcome: outcome(state)}
	for _, g := range grants {
		result.Grants = append(result.Grants, describeGrant(g))
		if ways := c.otherWays(state, g); len(ways) > 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s still has %s, by %s", g.To, g.Right, enumerate(ways, 0)))
		}
	}
	return result, nil
}

// otherWays lists what gives g's holder that right on that object without g.
func (c *caller) otherWays(state *catalog.State, g catalog.Grant) []string {
	holders := state.Holders(g.To)
	ways := phrases(c.visibleGrants(state, func(other catalog.Grant) bool {
		return other.Right == g.Right && covers(other.Object, g.Object) && slices.Contains(holders, other.To)
	}))
	if stream := state.Streams[g.Object.Name]; stream != nil && g.Object.Kind == record.Stream && g.To == record.User.Named(stream.Owner) {
		ways = append(ways, "owning the stream")
	}
	return ways
}

func (c *caller) neverGranted(state *catalog.State, g catalog.Grant) error {
	holders := state.Holders(g.To)
	similar := c.otherWays(state, g)
	for _, near := range []func(catalog.Grant) bool{
		func(other catalog.Grant) bool {
			return slices.Contains(holders, other.To) && (covers(other.Object, g.Object) || covers(g.Object, other.Object))
		},
		func(other catalog.Grant) bool {
			return other.Right == g.Right && (other.To == g.To || other.Object == g.Object)
		},
	} {
		if len(similar) == 0 {
			similar = phrases(c.visibleGrants(state, near))
		}
	}
	hint := `there is no similar grant; "weir grant list" shows them all`
	if len(similar) > 0 {
		hint = "similar: " + enumerate(similar, 0)
	}
	return refuse(http.StatusNotFound, "cannot revoke %s on %q from %q: there is no such grant\nhint: %s", g.Right, g.Object, g.To, hint)
}

func phrases(grants []api.Grant) (phrases []string) {
	for _, g := range grants {
		phrases = append(phrases, fmt.Sprintf("%s on %s to %s", g.Right, g.Object, g.Holder))
	}
	return phrases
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
			if wanted(g) && (slices.Contains(own, holder) && c.may(record.Discover, g.Object) || c.may(record.Grant, g.Object) || c.may(record.Revoke, g.Object)) {
				visible = append(visible, describeGrant(g))
			}
		}
	}
	slices.SortFunc(visible, func(a, b api.Grant) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Right, b.Right))
	})
	return visible
}

func describeGrant(g catalog.Grant) api.Grant {
	return api.Grant{Right: string(g.Right), Object: g.Object.String(), Holder: g.To.String(), By: g.By, At: g.At}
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
	for _, name := range req.Rights {
		rights := []record.Right{record.Right(name)}
		if name == "write" && object.Kind == record.Stream {
			rights = writeRights
		}
		for _, right := range rights {
			if err := catalog.CheckRight(right, object); err != nil {
				return nil, invalid("%v", err)
			}
			if g := c.newGrant(right, object, holder); !slices.ContainsFunc(grants, g.Same) {
				grants = append(grants, g)
			}
		}
	}
	if len(grants) == 0 {
		return nil, invalid("the request names no right")
	}
	return grants, nil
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
