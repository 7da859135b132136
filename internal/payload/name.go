package payload

import (
	"unicode"
	"unicode/utf8"
)

// A name is that of a field in a schema, ready to be matched.
type name struct{ exact, folded []byte }

func newName(text string) name { return name{[]byte(text), []byte(fold(text))} }

func fold(text string) string { return string(appendFolded(nil, []byte(text))) }

// fold is appendFolded into working space, which the next call takes back.
func (s *Scanner) fold(text []byte) []byte {
	s.folded = appendFolded(s.folded[:0], text)
	return s.folded
}

// appendFolded takes the case out of a name. Going up and then down also joins
// the long s, the Kelvin sign and the Turkish i's to their ASCII letters, as the
// lenient parsers of Go and Java do.
func appendFolded(dst, name []byte) []byte {
	for len(name) > 0 {
		if c := name[0]; c < utf8.RuneSelf {
			dst, name = append(dst, lower(c)), name[1:]
			continue
		}
		r, size := utf8.DecodeRune(name)
		dst, name = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r))), name[size:]
	}
	return dst
}

// equalFolded compares a name that is ASCII or folded with one that is folded.
func equalFolded(name []byte, folded string) bool {
	if len(name) != len(folded) {
		return false
	}
	for i, c := range name {
		if lower(c) != folded[i] {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if c-'A' <= 'Z'-'A' {
		return c | 0x20
	}
	return c
}
