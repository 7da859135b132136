package payload

import (
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func (m *protoMessage) render(s *Scanner, want *node) {
	body := s.doc[s.at:]
	if s.checkProto(m, body, 0); want != nil && s.err == nil {
		s.message(m, []occurrence{{data: body}}, want, 0)
	}
}

// message renders the message that is all of parts, merged.
func (s *Scanner) message(m *protoMessage, parts []occurrence, want *node, depth int) {
	all := s.gather(m, parts)
	defer s.release(all)
	if m.known != ordinary && m.known != packedAny {
		s.renderKnown(m, all, want, depth)
		return
	}
	s.checkUnknownFields(want, m, all)
	s.emit(want, "{")
	for _, f := range m.fields {
		s.checkAliases(want, m.names, f.name, f.aliases)
		if want.inside(f.name.folded) == nil || !s.visit(depth) {
			continue
		}
		own := s.partsOf(f, all)
		if len(own) > 0 || f.hasDefault || f.isList || f.isMap {
			s.field(f, own, s.key(want, f.name), depth+1)
		}
		s.release(own)
	}
	s.emit(want, "}")
}

func (s *Scanner) field(f *protoField, own []occurrence, want *node, depth int) {
	switch {
	case f.isMap:
		s.emit(want, "{")
		for i := 0; i < len(own) && s.visit(depth); i++ {
			entry := s.gather(f.message, own[i:i+1])
			if inner := s.key(want, s.entryKey(f, entry)); inner != nil {
				s.only(f.message.byNumber[2], entry, inner, depth+1)
			}
			s.release(entry)
		}
		s.emit(want, "}")
	case f.isList:
		s.emit(want, "[")
		count := 0
		for i := range own {
			own[i].elements(func(element occurrence) bool {
				if inner := s.index(want, count); inner != nil {
					s.single(f, []occurrence{element}, inner, depth+1)
				}
				count++
				return s.visit(depth)
			})
		}
		s.emit(want, "]")
	default:
		s.single(f, own, want, depth)
	}
}

// only renders one field of a message in the place of the whole.
func (s *Scanner) only(f *protoField, all []occurrence, want *node, depth int) {
	own := s.partsOf(f, all)
	s.field(f, own, want, depth)
	s.release(own)
}

// entryKey returns the key of a map's entry as text, in working space.
func (s *Scanner) entryKey(f *protoField, entry []occurrence) name {
	keyField := f.message.byNumber[1]
	o := keyField.last(entry)
	if keyField.kind != protoreflect.StringKind {
		s.name = appendInteger(s.name[:0], keyField.kind, o.n)
		o.data = s.name
	}
	return name{o.data, s.fold(o.data)}
}

func (s *Scanner) single(f *protoField, own []occurrence, want *node, depth int) {
	if f.message != nil {
		s.message(f.message, own, want, depth)
		return
	}
	switch o := f.last(own); f.kind {
	case protoreflect.StringKind:
		if !f.mustBeUTF8 && !utf8.Valid(o.data) {
			s.fail(ErrNotProtobuf)
		}
		s.json = appendQuoted(s.json, o.data)
	case protoreflect.BytesKind:
		s.renderBytes(o.data)
	case protoreflect.FloatKind:
		s.renderFloat(want, float64(math.Float32frombits(uint32(o.n))), 32)
	case protoreflect.DoubleKind:
		s.renderFloat(want, math.Float64frombits(o.n), 64)
	case protoreflect.EnumKind:
		s.renderEnum(f, int32(o.n), want)
	default:
		s.json = appendInteger(s.json, f.kind, o.n)
	}
}

func (s *Scanner) renderEnum(f *protoField, n int32, want *node) {
	switch symbol := f.symbols[n]; {
	case symbol != nil:
		s.json = appendQuoted(s.json, symbol)
	case f.closedEnum && want != anything: // some libraries keep the number, and others the value before it
		s.fail(ErrNoMeaning)
	default:
		s.json = strconv.AppendInt(s.json, int64(n), 10)
	}
}

// appendInteger spells an integer or a bool, dropping the high bits that its kind lacks, as libraries do.
func appendInteger(dst []byte, kind protoreflect.Kind, n uint64) []byte {
	switch kind {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, n != 0)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return strconv.AppendInt(dst, int64(int32(n)), 10)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return strconv.AppendInt(dst, int64(n), 10)
	case protoreflect.Sint32Kind:
		return strconv.AppendInt(dst, protowire.DecodeZigZag(n&math.MaxUint32), 10)
	case protoreflect.Sint64Kind:
		return strconv.AppendInt(dst, protowire.DecodeZigZag(n), 10)
	case protoreflect.Uint32Kind:
		n &= math.MaxUint32
	}
	return strconv.AppendUint(dst, n, 10)
}
