package expr

import (
	"bytes"
	"fmt"
	"slices"
)

// MaxNodes bounds the size of a Program, and so its time per record.
const MaxNodes = 20_000

// A Program is an expression ready to run. It has no state and may be shared.
type Program struct {
	root   *Expr
	fields []Path
	nodes  int
}

// NewProgram gives each distinct field of e a slot.
func NewProgram(e *Expr) (*Program, error) {
	p := &Program{}
	if p.root = p.link(e); p.nodes > MaxNodes {
		return nil, fmt.Errorf("the condition has more than %d parts", MaxNodes)
	}
	return p, nil
}

func (p *Program) link(e *Expr) *Expr {
	if e.sql != nil {
		p.nodes += e.sql.cost
	}
	if p.nodes++; p.nodes > MaxNodes {
		return nil
	}
	linked := *e
	if e.op == opField {
		linked.slot = slices.IndexFunc(p.fields, func(known Path) bool { return slices.Equal(known, e.path) })
		if linked.slot < 0 {
			linked.slot = len(p.fields)
			p.fields = append(p.fields, e.path)
		}
	}
	linked.args = make([]*Expr, len(e.args))
	for i, arg := range e.args {
		linked.args[i] = p.link(arg)
	}
	return &linked
}

// Fields lists, by slot, the fields that Holds needs. Callers must not change it.
func (p *Program) Fields() []Path { return p.fields }

// Holds evaluates the program, without allocating, over one value for each of
// its Fields. It cannot decide how two arrays or two objects compare.
func (p *Program) Holds(fields []Value) (holds, decided bool) {
	k := p.root.kind(fields)
	return k != undecided && k.holds(), k != undecided
}

// Value evaluates a program of SQL's operators.
func (p *Program) Value(fields []Value) Value { return p.root.eval(fields) }

// Size counts the program's parts, as MaxNodes does.
func (p *Program) Size() int { return p.nodes }

func (e *Expr) eval(fields []Value) Value {
	switch e.op {
	case opConst:
		return e.value
	case opField:
		return fields[e.slot]
	case opSQL:
		return e.sql.eval(e.args, fields)
	case opOtherwise:
		if x := e.args[0].eval(fields); x.Kind != Undefined {
			return x
		}
		return e.args[1].eval(fields)
	}
	return Value{Kind: e.kind(fields)}
}

// kind is the Kind of eval, which for most operators is all there is to their value.
func (e *Expr) kind(fields []Value) Kind {
	switch e.op {
	case opField:
		return fields[e.slot].Kind
	case opConst, opSQL, opOtherwise:
		return e.eval(fields).Kind
	case opAnd, opOr: // they stop at the first term that settles them
		settles := e.op == opOr
		for _, term := range e.args {
			if k := term.kind(fields); k == undecided {
				return k
			} else if k.holds() == settles {
				return trueIf(settles)
			}
		}
		return trueIf(!settles)
	case opNot, opDefined:
		k := e.args[0].kind(fields)
		if k == undecided {
			return k
		}
		return trueIf(e.op == opNot && !k.holds() || e.op == opDefined && k != Undefined)
	}

	x := e.args[0].eval(fields)
	switch {
	case x.Kind == Undefined, x.Kind == undecided:
		return x.Kind
	case e.op == opIn:
		return Bool(e.set.has(x)).Kind
	}
	switch y := e.args[1].eval(fields); {
	case y.Kind == Undefined, y.Kind == undecided:
		return y.Kind
	case e.op >= StartsWith:
		return matchText(e.op, x, y).Kind
	default:
		return compare(e.op, x, y).Kind
	}
}

func trueIf(condition bool) Kind {
	if condition {
		return True
	}
	return Undefined
}

func compare(op Op, x, y Value) Value {
	sign, ok := order(x, y)
	if !ok {
		return Value{Kind: undecided}
	}
	return relate(op, sign)
}

func relate(op Op, sign int) Value {
	switch {
	case sign < 0:
		return Bool(op == Less || op == LessOrEqual || op == NotEqual)
	case sign > 0:
		return Bool(op == Greater || op == GreaterOrEqual || op == NotEqual)
	}
	return Bool(op == Equal || op == LessOrEqual || op == GreaterOrEqual)
}

func matchText(op Op, x, y Value) Value {
	switch {
	case x.Kind != String || y.Kind != String:
		return Value{}
	case op == StartsWith:
		return Bool(bytes.HasPrefix(x.Text, y.Text))
	case op == EndsWith:
		return Bool(bytes.HasSuffix(x.Text, y.Text))
	}
	return Bool(bytes.Contains(x.Text, y.Text))
}
