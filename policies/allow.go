package policies

import (
	"errors"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

const askedDecision query.Question = `answer = [data.weir.allow, data.weir.reason]`

var errShape = errors.New("the rules' answer has the wrong form")

var (
	decisions = declareMemo[record.Decision]()

	undecided = record.Decision{Reason: "policy could not be evaluated; the gateway's log says why"}
)

// Allow decides whether p may use a right on an object. A rule that fails, or runs
// for more than a second, denies. An answer that is remembered allocates nothing.
func (e *Engine) Allow(p *record.Principal, right record.Right, object record.Object) record.Decision {
	if p != nil && p.Login == record.ByEmergency {
		return inEmergency(right, object)
	}
	r := e.revision()
	decision, err := recall(e, r, decisions.of(r), p, right, r.resolve(object), func(e *Engine, run *query.Run, input ast.Object) (record.Decision, error) {
		return e.decide(r, p, run, input)
	})
	if err != nil {
		return undecided
	}
	return decision
}

// resolve calls a view that exists a stream, so that no rule about streams misses it.
func (r *revision) resolve(object record.Object) record.Object {
	if object.Kind == record.View && r.catalog != nil && r.catalog.Has(object) {
		object.Kind = record.Stream
	}
	return object
}

func (e *Engine) decide(r *revision, p *record.Principal, run *query.Run, input ast.Object) (record.Decision, error) {
	session, err := e.session(r, p)
	if err != nil {
		return record.Decision{}, err
	}
	answer, err := r.questions.AskIn(session, run, askedDecision, input)
	if err != nil {
		return record.Decision{}, err
	}
	both, ok := answer.(*ast.Array)
	if !ok || both.Len() != 2 {
		return record.Decision{}, errShape
	}
	reason, _ := both.Elem(1).Value.(ast.String)
	return record.Decision{Allowed: both.Elem(0).Value == ast.Boolean(true), Reason: string(reason)}, nil
}

var rightsOnData = []record.Right{record.Read, record.Insert, record.Update, record.Delete, record.Use, record.Execute, record.Declassify}

// inEmergency is the one decision that is not Rego's, because it is for when the
// rules have locked every admin out. It gives what the shipped rules give an admin.
func inEmergency(right record.Right, object record.Object) record.Decision {
	isTopic := object.Kind == record.Stream || object.Kind == record.View
	if slices.Contains(rightsOnData, right) || isTopic && catalog.ReservedTopic(object.Name) {
		return record.Decision{Reason: "an emergency login manages, but touches no data"}
	}
	return record.Decision{Allowed: true}
}
