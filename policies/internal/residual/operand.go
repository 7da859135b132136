package residual

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
)

func (c *compiler) operand(term *ast.Term, vars scope) operand {
	switch v := term.Value.(type) {
	case ast.Var:
		if bound, ok := vars[v]; ok {
			return bound
		}
		return operand{Expr: c.decline("it uses a variable that ranges over something other than a list of the record")}
	case ast.Ref:
		return c.ref(v, vars)
	}
	if !isConstant(term) {
		return operand{Expr: c.decline("it builds an array, a set or an object from the record")}
	}
	return constant(term)
}

func constant(term *ast.Term) operand {
	if value, ok := valueOf(term); ok {
		return operand{expr.Const(value), term}
	}
	return operand{constant: term}
}

// value is o as an expression, which cannot be a constant array, set or object.
func (c *compiler) value(o operand) *expr.Expr {
	if o.Expr == nil {
		return c.decline("it compares with an array, a set, an object or a number beyond 1e308")
	}
	return o.Expr
}

func (c *compiler) scalar(term *ast.Term, vars scope) *expr.Expr {
	return c.value(c.operand(term, vars))
}

func (c *compiler) ref(ref ast.Ref, vars scope) operand {
	var at operand
	rest := ref[1:]
	switch {
	case ref.HasPrefix(inputRecord):
		at, rest = operand{Expr: expr.Field(nil)}, ref[len(inputRecord):]
	case isSupport(ref):
		at, rest = c.support(ref)
	case ast.RootDocumentNames.Contains(ref[0]):
		return operand{Expr: c.declineRule(ref.ConstantPrefix().String())}
	default:
		at = c.operand(ref[0], vars)
	}
	for _, term := range rest {
		if key := c.operand(term, vars); at.constant != nil {
			at = c.lookUp(at.constant, key)
		} else {
			at = operand{Expr: c.descend(at, key)}
		}
	}
	return at
}

// support inlines the rule that ref begins with.
func (c *compiler) support(ref ast.Ref) (value operand, rest ast.Ref) {
	for n := len(ref); n > 2; n-- {
		if rules := c.rules[ref[:n].String()]; len(rules) > 0 {
			return c.inline(rules, nil), ref[n:]
		}
	}
	return operand{Expr: c.decline("it takes a whole package, or an object that rules build from the record")}, nil
}

// lookUp compiles table[key], for a constant set or object.
func (c *compiler) lookUp(table *ast.Term, key operand) operand {
	var get func(*ast.Term) *ast.Term
	switch v := table.Value.(type) {
	case ast.Object:
		get = v.Get
	case ast.Set:
		get = func(member *ast.Term) *ast.Term {
			if v.Contains(member) {
				return member
			}
			return nil
		}
	default:
		return operand{Expr: c.decline("it looks into a constant that is not a set or an object")}
	}
	if key.constant != nil {
		if found := get(key.constant); found != nil {
			return constant(found)
		}
		return operand{Expr: expr.Const(expr.Value{})}
	}
	c.scalars(table)
	return operand{Expr: c.step(fmt.Sprintf("look up in %v", table), func(operands []expr.Value) (expr.Value, bool) {
		if operands[0].Kind != expr.Undefined && operands[0].Kind < expr.Array {
			if found := get(termOf(operands[0])); found != nil {
				return valueOf(found)
			}
		}
		return expr.Value{}, operands[0].Kind < expr.Array
	}, key.Expr)}
}

// descend compiles from[key], for a field.
func (c *compiler) descend(from, key operand) *expr.Expr {
	path, isField := fieldOf(from)
	if !isField || key.constant == nil {
		return c.decline("it chooses a member by something in the record, or looks into a computed value")
	}
	steps := Steps(ast.Ref{key.constant})
	switch {
	case len(steps) == 0:
		return c.decline("it chooses a member by %v", key.constant)
	case len(path) == 0 && steps[0].IsIndex:
		return expr.Const(expr.Value{})
	}
	return expr.Field(slices.Concat(path, steps))
}

// fieldOf returns o's path, if o is a field of the record.
func fieldOf(o operand) (path expr.Path, isField bool) {
	if o.Expr == nil {
		return nil, false
	}
	path, isField = o.Path()
	return path, isField && !isResult(path)
}

func valueOf(term *ast.Term) (value expr.Value, isScalar bool) {
	switch v := term.Value.(type) {
	case ast.Null:
		return expr.Value{Kind: expr.Null}, true
	case ast.Boolean:
		return expr.Bool(bool(v)), true
	case ast.String:
		return expr.Value{Kind: expr.String, Text: []byte(v)}, true
	case ast.Number:
		// Past the range of a float64, OPA's sets and its == disagree.
		_, isScalar = v.Float64()
		return expr.Value{Kind: expr.Number, Text: []byte(v)}, isScalar
	}
	return expr.Value{}, false
}

// termOf gives an array or an object as an empty one.
func termOf(v expr.Value) *ast.Term {
	switch v.Kind {
	case expr.False, expr.True:
		return ast.InternedTerm(v.Kind == expr.True)
	case expr.Number:
		return ast.NewTerm(ast.Number(v.Text))
	case expr.String:
		return ast.StringTerm(string(v.Text))
	case expr.Array:
		return ast.ArrayTerm()
	case expr.Object:
		return ast.ObjectTerm()
	}
	return ast.NullTerm()
}
