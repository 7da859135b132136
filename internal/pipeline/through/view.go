// Package through applies a view's selection to rows.
//
// It is given each row after the reader's labels, row filters and masks, and nothing else.
// So a view tells its reader nothing that the stream itself would not.
package through

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/sql"
)

// The limits on a view. Each condition may have sql.MaxLength bytes.
const (
	// maxParts counts operators, operands and the states of regular expressions, and so
	// bounds the time for each byte of a record.
	maxParts   = 4000
	maxMatches = 64
)

// A View is a compiled selection. It may be shared.
type View struct {
	payload    *catalog.Payload
	key, value part
	condition  *program // nil if there is none but XPath
	xpath      *xpathCondition
	projection *projection // nil keeps the value as it is
	parts      int

	// retracts says that a row can leave the view, and that readers are told so.
	retracts  bool
	compacted bool

	readings sync.Pool
}

// Compile refuses a selection that is malformed, or does not suit the stream's format.
func Compile(s *catalog.Selection, base *catalog.Stream, schemas *schema.Resolver) (*View, error) {
	settings := base.Payload // a copy, so that the view does not keep its stream alive
	v := &View{payload: &settings, compacted: base.Compacted}
	var keyErr, valueErr error
	v.key.codec, keyErr = schemas.Key(base)
	v.value.codec, valueErr = schemas.Value(base)
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return nil, err
	}
	if err := v.compileConditions(s, base.Payload.Values()); err != nil {
		return nil, err
	}
	if err := v.compileProjection(s.Select); err != nil {
		return nil, fmt.Errorf("in --select: %w", err)
	}
	if err := cmp.Or(v.key.makePlan(), v.value.makePlan()); err != nil {
		return nil, fmt.Errorf("the view does not suit the stream's format: %w", err)
	}
	return v, nil
}

func (v *View) compileConditions(s *catalog.Selection, format catalog.Format) (err error) {
	terms, err := v.matches(s.Match)
	if err != nil {
		return err
	}
	if s.Where != "" {
		where, err := sql.Condition(s.Where, v.bind)
		if err != nil {
			return fmt.Errorf("in --where: %w", err)
		}
		terms = append(terms, where)
	}
	if s.Regex != "" {
		search, err := searchValue(s.Regex)
		if err != nil {
			return fmt.Errorf("in --regex: %w", err)
		}
		terms = append(terms, search)
	}
	switch {
	case s.XPath == "" && len(s.Namespaces) > 0:
		return errors.New("namespaces are for XPath, and the view has none\nhint: add --xpath")
	case s.XPath == "":
	case format != catalog.XML:
		return fmt.Errorf("XPath is for XML, and the stream holds %s\nhint: use --where, or say what it holds with \"weir stream alter NAME --format xml\"", format)
	default:
		if v.xpath, err = compileXPath(s.XPath, s.Namespaces); err != nil {
			return fmt.Errorf("in --xpath: %w", err)
		}
	}
	if len(terms) > 0 {
		if v.condition, err = v.link(expr.All(terms...)); err != nil {
			return err
		}
	}
	// A row keeps its key, so it cannot leave a view that looks at nothing else. One that
	// looks at the operation is a choice among changes, and not a table.
	v.retracts = !s.MatchesOnly && !v.condition.reads(theOp) && (v.xpath != nil || !v.condition.readsOnly(theKey))
	return nil
}

// Specs says what the view asks of the stream's keys, and then of its values.
func (v *View) Specs() [2]payload.Spec { return [2]payload.Spec{v.key.spec, v.value.spec} }

// A Reading is the memory in which one read goes through a View.
type Reading struct {
	view       *View
	row        *record.Row
	key, value scan
	fields     []expr.Value
	number     []byte
	projected  []byte
	xpath      xpathReading
}

// Begin starts a read, which Done ends.
func (v *View) Begin() *Reading {
	if r, ok := v.readings.Get().(*Reading); ok {
		return r
	}
	return &Reading{view: v}
}

// Done gives the memory back. No row that Select edited may be used afterwards.
func (r *Reading) Done() {
	r.row = nil
	r.view.readings.Put(r)
}

// Select decides whether a row is in the view, and projects it. A change that takes a
// row out of the view, or might, becomes a tombstone.
func (r *Reading) Select(row *record.Row) (selected bool, err error) {
	r.row, r.key.done, r.value.done = row, false, false
	v := r.view
	if err := schema.CheckHeaders(v.payload, row.Headers); err != nil {
		return false, err
	}
	switch selected, err = r.holds(); {
	case err != nil:
		return false, fmt.Errorf("cannot test the view's condition: %w", err)
	case !selected && v.retracts && row.Key != nil && (row.Op != record.OpInsert || v.compacted):
		row.Value, row.Op = nil, record.OpDelete
		return true, nil
	case !selected || v.projection == nil || row.Value == nil:
		return selected, nil
	}
	if row.Value, err = r.project(); err != nil {
		return false, fmt.Errorf("cannot select the view's fields: %w", err)
	}
	return true, nil
}

func (r *Reading) holds() (bool, error) {
	if condition := r.view.condition; condition != nil {
		if answer, err := r.evaluate(condition); err != nil || answer.Kind != expr.True {
			return false, err
		}
	}
	if r.view.xpath == nil || r.row.Value == nil {
		return r.view.xpath == nil, nil
	}
	return r.xpath.holds(r.view.xpath, r.row.Value)
}
