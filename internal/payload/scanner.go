package payload

import (
	"slices"

	"github.com/weirproxy/weir/internal/expr"
)

// A Scanner holds the outcome of one Scan, until the next. Its zero value is ready.
type Scanner struct {
	plan *Plan
	doc  []byte
	at   int
	err  error

	fields  []expr.Value
	decoded []byte // the strings among fields that had escapes
	name    []byte // working space for one name or string
	folded  []byte

	objects uint64   // how many objects have begun, in all scans
	seenIn  []uint64 // by place: the object in which its name last appeared
	whole   int      // how many enclosing fields care about every name

	postponed []edit // of JSON

	out     []byte // the masked form of doc[:copied]
	copied  int
	edited  bool
	maskErr error
	masking []byte // working space for one masked string
	hasher  hasher

	transcoding
}

// Scan checks the whole of b, and leaves its fields and its masked form in s.
func (p *Plan) Scan(s *Scanner, b []byte) error {
	s.begin(p, b)
	p.format.scan(s, p)
	return s.err
}

func (s *Scanner) begin(p *Plan, b []byte) {
	s.plan, s.doc, s.at, s.err, s.whole, s.unedited = p, b, 0, nil, 0, nil
	s.out, s.copied, s.edited, s.maskErr, s.decoded = s.out[:0], 0, false, nil, s.decoded[:0]
	s.postponed = s.postponed[:0]
	s.fields = slices.Grow(s.fields[:0], p.slots)[:p.slots]
	clear(s.fields)
	s.seenIn = slices.Grow(s.seenIn[:0], p.places)[:p.places] // what it holds is from earlier objects
}

// Field returns the value at the plan's field of that index.
func (s *Scanner) Field(index int) expr.Value { return s.fields[index] }

// Masked returns the payload of a successful Scan with its masks applied. Every
// other field is as it was.
func (s *Scanner) Masked() ([]byte, error) {
	if s.err == nil {
		s.editJSON()
		s.editTranscoded()
	}
	switch {
	case s.err != nil:
		return nil, s.err
	case s.maskErr != nil:
		return nil, s.maskErr
	case !s.edited:
		return s.doc, nil
	}
	if s.cut(len(s.doc), len(s.doc)); s.out == nil {
		s.out = []byte{} // to Kafka, nil is a tombstone
	}
	return s.out, nil
}

// cut leaves doc[from:to] out of the masked form. What is appended to out next takes its place.
func (s *Scanner) cut(from, to int) {
	if s.err == nil {
		s.out, s.copied, s.edited = append(s.out, s.doc[s.copied:from]...), to, true
	}
}

// fail keeps the first error and skips to the end, where every loop stops.
func (s *Scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.at = len(s.doc)
}

// refuseMask leaves the fields readable, and no masked form.
func (s *Scanner) refuseMask() { s.maskErr = ErrCannotMask }
