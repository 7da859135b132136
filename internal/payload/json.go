package payload

import (
	"bytes"
	"encoding/json"

	"github.com/weirproxy/weir/internal/expr"
)

// jsonCodec reads and masks in one pass, which allocates nothing.
type jsonCodec struct{ framed bool }

func (c jsonCodec) Plan(spec Spec) (*Plan, error) { return newPlan(c, spec) }

func (c jsonCodec) Check(b []byte, paths []expr.Path) error { return check(c, b, paths) }

func (c jsonCodec) Decode(b []byte) (any, error) {
	if err := c.Check(b, nil); err != nil {
		return nil, err
	}
	if c.framed {
		b = b[frameSize:]
	}
	return decodeJSON(b)
}

func decodeJSON(b []byte) (v any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(b))
	decoder.UseNumber()
	if decoder.Decode(&v) != nil {
		return nil, ErrNotJSON // the decoder's own error quotes the payload
	}
	return v, nil
}

func (c jsonCodec) scan(s *Scanner, p *Plan) {
	switch _, framed := schemaID(s.doc); {
	case framed && c.framed:
		s.document(frameSize, p.fields, p.masks)
	case c.framed:
		s.fail(ErrNotFramed)
	case looksFramed(s.doc):
		s.fail(ErrFramed)
	default:
		s.document(0, p.fields, p.masks)
	}
}

// The methods below take the position at which to begin and return the one at which they
// end, which keeps it in a register. After an error that is the end of the document.

func (s *Scanner) document(at int, fields *node, masks *cover) {
	start, _ := token(s.doc, at)
	end, removed := s.planned(start, fields, masks, 0)
	if removed {
		s.postpone(edit{from: start, to: end, mask: removal})
	}
	if at, _ = token(s.doc, end); at < len(s.doc) {
		s.fail(ErrNotJSON)
	}
}

func (s *Scanner) refuse(err error) (end int) {
	s.fail(err)
	return len(s.doc)
}

// kinds tells a valid value's kind from its first byte.
var kinds = [256]expr.Kind{
	'"': expr.String, '{': expr.Object, '[': expr.Array, 't': expr.True, 'f': expr.False, 'n': expr.Null, '-': expr.Number,
	'0': expr.Number, expr.Number, expr.Number, expr.Number, expr.Number, expr.Number, expr.Number, expr.Number, expr.Number, expr.Number,
}

var shapes = [expr.Object + 1]shape{expr.Null: aNull, expr.Array: anArray, expr.Object: anObject}

// planned scans a value that has a place in the plan: field, mask or both. If the value is
// to be removed, that is left to the caller.
func (s *Scanner) planned(start int, field *node, mask *cover, depth int) (end int, removed bool) {
	kind := kinds[byteAt(s.doc, start)]
	replacement, beneath := mask.plan(shapes[kind])
	if field != nil && field.whole {
		s.whole++
	}
	end, plain := s.value(start, field, beneath, depth)
	if s.err != nil {
		return len(s.doc), false
	}
	if field != nil {
		s.capture(field, kind, s.doc[start:end], plain)
	}
	switch {
	case replacement != nil && replacement.Kind == Remove:
		return end, true
	case replacement != nil:
		s.postpone(edit{from: start, to: end, mask: replacement})
	case beneath != nil && kind == expr.String:
		s.name = appendUnquoted(s.name[:0], s.doc[start:end])
		s.refuseEmbedded(s.name)
	}
	return end, false
}

// value scans any value. field and mask, which may be nil, are for what is inside it.
func (s *Scanner) value(at int, field *node, mask *cover, depth int) (end int, plain bool) {
	switch byteAt(s.doc, at) {
	case '"':
		return s.text(at + 1)
	case '{':
		return s.object(at, field, mask, depth+1), true
	case '[':
		return s.array(at, field, mask, depth+1), true
	case 't':
		return s.word(at, "true"), true
	case 'f':
		return s.word(at, "false"), true
	case 'n':
		return s.word(at, "null"), true
	}
	return s.number(at), true
}

