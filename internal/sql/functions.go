package sql

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/expr"
)

// MaxText bounds what concatenation makes. A longer result is NULL.
const MaxText = 1 << 20

// A function is also an operator, or a cast.
type function struct {
	least, most int
	takes       []valueType // the last stands for any that follow; none means any
	compares    bool        // its arguments must be of one type
	gives       valueType
	build       func(n *Call, args []*expr.Expr) *expr.Expr
}

const many = math.MaxInt

var null = expr.Value{Kind: expr.Unknown}

var functions = map[string]function{
	"AND": variadic(boolean, boolean, expr.All),
	"OR":  variadic(boolean, boolean, expr.Any),
	"NOT": {least: 1, most: 1, takes: []valueType{boolean}, gives: boolean, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Negate(x[0]) }},

	"=": comparison(expr.Equal), "<>": comparison(expr.NotEqual), "!=": comparison(expr.NotEqual),
	"<": comparison(expr.Less), "<=": comparison(expr.LessOrEqual), ">": comparison(expr.Greater), ">=": comparison(expr.GreaterOrEqual),
	"IN": {least: 2, most: many, compares: true, gives: boolean, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Among(x[0], x[1:]...) }},

	"IS NULL": test(anyType, expr.Unknown), "IS UNKNOWN": test(boolean, expr.Unknown),
	"IS TRUE": test(boolean, expr.True), "IS FALSE": test(boolean, expr.False),
	"IS DISTINCT FROM": {least: 2, most: 2, gives: boolean, build: distinct},

	"CASE":     variadic(anyType, anyType, expr.Case),
	"COALESCE": variadic(anyType, anyType, expr.Coalesce),
	"IF":       {least: 3, most: 3, takes: []valueType{boolean, anyType}, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Case(x...) }},
	"NULLIF": {least: 2, most: 2, compares: true, build: func(_ *Call, x []*expr.Expr) *expr.Expr {
		return expr.Case(expr.Compare(expr.Equal, x[0], x[1]), expr.Const(null), x[0])
	}},

	"+": arithmetic(expr.Add), "-": arithmetic(expr.Subtract), "*": arithmetic(expr.Multiply), "/": arithmetic(expr.Divide),
	"%": arithmetic(expr.Remainder), "MOD": arithmetic(expr.Remainder),
	"SIGN -": unary(number, number, expr.Opposite), "SIGN +": unary(number, number, expr.ToNumber),
	"ABS": unary(number, number, expr.Absolute), "FLOOR": unary(number, number, expr.Floor),
	"CEIL": unary(number, number, expr.Ceiling), "CEILING": unary(number, number, expr.Ceiling),
	"ROUND": {least: 1, most: 2, takes: []valueType{number}, gives: number, build: func(_ *Call, x []*expr.Expr) *expr.Expr {
		return expr.Combine(expr.Round, x[0], append(x, expr.Const(whole(0)))[1])
	}},

	"||": variadic(anyType, text, concat), "CONCAT": variadic(anyType, text, concat),
	"UPPER": onText(bytes.ToUpper), "LOWER": onText(bytes.ToLower),
	"TRIM":        onText(func(b []byte) []byte { return bytes.Trim(b, " ") }),
	"CHAR_LENGTH": unary(text, number, length),
	"SUBSTRING":   {least: 2, most: 3, takes: []valueType{text, number}, gives: text, build: substring},
	"LIKE":        {least: 2, most: 3, takes: []valueType{text}, gives: boolean, build: like},
	"REGEXP": {least: 2, most: 2, takes: []valueType{text}, gives: boolean, build: func(n *Call, x []*expr.Expr) *expr.Expr {
		return matches(n.Args[1], x[0], constant(n.Args[1]))
	}},

	"AS STRING": unary(anyType, text, expr.ToText), "AS VARCHAR": unary(anyType, text, expr.ToText),
	"AS DECIMAL": unary(anyType, number, expr.ToNumber), "AS DOUBLE": unary(anyType, number, expr.ToNumber),
	"AS INT": unary(anyType, number, expr.Truncate), "AS INTEGER": unary(anyType, number, expr.Truncate), "AS BIGINT": unary(anyType, number, expr.Truncate),
	"AS BOOLEAN": unary(anyType, boolean, expr.ToBoolean),
}

func variadic(takes, gives valueType, build func(...*expr.Expr) *expr.Expr) function {
	return function{least: 1, most: many, takes: []valueType{takes}, gives: gives, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return build(x...) }}
}

func unary(takes, gives valueType, f func(expr.Value) expr.Value) function {
	return function{least: 1, most: 1, takes: []valueType{takes}, gives: gives, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Apply(f, x[0]) }}
}

func arithmetic(f func(x, y expr.Value) expr.Value) function {
	return function{least: 2, most: 2, takes: []valueType{number}, gives: number, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Combine(f, x[0], x[1]) }}
}

