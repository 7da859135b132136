package policies

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/facts"
	"github.com/weirproxy/weir/policies/internal/query"
)

const (
	askedToPass query.Question = `answer = count([1 | data.weir.allow; data.oxrbac.may_pass]) > 0`
	askedBacked query.Question = `answer = count([1 | data.oxrbac.backed(input.grant)]) > 0`
)

var passings = declareMemo[bool]()

// MayPass decides whether p holds a right, and may let others use it for as long
// as p itself can. The object may be a pattern.
func (e *Engine) MayPass(p *record.Principal, right record.Right, object record.Object) record.Decision {
	// What a scope narrows was itself lent, and ends sooner than its user's right.
	if p != nil && len(p.Scope) > 0 {
		return record.Decision{Reason: "a session with a scope passes nothing on"}
	}
	r := e.revision()
	passes, err := recall(e, r, passings.of(r), p, right, r.resolve(object), func(_ *Engine, run *query.Run, input ast.Object) (bool, error) {
		answer, err := r.questions.Ask(run, askedToPass, input)
		return answer == ast.Boolean(true), err
	})
	switch {
	case err != nil:
		return undecided
	case !passes:
		return record.Decision{Reason: "no grant to the user or an active role lets it pass that on"}
	}
	return record.Decision{Allowed: true}
}

// Backed reports whether, in a catalog that need not be the current one, whoever
// passed g on may still do so at some hour of the week.
func (e *Engine) Backed(state *catalog.State, g catalog.Grant) (bool, error) {
	r := e.revision()
	input := ast.NewObject(ast.Item(ast.InternedTerm("grant"), facts.Grant(&g)), atAnyHour)
	answer, err := r.questions.Ask(&query.Run{Rules: r.rules, Catalog: state, Now: e.cfg.Now()}, askedBacked, input)
	return answer == ast.Boolean(true), err
}

// atAnyHour, in the input, has the shipped rules overlook what only pauses a grant.
var atAnyHour = ast.Item(ast.StringTerm("at_any_hour"), ast.BooleanTerm(true))
