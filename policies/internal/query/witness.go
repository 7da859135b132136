package query

import (
	"context"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// A Witness notes the rules that hold while questions are answered.
type Witness struct {
	Held []Held
	// Doubtful says that input was replaced, copied or searched, which partial
	// evaluation has been wrong about.
	Doubtful bool
}

// Held is a rule whose body held, with what it then added if it is a set.
type Held struct {
	Rule   *ast.Rule
	Member *ast.Term
}

// Enabled implements topdown.QueryTracer.
func (*Witness) Enabled() bool { return true }

// Config implements topdown.QueryTracer.
func (*Witness) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

// TraceEvent implements topdown.QueryTracer.
func (w *Witness) TraceEvent(event topdown.Event) {
	switch node := event.Node.(type) {
	case *ast.Rule:
		if event.Op == topdown.ExitOp && !node.Default && len(node.Head.Args) == 0 {
			held := Held{Rule: node}
			if node.Head.Key != nil {
				held.Member = event.Plug(node.Head.Key)
			}
			w.Held = append(w.Held, held)
		}
	case *ast.Expr:
		w.Doubtful = w.Doubtful || len(node.With) > 0
		ast.WalkRefs(node, func(ref ast.Ref) bool {
			w.Doubtful = w.Doubtful || ref.HasPrefix(ast.InputRootRef) && len(ref.GroundPrefix()) == 1
			return false
		})
	}
}

// Watch is Ask with a witness.
func (q *Questions) Watch(run *Run, question Question, input ast.Object, w *Witness) (ast.Value, error) {
	body, err := q.compile(run.Rules, question)
	if err != nil {
		return nil, err
	}
	return run.answer(run.query(body, input).WithQueryTracer(w), input, false)
}

// Leftover gives read what remains of a query without input.record, which it must not keep.
// That is inlined deeply, to be read and compared, and never to decide by.
func (r *Run) Leftover(question Question, input ast.Object, w *Witness, read func(Residual)) error {
	rules := r.Rules
	rules.inlining.Lock()
	defer rules.inlining.Unlock()
	if rules.twin == nil {
		twin, err := rules.bundle.Twin()
		if err != nil {
			return err
		}
		rules.twin = &Rules{bundle: twin}
	}
	body, err := rules.twinQuestions.compile(rules.twin, question)
	if err != nil {
		return err
	}
	own := *r
	own.Rules = rules.twin
	var left Residual
	before := len(w.Held)
	partial := own.query(body, input).WithQueryTracer(w).
		WithUnknowns([]*ast.Term{ast.NewTerm(inputRecord)}).
		WithNondeterministicBuiltins(true).
		WithStrictBuiltinErrors(true)
	err = r.guard(partial, input, func(ctx context.Context) (err error) {
		left.Queries, left.Support, err = partial.PartialRun(ctx)
		return err
	})
	read(left)
	for i := before; i < len(w.Held); i++ { // the witness outlasts the lock
		if member := w.Held[i].Member; member != nil {
			if w.Held[i].Member, _ = ast.ParseTerm(member.String()); w.Held[i].Member == nil {
				w.Held[i].Member = ast.StringTerm(member.String())
			}
		}
	}
	return err
}

// Facts returns the bundle's data, and its compiled rules by file. They must not be changed.
func (r *Rules) Facts() (ast.Object, map[string]*ast.Module) {
	return r.bundle.Data, r.bundle.Compiler.Modules
}
