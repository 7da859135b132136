// Package payload reads fields out of a record's key or value and masks others,
// whatever its format.
//
// A filter is worth nothing if the subscriber's parser reads the bytes another
// way. So the whole payload is checked, names are compared in their decoded form,
// and a payload is refused if a name that matters has more than one meaning. No
// error quotes the payload.
package payload

import (
	"errors"
	"fmt"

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

// The codecs that need no schema.
var (
	JSON Codec = jsonCodec{}
	// FramedJSON is JSON behind Confluent's framing. The schema that it names is not read.
	FramedJSON Codec = jsonCodec{framed: true}
	XML              = XMLWithLists(nil)
	// Text is one string, which the empty path names.
	Text Codec = transcoder{open: func([]byte) (layout, int, error) { return plainText{}, 0, nil }}
)

// The limits on a payload. Those on numbers keep exact arithmetic cheap.
const (
	MaxDepth          = 128
	MaxNumberLength   = 1000
	MaxExponentDigits = 4

	// In a format other than JSON a few bytes can stand for very many values, or for
	// long names. So both are limited in proportion to the payload, and outright.
	maxValues, baseValues, valuesPerByte       = 1 << 20, 1 << 12, 32
	maxRendered, baseRendered, renderedPerByte = 64 << 20, 1 << 18, 256
)

// The limits on a schema, whose author may be any producer.
const (
	// MaxTypeName is for a full name, which is spelled out again for all that the type holds.
	MaxTypeName = 1024
	maxAliases  = 16
)

// ErrUnavailable says that the payload's schema is not known yet. The same payload may be read later.
var ErrUnavailable = errors.New("the schema is not available")

// The reasons to refuse a payload for good.
var (
	ErrNotJSON     = errors.New("the value is not JSON in UTF-8")
	ErrNotAvro     = errors.New("the value is not Avro of its schema")
	ErrNotProtobuf = errors.New("the value is not Protobuf of its schema")
	ErrNotXML      = errors.New("the value is not well-formed XML in UTF-8")
	ErrNotText     = errors.New("the value is not text in UTF-8")
	ErrDTD         = errors.New("the value has a DTD, or an entity that XML does not predefine")
	ErrNotFramed   = errors.New("the value lacks the Schema Registry's framing, which the stream expects\n" +
		"hint: for Avro or Protobuf without it, give the stream a file with --schema")
	ErrFramed = errors.New("the value has the Schema Registry's framing, which the stream does not expect\n" +
		"hint: --format avro, protobuf or json-schema, with no schema file, reads it")
	ErrTooDeep    = fmt.Errorf("the value nests more than %d deep", MaxDepth)
	ErrTooLarge   = errors.New("the value holds too many fields and elements for its size")
	ErrHugeNumber = fmt.Errorf("the value has a number of more than %d characters, or an exponent of more than %d digits", MaxNumberLength, MaxExponentDigits)
	ErrAmbiguous  = errors.New("the value is ambiguous")
	ErrNoMeaning  = errors.New("a field that policy looks at cannot be compared: it is NaN, infinite, or outside its type")
	ErrCannotMask = errors.New("a mask does not fit the value: its field is inside a string or bytes, or has a type that cannot hold the result")
)
