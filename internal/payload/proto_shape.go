package payload

import "google.golang.org/protobuf/reflect/protoreflect"

// This file says what masks see in a field, and what the field can hold.

func (f *protoField) shape() shape {
	switch {
	case f.isList:
		return anArray
	case f.isMap:
		return anObject
	case f.message == nil:
		return aScalar
	case f.message.known == container:
		return f.message.fields[0].shape()
	}
	return anObject
}

// singleShape is the shape of one value, even if its field is a list.
func (s *Scanner) singleShape(parts []occurrence) shape {
	if m := parts[0].field.message; m != nil {
		return s.messageShape(m, parts)
	}
	return aScalar
}

func (s *Scanner) messageShape(m *protoMessage, parts []occurrence) shape {
	switch m.known {
	case container:
		return m.fields[0].shape()
	case dynamic:
		all := s.gather(m, parts)
		defer s.release(all)
		return dynamicShape(all)
	}
	return anObject
}

func dynamicShape(all []occurrence) shape {
	if f := chosen(all); f != nil && f.kind != protoreflect.EnumKind {
		return f.shape()
	}
	return aNull
}

func (f *protoField) isText() bool {
	return f.kind == protoreflect.StringKind || f.kind == protoreflect.BytesKind || f.message != nil && f.message.text() != nil
}

// text returns the field in which a message that can stand for a string keeps it, or nil.
func (m *protoMessage) text() *protoField {
	switch {
	case m.known == wrapper && m.fields[0].isText():
		return m.fields[0]
	case m.known == dynamic:
		return m.fields[2]
	}
	return nil
}

// takes reports whether what Hash or KeepLast makes of a scalar fits its field.
func (f *protoField) takes(kind MaskKind) bool {
	switch f.kind {
	case protoreflect.Int64Kind, protoreflect.Uint64Kind, protoreflect.Sint64Kind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return kind == Hash
	}
	return f.isText()
}
