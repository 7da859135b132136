// Package query puts questions to OPA, within a time limit.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/facts"
)

// TimeLimit bounds one evaluation.
const TimeLimit = time.Second

// ErrOverrun says that an evaluation was cut off, which a busy machine alone can cause.
var ErrOverrun = fmt.Errorf("the rules ran for more than %v", TimeLimit)

// An Entry is a question that the shipped rules answer.
type Entry int

// The entries.
const (
	Decision Entry = iota
	Roles
	Limits
	Rows
	Masks
	KeysRevealed
	KeysConcealed
	RowsWritten
	RowLabels
)

var entries = [...]struct{ whole, partial string }{
	Decision: {whole: "answer = [data.weir.allow, data.weir.reason]"},
	Roles:    {whole: "answer = [data.weir.active_roles, data.weir.refused_roles]"},
	Limits:   {whole: "answer = data.weir.limits"},
	Rows:     {whole: "answer = data.weir.rows", partial: "data.weir.rows"},
	Masks:    {whole: "answer = data.weir.masks", partial: "data.weir.masks[_]"},

	KeysRevealed:  {whole: "answer = data.weir.keys_revealed", partial: "data.weir.keys_revealed"},
	KeysConcealed: {whole: "answer = data.weir.keys_concealed", partial: "data.weir.keys_concealed"},
	RowsWritten:   {whole: "answer = data.weir.rows_written", partial: "data.weir.rows_written"},
	RowLabels:     {whole: "answer = data.weir.row_labels", partial: "data.weir.row_labels[_]"},
}

// IsSet reports whether e's answer is a set, where other entries about a record are true or false.
func (e Entry) IsSet() bool { return e == Masks || e == RowLabels }

// ForgivesText reports whether a text match on a field that is not text is undefined
// in e. Elsewhere it is an error, since undefined would lift a mask or a label.
func (e Entry) ForgivesText() bool { return e == Rows }

// Rules are a bundle that is ready for questions.
type Rules struct {
	bundle         *bundle.Bundle
	whole, partial [len(entries)]ast.Body

	// Deep inlining writes to the terms that it meets, so it gets rules of its own, one query at a time.
	inlining      sync.Mutex
	twin          *Rules
	twinQuestions Questions
}

// Prepare compiles the entries against b.
func Prepare(b *bundle.Bundle) (*Rules, error) {
	rules := &Rules{bundle: b}
	var problems []error
	compile := func(text string) ast.Body {
		if text == "" {
			return nil
		}
		body, err := b.Compiler.QueryCompiler().Compile(ast.MustParseBody(text))
		problems = append(problems, err)
		return body
	}
	for entry, text := range entries {
		rules.whole[entry], rules.partial[entry] = compile(text.whole), compile(text.partial)
	}
	return rules, errors.Join(problems...)
}

// Modules returns the compiled rules, shipped and staff's, by file. Callers must not change them.
func (r *Rules) Modules() map[string]*ast.Module { return r.bundle.Compiler.Modules }

// Quote reports whether text stands as a string in any rule that an entry about a record depends on.
func (r *Rules) Quote(entry Entry, text string) bool {
	return r.bundle.Quotes(ast.MustParseRef(entries[entry].partial).GroundPrefix(), text)
}

// Data returns the bundle's data. Callers must not change it.
func (r *Rules) Data() ast.Object { return r.bundle.Data }

// A Run asks questions at one moment, of one revision of the catalog.
type Run struct {
	Rules   *Rules
	Catalog *catalog.State
	Now     time.Time
	// UsedClock says that an answer so far may be different at another moment.
	UsedClock bool
}

// Eval answers an entry. An error in any built-in is an error of the whole:
// OPA's default, to call it undefined, would let a broken deny allow.
func (r *Run) Eval(entry Entry, input ast.Object) (ast.Value, error) {
	return r.answer(r.query(r.Rules.whole[entry], input), input, false)
}

