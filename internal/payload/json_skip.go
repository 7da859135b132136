package payload

// A sieve tells most ASCII names that do not matter from those that may. Its low
// half has a bit for each length, and its high half one for each first letter, in either case.
type sieve uint64

const everyName = ^sieve(0)

func sieveOf(length int, first byte) sieve { return 1<<(length&31) | 1<<(32+first&31) }

func sieveFor(folded string) sieve { return sieveOf(len(folded), (folded + `"`)[0]) }

// skipMembers is where a scan spends its time. It passes over members of the commonest
// kind: a plain name that does not matter, a plain string or a short number with no
// exponent, and a comma. It refuses nothing: it stops before any other member.
func (s *Scanner) skipMembers(l *list, matters sieve) {
	doc, next, lastEnd := s.doc, s.at, 0
	for next < len(doc) && doc[next] == '"' {
		at := skipPlain(doc, next+1)
		if at+3 >= len(doc) || doc[at] != '"' || doc[at+1] != ':' {
			break
		}
		if bits := sieveOf(at-next-1, doc[next+1]); matters&bits == bits {
			break
		}
		if at += 2; doc[at] == ' ' {
			at++
		}
		if doc[at] == '"' {
			if at = skipPlain(doc, at+1); at == len(doc) || doc[at] != '"' {
				break
			}
			at++
		} else {
			at = skipNumber(doc, at)
		}
		if at+1 >= len(doc) || doc[at] != ',' {
			break
		}
		if lastEnd, next = at, at+1; doc[next] == ' ' {
			next++
		}
	}
	if lastEnd > 0 {
		s.at, l.kept, l.lastEnd = next, true, lastEnd
		s.peek()
	}
}

// skipNumber returns the end of the digits and fraction at start, or len(doc) if they are no number.
func skipNumber(doc []byte, start int) int {
	first := start
	if doc[first] == '-' {
		first++
	}
	at := skipDigits(doc, first)
	if at == first || at == len(doc) || doc[first] == '0' && at > first+1 {
		return len(doc)
	}
	if doc[at] == '.' {
		point := at
		if at = skipDigits(doc, point+1); at == point+1 {
			return len(doc)
		}
	}
	if at-start > MaxNumberLength {
		return len(doc)
	}
	return at
}

func skipDigits(doc []byte, at int) int {
	for at < len(doc) && doc[at]-'0' <= 9 {
		at++
	}
	return at
}
