package payload

import (
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"
)

func (t *avroType) render(s *Scanner, want *node) {
	// Avro has no tags, so bytes left over are the one sign of a wrong schema.
	if s.avro(t, want, 0); s.at != len(s.doc) {
		s.fail(ErrNotAvro)
	}
}

// holds reports whether b is exactly one value of t.
func (t *avroType) holds(b []byte) bool {
	s := Scanner{doc: b}
	s.rewind()
	t.render(&s, nil)
	return s.err == nil
}

// avro reads one value, and renders what is wanted of it.
func (s *Scanner) avro(t *avroType, want *node, depth int) {
	if t = s.branch(t); !s.visit(depth) {
		return
	}
	switch t.kind {
	case avroRecord:
		s.emit(want, "{")
		for i := 0; i < len(t.fields) && s.err == nil; i++ {
			f := &t.fields[i]
			s.checkAliases(want, t.names, f.name, f.aliases)
			s.avro(f.avroType, s.key(want, f.name), depth+1)
		}
		s.emit(want, "}")
	case avroArray:
		s.emit(want, "[")
		i := 0
		s.blocks(func() {
			s.avro(t.items, s.index(want, i), depth+1)
			i++
		})
		s.emit(want, "]")
	case avroMap:
		s.emit(want, "{")
		s.blocks(func() {
			key := s.avroText()
			s.avro(t.items, s.key(want, name{key, s.fold(key)}), depth+1)
		})
		s.emit(want, "}")
	default:
		if n, b := s.avroScalar(t); want != nil && s.err == nil {
			s.renderAvro(t, want, n, b)
		}
	}
}

// branch reads which type of a union the value has. Any other type is its own branch.
func (s *Scanner) branch(t *avroType) *avroType {
	if t.kind != avroUnion {
		return t
	}
	return t.branches[s.below(len(t.branches))]
}

// avroScalar reads a value that is a number or some bytes.
func (s *Scanner) avroScalar(t *avroType) (n int64, b []byte) {
	switch t.kind {
	case avroBoolean:
		if b = s.take(1); s.err == nil && b[0] > 1 {
			s.fail(ErrNotAvro)
		}
	case avroInt:
		if n = s.long(); n != int64(int32(n)) {
			s.fail(ErrNotAvro)
		}
	case avroLong:
		n = s.long()
	case avroEnum:
		b = t.symbols[s.below(len(t.symbols))]
	case avroFloat:
		b = s.take(4)
	case avroDouble:
		b = s.take(8)
	case avroFixed:
		b = s.take(int64(t.size))
	case avroBytes:
		b = s.take(s.long())
	case avroString:
		b = s.avroText()
	}
	return n, b
}

func (s *Scanner) renderAvro(t *avroType, want *node, n int64, b []byte) {
	switch {
	case t.decimal:
		s.renderDecimal(b, t.scale)
	case t.clock != nil:
		s.renderCount(t.clock, n)
	case t.kind == avroNull:
		s.emit(want, "null")
	case t.kind == avroBoolean:
		s.renderBool(want, b[0] == 1)
	case t.kind == avroInt, t.kind == avroLong:
		s.json = strconv.AppendInt(s.json, n, 10)
	case t.kind == avroFloat:
		s.renderFloat(want, float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
	case t.kind == avroDouble:
		s.renderFloat(want, math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
	case t.kind == avroString, t.kind == avroEnum:
		s.json = appendQuoted(s.json, b)
	default:
		s.renderBytes(b)
	}
}

// blocks calls item for each element of an array, or entry of a map.
func (s *Scanner) blocks(item func()) {
	for count, size := s.block(); count > 0; count, size = s.block() {
		start := s.at
		for ; count > 0 && s.err == nil; count-- {
			item()
		}
		// A reader that skips the block by its size must land where one that reads it does.
		if size >= 0 && int64(s.at-start) != size {
			s.fail(ErrNotAvro)
		}
	}
}

// block reads the head of a block. size is -1 if the writer gave none.
func (s *Scanner) block() (count, size int64) {
	if count = s.long(); count >= 0 {
		return count, -1
	}
	if size = s.long(); size < 0 || count == math.MinInt64 {
		s.fail(ErrNotAvro)
	}
	return -count, size
}

func (s *Scanner) long() int64 {
	n, size := binary.Varint(s.doc[s.at:])
	if size <= 0 {
		s.fail(ErrNotAvro)
		return 0
	}
	s.at += size
	return n
}

// below reads an index into something of that length.
func (s *Scanner) below(length int) int {
	n := s.long()
	if n < 0 || n >= int64(length) {
		s.fail(ErrNotAvro)
		return 0
	}
	return int(n)
}

func (s *Scanner) take(n int64) []byte {
	if n < 0 || n > int64(len(s.doc)-s.at) {
		s.fail(ErrNotAvro)
		return nil
	}
	s.at += int(n)
	return s.doc[s.at-int(n) : s.at]
}

func (s *Scanner) avroText() []byte {
	text := s.take(s.long())
	if !utf8.Valid(text) {
		s.fail(ErrNotAvro)
	}
	return text
}
