package policies

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

const askedRoles query.Question = `answer = {
	"active": data.weir.active_roles, "held": data.weir.held_roles, "refused": data.weir.refused_roles,
	"conflicts": data.oxrbac.conflicts, "clearances": data.oxrbac.clearances,
	"own_clearances": data.oxrbac.clearances_of(input.principal.name, set()),
}`

var activations = declareMemo[sessionRoles]()

func (e *Engine) session(r *revision, p *record.Principal) (query.Session, error) {
	return recall(e, r, r.sessions, p, "", record.Object{}, func(_ *Engine, run *query.Run, input ast.Object) (query.Session, error) {
		return r.questions.Session(run, input)
	})
}

// sessionRoles are sorted.
type sessionRoles struct {
	Active, Held, Refused []string
	Conflicts             [][2]string
	Clearances            []record.Label
	OwnClearances         []record.Label `json:"own_clearances"`
}

func (e *Engine) sessionRoles(p *record.Principal) (sessionRoles, error) {
	r := e.revision()
	roles, err := recall(e, r, activations.of(r), p, "", record.Object{}, func(_ *Engine, run *query.Run, input ast.Object) (roles sessionRoles, _ error) {
		session, err := e.session(r, p)
		if err == nil {
			err = r.askInto(&roles, session, run, askedRoles, input)
		}
		return roles, err
	})
	if err != nil {
		return roles, fmt.Errorf("cannot work out the session's roles: %w", err)
	}
	return roles, nil
}

// Roles returns the session's active roles and those that they inherit, sorted.
// It fails if the session asked for a role that its user does not hold, or has
// two that may not be active together.
func (e *Engine) Roles(p *record.Principal) (active []string, err error) {
	if p != nil && p.Login == record.ByEmergency {
		return nil, nil
	}
	roles, err := e.sessionRoles(p)
	switch {
	case err != nil:
		return nil, err
	case len(roles.Refused) > 0:
		return nil, fmt.Errorf("cannot activate %q: user %q holds no such role", strings.Join(roles.Refused, ", "), p.Name)
	case len(roles.Conflicts) > 0:
		pair := roles.Conflicts[0]
		return nil, fmt.Errorf("the roles %q and %q may not be active together\nhint: choose one, by logging in as %q", pair[0], pair[1], p.Name+"/"+pair[0])
	}
	return slices.Clone(roles.Active), nil
}

// A Reach is all that one identity can bring to its sessions.
type Reach struct {
	// Roles are those that it holds, inherited ones included.
	Roles []string
	// Cleared says that it has a clearance of its own, besides its roles'.
	Cleared bool
	// Sessions are its default session, and then enough others that each of its
	// roles is active in one, unless that role conflicts with itself.
	Sessions []*record.Principal
}

// Reach works out what id can become by choosing its roles.
func (e *Engine) Reach(id record.Identity) (Reach, error) {
	activating := func(roles ...string) *record.Principal {
		id.Activate = roles
		return record.NewPrincipal(id)
	}
	reach := Reach{Sessions: []*record.Principal{activating()}}
	byDefault, err := e.sessionRoles(reach.Sessions[0])
	if err != nil {
		return reach, err
	}
	reach.Roles = slices.Clone(byDefault.Held)
	reach.Cleared = slices.ContainsFunc(byDefault.OwnClearances, func(l record.Label) bool { return l != "" })
	if len(byDefault.Active) == len(byDefault.Held) && len(byDefault.Conflicts) == 0 {
		return reach, nil
	}
	all := activating(byDefault.Held...)
	if _, err := e.Roles(all); err == nil {
		reach.Sessions = append(reach.Sessions, all)
		return reach, nil
	}
	for _, role := range byDefault.Held {
		reach.Sessions = append(reach.Sessions, activating(role))
	}
	return reach, nil
}
