package payload

import (
	"fmt"
	"slices"
)

// A subscriber reads by its own version of a schema, and may find a field in a payload
// where the writer's version has none of that name. A rule must not take it for missing.

var (
	errAlias = fmt.Errorf("%w: a rule looks at a field by an alias alone\n"+
		"hint: have it look at the name that the field has in this version of the schema too", ErrAmbiguous)
	errUnknownField = fmt.Errorf("%w: a rule looks at a field that the schema lacks, and the message has fields that the schema does not name\n"+
		"hint: the writer, or the stream's schema file, needs the newer schema", ErrAmbiguous)
	errClosedOneof = fmt.Errorf("%w: a oneof has two members, and one is a number that its enum lacks", ErrAmbiguous)
)

// A roster has the folded names of a record's fields: true for their own, and false for aliases.
type roster map[string]bool

func (r roster) add(own name, aliases []name) {
	r[string(own.folded)] = true
	for _, alias := range aliases {
		if !r[string(alias.folded)] {
			r[string(alias.folded)] = false
		}
	}
}

func (r roster) lacks(folded string) bool {
	_, has := r[folded]
	return !has
}

func (n *node) looksAt(member name) bool {
	return slices.ContainsFunc(n.members, func(m *node) bool { return m.folded == string(member.folded) })
}

func (s *Scanner) checkAliases(want *node, among roster, own name, aliases []name) {
	for i := 0; want != nil && i < len(aliases); i++ {
		if want.looksAt(aliases[i]) && !among[string(aliases[i].folded)] && !want.looksAt(own) {
			s.fail(errAlias)
		}
	}
}

func (s *Scanner) checkUnknownFields(want *node, m *protoMessage, all []occurrence) {
	if slices.ContainsFunc(all, func(o occurrence) bool { return o.field == nil }) &&
		slices.ContainsFunc(want.members, func(n *node) bool { return m.names.lacks(n.folded) }) {
		s.fail(errUnknownField)
	}
}

// mayCoverUnknown reports whether a field that has no name in m could be one that c hides.
func (c *cover) mayCoverUnknown(m *protoMessage) bool {
	return c.closed || c.others != nil || slices.ContainsFunc(c.members, func(member *cover) bool { return m.names.lacks(member.name) })
}