func comparison(op expr.Op) function {
	return function{least: 2, most: 2, compares: true, gives: boolean, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Compare(op, x[0], x[1]) }}
}

func test(takes valueType, kind expr.Kind) function {
	return function{least: 1, most: 1, takes: []valueType{takes}, gives: boolean, build: func(_ *Call, x []*expr.Expr) *expr.Expr { return expr.Is(x[0], kind) }}
}

func distinct(_ *Call, x []*expr.Expr) *expr.Expr {
	equal := expr.Is(expr.Compare(expr.Equal, x[0], x[1]), expr.True)
	return expr.Negate(expr.Any(equal, expr.All(expr.Is(x[0], expr.Unknown), expr.Is(x[1], expr.Unknown))))
}

func onText(f func([]byte) []byte) function {
	return unary(text, text, func(v expr.Value) expr.Value {
		if v = expr.ToText(v); v.Kind == expr.String {
			v.Text = f(v.Text)
		}
		return v
	})
}

func whole(n int) expr.Value { return expr.Value{Kind: expr.Number, Text: []byte(strconv.Itoa(n))} }

func length(v expr.Value) expr.Value {
	if v = expr.ToText(v); v.Kind != expr.String {
		return null
	}
	return whole(utf8.RuneCount(v.Text))
}

func concat(parts ...*expr.Expr) *expr.Expr {
	joined := expr.Apply(expr.ToText, parts[0])
	for _, part := range parts[1:] {
		joined = expr.Combine(func(x, y expr.Value) expr.Value {
			if y = expr.ToText(y); x.Kind != expr.String || y.Kind != expr.String || len(x.Text)+len(y.Text) > MaxText {
				return null
			}
			return expr.Value{Kind: expr.String, Text: slices.Concat(x.Text, y.Text)}
		}, joined, part)
	}
	return joined
}

// substring counts characters from 1. As in Flink, a negative start counts from the end.
func substring(_ *Call, x []*expr.Expr) *expr.Expr {
	rest := expr.Combine(slicer(func(b []byte, start int) ([]byte, bool) {
		if start < 0 {
			if start += utf8.RuneCount(b) + 1; start < 1 {
				return nil, true
			}
		}
		return b[prefixLength(b, start-1):], true
	}), x[0], x[1])
	if len(x) == 2 {
		return rest
	}
	return expr.Combine(slicer(func(b []byte, count int) ([]byte, bool) { return b[:prefixLength(b, count)], count >= 0 }), rest, x[2])
}

func slicer(cut func(b []byte, n int) ([]byte, bool)) func(x, y expr.Value) expr.Value {
	return func(x, y expr.Value) expr.Value {
		n, err := strconv.ParseInt(string(expr.Truncate(y).Text), 10, 32)
		if x = expr.ToText(x); err == nil && x.Kind == expr.String {
			if b, ok := cut(x.Text, int(n)); ok {
				return expr.Value{Kind: expr.String, Text: b}
			}
		}
		return null
	}
}

func prefixLength(b []byte, characters int) (length int) {
	for ; characters > 0 && length < len(b); characters-- {
		_, size := utf8.DecodeRune(b[length:])
		length += size
	}
	return length
}

// constant is for patterns, which are compiled once and so cannot come from a record.
func constant(n Node) string {
	literal, ok := n.(*Literal)
	if !ok || literal.Value.Kind != expr.String {
		fail(n.At(), "this must be text in 'single quotes'")
	}
	return string(literal.Value.Text)
}

func matches(at Node, x *expr.Expr, pattern string) *expr.Expr {
	e, err := expr.Matches(x, pattern)
	if err != nil {
		fail(at.At(), "%s", strings.Map(visible, err.Error()))
	}
	return e
}

func like(n *Call, x []*expr.Expr) *expr.Expr {
	escape := rune(-1)
	if len(n.Args) == 3 {
		written := []rune(constant(n.Args[2]))
		if len(written) != 1 {
			fail(n.Args[2].At(), "an escape is one character")
		}
		escape = written[0]
	}
	pattern, ok := Wildcards(constant(n.Args[1]), '%', '_', escape)
	if !ok {
		fail(n.Args[1].At(), "the pattern ends in its escape character")
	}
	return matches(n.Args[1], x[0], pattern)
}

// Wildcards returns the regular expression for a pattern in which run stands for any
// characters and one for any one. It fails if the pattern ends in escape.
func Wildcards(pattern string, run, one, escape rune) (expression string, ok bool) {
	var b strings.Builder
	escaped := false
	for _, c := range pattern {
		switch {
		case !escaped && c == escape:
			escaped = true
		case !escaped && c == run:
			b.WriteString(".*")
		case !escaped && c == one:
			b.WriteString(".")
		default:
			escaped = false
			b.WriteString(regexp.QuoteMeta(string(c)))
		}
	}
	return `(?s)\A` + b.String() + `\z`, !escaped
}
