package payload

import "fmt"

var errTwoNames = fmt.Errorf("%w: a name that policy looks at is repeated, or written in another case", ErrAmbiguous)

// A sieve tells most ASCII names that do not matter from those that may. A name's bit
// comes from its length and its first letter, in either case.
type sieve uint64

const everyName = ^sieve(0)

func sieveBit(length int, first byte) uint { return (9*uint(length) + 2*uint(first)) % 64 }

// sieveFor takes the closing quote for the first letter of the empty name, as a scan does.
func sieveFor[T string | []byte](folded T) sieve {
	if len(folded) == 0 {
		return 1 << sieveBit(0, '"')
	}
	return 1 << sieveBit(len(folded), folded[0])
}

func (v sieve) mayHold(length int, first byte) bool { return v&(1<<sieveBit(length, first)) != 0 }

// match finds a member's places in the plan, and refuses a name that makes them ambiguous.
func (s *Scanner) match(o *openObject, quoted []byte, plain bool) (field *node, mask *cover) {
	name := quoted[1 : len(quoted)-1]
	folded := name
	if !plain || s.whole > 0 {
		if o.field == nil && o.mask == nil && s.whole == 0 {
			return nil, nil
		}
		s.name = appendUnquoted(s.name[:0], quoted)
		name, folded = s.name, s.fold(s.name)
	}
	if s.whole > 0 {
		s.seeAny(o, folded)
	}
	bit := sieveFor(folded)
	if o.field.sieve()&bit != 0 {
		alike := false
		for _, n := range o.field.members {
			if n.bit != bit {
				continue
			} else if string(name) == n.name {
				field = n
			} else if !equalFolded(folded, n.folded) {
				continue
			}
			alike = true
			s.see(n.id, o.id)
		}
		// Rego would call the field missing, yet many parsers would find it.
		if alike && field == nil {
			s.fail(errTwoNames)
		}
	}
	if o.mask.sieve()&bit != 0 {
		if mask = o.mask.member(name, folded); mask != nil && mask != o.mask.others {
			s.see(mask.id, o.id)
		}
	}
	return field, mask
}

func (s *Scanner) seeAny(o *openObject, folded []byte) {
	if o.names == nil {
		o.names = map[string]bool{}
	}
	if o.names[string(folded)] {
		s.fail(errTwoNames)
	}
	o.names[string(folded)] = true
}

func (s *Scanner) see(id int, object uint64) {
	if s.seenIn[id] == object {
		s.fail(errTwoNames)
	}
	s.seenIn[id] = object
}
