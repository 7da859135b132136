package control

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/control/review"
	"github.com/weirproxy/weir/internal/journal/archive"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies"
)

func init() {
	route(map[string]handler{
		"POST /v1/explain": post((*caller).explain),
		"POST /v1/who-can": forAuditors(post((*caller).whoCan)),
	})
}

func (c *caller) explain(ctx context.Context, q api.Question) (api.Explanation, error) {
	ownSession := (q.User == "" || q.User == c.who.Name) && q.Login == "" && len(q.Roles)+len(q.ClaimedRoles)+len(q.Attributes) == 0
	if ownSession && q.At.IsZero() && !c.may(record.Audit, record.TheCluster) {
		return c.explainOwn(q)
	}
	if err := c.need(record.Audit, record.TheCluster); err != nil {
		return api.Explanation{}, err
	}
	if q.User == "" {
		q.User = c.who.Name
	}
	if ownSession && c.who.Login != record.ByWeirToken {
		q.Login, q.Roles, q.ClaimedRoles, q.Attributes = string(c.who.Login), c.who.Activate, c.who.ClaimedRoles, c.who.Attributes
	}
	engine, state, err := c.policyAt(ctx, q.At)
	if err != nil {
		return api.Explanation{}, err
	}
	why, err := review.Explain(engine, state, q)
	if err != nil {
		return why, invalid("%v", err)
	}
	return why, nil
}

// explainOwn tells no more than trying would, and the caller's own grants.
func (c *caller) explainOwn(q api.Question) (api.Explanation, error) {
	right, object, err := review.Asked(q)
	if err != nil {
		return api.Explanation{}, invalid("%v", err)
	}
	full, err := c.config.Policy.Explain(c.who, right, object)
	if err != nil {
		return api.Explanation{}, errors.New("policy could not be evaluated")
	}
	decision := c.config.Policy.Allow(c.who, right, object)
	own := access.Explanation{
		User: full.User, Right: full.Right, Object: full.Object, Allowed: decision.Allowed, Reason: decision.Reason,
		ActiveRoles: full.ActiveRoles, InactiveRoles: full.InactiveRoles, Clearance: full.Clearance, Basis: full.Basis,
	}
	for _, g := range full.Grants {
		// A grant on view:* would otherwise tell which names are views.
		if on, _ := record.ParseObject(g.Object); len(c.who.Scope) == 0 && (decision.Allowed || on.Kind == object.Kind) {
			g.Chain = nil
			own.Grants = append(own.Grants, g)
		}
	}
	return api.Explanation{Explanation: own, Warnings: []string{"rules, rows and masks are shown only with the audit right"}}, nil
}

func (c *caller) whoCan(ctx context.Context, q api.Question) (api.Holders, error) {
	if _, _, err := review.Asked(q); err != nil {
		return api.Holders{}, invalid("%v", err)
	}
	engine, state, err := c.policyAt(ctx, q.At)
	if err != nil {
		return api.Holders{}, err
	}
	return review.WhoCan(ctx, engine, state, q)
}

// policyAt takes a moment that is not past to mean today's rules and catalog, by that moment's clock.
func (c *caller) policyAt(ctx context.Context, at time.Time) (*policies.Engine, *catalog.State, error) {
	now := c.config.Now()
	if at.IsZero() {
		at = now
	}
	if state := c.state(); !at.Before(now) {
		return c.config.Policy.Fixed(state, at), state, nil
	}
	if c.config.Bundles == nil {
		return nil, nil, conflict("this gateway keeps no past bundles")
	}
	tarball, _, err := c.config.Bundles.At(ctx, at)
	if errors.Is(err, archive.ErrNone) {
		return nil, nil, refuse(http.StatusNotFound, "%v", err)
	} else if err != nil {
		return nil, nil, err
	}
	state, err := c.config.Journal.At(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	engine, err := policies.Load(ctx, policies.Config{Archive: tarball, Catalog: func() *catalog.State { return state }, Now: func() time.Time { return at }})
	return engine, state, err
}
