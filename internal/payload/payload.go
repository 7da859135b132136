// Package payload reads fields out of a record's key or value and masks others,
// whatever its format.
//
// A filter is worth nothing if the subscriber's parser reads the bytes another
// way. So the whole payload is checked, names are compared in their decoded form,
// and a payload is refused if a name that matters has more than one meaning. No
// error quotes the payload.
package payload

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/weirproxy/weir/internal/expr"
)

// A Codec reads and edits one format. It may be shared.
type Codec interface {
	// Plan refuses a Spec that no payload could meet.
	Plan(Spec) (*Plan, error)
	// Decode returns the whole, as OPA sees it: numbers are json.Number, and objects map[string]any.
	Decode(b []byte) (any, error)
	// Check reports whether b has one meaning at these paths and everywhere beneath them.
	Check(b []byte, paths []expr.Path) error
}

// A Spec says which fields to read and which to hide.
type Spec struct {
	Fields []expr.Path
	Masks  []Mask
	// Only lists the fields that are allowed, each with all beneath it. Any other is
	// removed. Nil allows every field.
	Only [][]string
	// Secret keys the Hash mask.
	Secret []byte
}

// ErrUnavailable says that the payload's schema is not known yet. The same payload may be read later.
var ErrUnavailable = errors.New("the schema is not available")

// The codecs that need no schema. Text is one string, which the empty path names.
var JSON, XML, Text Codec = jsonCodec{}, jsonCodec{}, jsonCodec{} // SCAFFOLD

type jsonCodec struct{}

func (jsonCodec) Plan(spec Spec) (*Plan, error) {
	if spec.Only != nil {
		return nil, ErrCannotMask
	}
	return NewPlan(spec.Fields, spec.Masks), nil
}

func (jsonCodec) Check(b []byte, paths []expr.Path) error { return Check(b, paths) }

func (jsonCodec) Decode(b []byte) (v any, err error) {
	if err := Check(b, nil); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(b))
	decoder.UseNumber()
	return v, decoder.Decode(&v)
}
