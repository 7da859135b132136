package expr

// Arithmetic is decimal, so 0.1 + 0.2 is 0.3. A result is exact if it has at most
// Precision digits, and is otherwise rounded to that, halves away from zero.

import (
	"bytes"
	"math/big"
	"strconv"
	"strings"
)

const (
	// Precision is that of SQL's widest DECIMAL.
	Precision = 38
	// maxMagnitude bounds an operand's digits and exponent, beyond those of any float64.
	// Past it a result is unknown, so no record makes arithmetic dear.
	maxMagnitude = 400
)

// Add is x + y.
func Add(x, y Value) Value { return calculate(x, y, (*big.Rat).Add) }

// Subtract is x - y.
func Subtract(x, y Value) Value { return calculate(x, y, (*big.Rat).Sub) }

// Multiply is x × y.
func Multiply(x, y Value) Value { return calculate(x, y, (*big.Rat).Mul) }

// Divide keeps the fraction, even of whole numbers. Dividing by zero is unknown.
func Divide(x, y Value) Value {
	return calculate(x, y, func(z, x, y *big.Rat) *big.Rat {
		if y.Sign() == 0 {
			return nil
		}
		return z.Quo(x, y)
	})
}

// Remainder has the sign of x.
func Remainder(x, y Value) Value {
	return calculate(x, y, func(z, x, y *big.Rat) *big.Rat {
		if y.Sign() == 0 {
			return nil
		}
		return z.Sub(x, z.Mul(truncate(z.Quo(x, y)), y))
	})
}

// Round keeps a number of digits after the point, or drops some before it if that is negative.
func Round(x, places Value) Value {
	return calculate(x, places, func(z, x, places *big.Rat) *big.Rat {
		if !places.IsInt() || places.Num().CmpAbs(big.NewInt(maxMagnitude)) > 0 {
			return nil
		}
		shift := power(int(places.Num().Int64()))
		return z.Quo(nearest(z.Mul(x, shift)), shift)
	})
}

// Truncate drops the fraction.
func Truncate(x Value) Value { return transform(x, truncate) }

// Floor is the greatest whole number that is not above x.
func Floor(x Value) Value { return transform(x, floor) }

// Ceiling is the least whole number that is not below x.
func Ceiling(x Value) Value {
	return transform(x, func(x *big.Rat) *big.Rat { return x.Neg(floor(x.Neg(x))) })
}

// Absolute is x without its sign.
func Absolute(x Value) Value { return transform(x, func(x *big.Rat) *big.Rat { return x.Abs(x) }) }

// Opposite is -x, with all of its digits.
func Opposite(x Value) Value {
	if x = ToNumber(x); x.Kind != Number || parseDecimal(x.Text).sign == 0 {
		return x
	}
	if positive, was := bytes.CutPrefix(x.Text, []byte("-")); was {
		return Value{Number, positive}
	}
	return Value{Number, append([]byte("-"), x.Text...)}
}

func transform(x Value, f func(*big.Rat) *big.Rat) Value {
	if a := rational(x); a != nil {
		return rounded(f(a))
	}
	return unknown
}

func calculate(x, y Value, f func(z, x, y *big.Rat) *big.Rat) Value {
	if a, b := rational(x), rational(y); a != nil && b != nil {
		return rounded(f(new(big.Rat), a, b))
	}
	return unknown
}

func rational(v Value) *big.Rat {
	if v = ToNumber(v); v.Kind != Number {
		return nil
	}
	d := parseDecimal(v.Text)
	if len(d.digits) > maxMagnitude || d.exponent > maxMagnitude || d.exponent < -maxMagnitude {
		return nil
	}
	digits := strings.Replace(string(d.digits), ".", "", 1)
	whole, ok := new(big.Int).SetString("0"+digits, 10)
	if !ok {
		return nil
	}
	if d.sign < 0 {
		whole.Neg(whole)
	}
	r := new(big.Rat).SetInt(whole)
	return r.Mul(r, power(d.exponent-len(digits)))
}

func power(exponent int) *big.Rat {
	p := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, -exponent))), nil))
	if exponent < 0 {
		p.Inv(p)
	}
	return p
}

func truncate(x *big.Rat) *big.Rat { return x.SetInt(new(big.Int).Quo(x.Num(), x.Denom())) }

func floor(x *big.Rat) *big.Rat { return x.SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

func nearest(x *big.Rat) *big.Rat { return truncate(x.Add(x, big.NewRat(int64(x.Sign()), 2))) }

func rounded(x *big.Rat) Value {
	switch {
	case x == nil:
		return unknown
	case x.Sign() == 0:
		return Value{Number, []byte("0")}
	}
	sign := x.Sign()
	x.Abs(x)
	magnitude := len(x.Num().String()) - len(x.Denom().String())
	if x.Cmp(power(magnitude)) >= 0 {
		magnitude++
	}
	digits := nearest(x.Mul(x, power(Precision-magnitude))).Num().String()
	d := decimal{sign: sign, digits: []byte(strings.TrimRight(digits, "0")), exponent: magnitude + len(digits) - Precision}
	return Value{Number, d.append(nil)}
}

// AppendNumber writes a number as JSON allows it to be written.
func AppendNumber(dst, text []byte) []byte { return parseDecimal(text).append(dst) }

func (d decimal) append(dst []byte) []byte {
	if d.sign == 0 {
		return append(dst, '0')
	}
	if d.sign < 0 {
		dst = append(dst, '-')
	}
	switch digits := strings.Replace(string(d.digits), ".", "", 1); {
	case d.exponent > Precision || d.exponent < -Precision:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(d.exponent-len(digits)), 10)
	case d.exponent <= 0:
		return append(dst, "0."+strings.Repeat("0", -d.exponent)+digits...)
	case d.exponent >= len(digits):
		return append(dst, digits+strings.Repeat("0", d.exponent-len(digits))...)
	default:
		return append(dst, digits[:d.exponent]+"."+digits[d.exponent:]...)
	}
}
