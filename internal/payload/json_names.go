package payload

import "fmt"

var errTwoNames = fmt.Errorf("%w: a name that policy looks at is repeated, or written in another case", ErrAmbiguous)

// match finds a member's places in the plan, and refuses a name that makes them ambiguous.
func (s *Scanner) match(quoted []byte, plain bool, field *node, mask *cover, object uint64, names map[string]bool) (memberField *node, memberMask *cover) {
	name := quoted[1 : len(quoted)-1]
	folded := name
	if !plain || names != nil {
		s.name = appendUnquoted(s.name[:0], quoted)
		s.folded = appendFolded(s.folded[:0], s.name)
		name, folded = s.name, s.folded
	}
	if names != nil {
		if names[string(folded)] {
			s.fail(errTwoNames)
		}
		names[string(folded)] = true
	}
	if field != nil {
		alike := false
		for _, n := range field.members {
			if equalFolded(folded, n.folded) {
				s.see(n.id, object)
				if alike = true; string(name) == n.name {
					memberField = n
				}
			}
		}
		// Rego would call the field missing, yet many parsers would find it.
		if alike && memberField == nil {
			s.fail(errTwoNames)
		}
	}
	if memberMask = mask.member(name, folded); memberMask != nil && memberMask != mask.others {
		s.see(memberMask.id, object)
	}
	return memberField, memberMask
}

func (s *Scanner) see(id int, object uint64) {
	if s.seenIn[id] == object {
		s.fail(errTwoNames)
	}
	s.seenIn[id] = object
}
