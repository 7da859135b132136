// Package expr is the one form that every condition on a record compiles to, and
// its evaluator. It knows no payload format: a Program lists the fields that it
// needs, and a codec supplies their values.
//
// The operators in this file are Rego's. A value "holds" unless it is false or
// undefined, and a comparison with an undefined operand is undefined. Those in sql.go
// are SQL's, and differ in what they make of a missing value.
package expr

import "slices"

// An Expr is an immutable expression. Its constructors fold what is constant.
type Expr struct {
	op    Op
	args  []*Expr
	value Value // of a constant
	path  Path  // of a field
	slot  int   // of a field in a Program
	set   *set
	sql   *sqlOperator
}

// An Op is an operator.
type Op uint8

// The operators that Binary takes. The last three are undefined unless both
// operands are strings.
const (
	Equal Op = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	StartsWith
	EndsWith
	Contains

	opConst
	opField
	opIn
	opDefined
	opOtherwise
	opNot
	opAnd
	opOr
	opSQL
)

// Const is always v.
func Const(v Value) *Expr { return &Expr{op: opConst, value: v} }

// Field is the value at path, or undefined.
func Field(path Path) *Expr { return &Expr{op: opField, path: path} }

// Binary is true or false as a stands in that relation to b.
func Binary(op Op, a, b *Expr) *Expr { return fold(&Expr{op: op, args: []*Expr{a, b}}) }

// In is true or false as x equals one of the members, which must be scalars.
func In(x *Expr, members []Value) *Expr {
	return fold(&Expr{op: opIn, args: []*Expr{x}, set: newSet(members)})
}

// Defined is true if x has any value, even false, and otherwise undefined.
func Defined(x *Expr) *Expr { return fold(&Expr{op: opDefined, args: []*Expr{x}}) }

// Otherwise is x, or fallback where x is undefined.
func Otherwise(x, fallback *Expr) *Expr {
	return fold(&Expr{op: opOtherwise, args: []*Expr{x, fallback}})
}

// Not is true if x is false or undefined, and otherwise undefined.
func Not(x *Expr) *Expr { return fold(&Expr{op: opNot, args: []*Expr{x}}) }

// And is true if every one of terms holds, and otherwise undefined.
func And(terms ...*Expr) *Expr {
	e := &Expr{op: opAnd}
	for i, term := range terms {
		switch term = term.asCondition(); {
		case term.op == opDefined && i+1 < len(terms) && terms[i+1].needs(term.args[0]):
			// The next term asks as much.
		case term.op != opConst:
			e.args = append(e.args, term)
		case !term.value.Kind.holds():
			return Const(Value{})
		}
	}
	return fold(e)
}

// Or is true if any of terms holds, and otherwise undefined.
func Or(terms ...*Expr) *Expr {
	e := &Expr{op: opOr}
	for _, term := range terms {
		switch term = term.asCondition(); {
		case term.op != opConst:
			e.args = append(e.args, term)
		case term.value.Kind.holds():
			return Const(Bool(true))
		}
	}
	return fold(e)
}

// asCondition strips from e what has no bearing on whether it holds. A rule that is
// inlined into another comes in several such layers.
func (e *Expr) asCondition() *Expr {
	switch {
	case (e.op == opAnd || e.op == opOr) && len(e.args) == 1:
		return e.args[0]
	case e.op == opOtherwise && e.args[1].op == opConst && !e.args[1].AlwaysHolds():
		return e.args[0].asCondition()
	case e.op == Equal && e.args[0].op == opConst && e.args[0].value.Kind == True && (e.args[1].op == opAnd || e.args[1].op == opOr):
		return e.args[1].asCondition()
	}
	return e
}

// needs reports whether e looks at x first, and holds only if x is defined.
func (e *Expr) needs(x *Expr) bool {
	bare := e.asCondition()
	return e == x || bare == x || (bare.op <= Contains || bare.op == opIn) && bare.args[0] == x
}

// Path returns the path of an expression made by Field.
func (e *Expr) Path() (path Path, isField bool) { return e.path, e.op == opField }

// AlwaysHolds reports whether e is a constant that holds.
func (e *Expr) AlwaysHolds() bool { return e.op == opConst && e.value.Kind.holds() }

func fold(e *Expr) *Expr {
	for _, arg := range e.args {
		if arg.op != opConst {
			return e
		}
	}
	if v := e.eval(nil); v.Kind != undecided {
		return Const(v)
	}
	return e
}

// A set finds strings by hash if it is long, as lists of names can be.
type set struct {
	strings map[string]bool // nil in a short set
	others  []Value
}

const maxShortSet = 8

func newSet(members []Value) *set {
	if len(members) <= maxShortSet {
		return &set{others: slices.Clone(members)}
	}
	s := &set{strings: map[string]bool{}}
	for _, m := range members {
		if m.Kind == String {
			s.strings[string(m.Text)] = true
		} else {
			s.others = append(s.others, m)
		}
	}
	return s
}

func (s *set) has(v Value) bool {
	if v.Kind == String && s.strings != nil {
		return s.strings[string(v.Text)]
	}
	for _, m := range s.others {
		if m.Kind == v.Kind && (string(m.Text) == string(v.Text) || v.Kind == Number && compareNumbers(v.Text, m.Text) == 0) {
			return true
		}
	}
	return false
}
