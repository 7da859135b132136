package payload

import (
	"bytes"
	"encoding/base64"
	"math"
	"math/big"
	"strconv"
	"time"
)

// This file renders the scalars that JSON lacks, so that they compare by value.

func (s *Scanner) renderBool(want *node, b bool) { s.emit(want, strconv.FormatBool(b)) }

func (s *Scanner) renderBytes(b []byte) {
	s.json = append(base64.StdEncoding.AppendEncode(append(s.json, '"'), b), '"')
}

func (s *Scanner) renderFloat(want *node, f float64, bits int) {
	switch {
	case !math.IsNaN(f) && !math.IsInf(f, 0):
		notation := byte('f')
		if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
			notation = 'e'
		}
		s.json = strconv.AppendFloat(s.json, f, notation, -1, bits)
	case want == anything:
		s.json = append(strconv.AppendFloat(append(s.json, '"'), f, 'g', -1, bits), '"')
	default: // as a string it would be greater than every number
		s.fail(ErrNoMeaning)
	}
}

// renderDecimal renders unscaled × 10^-scale. unscaled is big-endian two's complement.
func (s *Scanner) renderDecimal(unscaled []byte, scale int) {
	const maxBytes, maxScale = 256, 300 // within MaxNumberLength
	if len(unscaled) > maxBytes || scale > maxScale || scale < -maxScale {
		s.fail(ErrHugeNumber)
		return
	}
	s.name = appendTwosComplement(s.name[:0], unscaled)
	digits, negative := bytes.CutPrefix(s.name, []byte("-"))
	if negative {
		s.json = append(s.json, '-')
	}
	if digits[0] == '0' {
		scale = 0
	}
	for ; scale > 0 && digits[len(digits)-1] == '0'; scale-- {
		digits = digits[:len(digits)-1]
	}
	switch point := len(digits) - scale; {
	case scale <= 0:
		s.json = appendZeros(append(s.json, digits...), -scale)
	case point > 0:
		s.json = append(append(append(s.json, digits[:point]...), '.'), digits[point:]...)
	default:
		s.json = append(appendZeros(append(s.json, "0."...), -point), digits...)
	}
}

func appendTwosComplement(dst, b []byte) []byte {
	negative := len(b) > 0 && b[0] >= 0x80
	if len(b) > 8 {
		n := new(big.Int).SetBytes(b)
		if negative {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return n.Append(dst, 10)
	}
	var n int64
	if negative {
		n = -1
	}
	for _, c := range b {
		n = n<<8 | int64(c)
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// A clock is a way to count time from 1970, and to write it. Each layout has one width, so its text sorts as time does.
type clock struct {
	perSecond int64 // 0 counts days
	layout    string
}

var (
	days   = &clock{0, time.DateOnly}
	millis = &clock{1e3, "2006-01-02T15:04:05.000Z"}
	micros = &clock{1e6, "2006-01-02T15:04:05.000000Z"}
	nanos  = &clock{1e9, "2006-01-02T15:04:05.000000000Z"}
)

func (c *clock) local() *clock { return &clock{c.perSecond, c.layout[:len(c.layout)-1]} }

func (s *Scanner) renderCount(c *clock, n int64) {
	if c.perSecond == 0 {
		s.renderTime(c, n*24*60*60, 0)
		return
	}
	s.renderTime(c, n/c.perSecond, n%c.perSecond*(1e9/c.perSecond))
}

// renderTime keeps to the years 0 to 9999. Databases write "infinity" as a time far beyond them.
func (s *Scanner) renderTime(c *clock, seconds, nanoseconds int64) {
	const first, last = -62167219200, 253402300799
	switch {
	case seconds <= first:
		seconds, nanoseconds = first, 0
	case seconds > last:
		seconds, nanoseconds = last, 1e9-1
	}
	s.json = append(time.Unix(seconds, nanoseconds).UTC().AppendFormat(append(s.json, '"'), c.layout), '"')
}
