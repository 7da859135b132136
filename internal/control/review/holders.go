// Package review asks policy about everyone at once: who may do a thing, and who
// would gain or lose by another bundle. It decides nothing itself.
package review

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies"
)

// stranger is a name that no catalog can hold.
const stranger = "-anyone"

// A subject is someone to ask about.
type subject struct {
	who string // as in access.Holder
	id  record.Identity
}

func subjectOf(holder record.Object) subject {
	if holder.Kind == record.Role {
		return subject{holder.String(), record.Identity{Name: stranger, Login: record.ByToken, ClaimedRoles: []string{holder.Name}}}
	}
	return subject{holder.String(), record.Identity{Name: holder.Name, Login: record.ByPassword}}
}

// SessionOf is a user's default session, or that of someone who has nothing but one role.
func SessionOf(holder record.Object) *record.Principal {
	return record.NewPrincipal(subjectOf(holder).id)
}

// everyone lists a stranger, and each role and user that a catalog or a bundle knows.
func everyone(engines ...*policies.Engine) []subject {
	var holders []record.Object
	for _, e := range engines {
		for name := range e.Catalog().Users {
			holders = append(holders, record.User.Named(name))
		}
		for name := range e.Catalog().Roles {
			holders = append(holders, record.Role.Named(name))
		}
		mentioned, _ := e.Mentioned()
		holders = append(holders, mentioned...)
	}
	subjects := []subject{{access.Anyone, record.Identity{Name: stranger, Login: record.ByCertificate}}}
	for _, holder := range inOrder(holders) {
		subjects = append(subjects, subjectOf(holder))
	}
	return subjects
}

// sessionsOf lists the sessions to ask about. Where rules heed the active roles, a user may
// shed a restriction by leaving some out, so with singly each role is tried alone too.
func sessionsOf(e *policies.Engine, id record.Identity, singly bool) ([]*record.Principal, error) {
	reach, err := e.Reach(id)
	if !singly || len(reach.Roles) < 2 {
		return reach.Sessions, err
	}
	for _, role := range reach.Roles {
		id.Activate = []string{role}
		if !slices.ContainsFunc(reach.Sessions, func(p *record.Principal) bool { return slices.Equal(p.Activate, id.Activate) }) {
			reach.Sessions = append(reach.Sessions, record.NewPrincipal(id))
		}
	}
	return reach.Sessions, err
}

func inOrder(objects []record.Object) []record.Object {
	slices.SortFunc(objects, func(a, b record.Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(objects)
}

// each joins, in order, what ask returns for each item. It uses every core.
func each[Item, Result any](ctx context.Context, items []Item, ask func(Item) ([]Result, error)) ([]Result, error) {
	results := make([][]Result, len(items))
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(items) && working.Err() == nil; i++ {
		group.Go(func() (err error) {
			results[i], err = ask(items[i])
			return err
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return append([]Result{}, slices.Concat(results...)...), nil
}

// WhoCan lists those who may use a right on an object, with any choice of their roles.
// The engine must answer from state.
func WhoCan(ctx context.Context, e *policies.Engine, state *catalog.State, q api.Question) (api.Holders, error) {
	right, object, err := Asked(q)
	if err != nil {
		return api.Holders{}, err
	}
	found := access.Holders{Right: string(right), Object: object.String(), Basis: e.Basis()}
	singly := e.HeedsActiveRoles()
	found.Holders, err = each(ctx, everyone(e), func(s subject) ([]access.Holder, error) {
		sessions, err := sessionsOf(e, s.id, singly)
		if err != nil {
			return nil, err
		}
		for _, session := range sessions {
			if !e.Allow(session, right, object).Allowed {
				continue
			}
			why, err := explain(e, state, session, right, object)
			if err != nil || why.Allowed {
				return []access.Holder{holderOf(s, session, why)}, err
			}
		}
		return nil, nil
	})
	return api.Holders{Holders: found, Warnings: caveats(state, "", right, object)}, err
}

// explain adds what the gateway asks besides the right to read: clearance for the
// stream's own label, and for a view all of that on the stream beneath.
func explain(e *policies.Engine, state *catalog.State, p *record.Principal, right record.Right, object record.Object) (access.Explanation, error) {
	why, err := e.Explain(p, right, object)
	stream := state.Streams[object.Name]
	isTopic := object.Kind == record.Stream || object.Kind == record.View
	if err != nil || !why.Allowed || right != record.Read || !isTopic || stream == nil {
		return why, err
	}
	if cleared, fault := e.ReadsAt(p, stream.Name, stream.Label); !cleared {
		why.Allowed, why.Sight = false, nil
		why.Reason = fmt.Sprintf("the stream's label is %s, and the session's clearance is %s", e.LabelName(stream.Label), why.Clearance)
		if fault != nil {
			why.Reason, _, _ = strings.Cut("the stream's label cannot be read: "+fault.Error(), "\n")
		}
		return why, nil
	}
	if stream.View == nil {
		return why, nil
	}
	if beneath := state.Streams[stream.View.On]; beneath == nil || beneath.View != nil {
		why.Allowed, why.Sight, why.Reason = false, nil, "the stream beneath the view is gone"
		return why, nil
	}
	base, err := explain(e, state, p, right, record.Stream.Named(stream.View.On))
	why.Sight = base.Sight
	for _, g := range base.Grants {
		if !slices.ContainsFunc(why.Grants, func(known access.Grant) bool { return known.String() == g.String() }) {
			why.Grants = append(why.Grants, g)
		}
	}
	for _, rule := range base.Rules {
		if !slices.Contains(why.Rules, rule) {
			why.Rules = append(why.Rules, rule)
		}
	}
	if why.Allowed, why.Reason = base.Allowed, base.Reason; !base.Allowed {
		why.Reason = "reading a view takes read on the stream beneath it too: " + base.Reason
	}
	return why, err
}

func holderOf(s subject, session *record.Principal, why access.Explanation) access.Holder {
	h := access.Holder{Who: s.who, Activating: session.Activate, Clearance: why.Clearance, Sight: why.Sight}
	for _, g := range why.Grants {
		if g.Obstacle == "" {
			h.By = append(h.By, g.String())
		}
	}
	for _, rule := range why.Rules {
		switch {
		case rule.Effect != access.Allows || rule.Says == "a grant":
		case rule.Says == "permit":
			h.By = append(h.By, fmt.Sprintf("the permit at %s:%d", rule.File, rule.Line))
		default:
			h.By = append(h.By, rule.Says)
		}
	}
	return h
}
