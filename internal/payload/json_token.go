package payload

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// byteAt is 0 at the end.
func byteAt(doc []byte, at int) byte {
	if uint(at) < uint(len(doc)) {
		return doc[at]
	}
	return 0
}

// pairAt reports whether these two bytes stand at that position.
func pairAt(doc []byte, at int, a, b byte) bool {
	return at >= 0 && at < len(doc)-1 && binary.LittleEndian.Uint16(doc[at:]) == uint16(a)|uint16(b)<<8
}

// token skips white space, and returns the next byte and its position. The byte is 0 at the end.
func token(doc []byte, at int) (int, byte) {
	for ; uint(at) < uint(len(doc)); at++ {
		if c := doc[at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return at, c
		}
	}
	return at, 0
}

func (s *Scanner) word(at int, word string) (end int) {
	if end = at + len(word); end > len(s.doc) || string(s.doc[at:end]) != word {
		return s.refuse(ErrNotJSON)
	}
	return end
}

func (s *Scanner) number(start int) (end int) {
	doc, first := s.doc, start
	if byteAt(doc, first) == '-' {
		first++
	}
	if end = first + 1; byteAt(doc, first) != '0' {
		end = skipDigits(doc, first)
	}
	if end > first && byteAt(doc, end) == '.' {
		first = end + 1
		end = skipDigits(doc, first)
	}
	exponent := 0
	if end > first && byteAt(doc, end)|0x20 == 'e' {
		first = end + 1
		if sign := byteAt(doc, first); sign == '+' || sign == '-' {
			first++
		}
		end = skipDigits(doc, first)
		exponent = end - first
	}
	switch {
	case end == first: // some part has no digit
		return s.refuse(ErrNotJSON)
	case end-start > MaxNumberLength || exponent > MaxExponentDigits:
		return s.refuse(ErrHugeNumber)
	}
	return end
}

// text scans the rest of a string, and reports whether that is plain: ASCII, without escapes.
func (s *Scanner) text(at int) (end int, plain bool) {
	doc := s.doc
	for plain = true; ; plain = false {
		if at = skipPlainWords(doc, at); len(doc)-at <= 8 {
			at = skipPlain(doc, at)
		}
		switch c := byteAt(doc, at); {
		case c == '"':
			return at + 1, plain
		case c == '\\' && escapes[byteAt(doc, at+1)] != 0:
			at += 2
		case c >= utf8.RuneSelf:
			end = skipLiteral(doc, at)
			if !utf8.Valid(doc[at:end]) {
				return s.refuse(ErrNotJSON), false
			}
			at = end
		default:
			_, size := unescape(doc[at:])
			if size == 0 {
				return s.refuse(ErrNotJSON), false
			}
			at += size
		}
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the escape that b begins with. size is 0 if there is none. Half a
// surrogate pair is U+FFFD, as it is to OPA.
func unescape(b []byte) (r rune, size int) {
	if len(b) < 2 || b[0] != '\\' {
		return 0, 0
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
		end := skipLiteral(quoted, at)
		if dst = append(dst, quoted[at:end]...); quoted[end] == '"' {
			return dst
		}
		r, size := unescape(quoted[end:])
		dst, at = utf8.AppendRune(dst, r), end+size
	}
}

func appendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		literal := skipLiteral(text, 0)
		if dst = append(dst, text[:literal]...); literal == len(text) {
			return append(dst, '"')
		}
		if c := text[literal]; c < ' ' {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, '\\', c)
		}
		text = text[literal+1:]
	}
}
