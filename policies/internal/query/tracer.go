package query

import (
	"cmp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// A tracer notes how the expressions that OPA evaluates use their input.
type tracer struct {
	// reads lead from input.record to what was looked at, as far as they are constant.
	reads []ast.Ref
	// indirect is the first expression that replaced, copied or searched input.
	indirect *ast.Expr
	current  *ast.Expr
}

// attach turns off the rule index, which would look at input unseen.
func (t *tracer) attach(q *topdown.Query) *topdown.Query {
	return q.WithQueryTracer(t).WithIndexing(false)
}

func (*tracer) Enabled() bool { return true }

func (*tracer) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (t *tracer) TraceEvent(event topdown.Event) {
	if e, ok := event.Node.(*ast.Expr); ok && event.Op == topdown.EvalOp {
		if t.current = e; len(e.With) > 0 {
			t.indirect = cmp.Or(t.indirect, e)
		}
		ast.WalkRefs(e, t.note)
	}
}

func (t *tracer) note(ref ast.Ref) (stop bool) {
	if !ref.HasPrefix(ast.InputRootRef) {
		return false
	}
	var read ast.Ref
	switch known := ref.GroundPrefix(); {
	case len(known) == 1:
		t.indirect = cmp.Or(t.indirect, t.current)
	case known.HasPrefix(inputRecord):
		read = known[len(inputRecord):]
	default:
		return false
	}
	if !slices.ContainsFunc(t.reads, func(earlier ast.Ref) bool { return earlier.Equal(read) }) {
		t.reads = append(t.reads, read)
	}
	return false
}
