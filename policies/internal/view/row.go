package view

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/record"
)

// A row is input.record. This file gives it field by field to a program, and
// input.go whole to OPA. The two must agree.
type row struct {
	*reader
	*Scratch
	rec   *record.Row
	image image
}

// An image says where input.record.value is.
type image uint8

const (
	noImage image = iota
	wholeValue
	before
	after
	keyColumns // of a deleted row of which Debezium says nothing else
	truncation // of the whole table, so there is no row
)

func (r row) as(other image) row {
	r.image = other
	return r
}

var (
	errNoOp           = errors.New("the record has no operation")
	errRepeatedHeader = errors.New("a header that policy looks at is repeated with another value")
)

// A part is a member of input.record.
type part uint8

const (
	noPart part = iota
	allParts
	keyPart
	valuePart
	headersPart
	opPart
	sourcePart
	labelPart
)

var parts = map[string]part{"key": keyPart, "value": valuePart, "headers": headersPart, "op": opPart, "source": sourcePart, "label": labelPart}

// A field is a path into a row.
type field struct {
	part  part
	rest  expr.Path
	index int // among the reader's paths into the key or the value
}

func newField(path expr.Path) field {
	if len(path) == 0 {
		return field{part: allParts}
	}
	return field{part: parts[path[0].Name], rest: path[1:]}
}

func (r row) read(f *field) (expr.Value, error) {
	switch {
	case f.part == valuePart:
		return r.valueField(f.index)
	case f.part == keyPart && r.hasKeyFields():
		return r.keyField(f.index)
	case f.part == labelPart:
		return r.labelField(f.rest), nil
	case f.part == headersPart && len(f.rest) == 1 && !f.rest[0].IsIndex:
		return r.headerField(f.rest[0].Name)
	case len(f.rest) > 0:
	case f.part == allParts, f.part == headersPart:
		return expr.Value{Kind: expr.Object}, nil
	case f.part == keyPart:
		return textOrNull(r.rec.Key), nil
	case f.part == opPart:
		return textOrNull(r.rec.Op.Name()), nil
	case f.part == sourcePart && len(r.rec.Source) > 0:
		return textOrNull(r.rec.Source), nil
	}
	return expr.Value{}, nil
}

func (r row) hasKeyFields() bool { return r.keyCodec != nil && r.rec.Key != nil }

func (r row) valueField(index int) (expr.Value, error) {
	switch r.image {
	case wholeValue:
		if err := r.scanValue(); err != nil {
			return expr.Value{}, err
		}
		return r.value.Field(index), nil
	case before, after:
		return r.value.Field(r.imageStart(r.image) + index), nil
	case keyColumns:
		return r.keyField(len(r.keyPaths) + index)
	}
	return expr.Value{}, nil
}

func (r row) keyField(index int) (expr.Value, error) {
	if err := r.scanKey(); err != nil {
		return expr.Value{}, err
	}
	return r.key.Field(r.keyStart() + index), nil
}

func (r row) scanValue() (err error) {
	if !r.scanned.value {
		err = r.valuePlan.Scan(&r.value, r.rec.Value)
		r.scanned.value = err == nil
	}
	return err
}

func (r row) scanKey() error {
	if r.scanned.key {
		return nil
	}
	if err := r.keyPlan.Scan(&r.key, r.rec.Key); err != nil {
		return inKey(err)
	}
	r.scanned.key, r.wrapped.key = true, r.keyIsWrapped()
	return nil
}

func inKey(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in the key: %w", err)
}

// headerField never finds one of Weir's own names: on a record, those may be a client's word.
func (r row) headerField(name string) (found expr.Value, err error) {
	for other, text := range r.rec.Headers.All() {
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

func (r row) labelField(path expr.Path) expr.Value {
	level, categories := r.splitLabel()
	switch {
	case len(path) == 0:
		return expr.Value{Kind: expr.Object}
	case len(path) == 1 && path[0].Name == "level":
		return expr.Value{Kind: expr.String, Text: level}
	case path[0].Name != "categories":
	case len(path) == 1:
		return expr.Value{Kind: expr.Array}
	case len(path) == 2 && path[1].IsIndex:
		for i := 0; len(categories) > 0; i++ {
			var category []byte
			if category, categories, _ = bytes.Cut(categories, []byte(",")); i == path[1].Index {
				return textOrNull(category)
			}
		}
	}
	return expr.Value{}
}

// splitLabel names even the lowest level.
func (r row) splitLabel() (level, categories []byte) {
	r.label = append(r.label[:0], r.rec.Label...)
	if level, categories, _ = bytes.Cut(r.label, []byte(":")); len(level) == 0 {
		level = r.lowestLevel
	}
	return level, categories
}

func textOrNull(text []byte) expr.Value {
	if text == nil {
		return expr.Value{Kind: expr.Null}
	}
	return expr.Value{Kind: expr.String, Text: text}
}
