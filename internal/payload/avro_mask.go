package payload

import (
	"encoding/binary"
	"slices"
	"strconv"
)

func (t *avroType) edit(s *Scanner, c *cover) { s.editAvro(t, c, 0) }

func (t *avroType) shape() shape {
	switch t.kind {
	case avroNull:
		return aNull
	case avroArray:
		return anArray
	case avroRecord, avroMap:
		return anObject
	}
	return aScalar
}

// isText reports whether any string is a value of t.
func (t *avroType) isText() bool { return (t.kind == avroString || t.kind == avroBytes) && !t.logical }

func (t *avroType) isNull() bool { return t.kind == avroNull }

// takes reports whether what Hash or KeepLast makes of a value of t is one too.
func (t *avroType) takes(kind MaskKind) bool {
	return t.isNull() || t.isText() || kind == Hash && (t.uuid || t.kind == avroLong && !t.logical)
}

// upcomingAvro returns the branch of the value that begins here.
func (s *Scanner) upcomingAvro(declared *avroType) *avroType {
	at := s.at
	t := s.branch(declared)
	s.at = at
	return t
}

func (s *Scanner) editAvro(declared *avroType, c *cover, depth int) {
	t := s.upcomingAvro(declared)
	m, beneath := c.plan(t.shape())
	switch {
	case m != nil:
		s.replaceAvro(declared, m, depth)
		return
	case beneath == nil:
		s.avro(declared, nil, depth)
		return
	}
	switch s.branch(declared); t.kind {
	case avroRecord:
		for i := 0; i < len(t.fields) && s.visit(depth); i++ {
			f := &t.fields[i]
			s.editAvro(f.avroType, c.field(f.name, f.aliases), depth+1)
		}
	case avroArray, avroMap:
		for more := true; more; {
			more = s.editBlock(t, c, depth+1)
		}
	case avroString:
		s.refuseEmbedded(s.avroText())
	default:
		if s.avroScalar(t); (t.kind == avroBytes || t.kind == avroFixed) && !t.decimal {
			s.refuseMask() // the field may be in there, in any encoding
		}
	}
}

// editBlock masks one block of an array or a map, and then writes its head, since its count and size may have changed.
func (s *Scanner) editBlock(t *avroType, c *cover, depth int) (more bool) {
	start := s.at
	count, size := s.block()
	if count == 0 {
		return false
	}
	s.cut(start, s.at)
	mark, kept := len(s.out), int64(0)
	for ; count > 0 && s.visit(depth); count-- {
		start, inner := s.at, c.element()
		if t.kind == avroMap {
			key := s.avroText()
			inner = c.member(key, s.fold(key))
		}
		if inner.removes(s.upcomingAvro(t.items).shape()) {
			s.avro(t.items, nil, depth)
			s.cut(start, s.at)
			continue
		}
		s.editAvro(t.items, inner, depth)
		kept++
	}
	s.cut(s.at, s.at)
	head := make([]byte, 0, 2*binary.MaxVarintLen64)
	switch {
	case kept == 0: // a count of 0 would end the list
	case size < 0:
		head = binary.AppendVarint(head, kept)
	default:
		head = binary.AppendVarint(binary.AppendVarint(head, -kept), int64(len(s.out)-mark))
	}
	s.out = slices.Insert(s.out, mark, head...)
	return s.err == nil
}

func (s *Scanner) replaceAvro(declared *avroType, m *Mask, depth int) {
	start := s.at
	if m.Kind <= Redact {
		s.avro(declared, nil, depth)
		s.cut(start, s.at)
		if m.Kind == Redact && s.choose(declared, (*avroType).isText) {
			s.writeAvroText(s.maskText(m, nil))
		} else {
			s.blankAvro(declared, depth)
		}
		return
	}
	t := s.branch(declared)
	start = s.at
	if !t.takes(m.Kind) {
		s.avro(t, nil, depth)
		s.refuseMask()
		return
	}
	n, text := s.avroScalar(t)
	switch s.cut(start, s.at); {
	case t.isNull():
	case t.kind == avroLong:
		s.name = strconv.AppendInt(s.name[:0], n, 10)
		s.out = binary.AppendVarint(s.out, s.hashNumber(s.name))
	default:
		s.writeAvroText(s.maskText(m, text))
	}
}

// choose reports whether t, or one of its branches, is suitable, and writes the index of that branch.
func (s *Scanner) choose(t *avroType, suitable func(*avroType) bool) bool {
	s.charge(len(t.branches))
	i := slices.IndexFunc(t.branches, suitable)
	if i >= 0 {
		s.out = binary.AppendVarint(s.out, int64(i))
	}
	return i >= 0 || suitable(t)
}

func (s *Scanner) writeAvroText(text []byte) {
	s.out = append(binary.AppendVarint(s.out, int64(len(text))), text...)
}

// blankAvro writes the value that says least: null where the type allows it, and otherwise its zero.
func (s *Scanner) blankAvro(t *avroType, depth int) {
	if len(s.out) > len(s.doc)+s.maxJSON {
		s.fail(ErrTooLarge)
	}
	if !s.visit(depth) || s.choose(t, (*avroType).isNull) {
		return
	}
	switch {
	case t.kind == avroUnion:
		s.out = append(s.out, 0)
		s.blankAvro(t.branches[0], depth)
	case t.kind == avroRecord:
		for i := 0; i < len(t.fields) && s.err == nil; i++ {
			s.blankAvro(t.fields[i].avroType, depth+1)
		}
	case t.kind == avroEnum:
		s.out = binary.AppendVarint(s.out, int64(t.fallback))
	case t.kind == avroFixed:
		s.out = append(s.out, make([]byte, t.size)...)
	case t.kind == avroFloat:
		s.out = append(s.out, 0, 0, 0, 0)
	case t.kind == avroDouble:
		s.out = append(s.out, 0, 0, 0, 0, 0, 0, 0, 0)
	case t.decimal:
		s.writeAvroText([]byte{0}) // Java refuses a decimal of no bytes
	case t.uuid:
		s.writeAvroText([]byte(nilUUID))
	default:
		s.out = append(s.out, 0) // false, 0, or empty
	}
}
