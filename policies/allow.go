package policies

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

var errShape = errors.New("the rules' answer has the wrong form")

var (
	decisions   = declareMemo[record.Decision]()
	activations = declareMemo[sessionRoles]()

	undecided = record.Decision{Reason: "policy could not be evaluated; the gateway's log says why"}
)

// Allow decides whether p may use a right on an object. A rule that fails, or runs
// for more than a second, denies. An answer that is remembered allocates nothing.
func (e *Engine) Allow(p *record.Principal, right record.Right, object record.Object) record.Decision {
	r := e.revision()
	decision, err := recall(e, r, decisions.of(r), p, right, object, askDecision)
	if err != nil {
		return undecided
	}
	return decision
}

// MayPass decides whether p may let another use a right for as long as p itself
// could, by a grant or by a token. The object may be a pattern.
func (e *Engine) MayPass(p *record.Principal, right record.Right, object record.Object) record.Decision {
	return e.Allow(p, record.Grant, object)
}

func askDecision(_ *Engine, run *query.Run, input ast.Object) (record.Decision, error) {
	allowed, reason, err := pair(run.Eval(query.Decision, input))
	text, _ := reason.(ast.String)
	return record.Decision{Allowed: allowed == ast.Boolean(true), Reason: string(text)}, err
}

// Roles returns the session's active roles and those that they inherit, sorted.
// It fails if the session asked for a role that its user does not hold.
func (e *Engine) Roles(p *record.Principal) (active []string, err error) {
	r := e.revision()
	roles, err := recall(e, r, activations.of(r), p, "", record.Object{}, askRoles)
	if err != nil {
		return nil, fmt.Errorf("cannot work out the session's roles: %w", err)
	}
	if len(roles.refused) > 0 {
		return nil, fmt.Errorf("cannot activate %q: user %q holds no such role", strings.Join(roles.refused, ", "), p.Name)
	}
	return slices.Clone(roles.active), nil
}

type sessionRoles struct{ active, refused []string }

func askRoles(_ *Engine, run *query.Run, input ast.Object) (sessionRoles, error) {
	active, refused, err := pair(run.Eval(query.Roles, input))
	return sessionRoles{sortedNames(active), sortedNames(refused)}, err
}

func sortedNames(value ast.Value) (names []string) {
	if set, ok := value.(ast.Set); ok {
		for _, term := range set.Slice() {
			if name, ok := term.Value.(ast.String); ok {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return names
}

func pair(answer ast.Value, err error) (first, second ast.Value, _ error) {
	if err != nil {
		return nil, nil, err
	}
	both, ok := answer.(*ast.Array)
	if !ok || both.Len() != 2 {
		return nil, nil, errShape
	}
	return both.Elem(0).Value, both.Elem(1).Value, nil
}
