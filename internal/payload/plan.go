package payload

import (
	"errors"
	"fmt"

	"github.com/weirproxy/weir/internal/expr"
)

// The limits on a JSON value. Those on numbers keep exact arithmetic cheap.
const (
	MaxDepth          = 128
	MaxNumberLength   = 1000
	MaxExponentDigits = 4
)

// The reasons to refuse a value.
var (
	ErrNotJSON    = errors.New("the value is not JSON in UTF-8")
	ErrTooDeep    = fmt.Errorf("the value nests more than %d deep", MaxDepth)
	ErrHugeNumber = fmt.Errorf("the value has a number of more than %d characters, or an exponent of more than %d digits", MaxNumberLength, MaxExponentDigits)
	ErrAmbiguous  = errors.New("the value is ambiguous: a name that policy looks at is repeated, or written in another case")
	ErrCannotMask = errors.New("a mask does not fit the value: its field is inside a string, or has no characters to keep")
)

// A Plan says which fields to read and which to mask. It may be shared.
type Plan struct {
	fields, masks *node // nil if there are none
	slots, nodes  int
}

// A node is a place in a value that a Plan cares about.
type node struct {
	id       int
	name     string
	folded   string
	members  []*node
	elements map[int]*node

	slots []int // of a field: where its value goes
	whole bool  // of a field: every name beneath it matters

	mask *Mask // replaces the value here
	each *node // stands for every element of the array here
}

// NewPlan plans to read fields, whose paths start at the value, and to apply masks.
func NewPlan(fields []expr.Path, masks []Mask) *Plan {
	p := &Plan{slots: len(fields)}
	for slot, path := range fields {
		n := p.field(path)
		n.slots = append(n.slots, slot)
	}
	for _, m := range masks {
		p.addMask(m)
	}
	return p
}

// Check reports whether value is JSON that has one meaning at these paths and
// everywhere beneath them. It allocates.
func Check(value []byte, paths []expr.Path) error {
	p := &Plan{}
	for _, path := range paths {
		p.field(path).whole = true
	}
	return p.Scan(new(Scanner), value)
}

func (p *Plan) field(path expr.Path) *node {
	n := p.ensure(&p.fields)
	for _, step := range path {
		if !step.IsIndex {
			n = p.member(n, step.Name)
			continue
		}
		if n.elements == nil {
			n.elements = map[int]*node{}
		}
		element := n.elements[step.Index]
		n.elements[step.Index] = p.ensure(&element)
		n = element
	}
	return n
}

func (p *Plan) addMask(m Mask) {
	n := p.ensure(&p.masks)
	for _, name := range m.Path {
		n = p.member(n, string(appendFolded(nil, []byte(name))))
	}
	if m.Each {
		n = p.ensure(&n.each)
	}
	if m.stricterThan(n.mask) {
		n.mask = &m
	}
}

func (p *Plan) member(parent *node, name string) *node {
	for _, n := range parent.members {
		if n.name == name {
			return n
		}
	}
	var n *node
	parent.members = append(parent.members, p.ensure(&n))
	n.name, n.folded = name, string(appendFolded(nil, []byte(name)))
	return n
}

func (p *Plan) ensure(n **node) *node {
	if *n == nil {
		*n = &node{id: p.nodes}
		p.nodes++
	}
	return *n
}
