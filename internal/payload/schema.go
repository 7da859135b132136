package payload

import (
	"encoding/binary"
	"fmt"
)

// A Schema is one version of an Avro or a Protobuf schema.
type Schema struct {
	avro     *avroType
	messages []*protoMessage // those that a frame can name, in the file's order
}

// frameSize is the length of Confluent's framing: a zero, and a schema id.
const frameSize = 5

func schemaID(b []byte) (id uint32, framed bool) {
	if len(b) < frameSize || b[0] != 0 {
		return 0, false
	}
	return binary.BigEndian.Uint32(b[1:]), true
}

// looksFramed reports whether b begins with an id such as registries give out.
func looksFramed(b []byte) bool {
	id, _ := schemaID(b)
	return id > 0 && id < 1<<20
}

// Framed returns the codec of Avro or Protobuf behind Confluent's framing. find may
// wait, and its error wraps ErrUnavailable if it may yet succeed.
func Framed(find func(id uint32) (*Schema, error)) Codec {
	return transcoder{open: func(b []byte) (layout, int, error) {
		id, framed := schemaID(b)
		if !framed {
			return nil, 0, ErrNotFramed
		}
		schema, err := find(id)
		switch {
		case err != nil:
			return nil, 0, err
		case schema.avro != nil:
			return schema.avro, frameSize, nil
		}
		return schema.indexed(b)
	}}
}

var errMessageIndex = fmt.Errorf("%w: its frame names a message that the schema lacks", ErrNotProtobuf)

// indexed reads which message a frame names: a count, then a position at each level of nesting.
func (s *Schema) indexed(b []byte) (layout, int, error) {
	count, size := binary.Varint(b[frameSize:])
	if size <= 0 || count < 0 || len(s.messages) == 0 {
		return nil, 0, errMessageIndex
	}
	at, message, choices := frameSize+size, s.messages[0], s.messages
	for range count {
		index, size := binary.Varint(b[at:])
		if size <= 0 || index < 0 || index >= int64(len(choices)) {
			return nil, 0, errMessageIndex
		}
		at, message, choices = at+size, choices[index], choices[index].nested
	}
	return message, at, nil
}

// Bare returns the codec of payloads that have this schema and no framing.
func (s *Schema) Bare() Codec {
	return transcoder{open: func(b []byte) (layout, int, error) {
		switch {
		case s.avro == nil && looksFramed(b): // no field has the number 0
			return nil, 0, ErrFramed
		case s.avro == nil:
			return s.messages[0], 0, nil
		// A zero is also Avro's null and its empty string, so a frame could be read as fields.
		case looksFramed(b) && (!s.avro.holds(b) || len(b) > frameSize && s.avro.holds(b[frameSize:])):
			return nil, 0, ErrFramed
		}
		return s.avro, 0, nil
	}}
}
