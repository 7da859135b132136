package query

import (
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// A Session holds the values of the shipped rules that depend on nothing but the
// principal, the users and the roles. They are half the work of a decision, so
// they are worked out once, and OPA finds them in its own cache.
type Session []*ast.Term

var sessionRules = []*ast.Term{
	ast.MustParseTerm("data.oxrbac.held_roles"),
	ast.MustParseTerm("data.oxrbac.active_roles"),
	ast.MustParseTerm("data.oxrbac.conflicts"),
	ast.MustParseTerm("data.oxrbac.session_standing"),
}

var askedSession = Question("answer = " + ast.NewArray(sessionRules...).String())

// Session works out the session of the principal in input.
func (q *Questions) Session(run *Run, input ast.Object) (session Session, _ error) {
	answer, err := q.Ask(run, askedSession, input)
	if values, ok := answer.(*ast.Array); ok && err == nil {
		values.Foreach(func(value *ast.Term) { session = append(session, value) })
	}
	return session, err
}

// AskIn is Ask for an input whose principal is that of the session.
func (q *Questions) AskIn(session Session, run *Run, question Question, input ast.Object) (ast.Value, error) {
	body, err := q.compile(run.Rules, question)
	if err != nil {
		return nil, err
	}
	known := topdown.NewVirtualCache()
	for i, value := range session {
		known.Put(sessionRules[i].Value.(ast.Ref), value)
	}
	return run.answer(run.query(body, input).WithVirtualCache(known), input, false)
}
