package expr

import (
	"bytes"
	"cmp"
	"strconv"
)

// maxExponent is where an exponent saturates, far beyond what any codec lets through.
const maxExponent = 1 << 24

// compareNumbers orders two decimal numbers of any length as OPA does.
func compareNumbers(a, b []byte) int {
	sign := parseDecimal(a).compare(parseDecimal(b))
	if sign != 0 && paddedFraction(a) && paddedFraction(b) && sameFloat(a, b) {
		return 0
	}
	return sign
}

// paddedFraction reports whether a number has a fraction and ends in a zero. OPA
// compares exactly, except that two such numbers are equal if their float64s are.
func paddedFraction(text []byte) bool {
	return bytes.HasSuffix(text, []byte("0")) && bytes.IndexByte(bytes.TrimRight(text, ".0"), '.') >= 0
}

func sameFloat(a, b []byte) bool {
	x, errX := strconv.ParseFloat(string(a), 64)
	y, errY := strconv.ParseFloat(string(b), 64)
	return errX == nil && errY == nil && x == y
}

// A decimal is sign × 0.digits × 10^exponent.
type decimal struct {
	sign     int
	digits   []byte // no zero leads or trails, but a point may stand among them
	exponent int
}

func parseDecimal(text []byte) decimal {
	d := decimal{sign: 1}
	if len(text) > 0 && text[0] == '-' {
		d.sign, text = -1, text[1:]
	}
	first, last, point, end := -1, -1, -1, 0
	for ; end < len(text) && text[end]|0x20 != 'e'; end++ {
		switch text[end] {
		case '.':
			point = end
		case '0':
		default:
			if last = end; first < 0 {
				first = end
			}
		}
	}
	if first < 0 {
		return decimal{}
	}
	if point < 0 {
		point = end
	}
	d.digits, d.exponent = text[first:last+1], point-first+parseExponent(text[end:])
	if first > point {
		d.exponent++
	}
	return d
}

// parseExponent reads "e-12", or nothing.
func parseExponent(text []byte) int {
	sign, n := 1, 0
	for _, c := range text {
		switch {
		case c == '-':
			sign = -1
		case c >= '0' && c <= '9':
			n = min(n*10+int(c-'0'), maxExponent)
		}
	}
	return sign * n
}

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	if d.exponent != other.exponent {
		return d.sign * cmp.Compare(d.exponent, other.exponent)
	}
	a, b := d.digits, other.digits
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] == '.':
			a = a[1:]
		case b[0] == '.':
			b = b[1:]
		case a[0] != b[0]:
			return d.sign * cmp.Compare(a[0], b[0])
		default:
			a, b = a[1:], b[1:]
		}
	}
	return d.sign * cmp.Compare(len(a), len(b))
}
