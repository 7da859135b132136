package expr

// SQL's operators follow its three-valued logic. Where Rego's "not price > 5" holds for
// a record with no price, SQL's NOT price > 5 is unknown, and selects nothing.
//
// A payload may have no schema, so types are checked record by record, and an operand
// of the wrong type makes the result unknown.

import (
	"bytes"
	"fmt"
	"regexp"
	"regexp/syntax"
)

// An sqlOperator evaluates as many of its operands as it needs.
type sqlOperator struct {
	eval func(args []*Expr, fields []Value) Value
	cost int // in parts, beyond the one that every operator counts as
}

var unknown = Value{Kind: Unknown}

func operator(eval func(args []*Expr, fields []Value) Value, args ...*Expr) *Expr {
	return fold(&Expr{op: opSQL, sql: &sqlOperator{eval: eval}, args: args})
}

// Column is the value at path. A field that is missing or null is unknown.
func Column(path Path) *Expr {
	return operator(func(args []*Expr, fields []Value) Value {
		if v := fields[args[0].slot]; v.Kind > Null {
			return v
		}
		return unknown
	}, Field(path))
}

// Compare takes one of the operators from Equal to GreaterOrEqual.
func Compare(op Op, a, b *Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value {
		return compareSQL(op, args[0].eval(fields), args[1].eval(fields))
	}, a, b)
}

// compareSQL reads text as a number or a boolean when it meets one, since XML and headers have only text.
func compareSQL(op Op, x, y Value) Value {
	switch {
	case x.Kind == String && y.Kind == String:
		return relate(op, bytes.Compare(x.Text, y.Text))
	case x.Kind == Number || y.Kind == Number:
		if x, y = ToNumber(x), ToNumber(y); x.Kind == Number && y.Kind == Number {
			return relate(op, parseDecimal(x.Text).compare(parseDecimal(y.Text)))
		}
	default:
		if x, y = ToBoolean(x), ToBoolean(y); x.Kind != Unknown && y.Kind != Unknown {
			return relate(op, int(x.Kind)-int(y.Kind))
		}
	}
	return unknown
}

// Among is SQL's IN: unknown, not false, if x equals no member and a comparison is unknown.
func Among(x *Expr, members ...*Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value {
		x, result := args[0].eval(fields), Bool(false)
		for _, member := range args[1:] {
			switch v := compareSQL(Equal, x, member.eval(fields)); v.Kind {
			case True:
				return v
			case Unknown:
				result = v
			}
		}
		return result
	}, append([]*Expr{x}, members...)...)
}

// All is SQL's AND.
func All(terms ...*Expr) *Expr { return connective(false, terms) }

// Any is SQL's OR.
func Any(terms ...*Expr) *Expr { return connective(true, terms) }

func connective(settles bool, terms []*Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value {
		result := Bool(!settles)
		for _, term := range args {
			if v := ToBoolean(term.eval(fields)); v.Kind == Unknown {
				result = v
			} else if v.Kind.holds() == settles {
				return v
			}
		}
		return result
	}, terms...)
}

// Negate is SQL's NOT.
func Negate(x *Expr) *Expr { return Compare(Equal, All(x), Const(Bool(false))) }

// Is tests for Unknown, True or False, and is never unknown itself.
func Is(x *Expr, kind Kind) *Expr {
	if kind != Unknown {
		x = All(x)
	}
	return operator(func(args []*Expr, fields []Value) Value { return Bool(args[0].eval(fields).Kind == kind) }, x)
}

// Case takes pairs of a condition and a result, and then the result if none is true.
func Case(args ...*Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value {
		for ; len(args) > 1; args = args[2:] {
			if ToBoolean(args[0].eval(fields)).Kind == True {
				return args[1].eval(fields)
			}
		}
		return args[0].eval(fields)
	}, args...)
}

// Coalesce is the first of args that is not unknown.
func Coalesce(args ...*Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value {
		for _, arg := range args {
			if v := arg.eval(fields); v.Kind != Unknown {
				return v
			}
		}
		return unknown
	}, args...)
}

// Apply calls f, which must be pure.
func Apply(f func(Value) Value, x *Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value { return f(args[0].eval(fields)) }, x)
}

// Combine is Apply for two operands.
func Combine(f func(x, y Value) Value, x, y *Expr) *Expr {
	return operator(func(args []*Expr, fields []Value) Value { return f(args[0].eval(fields), args[1].eval(fields)) }, x, y)
}

// Matches searches the text of x for a regular expression in RE2's syntax. The time that
// takes is linear in the text and in the expression, whose size counts against MaxNodes.
func Matches(x *Expr, pattern string) (*Expr, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	cost := states(parsed)
	if cost > MaxNodes {
		return nil, fmt.Errorf("the regular expression has more than %d parts", MaxNodes)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	e := Apply(func(v Value) Value {
		if v = ToText(v); v.Kind == String {
			return Bool(compiled.Match(v.Text))
		}
		return unknown
	}, x)
	if e.sql != nil {
		e.sql.cost = cost
	}
	return e, nil
}

// states is about the size of the automaton, found without building it.
func states(re *syntax.Regexp) (n int) {
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += states(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(re.Min, re.Max, 1)
	}
	return n + 1
}
