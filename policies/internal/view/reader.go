package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/residual"
)

// A Setting is what a view or an intake needs besides the rules.
type Setting struct {
	Stream  *catalog.Stream
	Schemas *schema.Resolver
	Secret  []byte // keys the hash mask
	Labels  Labels
	Now     func() time.Time
}

// Labels are the labels that the policy declares.
type Labels interface {
	Label(text string) (record.Label, error)
	LabelName(record.Label) string
	Join(a, b record.Label) (record.Label, error)
}

// Scratch is one caller's working memory. Its zero value is ready.
type Scratch struct {
	key, value, header payload.Scanner
	scanned            struct{ key, value bool } // the scanner holds this record's fields
	wrapped            struct{ key, value bool } // by the JSON converter
	refitted           struct{ key, value []byte }

	program residual.Scratch
	label   []byte
	members []*ast.Term
	headers record.Headers
}

// A reader gives rules the records of one stream. It scans a key or a value at most
// once, for all their fields together.
type reader struct {
	Setting
	keyCodec, valueCodec payload.Codec // keyCodec is nil for text
	keyPaths, valuePaths []expr.Path
	keyPlan, valuePlan   *payload.Plan
	// wrappers are the paths at which Debezium's key and envelope may be. Other streams have none.
	wrappers    []expr.Path
	lowestLevel []byte

	rules   *query.Rules
	catalog *catalog.State
	input   ast.Object
}

func newReader(run *query.Run, input ast.Object, setting Setting, rules ...*rule) (r *reader, err error) {
	r = &reader{Setting: setting, rules: run.Rules, catalog: run.Catalog, input: input, lowestLevel: []byte(setting.Labels.LabelName(""))}
	if r.valueCodec, err = r.Schemas.Value(r.Stream); err != nil {
		return nil, err
	}
	if r.keyCodec, err = r.Schemas.Key(r.Stream); err != nil {
		return nil, err
	}
	r.wrappers = wrappersOf(&r.Stream.Payload)
	for _, rule := range rules {
		if err := checkXMLLists(&r.Stream.Payload, rule); err != nil {
			return nil, err
		}
		if rule.program != nil {
			rule.fields = r.locate(rule.program.Fields)
		}
	}
	keyPaths, valuePaths := r.keyPaths, r.valuePaths
	if r.enveloped() {
		keyPaths, valuePaths = r.envelopePaths()
	}
	if r.keyCodec != nil {
		if r.keyPlan, err = r.keyCodec.Plan(payload.Spec{Fields: keyPaths}); err != nil {
			return nil, fmt.Errorf("cannot read the key: %w", err)
		}
	}
	if r.valuePlan, err = r.valueCodec.Plan(payload.Spec{Fields: valuePaths}); err != nil {
		return nil, fmt.Errorf("cannot read the value: %w", err)
	}
	return r, nil
}

func (r *reader) locate(paths []expr.Path) (fields []field) {
	place := func(list *[]expr.Path, path expr.Path) int {
		if i := slices.IndexFunc(*list, func(known expr.Path) bool { return slices.Equal(known, path) }); i >= 0 {
			return i
		}
		*list = append(*list, path)
		return len(*list) - 1
	}
	for _, path := range paths {
		f := newField(path)
		switch f.part {
		case keyPart:
			f.index = place(&r.keyPaths, f.rest)
		case valuePart:
			f.index = place(&r.valuePaths, f.rest)
		}
		fields = append(fields, f)
	}
	return fields
}

// open begins on a record, and sets its operation if Debezium's envelope says one.
// Other is the second row of a change that has two.
func (r *reader) open(s *Scratch, rec *record.Row) (current row, other image, err error) {
	s.scanned.key, s.scanned.value, s.wrapped.key, s.wrapped.value = false, false, false, false
	current = row{reader: r, Scratch: s, rec: rec}
	if err := schema.CheckHeaders(&r.Stream.Payload, rec.Headers); err != nil {
		return current, noImage, err
	}
	switch {
	case r.enveloped():
		current.image, other, err = current.openEnvelope()
	case rec.Value != nil:
		current.image = wholeValue
	}
	if err == nil && !rec.Op.Valid() {
		err = errNoOp
	}
	return current, other, err
}
