package payload

import (
	"errors"
	"slices"

	"github.com/weirproxy/weir/internal/expr"
)

// A Plan says which fields to read and which to mask. It may be shared.
type Plan struct {
	format format
	fields *node  // nil if there are none
	masks  *cover // likewise
	secret []byte
	slots  int
	places int // how many nodes and covers
}

// A node is a place in a payload that is on the way to a field.
type node struct {
	id       int
	name     string
	folded   string
	bit      sieve // of folded
	members  []*node
	names    sieve // of members
	elements map[int]*node

	slots []int // of a field: where its value goes
	whole bool  // of a field: every name beneath it matters
}

type format interface{ scan(*Scanner, *Plan) }

func newPlan(f format, spec Spec) (*Plan, error) {
	for _, m := range spec.Masks {
		switch {
		case m.Kind > KeepLast || m.Keep < 0:
			return nil, errors.New("there is no such mask")
		case m.Kind == Hash && len(spec.Secret) == 0:
			return nil, errors.New("a hash mask needs the gateway's secret, and there is none here")
		}
	}
	p := &Plan{format: f, slots: len(spec.Fields), secret: spec.Secret}
	for slot, path := range spec.Fields {
		n := p.field(path)
		n.slots = append(n.slots, slot)
	}
	if p.masks = p.cover(spec.Masks, spec.Only, spec.Only != nil); p.places > maxPlaces {
		return nil, errTooManyPlaces
	}
	return p, nil
}

func check(f format, b []byte, paths []expr.Path) error {
	p := &Plan{format: f}
	for _, path := range paths {
		p.field(path).whole = true
	}
	return p.Scan(new(Scanner), b)
}

func (p *Plan) field(path expr.Path) *node {
	if p.fields == nil {
		p.fields = &node{id: p.nextID()}
	}
	n := p.fields
	for _, step := range path {
		if step.IsIndex {
			n = p.element(n, step.Index)
		} else {
			n = p.member(n, step.Name)
		}
	}
	return n
}

func (p *Plan) member(parent *node, name string) *node {
	if i := slices.IndexFunc(parent.members, func(n *node) bool { return n.name == name }); i >= 0 {
		return parent.members[i]
	}
	n := &node{id: p.nextID(), name: name, folded: fold(name)}
	n.bit = sieveFor(n.folded)
	parent.members, parent.names = append(parent.members, n), parent.names|n.bit
	return n
}

func (p *Plan) element(parent *node, index int) *node {
	if parent.elements == nil {
		parent.elements = map[int]*node{}
	}
	if parent.elements[index] == nil {
		parent.elements[index] = &node{id: p.nextID()}
	}
	return parent.elements[index]
}

func (p *Plan) nextID() int {
	p.places++
	return p.places - 1
}

func (n *node) sieve() sieve {
	if n == nil {
		return 0
	}
	return n.names
}
