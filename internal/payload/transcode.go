package payload

import (
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/expr"
)

// A transcoder is the codec of any format but JSON. It renders as JSON the parts
// that are wanted, and reads the fields from that. So a field means the same to a
// compiled filter as to OPA, and one set of rules says what is ambiguous.
type transcoder struct {
	// open finds how a payload is laid out, and where its body begins.
	open func(b []byte) (l layout, body int, err error)
}

// A layout knows the bytes of one format and schema. Both methods begin at s.at.
type layout interface {
	// render checks the whole payload, and appends what is wanted of it to s.json.
	render(s *Scanner, want *node)
	// edit masks a payload that render has accepted.
	edit(s *Scanner, c *cover)
}

// transcoding is the part of a Scanner that JSON does not need.
type transcoding struct {
	json     []byte
	values   int    // how many more may be visited
	maxJSON  int    // how long json may grow
	unedited layout // set while the masks are still to be applied
	body     int

	proto protoScratch
	xml   xmlScratch
}

// These two want all that is beneath them. A rule compares everything, and so a value
// that cannot be compared is refused. Decode takes anything.
var everything, anything = &node{whole: true}, &node{whole: true}

func (t transcoder) Plan(spec Spec) (*Plan, error) { return newPlan(t, spec) }

func (t transcoder) Check(b []byte, paths []expr.Path) error { return check(t, b, paths) }

func (t transcoder) Decode(b []byte) (any, error) {
	s := &Scanner{doc: b}
	if t.render(s, anything); s.err != nil {
		return nil, s.err
	}
	return JSON.Decode(s.json)
}

func (t transcoder) render(s *Scanner, want *node) layout {
	l, body, err := t.open(s.doc)
	if err != nil {
		s.fail(err)
		return nil
	}
	s.body, s.json = body, s.json[:0]
	s.rewind()
	l.render(s, want)
	return l
}

func (t transcoder) scan(s *Scanner, p *Plan) {
	l := t.render(s, p.fields)
	if s.err == nil && p.fields != nil {
		doc := s.doc
		s.doc = s.json
		s.document(0, p.fields, nil)
		s.doc = doc
	}
	if s.err == nil && p.masks != nil {
		s.unedited = l
	}
}

// editTranscoded waits until Masked, so that a hidden row costs no editing.
func (s *Scanner) editTranscoded() {
	if l := s.unedited; l != nil {
		s.unedited = nil
		s.rewind()
		l.edit(s, s.plan.masks)
	}
}

func (s *Scanner) rewind() {
	s.at = s.body
	s.values = min(baseValues+valuesPerByte*len(s.doc), maxValues)
	s.maxJSON = min(baseRendered+renderedPerByte*len(s.doc), maxRendered)
}

// visit counts one value against the limits, and reports whether to go on.
func (s *Scanner) visit(depth int) bool {
	switch s.values--; {
	case depth > MaxDepth:
		s.fail(ErrTooDeep)
	case s.values < 0 || len(s.json) > s.maxJSON:
		s.fail(ErrTooLarge)
	}
	return s.err == nil
}

// charge counts a pass over n small things, whose number a schema or a payload chooses.
func (s *Scanner) charge(n int) { s.values -= n / 64 }

// inside returns what is wanted of a member. One in another case is wanted too, to be found ambiguous.
func (n *node) inside(folded []byte) (found *node) {
	if n == nil || n.whole {
		return n.all()
	}
	for _, m := range n.members {
		if m.folded != string(folded) {
			continue
		}
		if found != nil {
			return everything
		}
		found = m
	}
	return found
}

func (n *node) all() *node {
	if n == nil || n == anything {
		return n
	}
	return everything
}

// key renders the name of a member, if any of it is wanted, and returns what is.
func (s *Scanner) key(want *node, n name) *node {
	if want = want.inside(n.folded); want != nil {
		s.comma()
		s.json = append(appendQuoted(s.json, n.exact), ':')
	}
	return want
}

// index begins an element, and returns what is wanted of it. Null holds the place of one that is not.
func (s *Scanner) index(want *node, i int) *node {
	if want == nil || !want.whole && want.elements == nil {
		return nil
	}
	if s.comma(); want.whole {
		return want.all()
	}
	if want.elements[i] == nil {
		s.emit(want, "null")
	}
	return want.elements[i]
}

func (s *Scanner) comma() {
	if last := s.json[len(s.json)-1]; last != '{' && last != '[' {
		s.json = append(s.json, ',')
	}
}

func (s *Scanner) emit(want *node, text string) {
	if want != nil {
		s.json = append(s.json, text...)
	}
}

// plainText is the layout of one string.
type plainText struct{}

func (plainText) render(s *Scanner, want *node) {
	switch {
	case want == nil:
	case utf8.Valid(s.doc):
		s.json = appendQuoted(s.json, s.doc)
	default:
		s.fail(ErrNotText)
	}
}

// edit refuses a mask on a field: text has none that it could find.
func (plainText) edit(s *Scanner, c *cover) {
	m, _ := c.plan(aScalar)
	if m == nil || c.closed {
		s.refuseMask()
		return
	}
	s.cut(0, len(s.doc))
	s.out = append(s.out, s.maskText(m, s.doc)...)
}
