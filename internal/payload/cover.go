package payload

import (
	"fmt"
	"slices"
)

// Every is the step in the path of a mask, or of an allowed field, that stands for all members.
const Every = "*"

// maxPlaces bounds a plan, which overlapping paths with Every could make vast.
const maxPlaces = 1 << 16

var errTooManyPlaces = fmt.Errorf("the rules name more than %d places in a payload", maxPlaces)

// A cover is a place in a payload at or beneath which something is hidden. Masks and
// the allow list are both compiled to covers, so a format need know only these. Nil hides nothing.
type cover struct {
	id     int
	name   string // exact if listed is set, and otherwise folded
	listed bool   // the allow list has this name, which must then match in case too

	mask    *Mask  // replaces the value here
	each    *cover // stands for every element of the array here
	members []*cover
	names   sieve
	others  *cover // stands for any member that members lacks
	closed  bool   // nothing may be here but what the allow list names beneath
	masked  bool   // a mask, and not only the allow list, leads here
}

// A shape is all that a cover needs to know of a value.
type shape uint8

const (
	aScalar shape = iota
	aNull
	anArray
	anObject
)

var (
	removal = &Mask{Kind: Remove}
	removed = &cover{mask: removal}
)

// cover compiles what is left of the masks' paths at one place, and if closed, of the allowed paths.
func (p *Plan) cover(masks []Mask, only [][]string, closed bool) *cover {
	closed = closed && !slices.ContainsFunc(only, func(path []string) bool { return len(path) == 0 })
	if !closed && len(masks) == 0 || p.places > maxPlaces {
		return nil
	}
	c := &cover{id: p.nextID(), closed: closed, masked: len(masks) > 0}
	var each *Mask
	for _, m := range masks {
		switch {
		case len(m.Path) > 0:
		case m.Each && m.stricterThan(each):
			each = &m
		case !m.Each && m.stricterThan(c.mask):
			c.mask = &m
		}
	}
	if each != nil {
		c.each = &cover{mask: each, closed: closed}
	}

	type key struct {
		name   string
		listed bool
	}
	seen := map[key]bool{}
	add := func(name string, listed bool) {
		if name == Every || seen[key{name, listed}] {
			return
		}
		seen[key{name, listed}] = true
		member := p.beneath(masks, only, closed, name, listed)
		if member == nil {
			member = &cover{id: p.nextID()}
		}
		member.name, member.listed = name, listed
		c.members, c.names = append(c.members, member), c.names|sieveFor(fold(name))
	}
	if closed {
		for _, path := range only {
			add(path[0], true)
		}
	}
	for _, m := range masks {
		if len(m.Path) > 0 {
			add(fold(m.Path[0]), false)
		}
	}
	if c.others = p.beneath(masks, only, closed, Every, false); c.others != nil {
		c.names = everyName
	}
	return c
}

// beneath compiles the paths that lead through the member of that name.
func (p *Plan) beneath(masks []Mask, only [][]string, closed bool, name string, listed bool) *cover {
	var innerMasks []Mask
	var innerOnly [][]string
	folded := fold(name)
	for _, m := range masks {
		if len(m.Path) > 0 && (m.Path[0] == Every || fold(m.Path[0]) == folded) {
			m.Path = m.Path[1:]
			innerMasks = append(innerMasks, m)
		}
	}
	for _, path := range only {
		if closed && (path[0] == Every || listed && path[0] == name) {
			innerOnly = append(innerOnly, path[1:])
		}
	}
	if closed && len(innerOnly) == 0 {
		return &cover{id: p.nextID(), mask: removal}
	}
	return p.cover(innerMasks, innerOnly, closed)
}

// member returns the cover of a member, whose name is given as it is and as equalFolded takes it.
func (c *cover) member(exact, folded []byte) *cover {
	if c == nil {
		return nil
	}
	for _, m := range c.members { // those that are listed come first
		if m.listed && string(exact) == m.name || !m.listed && (string(folded) == m.name || equalFolded(folded, m.name)) {
			return m
		}
	}
	return c.others
}

// field is member for a field that a schema also knows by other names. A mask on one of
// those covers it too. If masks come to it under two names, it is removed.
func (c *cover) field(n name, aliases []name) *cover {
	found := c.member(n.exact, n.folded)
	for _, alias := range aliases {
		for _, m := range c.members {
			switch {
			case m.listed || m == found || !equalFolded(alias.folded, m.name):
			case found == nil:
				found = m
			default:
				return removed
			}
		}
	}
	return found
}

// element returns the cover of an array's elements. A path passes through arrays: it goes on in each.
func (c *cover) element() *cover {
	if c != nil && c.each != nil {
		return c.each
	}
	return c
}

// plan says what becomes of a value: a mask replaces it, or masks go on beneath it, or neither.
func (c *cover) plan(value shape) (replacement *Mask, beneath *cover) {
	switch {
	case c == nil:
		return nil, nil
	case c.closed && value == aScalar:
		return removal, nil
	// A field that should be an array and is not counts as its only element.
	case c.each != nil && value != anArray && c.each.mask.stricterThan(c.mask):
		return c.each.mask, nil
	case c.mask != nil:
		return c.mask, nil
	case c.closed || c.masked:
		return nil, c
	}
	return nil, nil
}

func (c *cover) removes(value shape) bool {
	replacement, _ := c.plan(value)
	return replacement != nil && replacement.Kind == Remove
}

func (c *cover) sieve() sieve {
	if c == nil {
		return 0
	}
	return c.names
}
