package payload

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A message is masked by writing it anew, in its own order: what no mask touches is copied.
func (m *protoMessage) edit(s *Scanner, c *cover) {
	body := []occurrence{{data: s.doc[s.at:]}}
	s.cut(s.at, len(s.doc))
	if mask, _ := c.plan(s.messageShape(m, body)); mask != nil {
		s.replaceMessage(m, body, mask, 0)
	} else {
		s.editMessage(m, body, c, 0)
	}
}

// editMessage writes the inside of the message that is all of parts.
func (s *Scanner) editMessage(m *protoMessage, parts []occurrence, c *cover, depth int) {
	if m.known == packedAny && c.masked {
		s.refuseMask() // the field may be in there
	}
	all := s.gather(m, parts)
	defer s.release(all)
	for i := 0; i < len(all) && s.visit(depth); i++ {
		switch f := all[i].field; {
		case all[i].spent: // without the member that cancelled it, it would count again
		case f == nil && c.mayCoverUnknown(m):
		case f == nil:
			s.out = append(s.out, all[i].raw...)
		case m.known == dynamic && f.kind == protoreflect.EnumKind: // null
			s.out = append(s.out, all[i].raw...)
		case m.known == container || m.known == dynamic:
			s.editField(all[i:], c, false, depth+1)
		default:
			s.editField(all[i:], c.field(f.name, f.aliases), f.required, depth+1)
		}
	}
	if c.masked && m.known == ordinary {
		s.maskDefaults(m, all, c, depth)
	}
}

// maskDefaults masks the values that a writer left out, and that readers see all the same.
func (s *Scanner) maskDefaults(m *protoMessage, all []occurrence, c *cover, depth int) {
	for _, f := range m.fields {
		if !f.hasDefault || f.isList || !f.takes(Hash) {
			continue
		}
		inner := c.field(f.name, f.aliases)
		if mask, _ := inner.plan(aScalar); mask == nil || !f.takes(mask.Kind) || !s.visit(depth) {
			continue
		}
		s.charge(len(all))
		if o := f.last(all); o.field == nil {
			o.field = f
			s.editSingle([]occurrence{o}, inner, false, depth)
		}
	}
}

// editField masks the first occurrence of rest. If it is needed, a mask leaves a blank and not a gap.
func (s *Scanner) editField(rest []occurrence, c *cover, needed bool, depth int) {
	o, f := rest[0], rest[0].field
	if !f.isList && !f.isMap {
		if f.message == nil || c == nil {
			s.editSingle(rest[:1], c, needed, depth)
			return
		}
		parts := s.partsOf(f, rest)
		s.editSingle(parts, c, needed, depth)
		s.release(parts)
		return
	}
	switch mask, beneath := c.plan(f.shape()); {
	case mask != nil:
		if mask.Kind > Redact {
			s.refuseMask()
		}
	case beneath == nil:
		s.out = append(s.out, o.raw...)
	case f.isMap:
		s.editEntry(rest[:1], c, depth)
	case c.element().removes(s.singleShape(rest[:1])):
	case o.packed():
		s.editPacked(o, c.element())
	default:
		s.editSingle(rest[:1], c.element(), true, depth)
	}
}

func (s *Scanner) editPacked(o occurrence, c *cover) {
	mask, _ := c.plan(aScalar)
	if mask == nil {
		s.out = append(s.out, o.raw...)
		return
	}
	mark := s.openField(o.field.number, protowire.BytesType)
	o.elements(func(element occurrence) bool {
		s.replaceScalar(element, mask)
		return true
	})
	s.closeField(o.field.number, protowire.BytesType, mark)
}

func (s *Scanner) editEntry(part []occurrence, c *cover, depth int) {
	f := part[0].field
	entry := s.gather(f.message, part)
	defer s.release(entry)
	key, valueField := s.entryKey(f, entry), f.message.byNumber[2]
	inner := c.member(key.exact, key.folded)
	value := s.partsOf(valueField, entry)
	defer s.release(value)
	if len(value) == 0 { // a writer may leave out a value that is the default
		value = []occurrence{{field: valueField}}
	}
	shape := s.singleShape(value)
	switch mask, beneath := inner.plan(shape); {
	case mask == nil && beneath == nil && !c.closed:
		s.out = append(s.out, part[0].raw...)
	case !inner.removes(shape):
		mark := s.openField(f.number, f.wire)
		s.out = append(s.out, f.message.byNumber[1].last(entry).raw...)
		s.editSingle(value, inner, true, depth+1)
		s.closeField(f.number, f.wire, mark)
	}
}