// Trace is Eval that also tells which parts of input.record the rules looked at,
// even if it fails. The answer is the same for any record that has those parts.
func (r *Run) Trace(entry Entry, input ast.Object) (ast.Value, []ast.Ref, error) {
	var t tracer
	answer, err := r.answer(t.attach(r.query(r.Rules.whole[entry], input)), input, entry.ForgivesText() && hasRecord(input))
	return answer, t.reads, err
}

// A Residual is what is left of an entry when all but input.record is known. It
// holds if any of its Queries does.
type Residual struct {
	Queries []ast.Body
	Support []*ast.Module
	// Doubt, if it is set, does something that partial evaluation has been wrong
	// about. Nothing else is set then.
	Doubt *ast.Expr
}

// Partial evaluates an entry about a record as far as it can without one.
//
// Inlining is shallow. Deep inlining moves references into and out of negations,
// after which a missing field can mean either of two things.
func (r *Run) Partial(entry Entry, input ast.Object) (*Residual, error) {
	var t tracer
	q := t.attach(r.query(r.Rules.partial[entry], input)).
		WithUnknowns([]*ast.Term{ast.NewTerm(inputRecord)}).
		WithShallowInlining(true).
		WithNondeterministicBuiltins(true).
		WithStrictBuiltinErrors(true)
	var left Residual
	err := r.guard(q, input, func(ctx context.Context) (err error) {
		left.Queries, left.Support, err = q.PartialRun(ctx)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case t.indirect != nil:
		return &Residual{Doubt: t.indirect}, nil
	}
	return &left, nil
}

func (r *Run) query(body ast.Body, input ast.Object) *topdown.Query {
	store := &facts.Store{Data: r.Rules.bundle.Data, Catalog: r.Catalog}
	return topdown.NewQuery(body).
		WithCompiler(r.Rules.bundle.Compiler).
		WithStore(store).
		WithTransaction(store).
		WithInput(ast.NewTerm(input)).
		WithTime(r.Now).
		WithMetrics(metrics.NoOp())
}

func (r *Run) answer(q *topdown.Query, input ast.Object, ofRow bool) (answer ast.Value, err error) {
	var problems []topdown.Error
	q.WithBuiltinErrorList(&problems)
	err = r.guard(q, input, func(ctx context.Context) error {
		err := q.Iter(ctx, func(result topdown.QueryResult) error {
			answer = result["answer"].Value
			return nil
		})
		if ofRow {
			problems = slices.DeleteFunc(problems, isTextMismatch)
		}
		switch {
		case err != nil:
			return err
		case len(problems) > 0:
			return &problems[0]
		case answer == nil:
			return errors.New("the rules give no answer")
		}
		return nil
	})
	return answer, err
}

// isTextMismatch picks out a text match on a field that is not text. That says
// something about the row, not the rule, and is undefined in compiled filters too.
func isTextMismatch(e topdown.Error) bool {
	name, _, _ := strings.Cut(e.Message, ":")
	return e.Code == topdown.TypeErr && (name == ast.StartsWith.Name || name == ast.EndsWith.Name || name == ast.Contains.Name)
}

// guard runs q, turns an overrun or a panic into an error, and notes any use of the clock.
func (r *Run) guard(q *topdown.Query, input ast.Object, run func(context.Context) error) (err error) {
	cancel, called := topdown.NewCancel(), builtins.NDBCache{}
	q.WithCancel(cancel).WithNDBuiltinCache(called)
	timer := time.AfterFunc(TimeLimit, cancel.Cancel)
	defer func() {
		timer.Stop()
		r.UsedClock = r.UsedClock || len(called) > 0
		if recover() != nil {
			err = errors.New("OPA failed inside")
		}
	}()

	err = run(context.Background())
	failure, ok := errors.AsType[*topdown.Error](err)
	switch {
	case cancel.Cancelled():
		return ErrOverrun
	case !ok || failure.Location == nil && !hasRecord(input):
		return err
	case failure.Location == nil:
		return errors.New(failure.Code)
	case hasRecord(input): // OPA's message may quote the payload
		return fmt.Errorf("%s:%d: %s", failure.Location.File, failure.Location.Row, failure.Code)
	}
	return fmt.Errorf("%s:%d: %s", failure.Location.File, failure.Location.Row, failure.Message)
}