func (s *Scanner) capture(field *node, kind expr.Kind, raw []byte, plain bool) {
	if field.whole {
		s.whole--
	}
	var text []byte
	switch {
	case kind == expr.Number:
		text = raw
	case kind == expr.String && plain:
		text = raw[1 : len(raw)-1]
	case kind == expr.String:
		from := len(s.decoded)
		s.decoded = appendUnquoted(s.decoded, raw)
		text = s.decoded[from:]
	}
	for _, slot := range field.slots {
		s.fields[slot] = expr.Value{Kind: kind, Text: text}
	}
}

// An openObject is what the members that matter need to know of their object.
type openObject struct {
	field *node
	mask  *cover
	id    uint64
	depth int
	first int             // where the first member that is not removed may begin
	names map[string]bool // all so far, if every name matters
}

// object is where a scan spends its time. It makes no call for a member whose name does not
// matter and whose value is a plain string.
func (s *Scanner) object(at int, field *node, mask *cover, depth int) (end int) {
	if depth > MaxDepth {
		return s.refuse(ErrTooDeep)
	}
	doc := s.doc
	at, c := token(doc, at+1)
	if c == '}' {
		return at + 1
	}
	s.objects++
	var o openObject
	o.field, o.mask, o.id, o.depth, o.first = field, mask, s.objects, depth, at
	matters := field.sieve() | mask.sieve()
	if s.whole > 0 {
		matters = everyName
	}
	for c == '"' {
		start := at
		if at = skipPlainWords(doc, at+1); !pairAt(doc, at, '"', ':') || matters.mayHold(at-start-1, doc[start+1]) {
			at = s.member(&o, start, at)
		} else if at, c = token(doc, at+2); kinds[c] == expr.Number {
			at = s.number(at)
		} else if c != '"' {
			at, _ = s.value(at, nil, nil, o.depth)
		} else if at = skipPlainWords(doc, at+1); byteAt(doc, at) == '"' {
			at++
		} else {
			at, _ = s.text(at)
		}
		if pairAt(doc, at, ',', '"') {
			at, c = at+1, '"'
		} else if at, c = token(doc, at); c == ',' {
			at, c = token(doc, at+1)
		} else if c == '}' {
			return at + 1
		} else {
			break
		}
	}
	return s.refuse(ErrNotJSON)
}

// member scans a member that may matter. Its name begins at start, and is plain up to at.
func (s *Scanner) member(o *openObject, start, at int) (end int) {
	doc, plain := s.doc, true
	if byteAt(doc, at) == '"' {
		at++
	} else if at, plain = s.text(at); s.err != nil {
		return len(doc)
	}
	field, mask := s.match(o, doc[start:at], plain)
	at, c := token(doc, at)
	if c != ':' || s.err != nil {
		return s.refuse(ErrNotJSON)
	}
	at, _ = token(doc, at+1)
	end, removed := s.planned(at, field, mask, o.depth)
	if removed {
		o.first = s.remove(start, end, o.first)
	}
	return end
}

func (s *Scanner) array(at int, field *node, mask *cover, depth int) (end int) {
	if depth > MaxDepth {
		return s.refuse(ErrTooDeep)
	}
	doc := s.doc
	at, c := token(doc, at+1)
	if c == ']' {
		return at + 1
	}
	mask = mask.element()
	for i, first := 0, at; ; i++ {
		var element *node
		if field != nil {
			element = field.elements[i]
		}
		removed := false
		if element == nil && mask == nil {
			end, _ = s.value(at, nil, nil, depth)
		} else if end, removed = s.planned(at, element, mask, depth); removed {
			first = s.remove(at, end, first)
		}
		if at, c = token(doc, end); c == ']' {
			return at + 1
		} else if c != ',' {
			return s.refuse(ErrNotJSON)
		}
		at, _ = token(doc, at+1)
	}
}
