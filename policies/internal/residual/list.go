package residual

// Expressions have no loops, so a rule that goes through a list of the record is
// written out for each position. A longer list, or an object, is left to OPA.

import (
	"maps"
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
)

// MaxList is the length of the longest list that a program goes through by itself.
const MaxList = 16

// elements returns the positions of a list, each undefined if it is past the end.
func (c *compiler) elements(list operand) (elements []*expr.Expr) {
	path, isField := fieldOf(list)
	if !isField || len(path) == 0 || len(path) == 1 && path[0].Name == "headers" {
		c.decline("it goes through something other than a list of the record")
		return nil
	}
	for i := range MaxList + 1 {
		elements = append(elements, expr.Field(append(slices.Clip(path), expr.Element(i))))
	}
	c.step("short", isShortList, list.Expr, elements[MaxList])
	return elements[:MaxList]
}

func isShortList(operands []expr.Value) (_ expr.Value, decided bool) {
	list, beyond := operands[0], operands[1]
	return expr.Value{}, list.Kind != expr.Object && beyond.Kind == expr.Undefined
}

// iterated finds the first place in e where a free variable indexes something.
func (c *compiler) iterated(e *ast.Expr, vars scope) (list ast.Ref, index ast.Var) {
	if _, isEvery := e.Terms.(*ast.Every); isEvery || e.Negated {
		return nil, ""
	}
	ast.WalkRefs(e, func(ref ast.Ref) bool {
		if i := slices.IndexFunc(ref[1:], func(t *ast.Term) bool { return isFree(t, vars) }); i >= 0 && list == nil {
			list, index = ref[:i+1], ref[i+1].Value.(ast.Var)
		}
		return list != nil
	})
	return list, index
}

// some holds if body does with index at any position of list.
func (c *compiler) some(list ast.Ref, index ast.Var, body ast.Body, vars scope) *expr.Expr {
	var ways []*expr.Expr
	for i, element := range c.elements(c.ref(list, vars)) {
		inner := maps.Clone(vars)
		inner[index] = constant(ast.InternedTerm(i))
		ways = append(ways, expr.And(expr.Defined(element), c.body(body, inner)))
	}
	return expr.Or(ways...)
}

func (c *compiler) every(e *ast.Every, vars scope) *expr.Expr {
	list := c.operand(e.Domain, vars)
	elements := c.elements(list)
	if elements == nil || e.Key != nil && !isFree(e.Key, vars) || !isFree(e.Value, vars) {
		return c.decline(`it uses "every" with variables that have values already`)
	}
	terms := []*expr.Expr{c.step("array", isArray, list.Expr)}
	for i, element := range elements {
		inner := maps.Clone(vars)
		if inner[e.Value.Value.(ast.Var)] = (operand{Expr: element}); e.Key != nil {
			inner[e.Key.Value.(ast.Var)] = constant(ast.InternedTerm(i))
		}
		terms = append(terms, expr.Or(expr.Not(expr.Defined(element)), c.body(e.Body, inner)))
	}
	return expr.And(terms...)
}

func isArray(operands []expr.Value) (_ expr.Value, decided bool) {
	return expr.Bool(operands[0].Kind == expr.Array), true
}

// member compiles "x in collection".
func (c *compiler) member(x *expr.Expr, collection operand) *expr.Expr {
	if collection.constant != nil {
		return expr.In(x, c.scalars(collection.constant))
	}
	var ways []*expr.Expr
	for _, element := range c.elements(collection) {
		ways = append(ways, expr.Binary(expr.Equal, x, element))
	}
	// Comparing with true keeps the answer, and loses it if an operand is undefined.
	return expr.Binary(expr.Equal, expr.And(expr.Defined(x), defined(collection)), expr.Otherwise(expr.Or(ways...), no))
}

func (c *compiler) scalars(collection *ast.Term) (values []expr.Value) {
	add := func(term *ast.Term) {
		value, ok := valueOf(term)
		if !ok {
			c.decline("it looks in a collection of arrays, sets, objects or numbers beyond 1e308")
		}
		values = append(values, value)
	}
	switch v := collection.Value.(type) {
	case ast.Set:
		v.Foreach(add)
	case *ast.Array:
		v.Foreach(add)
	case ast.Object:
		v.Foreach(func(_, value *ast.Term) { add(value) })
	}
	return values
}

var lengths = func() (lengths [MaxList + 1]expr.Value) {
	for n := range lengths {
		lengths[n] = expr.Value{Kind: expr.Number, Text: []byte(strconv.Itoa(n))}
	}
	return lengths
}()

// count compiles the length of a field, which may be a list or a string.
func (c *compiler) count(field operand) *expr.Expr {
	ofScalar := callOPA(ast.Count.Name, []*ast.Term{nil})
	return c.step("count", func(operands []expr.Value) (expr.Value, bool) {
		if operands[0].Kind != expr.Array {
			return ofScalar(operands[:1])
		}
		n := len(operands) - 1
		for n > 0 && operands[n].Kind == expr.Undefined {
			n--
		}
		return lengths[n], true
	}, append([]*expr.Expr{field.Expr}, c.elements(field)...)...)
}
