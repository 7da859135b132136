package payload

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// An occurrence is one tag and its value. A field may have any number of them:
// a list's add up, a message's are merged, and of any other the last counts.
type occurrence struct {
	field *protoField // nil if the schema lacks it
	raw   []byte      // tag and value
	data  []byte      // of a string, a message or a packed list
	n     uint64      // of any other
	wire  protowire.Type
	spent bool // a later member of its oneof cancels it, or it has been merged already
}

type protoScratch struct {
	stack   []occurrence // of each message that is open
	winners []*protoField
}

// next reads the occurrence that b begins with.
func (m *protoMessage) next(b []byte) (o occurrence, ok bool) {
	number, wire, tagSize := protowire.ConsumeTag(b)
	if tagSize < 0 || !number.IsValid() {
		return o, false
	}
	size := o.read(number, wire, b[tagSize:])
	if size < 0 {
		return o, false
	}
	o.field, o.raw = m.byNumber[number], b[:tagSize+size]
	return o, true
}

// read returns the size of the value, which is negative if it is malformed.
func (o *occurrence) read(number protowire.Number, wire protowire.Type, b []byte) (size int) {
	switch o.wire = wire; wire {
	case protowire.VarintType:
		o.n, size = protowire.ConsumeVarint(b)
	case protowire.Fixed32Type:
		var n uint32
		n, size = protowire.ConsumeFixed32(b)
		o.n = uint64(n)
	case protowire.Fixed64Type:
		o.n, size = protowire.ConsumeFixed64(b)
	case protowire.BytesType:
		o.data, size = protowire.ConsumeBytes(b)
	case protowire.StartGroupType:
		o.data, size = protowire.ConsumeGroup(number, b)
	default:
		return -1
	}
	return size
}

func (o *occurrence) packed() bool {
	f := o.field
	return f.isList && o.wire == protowire.BytesType && f.message == nil && f.wire != protowire.BytesType
}

// elements visits the values of an occurrence, which are many if it is packed.
func (o *occurrence) elements(visit func(occurrence) bool) (ok bool) {
	if !o.packed() {
		return visit(*o)
	}
	for b := o.data; len(b) > 0; {
		element := occurrence{field: o.field}
		size := element.read(o.field.number, o.field.wire, b)
		if size < 0 || !visit(element) {
			return false
		}
		b = b[size:]
	}
	return true
}

// checkProto checks a whole message, so that nothing after it need.
func (s *Scanner) checkProto(m *protoMessage, b []byte, depth int) {
	for len(b) > 0 && s.visit(depth) {
		o, ok := m.next(b)
		switch f := o.field; {
		case f == nil:
		case o.packed():
			ok = o.elements(func(occurrence) bool { return true })
		case o.wire != f.wire: // libraries keep it as an unknown field, which no mask would find
			ok = false
		case f.message != nil:
			s.checkProto(f.message, o.data, depth+1)
		case f.mustBeUTF8:
			ok = utf8.Valid(o.data)
		}
		if !ok {
			s.fail(ErrNotProtobuf)
		}
		b = b[len(o.raw):]
	}
}

// gather lists the occurrences in all the parts of one message. release gives their room back.
func (s *Scanner) gather(m *protoMessage, parts []occurrence) []occurrence {
	base := len(s.proto.stack)
	for i := range parts {
		for b := parts[i].data; len(b) > 0; {
			o, _ := m.next(b)
			s.proto.stack, b = append(s.proto.stack, o), b[len(o.raw):]
		}
	}
	all := s.proto.stack[base:]
	s.charge(len(m.fields))
	if m.oneofs > 0 {
		s.settleOneofs(m, all)
	}
	return all
}

func (s *Scanner) release(gathered []occurrence) {
	s.proto.stack = s.proto.stack[:len(s.proto.stack)-len(gathered)]
}

// settleOneofs marks all that came before the last change of member.
func (s *Scanner) settleOneofs(m *protoMessage, all []occurrence) {
	s.proto.winners = append(s.proto.winners[:0], make([]*protoField, m.oneofs+1)...)
	disputed := false // some libraries set a number outside a closed enum aside, and it then cancels nothing
	for i := len(all) - 1; i >= 0; i-- {
		f := all[i].field
		if f == nil || f.oneof == 0 {
			continue
		}
		switch winner := &s.proto.winners[f.oneof]; *winner {
		case nil, f:
			*winner, disputed = f, disputed || f.closedEnum && f.symbols[int32(all[i].n)] == nil
		default:
			if *winner, all[i].spent = noField, true; disputed {
				s.fail(errClosedOneof)
			}
		}
	}
}

var noField = new(protoField)

// partsOf gathers the occurrences of one field from among a message's, and marks them there as spent.
func (s *Scanner) partsOf(f *protoField, all []occurrence) []occurrence {
	base := len(s.proto.stack)
	for i := range all {
		if all[i].field == f && !all[i].spent {
			s.proto.stack, all[i].spent = append(s.proto.stack, all[i]), true
		}
	}
	s.charge(len(all))
	return s.proto.stack[base:]
}

// last returns the value that counts among the occurrences of a scalar.
func (f *protoField) last(all []occurrence) occurrence {
	for i := len(all) - 1; i >= 0; i-- {
		if all[i].field == f && !all[i].spent {
			return all[i]
		}
	}
	return f.absent
}
