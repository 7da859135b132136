package view

import (
	"cmp"
	"errors"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/residual"
)

// askOPA has OPA answer for one record. The answer counts only if every part that
// the rules looked at has one clear meaning, so a part that they never looked at
// need not decode.
func (r row) askOPA(entry query.Entry) (ast.Value, error) {
	rec, repeated := r.withoutDocuments()
	key, value := r.keyDocument(), r.valueDocument()
	key.decodeInto(rec, "key")
	value.decodeInto(rec, "value")

	run := query.Run{Rules: r.rules, Catalog: r.catalog, Now: r.Now()}
	answer, reads, err := run.Trace(entry, query.WithRecord(r.input, rec))

	for _, read := range reads {
		f := newField(residual.Steps(read))
		if f.part == allParts || f.part == keyPart {
			key.read = append(key.read, slices.Concat(key.at, f.rest))
		}
		if f.part == allParts || f.part == valuePart {
			value.read = append(value.read, slices.Concat(value.at, f.rest))
		}
		looksAt := func(name string) bool { return len(f.rest) == 0 || f.rest[0].Name == name }
		if (f.part == allParts || f.part == headersPart) && slices.ContainsFunc(repeated, looksAt) {
			return nil, errRepeatedHeader
		}
	}
	if errors.Is(err, query.ErrOverrun) {
		err = overrun{err}
	} else if err != nil {
		err = ruleFailure{err}
	}
	return answer, cmp.Or(inKey(key.check()), value.check(), err)
}

// A ruleFailure is an error of the rules, on a record that could be read.
type ruleFailure struct{ error }

// An overrun says nothing about the record, which may be decided in time when it is
// asked for again. So it is as retriable as a schema that is not there yet.
type overrun struct{ error }

func (overrun) Is(target error) bool { return target == payload.ErrUnavailable }

// A document is a key or a value on its way to OPA. Its zero value is absent.
type document struct {
	codec   payload.Codec
	bytes   []byte
	at      expr.Path // what of it the rules get
	unclear error
	read    []expr.Path
}

func (r row) keyDocument() document {
	if !r.hasKeyFields() {
		return document{}
	}
	d := document{codec: r.keyCodec, bytes: r.rec.Key}
	if r.enveloped() {
		d.unclear = r.scanKey()
		d.at = wrapperIf(r.wrapped.key)
	}
	return d
}

func (r row) valueDocument() document {
	switch r.image {
	case wholeValue:
		return document{codec: r.valueCodec, bytes: r.rec.Value}
	case before, after:
		return document{codec: r.valueCodec, bytes: r.rec.Value, at: imagePath(r.wrapped.value, r.image)}
	case keyColumns:
		return r.keyDocument()
	}
	return document{}
}

func (d *document) decodeInto(rec ast.Object, name string) {
	if d.codec == nil || d.unclear != nil {
		return
	}
	var decoded any
	if decoded, d.unclear = d.codec.Decode(d.bytes); d.unclear != nil {
		return
	}
	for _, step := range d.at {
		object, _ := decoded.(map[string]any)
		decoded = object[step.Name]
	}
	var value ast.Value
	if value, d.unclear = ast.InterfaceToValue(decoded); d.unclear == nil {
		rec.Insert(ast.InternedTerm(name), ast.NewTerm(value))
	}
}

func (d *document) check() error {
	switch {
	case d.codec == nil || len(d.read) == 0:
		return nil
	case d.unclear != nil:
		return d.unclear
	}
	return d.codec.Check(d.bytes, d.read)
}

// withoutDocuments also names the headers that are repeated with another value.
func (r row) withoutDocuments() (rec ast.Object, repeated []string) {
	headers := ast.NewObject()
	for name, text := range r.rec.Headers.All() {
		key, value := ast.StringTerm(string(name)), termOrNull(text)
		switch earlier := headers.Get(key); {
		case record.Reserved(name):
		case earlier == nil:
			headers.Insert(key, value)
		case !earlier.Equal(value):
			repeated = append(repeated, string(name))
		}
	}
	level, _ := r.splitLabel()
	var categories []*ast.Term
	for _, category := range r.rec.Label.Categories() {
		categories = append(categories, ast.StringTerm(category))
	}
	rec = ast.NewObject(
		ast.Item(ast.InternedTerm("headers"), ast.NewTerm(headers)),
		ast.Item(ast.InternedTerm("op"), termOrNull(r.rec.Op.Name())),
		ast.Item(ast.InternedTerm("label"), ast.ObjectTerm(
			ast.Item(ast.InternedTerm("level"), ast.StringTerm(string(level))),
			ast.Item(ast.InternedTerm("categories"), ast.ArrayTerm(categories...)),
		)),
	)
	if !r.hasKeyFields() {
		rec.Insert(ast.InternedTerm("key"), termOrNull(r.rec.Key))
	}
	if len(r.rec.Source) > 0 {
		rec.Insert(ast.InternedTerm("source"), termOrNull(r.rec.Source))
	}
	return rec, repeated
}

func termOrNull(text []byte) *ast.Term {
	if text == nil {
		return ast.NullTerm()
	}
	return ast.StringTerm(string(text))
}