// editSingle masks one value: the parts of a message, or the last of a scalar.
func (s *Scanner) editSingle(parts []occurrence, c *cover, needed bool, depth int) {
	o := parts[len(parts)-1]
	f := o.field
	mask, beneath := c.plan(s.singleShape(parts))
	if mask == nil && (beneath == nil || f.message == nil) {
		if beneath != nil && f.kind == protoreflect.BytesKind {
			s.refuseMask() // the field may be in there, in any encoding
		} else if beneath != nil {
			s.refuseEmbedded(o.data)
		}
		for i := range parts {
			s.out = append(s.out, parts[i].raw...)
		}
		return
	}
	if mask != nil && !needed && (mask.Kind <= Null || mask.Kind == Redact && !f.isText()) {
		return
	}
	mark := s.openField(f.number, f.wire)
	switch {
	case f.message == nil:
		s.replaceScalar(o, mask)
	case mask != nil:
		s.replaceMessage(f.message, parts, mask, depth)
	default:
		s.editMessage(f.message, parts, beneath, depth)
	}
	s.closeField(f.number, f.wire, mark)
}

// replaceMessage writes the inside of a message that a mask covers whole.
func (s *Scanner) replaceMessage(m *protoMessage, parts []occurrence, mask *Mask, depth int) {
	f := m.text()
	if mask.Kind < Redact || mask.Kind == Redact && f == nil {
		s.blankMessage(m, depth)
		return
	}
	all := s.gather(m, parts)
	defer s.release(all)
	switch {
	case mask.Kind == Redact:
	case m.known == wrapper:
		f = m.fields[0]
	case m.known == dynamic && dynamicShape(all) == aNull:
		s.blankMessage(m, depth)
		return
	case m.known != dynamic || chosen(all) != f:
		s.refuseMask()
		return
	}
	o := f.last(all)
	o.field = f
	mark := s.openField(f.number, f.wire)
	s.replaceScalar(o, mask)
	s.closeField(f.number, f.wire, mark)
}

// blankMessage writes the least that readers accept: the fields that are required.
func (s *Scanner) blankMessage(m *protoMessage, depth int) {
	s.charge(len(m.fields))
	for i, f := range m.fields {
		needed := f.required || m.known == dynamic && i == 0 || m.known == decimal && i == 0
		if !needed || !s.visit(depth) {
			continue
		}
		mark := s.openField(f.number, f.wire)
		switch {
		case f.message != nil:
			s.blankMessage(f.message, depth+1)
		case m.known == decimal:
			s.out = append(s.out, 0) // Java refuses a decimal of no bytes
		default:
			s.replaceScalar(occurrence{field: f}, removal)
		}
		s.closeField(f.number, f.wire, mark)
	}
}

// replaceScalar writes a masked value, with no tag or length.
func (s *Scanner) replaceScalar(o occurrence, mask *Mask) {
	f, n := o.field, uint64(0)
	switch {
	case f.isText():
		s.out = append(s.out, s.maskText(mask, o.data)...)
		return
	case mask.Kind <= Redact && f.closedEnum:
		n = f.absent.n
	case mask.Kind <= Redact:
	case f.takes(mask.Kind):
		s.name = appendInteger(s.name[:0], f.kind, o.n)
		n = encodeInteger(f.kind, s.hashNumber(s.name))
	default:
		s.refuseMask()
	}
	switch f.wire {
	case protowire.Fixed32Type:
		s.out = protowire.AppendFixed32(s.out, uint32(n))
	case protowire.Fixed64Type:
		s.out = protowire.AppendFixed64(s.out, n)
	default:
		s.out = protowire.AppendVarint(s.out, n)
	}
}

func (s *Scanner) openField(number protowire.Number, wire protowire.Type) (mark int) {
	s.out = protowire.AppendTag(s.out, number, wire)
	return len(s.out)
}

func (s *Scanner) closeField(number protowire.Number, wire protowire.Type, mark int) {
	switch wire {
	case protowire.BytesType:
		var length [10]byte
		s.out = slices.Insert(s.out, mark, protowire.AppendVarint(length[:0], uint64(len(s.out)-mark))...)
	case protowire.StartGroupType:
		s.out = protowire.AppendTag(s.out, number, protowire.EndGroupType)
	}
}
