package payload

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// A knownType is a message that stands for something else.
type knownType uint8

const (
	ordinary  knownType = iota
	wrapper             // its one scalar
	container           // its one map or list: Struct and ListValue
	dynamic             // whichever member is set: Value
	timestamp
	date
	decimal
	packedAny // a message of a type that the schema does not give
)

// knownTypes has the fields of each type too, since any schema may use these names.
var knownTypes = map[string]knownType{
	"google.protobuf.DoubleValue 1:double":      wrapper,
	"google.protobuf.FloatValue 1:float":        wrapper,
	"google.protobuf.Int64Value 1:int64":        wrapper,
	"google.protobuf.UInt64Value 1:uint64":      wrapper,
	"google.protobuf.Int32Value 1:int32":        wrapper,
	"google.protobuf.UInt32Value 1:uint32":      wrapper,
	"google.protobuf.BoolValue 1:bool":          wrapper,
	"google.protobuf.StringValue 1:string":      wrapper,
	"google.protobuf.BytesValue 1:bytes":        wrapper,
	"google.protobuf.Struct 1:map":              container,
	"google.protobuf.ListValue 1:list":          container,
	"google.protobuf.Timestamp 1:int64 2:int32": timestamp,
	"google.protobuf.Any 1:string 2:bytes":      packedAny,
	"google.type.Date 1:int32 2:int32 3:int32":  date,

	"google.protobuf.Value 1:enum 2:double 3:string 4:bool 5:message 6:message": dynamic,
	"confluent.type.Decimal 1:bytes 2:uint32 3:int32":                           decimal,
}

func recognize(d protoreflect.MessageDescriptor) knownType {
	var signature strings.Builder
	signature.WriteString(string(d.FullName()))
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		kind := f.Kind().String()
		if f.IsMap() {
			kind = "map"
		} else if f.IsList() {
			kind = "list"
		}
		fmt.Fprintf(&signature, " %d:%s", f.Number(), kind)
	}
	return knownTypes[signature.String()]
}

func (s *Scanner) renderKnown(m *protoMessage, all []occurrence, want *node, depth int) {
	nth := func(i int) occurrence { return m.fields[i].last(all) }
	switch m.known {
	case wrapper, container:
		s.only(m.fields[0], all, want, depth)
	case dynamic:
		if f := chosen(all); f != nil && f.kind != protoreflect.EnumKind {
			s.only(f, all, want, depth)
		} else {
			s.emit(want, "null")
		}
	case timestamp:
		fraction := int64(int32(nth(1).n))
		if (fraction < 0 || fraction >= 1e9) && want != anything {
			s.fail(ErrNoMeaning)
		}
		s.renderTime(nanos, int64(nth(0).n), fraction)
	case date:
		s.renderDate(want, int32(nth(0).n), int32(nth(1).n), int32(nth(2).n))
	case decimal:
		s.renderDecimal(nth(0).data, int(int32(nth(2).n)))
	}
}

// renderDate keeps the zeros that stand for a part that is not given.
func (s *Scanner) renderDate(want *node, year, month, day int32) {
	if (uint32(year) > 9999 || uint32(month) > uint32(time.December) || uint32(day) > 31) && want != anything {
		s.fail(ErrNoMeaning)
	}
	s.json = fmt.Appendf(s.json, `"%04d-%02d-%02d"`, year, month, day)
}

// chosen returns the member that a Value has, or nil.
func chosen(all []occurrence) *protoField {
	for i := len(all) - 1; i >= 0; i-- {
		if all[i].field != nil {
			return all[i].field
		}
	}
	return nil
}
