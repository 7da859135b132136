package payload

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// This file looks at eight bytes at a time. Each test sets the high bit of the first byte
// that it seeks, and of none before it. A borrow or a carry may set that of any later one.

const ones = 0x0101010101010101

// lanes is never written. As constants, its words would cost an instruction at every use.
var lanes = struct{ two, bang, backslash, one, high uint64 }{2 * ones, '!' * ones, '\\' * ones, ones, 0x80 * ones}

// notPlain seeks a quote, a backslash, a control or a non-ASCII byte. Flipping bit 1 puts the quote
// just above the controls, and below '!'. The second term keeps the high bit of every non-ASCII byte
// but 0xDC, and the first term keeps that one's.
func notPlain(w uint64) uint64 {
	return ((w ^ lanes.two - lanes.bang) | (w ^ lanes.backslash - lanes.one)) & lanes.high
}

// skipPlainWords is skipPlain, but stops early at the last eight bytes. It is small enough to be inlined.
func skipPlainWords(doc []byte, at int) int {
	if at >= 0 { // it always is, and knowing so spares the loop its bounds checks
		for ; at < len(doc)-8; at += 8 {
			if found := notPlain(binary.LittleEndian.Uint64(doc[at:])); found != 0 {
				return at + bits.TrailingZeros64(found)>>3
			}
		}
	}
	return at
}

// skipPlain finds the next quote, backslash, control or non-ASCII byte.
func skipPlain(doc []byte, at int) int {
	at = skipPlainWords(doc, at)
	for at < len(doc) && doc[at] < utf8.RuneSelf && isLiteral(doc[at]) {
		at++
	}
	return at
}

// skipLiteral finds the next quote, backslash or control.
func skipLiteral(doc []byte, at int) int {
	for ; at >= 0 && at < len(doc)-8; at += 8 {
		w := binary.LittleEndian.Uint64(doc[at:])
		if found := notPlain(w) &^ w; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(doc) && isLiteral(doc[at]) {
		at++
	}
	return at
}

func isLiteral(c byte) bool { return c >= ' ' && c != '"' && c != '\\' }

func skipDigits(doc []byte, at int) int {
	for uint(at) < uint(len(doc)) && doc[at]-'0' <= 9 {
		at++
	}
	return at
}
