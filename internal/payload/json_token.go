package payload

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

func (s *Scanner) word(word string) {
	if rest := s.doc[s.at:]; len(rest) < len(word) || string(rest[:len(word)]) != word {
		s.fail(ErrNotJSON)
		return
	}
	s.at += len(word)
}

func (s *Scanner) number() {
	start := s.at
	s.accept('-')
	if !s.accept('0') {
		s.digits()
	}
	if s.accept('.') {
		s.digits()
	}
	exponent := 0
	if s.accept('e') || s.accept('E') {
		_ = s.accept('+') || s.accept('-')
		exponent = s.digits()
	}
	if s.at-start > MaxNumberLength || exponent > MaxExponentDigits {
		s.fail(ErrHugeNumber)
	}
}

func (s *Scanner) accept(c byte) bool {
	if s.at == len(s.doc) || s.doc[s.at] != c {
		return false
	}
	s.at++
	return true
}

// digits scans one digit or more, and returns how many.
func (s *Scanner) digits() int {
	rest, n := s.doc[s.at:], 0
	for n < len(rest) && rest[n]-'0' <= 9 {
		n++
	}
	if s.at += n; n == 0 {
		s.fail(ErrNotJSON)
	}
	return n
}

// text scans a string and reports whether it is plain: ASCII, without escapes.
func (s *Scanner) text() (plain bool) {
	doc, at := s.doc, s.at+1
	for plain = true; ; plain = false {
		at = skipPlain(doc, at)
		if at < len(doc) && doc[at] == '"' {
			s.at = at + 1
			return plain
		}
		_, size := special(doc[at:])
		if size == 0 {
			s.fail(ErrNotJSON)
			return false
		}
		at += size
	}
}

// skipPlain finds the next quote, backslash, control or non-ASCII byte, eight bytes at a time.
func skipPlain(doc []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(doc); at += 8 {
		w := binary.LittleEndian.Uint64(doc[at:])
		// A subtraction borrows, and so sets a byte's high bit, first at a byte that is sought.
		if found := (w | (w - ' '*ones) | (w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones)) & highs; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(doc) && doc[at] >= ' ' && doc[at] < utf8.RuneSelf && doc[at] != '"' && doc[at] != '\\' {
		at++
	}
	return at
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// special decodes the escape or multi-byte character that b begins with. size is
// 0 if there is none. Half a surrogate pair is U+FFFD, as it is to OPA.
func special(b []byte) (r rune, size int) {
	if len(b) < 2 {
		return 0, 0
	}
	if b[0] != '\\' {
		if r, size = utf8.DecodeRune(b); size == 1 {
			return 0, 0
		}
		return r, size
	}
	if c := escapes[b[1]]; c != 0 {
		return rune(c), 2
	}
	switch r = hexEscape(b); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if r = utf16.DecodeRune(r, hexEscape(b[6:])); r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

// hexEscape decodes \uXXXX, or returns -1.
func hexEscape(b []byte) (r rune) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	for _, c := range b[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// appendUnquoted decodes a string that text has accepted.
func appendUnquoted(dst, quoted []byte) []byte {
	for at := 1; ; {
		end := skipPlain(quoted, at)
		if dst = append(dst, quoted[at:end]...); quoted[end] == '"' {
			return dst
		}
		r, size := special(quoted[end:])
		dst, at = utf8.AppendRune(dst, r), end+size
	}
}

func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		plain := skipPlain(text, 0)
		if dst = append(dst, text[:plain]...); plain == len(text) {
			return append(dst, '"')
		}
		switch c := text[plain]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
		text = text[plain+1:]
	}
}
