package payload

import (
	"bytes"
	"strconv"

	"github.com/weirproxy/weir/internal/expr"
)

// An edit puts what mask makes of doc[from:to] in its place, or nothing if mask is nil.
type edit struct {
	from, to int
	mask     *Mask
}

// maxPostponed bounds the memory of edits, of which a payload may need one for every two bytes.
const maxPostponed = 64

// postpone keeps an edit until Masked, so that a hidden row costs no copying and no hashing.
func (s *Scanner) postpone(e edit) {
	if len(s.postponed) == maxPostponed {
		s.editJSON()
	}
	s.postponed = append(s.postponed, e)
}

// remove takes out the member or element at doc[start:end] and one comma: the one before, if
// there is one left. first is where the list's first item begins, before and after.
func (s *Scanner) remove(start, end, first int) int {
	if start != first {
		comma := bytes.LastIndexByte(s.doc[:start], ',')
		start = len(bytes.TrimRight(s.doc[:comma], " \t\r\n"))
	} else if comma, c := token(s.doc, end); c == ',' {
		first, _ = token(s.doc, comma+1)
		end = first
	}
	s.postpone(edit{from: start, to: end})
	return first
}

func (s *Scanner) editJSON() {
	for _, e := range s.postponed {
		if s.cut(e.from, e.to); e.mask != nil {
			s.replace(e.mask, s.doc[e.from:e.to])
		}
	}
	s.postponed = s.postponed[:0]
}

// replace appends what a mask makes of a valid value.
func (s *Scanner) replace(m *Mask, raw []byte) {
	switch kind := kinds[raw[0]]; {
	case m.Kind == Redact:
		s.out = append(s.out, `"`+redacted+`"`...)
	case m.Kind <= Null, kind == expr.Null:
		s.out = append(s.out, "null"...)
	case m.Kind == Hash && kind == expr.Number:
		s.name = appendCanonical(s.name[:0], raw)
		s.out = strconv.AppendInt(s.out, s.hashNumber(s.name), 10)
	case kind == expr.Number:
		s.out = appendQuoted(s.out, s.maskText(m, raw))
	case kind == expr.String:
		s.name = appendUnquoted(s.name[:0], raw)
		s.out = appendQuoted(s.out, s.maskText(m, s.name))
	default:
		s.refuseMask()
	}
}
