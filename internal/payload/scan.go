package payload

import (
	"slices"

	"github.com/weirproxy/weir/internal/expr"
)

// A Scanner holds the outcome of one Scan, until the next. Its zero value is ready.
type Scanner struct {
	doc []byte
	at  int
	err error

	fields  []expr.Value
	decoded []byte // the strings among fields that had escapes
	name    []byte // working space for one name or string
	folded  []byte

	objects uint64   // how many objects have begun, in all scans
	seenIn  []uint64 // by node: the object in which its name last appeared
	whole   int      // how many enclosing fields care about every name

	out     []byte // the masked form of doc[:copied]
	copied  int
	maskErr error
}

// Scan checks that value is JSON, and leaves its fields and its masked form in s.
func (p *Plan) Scan(s *Scanner, value []byte) error {
	s.doc, s.at, s.err, s.whole = value, 0, nil, 0
	s.out, s.copied, s.maskErr, s.decoded = s.out[:0], 0, nil, s.decoded[:0]
	s.fields = slices.Grow(s.fields[:0], p.slots)[:p.slots]
	clear(s.fields)
	s.seenIn = slices.Grow(s.seenIn[:0], p.nodes)[:p.nodes] // what it holds is from earlier objects

	s.peek()
	s.value(p.fields, p.masks, 0)
	if s.peek(); s.at < len(value) {
		s.fail(ErrNotJSON)
	}
	return s.err
}

// Field returns the value at the plan's field of that index.
func (s *Scanner) Field(index int) expr.Value { return s.fields[index] }

// fail keeps the first error and skips to the end, where every loop stops.
func (s *Scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.at = len(s.doc)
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
func (s *Scanner) value(field, mask *node, depth int) {
	if field == nil && mask == nil {
		s.descend(nil, nil, depth)
		return
	}
	start, isArray := s.at, s.peek() == '['
	replacement, beneath := mask.plan(isArray)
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
		s.refuseEmbedded(s.doc[start:s.at])
	}
}

func (s *Scanner) descend(field, mask *node, depth int) (kind expr.Kind, plain bool) {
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

func (s *Scanner) object(field, mask *node, depth int) {
	s.objects++
	object := s.objects
	var names map[string]bool
	if s.whole > 0 {
		names = map[string]bool{}
	}
	items := s.open('}', depth)
	for items.more {
		start := s.at
		if s.peek() != '"' {
			s.fail(ErrNotJSON)
			return
		}
		plain := s.text()
		var memberField, memberMask *node
		if s.err == nil && (field != nil || mask != nil || names != nil) {
			memberField, memberMask = s.match(s.doc[start:s.at], plain, field, mask, object, names)
		}
		if s.peek() != ':' {
			s.fail(ErrNotJSON)
			return
		}
		s.at++
		removed := memberMask.removes(s.peek() == '[')
		s.item(&items, start, memberField, memberMask, removed)
	}
}

func (s *Scanner) array(field, mask *node, depth int) {
	// A mask's path passes through arrays: it goes on in every element.
	if mask != nil && mask.each != nil {
		mask = mask.each
	}
	items := s.open(']', depth)
	for i := 0; items.more; i++ {
		var element *node
		if field != nil {
			element = field.elements[i]
		}
		s.item(&items, s.at, element, mask, mask.removes(s.peek() == '['))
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
func (s *Scanner) item(l *list, start int, field, mask *node, removed bool) {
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

// match finds a member's places in the plan, and refuses a name that makes them ambiguous.
func (s *Scanner) match(quoted []byte, plain bool, field, mask *node, object uint64, names map[string]bool) (memberField, memberMask *node) {
	name := quoted[1 : len(quoted)-1]
	folded := name
	if !plain || names != nil {
		s.name = appendUnquoted(s.name[:0], quoted)
		s.folded = appendFolded(s.folded[:0], s.name)
		name, folded = s.name, s.folded
	}
	if names != nil {
		if names[string(folded)] {
			s.fail(ErrAmbiguous)
		}
		names[string(folded)] = true
	}
	if field != nil {
		alike := false
		for _, n := range field.members {
			if equalFolded(folded, n.folded) {
				s.see(n, object)
				if alike = true; string(name) == n.name {
					memberField = n
				}
			}
		}
		// Rego would call the field missing, yet many parsers would find it.
		if alike && memberField == nil {
			s.fail(ErrAmbiguous)
		}
	}
	if mask != nil {
		for _, n := range mask.members {
			if equalFolded(folded, n.folded) {
				s.see(n, object)
				memberMask = n
			}
		}
	}
	return memberField, memberMask
}

func (s *Scanner) see(n *node, object uint64) {
	if s.seenIn[n.id] == object {
		s.fail(ErrAmbiguous)
	}
	s.seenIn[n.id] = object
}
