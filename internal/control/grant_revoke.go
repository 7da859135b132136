package control

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func (c *caller) revoke(ctx context.Context, req api.Rights) (api.Granted, error) {
	if req.Passable || !req.Expires.IsZero() || req.Hours != "" {
		return api.Granted{}, invalid("a revocation has no terms\nhint: to change a grant's terms, grant it again")
	}
	named, err := c.parseRights(req)
	if err != nil {
		return api.Granted{}, err
	}
	var revoked []api.Grant
	state, err := c.change(ctx, func(state *catalog.State) (changes []catalog.Change, _ error) {
		revoked = nil
		for _, wanted := range named {
			grants, err := c.revocable(state, wanted, req.PassedBy)
			if err != nil {
				return nil, err
			}
			for _, g := range grants {
				changes, revoked = append(changes, catalog.Change{Revoke: &g}), append(revoked, describeGrant(g))
			}
		}
		return changes, nil
	})
	if err != nil {
		return api.Granted{}, err
	}
	result := api.Granted{Outcome: outcome(state, c.cascaded()...), Grants: revoked}
	for _, g := range named {
		if ways := c.otherWays(state, g); len(ways) > 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s still has %s, by %s", g.To, g.Right, enumerate(ways, 0)))
		}
	}
	return result, nil
}

// revocable finds the grants of one right on one object to one holder. With the
// revoke right, that is all of them; without, the one that the caller passed on.
func (c *caller) revocable(state *catalog.State, wanted catalog.Grant, passedBy string) ([]catalog.Grant, error) {
	grants := slices.DeleteFunc(slices.Clone(state.Grants[wanted.To]), func(g catalog.Grant) bool {
		return g.Right != wanted.Right || g.Object != wanted.Object || passedBy != "" && (!g.Passed || g.By != passedBy)
	})
	if own := slices.IndexFunc(grants, c.passed); own >= 0 && !c.may(record.Revoke, wanted.Object) {
		return grants[own : own+1], nil
	}
	if err := c.needAll(state, record.Revoke, wanted.Object); err != nil {
		return nil, err
	}
	if len(grants) == 0 {
		return nil, c.neverGranted(state, wanted)
	}
	return grants, nil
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
		phrases = append(phrases, g.String())
	}
	return phrases
}
