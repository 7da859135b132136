package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/residual"
)

// A row is input.record. This file gives it twice, and the two must agree: field
// by field to a compiled filter, and whole to OPA.
type row struct {
	*record.Record
	op     record.Op
	source []byte
}

var errRepeatedHeader = errors.New("a header that policy looks at is repeated with another value")

// A field is a path into a row.
type field struct {
	part    string // the first step
	rest    expr.Path
	isWhole bool // there is no first step
	index   int  // among the plan's fields, if part is "value"
}

func newField(path expr.Path) field {
	if len(path) == 0 {
		return field{isWhole: true}
	}
	return field{part: path[0].Name, rest: path[1:]}
}

// locate also returns the paths that lead into the value.
func locate(paths []expr.Path) (fields []field, inValue []expr.Path) {
	for _, path := range paths {
		f := newField(path)
		if f.part == "value" {
			f.index = len(inValue)
			inValue = append(inValue, f.rest)
		}
		fields = append(fields, f)
	}
	return fields, inValue
}

func (f *field) read(r row, scanned *payload.Scanner) (expr.Value, error) {
	switch {
	case f.part == "value" && r.Value != nil:
		return scanned.Field(f.index), nil
	case f.part == "headers" && len(f.rest) == 1 && !f.rest[0].IsIndex:
		return r.header(f.rest[0].Name)
	case len(f.rest) > 0:
	case f.isWhole, f.part == "headers":
		return expr.Value{Kind: expr.Object}, nil
	case f.part == "key":
		return textOrNull(r.Key), nil
	case f.part == "op":
		return textOrNull(r.op.Name()), nil
	case f.part == "source" && len(r.source) > 0:
		return textOrNull(r.source), nil
	}
	return expr.Value{}, nil
}

// header never finds one of Weir's own names: on a record, those may be a client's word.
func (r row) header(name string) (found expr.Value, err error) {
	for other, text := range r.Headers.All() {
		if string(other) != name || record.Reserved(other) {
			continue
		}
		value := textOrNull(text)
		if found.Kind != expr.Undefined && (found.Kind != value.Kind || !bytes.Equal(found.Text, text)) {
			return expr.Value{}, errRepeatedHeader
		}
		found = value
	}
	return found, nil
}

func textOrNull(text []byte) expr.Value {
	if text == nil {
		return expr.Value{Kind: expr.Null}
	}
	return expr.Value{Kind: expr.String, Text: text}
}

// ask has OPA answer for one record. The answer counts only if every part that
// the rules looked at has one clear meaning, so a value that they never looked at
// need not be JSON.
func (v *View) ask(entry query.Entry, r row) (ast.Value, error) {
	rec, repeated := r.withoutValue()
	value, unclear := decode(r.Value)
	if unclear == nil {
		rec.Insert(ast.InternedTerm("value"), ast.NewTerm(value))
	}
	run := query.Run{Rules: v.rules, Catalog: v.catalog, Now: v.now()}
	answer, reads, err := run.Trace(entry, query.WithRecord(v.input, rec))

	var inValue []expr.Path
	for _, read := range reads {
		f := newField(residual.Steps(read))
		if f.isWhole || f.part == "value" {
			inValue = append(inValue, f.rest)
		}
		looksAt := func(name string) bool { return len(f.rest) == 0 || f.rest[0].Name == name }
		if (f.isWhole || f.part == "headers") && slices.ContainsFunc(repeated, looksAt) {
			return nil, errRepeatedHeader
		}
	}
	if len(inValue) > 0 && r.Value != nil {
		if err := cmp.Or(unclear, payload.Check(r.Value, inValue)); err != nil {
			return nil, err
		}
	}
	return answer, err
}

// withoutValue also names the headers that are repeated with another value.
func (r row) withoutValue() (rec ast.Object, repeated []string) {
	headers := ast.NewObject()
	for name, text := range r.Headers.All() {
		key, value := ast.StringTerm(string(name)), termOrNull(text)
		switch earlier := headers.Get(key); {
		case record.Reserved(name):
		case earlier == nil:
			headers.Insert(key, value)
		case !earlier.Equal(value):
			repeated = append(repeated, string(name))
		}
	}
	rec = ast.NewObject(
		ast.Item(ast.InternedTerm("key"), termOrNull(r.Key)),
		ast.Item(ast.InternedTerm("headers"), ast.NewTerm(headers)),
		ast.Item(ast.InternedTerm("op"), termOrNull(r.op.Name())),
	)
	if len(r.source) > 0 {
		rec.Insert(ast.InternedTerm("source"), termOrNull(r.source))
	}
	return rec, repeated
}

// decode checks first, so that OPA never meets a number or a depth beyond the limits.
func decode(value []byte) (ast.Value, error) {
	if err := payload.Check(value, nil); err != nil {
		return nil, err
	}
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil {
		return nil, payload.ErrNotJSON
	}
	return ast.InterfaceToValue(decoded)
}

func termOrNull(text []byte) *ast.Term {
	if text == nil {
		return ast.NullTerm()
	}
	return ast.StringTerm(string(text))
}
