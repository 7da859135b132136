package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A Format is a way to encode a key or a value.
type Format string

// The formats. Avro and Protobuf have Confluent's framing, unless the stream has
// schema files for them.
const (
	JSON       Format = "json"
	JSONSchema Format = "json-schema" // JSON behind Confluent's framing
	Avro       Format = "avro"
	Protobuf   Format = "protobuf"
	XML        Format = "xml"
	Text       Format = "text" // one string, with no fields
)

// Debezium is the envelope whose op is the operation, and whose before and after are rows.
const Debezium = "debezium"

// MaxSchemaBytes limits the schema files of a stream, for its keys and values together.
const MaxSchemaBytes = 256 << 10

// Payload says how a stream's keys and values are encoded. Its zero value is JSON
// values under keys that are text.
type Payload struct {
	Format    Format  `json:"format,omitempty"`
	KeyFormat Format  `json:"key_format,omitempty"`
	Schema    *Schema `json:"schema,omitempty"`
	KeySchema *Schema `json:"key_schema,omitempty"`
	Envelope  string  `json:"envelope,omitempty"`
	// Lists names the XML elements that are lists even where they appear once.
	Lists []string `json:"lists,omitempty"`
}

// A Schema describes Avro or Protobuf that has no framing.
type Schema struct {
	// Files begins with the schema itself. The others are what it refers to.
	Files []SchemaFile `json:"files"`
	// Message names a Protobuf message. Empty means the first of the first file.
	Message string `json:"message,omitempty"`
}

// A SchemaFile is the text of an .avsc or .proto file, under the name by which it is imported.
type SchemaFile struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Values returns the format of the values.
func (p *Payload) Values() Format { return cmp.Or(p.Format, JSON) }

// Keys returns the format of the keys. Debezium's hold columns, and are encoded as its values are.
func (p *Payload) Keys() Format {
	if p.Envelope == Debezium {
		return cmp.Or(p.KeyFormat, p.Values())
	}
	return cmp.Or(p.KeyFormat, Text)
}

func (f Format) known() bool {
	return slices.Contains([]Format{JSON, JSONSchema, Avro, Protobuf, XML, Text}, f)
}

func (p *Payload) understood() bool {
	return p.Values().known() && p.Keys().known() && (p.Envelope == "" || p.Envelope == Debezium)
}

func (p *Payload) check() error { return p.Check() }

// Check reports settings that are unknown, or do not go together.
func (p *Payload) Check() error {
	for _, f := range []Format{p.Values(), p.Keys()} {
		if !f.known() {
			return fmt.Errorf("there is no format %q\nhint: the formats are json, json-schema, avro, protobuf, xml and text", f)
		}
	}
	switch {
	case p.Envelope != "" && p.Envelope != Debezium:
		return fmt.Errorf("there is no envelope %q\nhint: write debezium or none", p.Envelope)
	case p.Envelope != "" && (p.Values() == XML || p.Values() == Text):
		return fmt.Errorf("values in the format %s cannot have Debezium's envelope\nhint: it is for json, json-schema, avro and protobuf", p.Values())
	case len(p.Lists) > 0 && p.Values() != XML && p.Keys() != XML:
		return errors.New("only XML needs its lists named\nhint: add --format xml")
	}
	if size := p.Schema.size() + p.KeySchema.size() + len(fmt.Sprint(p.Lists)); size > MaxSchemaBytes {
		return fmt.Errorf("the schema files have %d bytes, and the limit is %d\nhint: a Schema Registry holds larger schemas", size, MaxSchemaBytes)
	}
	return cmp.Or(p.Schema.check(p.Values(), "--format"), p.KeySchema.check(p.Keys(), "--key-format"))
}

func (s *Schema) size() (bytes int) {
	if s == nil {
		return 0
	}
	for _, f := range s.Files {
		bytes += len(f.Name) + len(f.Text)
	}
	return bytes
}

func (s *Schema) check(format Format, flag string) error {
	switch {
	case s == nil:
		return nil
	case format != Avro && format != Protobuf:
		return fmt.Errorf("the format %s takes no schema file\nhint: add %s avro or %[2]s protobuf", format, flag)
	case len(s.Files) == 0:
		return errors.New("the schema has no file\nhint: a message is chosen from the files given with it")
	case s.Message != "" && format != Protobuf:
		return errors.New("only a Protobuf schema has messages to choose from")
	}
	return nil
}
