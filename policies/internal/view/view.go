// Package view turns the rows and masks rules, for one reader of one stream, into
// something to apply to each record.
//
// Each of the two is settled once if it does not depend on the record. A filter
// that does is compiled if it can be. Whatever is left, OPA answers per record.
package view

import (
	"errors"
	"fmt"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/residual"
)

// A View is what one reader sees of one stream. It never changes.
type View struct {
	filter *expr.Program // nil if every row passes, or if rowsByOPA
	fields []field       // where each of the filter's fields comes from
	plan   *payload.Plan // the filter's fields of the value, and the settled masks

	readsValue, masks     bool // what plan does
	rowsByOPA, masksByOPA bool

	rules   *query.Rules
	catalog *catalog.State
	input   ast.Object
	now     func() time.Time
}

// Scratch is one caller's working memory. Its zero value is ready.
type Scratch struct {
	scanner payload.Scanner
	fields  []expr.Value
}

// New returns the view for input, or nil if it would hide nothing.
func New(run *query.Run, input ast.Object, now func() time.Time) (*View, error) {
	v := &View{rules: run.Rules, catalog: run.Catalog, input: input, now: now}
	if err := v.prepareFilter(run); err != nil {
		return nil, err
	}
	masks, err := v.prepareMasks(run)
	if err != nil {
		return nil, err
	}
	var paths []expr.Path
	if v.filter != nil {
		v.fields, paths = locate(v.filter.Fields())
	}
	v.plan, v.readsValue, v.masks = payload.NewPlan(paths, masks), len(paths) > 0, len(masks) > 0
	if !v.Filters() && !v.masks && !v.masksByOPA {
		return nil, nil
	}
	return v, nil
}

func (v *View) prepareFilter(run *query.Run) error {
	condition, err := v.condition(run)
	if err != nil || condition != nil && condition.AlwaysHolds() {
		return err
	}
	if condition != nil {
		v.filter, _ = expr.NewProgram(condition) // too large: OPA takes it
	}
	v.rowsByOPA = v.filter == nil
	return nil
}

// condition is nil if the rows rule does not compile.
func (v *View) condition(run *query.Run) (*expr.Expr, error) {
	answer, reads, err := run.Trace(query.Rows, v.input)
	if len(reads) == 0 {
		return expr.Const(expr.Bool(answer == ast.Boolean(true))), err
	}
	left, err := run.Partial(query.Rows, v.input)
	if left == nil {
		return nil, err
	}
	if condition, declined := residual.Compile(left); declined == nil {
		return condition, nil
	}
	return nil, nil
}

func (v *View) prepareMasks(run *query.Run) ([]payload.Mask, error) {
	answer, reads, err := run.Trace(query.Masks, v.input)
	if len(reads) > 0 {
		// A rule may look at the record before it finds that it is for someone else.
		left, err := run.Partial(query.Masks, v.input)
		if v.masksByOPA = left == nil || !residual.Independent(left); v.masksByOPA {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	return parseMasks(answer)
}

// Filters reports whether v may hide whole records.
func (v *View) Filters() bool { return v.filter != nil || v.rowsByOPA }

// Apply decides whether the reader sees a record, and masks its value.
func (v *View) Apply(s *Scratch, r *record.Record, op record.Op, source []byte) (value []byte, visible bool, err error) {
	if !op.Valid() {
		return nil, false, errors.New("the record has no operation")
	}
	row := row{Record: r, op: op, source: source}
	scanned := v.readsValue && r.Value != nil
	if scanned {
		if err := v.plan.Scan(&s.scanner, r.Value); err != nil {
			return nil, false, fmt.Errorf("cannot filter: %w", err)
		}
	}
	if visible, err = v.passes(s, row); err != nil {
		return nil, false, fmt.Errorf("cannot filter: %w", err)
	}
	if !visible || r.Value == nil {
		return nil, visible, nil
	}
	if value, err = v.mask(s, row, scanned); err != nil {
		return nil, false, fmt.Errorf("cannot mask: %w", err)
	}
	return value, true, nil
}

func (v *View) passes(s *Scratch, r row) (bool, error) {
	if !v.Filters() {
		return true, nil
	}
	if v.filter != nil {
		s.fields = s.fields[:0]
		for i := range v.fields {
			value, err := v.fields[i].read(r, &s.scanner)
			if err != nil {
				return false, err
			}
			s.fields = append(s.fields, value)
		}
		if holds, decided := v.filter.Holds(s.fields); decided {
			return holds, nil
		}
	}
	answer, err := v.ask(query.Rows, r)
	return answer == ast.Boolean(true), err
}

func (v *View) mask(s *Scratch, r row, scanned bool) ([]byte, error) {
	plan, masked := v.plan, v.masks
	if v.masksByOPA {
		answer, err := v.ask(query.Masks, r)
		if err != nil {
			return nil, err
		}
		masks, err := parseMasks(answer)
		if err != nil { // err quotes the mask, which a rule may have built from the payload
			return nil, errBadMask
		}
		plan, masked, scanned = payload.NewPlan(nil, masks), len(masks) > 0, false
	}
	if !masked {
		return r.Value, nil
	}
	if !scanned {
		if err := plan.Scan(&s.scanner, r.Value); err != nil {
			return nil, err
		}
	}
	return s.scanner.Masked()
}
