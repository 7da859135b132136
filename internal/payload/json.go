package payload

import (
	"bytes"
	"encoding/json"
	"strconv"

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
		s.at = frameSize
	case c.framed:
		s.fail(ErrNotFramed)
	case looksFramed(s.doc):
		s.fail(ErrFramed)
	}
	s.document(p.fields, p.masks)
}

func (s *Scanner) document(fields *node, masks *cover) {
	s.peek()
	s.value(fields, masks, 0)
	if s.peek(); s.at < len(s.doc) {
		s.fail(ErrNotJSON)
	}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) peek() byte {
	for ; s.at < len(s.doc); s.at++ {
		if c := s.doc[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// value scans the value that begins here. field and mask are its places in the
// plan, and may be nil.
func (s *Scanner) value(field *node, mask *cover, depth int) {
	if field == nil && mask == nil {
		s.descend(nil, nil, depth)
		return
	}
	replacement, beneath := mask.plan(s.upcoming())
	start := s.at
	if field != nil && field.whole {
		s.whole++
	}
	kind, plain := s.descend(field, beneath, depth)
	if s.err != nil {
		return
	}
	if field != nil {
		s.capture(field, kind, s.doc[start:s.at], plain)
	}
	switch {
	case replacement != nil:
		s.replace(replacement, kind, start)
	case beneath != nil && kind == expr.String:
		s.name = appendUnquoted(s.name[:0], s.doc[start:s.at])
		s.refuseEmbedded(s.name)
	}
}

// upcoming tells the shape of the value that begins here.
func (s *Scanner) upcoming() shape {
	switch s.peek() {
	case '{':
		return anObject
	case '[':
		return anArray
	case 'n':
		return aNull
	}
	return aScalar
}

func (s *Scanner) descend(field *node, mask *cover, depth int) (kind expr.Kind, plain bool) {
	switch s.peek() {
	case '"':
		return expr.String, s.text()
	case '{':
		s.object(field, mask, depth+1)
		return expr.Object, true
	case '[':
		s.array(field, mask, depth+1)
		return expr.Array, true
	case 't':
		s.word("true")
		return expr.True, true
	case 'f':
		s.word("false")
		return expr.False, true
	case 'n':
		s.word("null")
		return expr.Null, true
	}
	s.number()
	return expr.Number, true
}

func (s *Scanner) capture(field *node, kind expr.Kind, raw []byte, plain bool) {
	if field.whole {
		s.whole--
	}
	v := expr.Value{Kind: kind}
	switch {
	case kind == expr.Number:
		v.Text = raw
	case kind == expr.String && plain:
		v.Text = raw[1 : len(raw)-1]
	case kind == expr.String:
		from := len(s.decoded)
		s.decoded = appendUnquoted(s.decoded, raw)
		v.Text = s.decoded[from:]
	}
	for _, slot := range field.slots {
		s.fields[slot] = v
	}
}

func (s *Scanner) object(field *node, mask *cover, depth int) {
	s.objects++
	object := s.objects
	var names map[string]bool
	if s.whole > 0 {
		names = map[string]bool{}
	}
	matters := field.sieve() | mask.sieve()
	items := s.open('}', depth)
	for items.more {
		if names == nil {
			s.skipMembers(&items, matters)
		}
		start := s.at
		if s.peek() != '"' {
			s.fail(ErrNotJSON)
			return
		}
		plain := s.text()
		var memberField *node
		var memberMask *cover
		if s.err == nil && (field != nil || mask != nil || names != nil) {
			memberField, memberMask = s.match(s.doc[start:s.at], plain, field, mask, object, names)
		}
		if s.peek() != ':' {
			s.fail(ErrNotJSON)
			return
		}
		s.at++
		removed := memberMask.removes(s.upcoming())
		s.item(&items, start, memberField, memberMask, removed)
	}
}

func (s *Scanner) array(field *node, mask *cover, depth int) {
	mask = mask.element()
	items := s.open(']', depth)
	for i := 0; items.more; i++ {
		var element *node
		if field != nil {
			element = field.elements[i]
		}
		s.item(&items, s.at, element, mask, mask.removes(s.upcoming()))
	}
}

// A list is the members of an object or the elements of an array, while they are scanned.
type list struct {
	closer  byte
	depth   int
	more    bool
	kept    bool // an item so far was not removed
	lastEnd int  // where the previous item ended
}

func (s *Scanner) open(closer byte, depth int) list {
	if depth > MaxDepth {
		s.fail(ErrTooDeep)
		return list{}
	}
	s.at++
	if s.peek() == closer {
		s.at++
		return list{}
	}
	return list{closer: closer, depth: depth, more: true}
}

// item scans the value of the item that began at start, and the comma or bracket after it.
func (s *Scanner) item(l *list, start int, field *node, mask *cover, removed bool) {
	if removed {
		mask = nil
	}
	s.value(field, mask, l.depth)
	end := s.at
	next := s.peek()
	if l.more = next == ','; !l.more && next != l.closer {
		s.fail(ErrNotJSON)
		return
	}
	if s.at++; l.more {
		s.peek()
	}
	// A removed item takes one comma with it: the one before, if there is one left.
	switch {
	case !removed:
		l.kept = true
	case l.kept:
		s.cut(l.lastEnd, end)
	case l.more:
		s.cut(start, s.at)
	default:
		s.cut(start, end)
	}
	l.lastEnd = end
}

// replace masks the value that began at start and has just been scanned.
func (s *Scanner) replace(m *Mask, kind expr.Kind, start int) {
	raw := s.doc[start:s.at]
	s.cut(start, s.at)
	switch {
	case m.Kind <= Null, m.Kind != Redact && kind == expr.Null:
		s.out = append(s.out, "null"...)
	case m.Kind == Hash && kind == expr.Number:
		s.name = appendCanonical(s.name[:0], raw)
		s.out = strconv.AppendInt(s.out, s.hashNumber(s.name), 10)
	case kind == expr.String:
		s.name = appendUnquoted(s.name[:0], raw)
		s.out = appendQuoted(s.out, s.maskText(m, s.name))
	case m.Kind == Redact, kind == expr.Number:
		s.out = appendQuoted(s.out, s.maskText(m, raw))
	default:
		s.refuseMask()
	}
}
