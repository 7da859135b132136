package residual

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
)

// inline compiles a support rule or function, if no two of its answers can conflict.
func (c *compiler) inline(rules []*ast.Rule, args []operand) operand {
	defer c.reach(c.at)
	head := rules[0].Head
	if slices.ContainsFunc(rules, func(r *ast.Rule) bool {
		return r.Else != nil || r.Head.Key != nil || r.Head.Value == nil || len(r.Head.Args) != len(args)
	}) {
		return operand{Expr: c.decline("it uses %s, which builds a set or an object from the record", head.Ref())}
	}
	if len(rules) > 1 || rules[0].Default || isBoolean(head.Value) {
		return operand{Expr: c.predicate(rules, args)}
	}
	// What a loop binds stays out of vars, so the one definition has one value.
	holds, vars := c.definition(rules[0], args)
	value := c.operand(head.Value, vars)
	c.needs = append(c.needs, holds)
	return value
}

// predicate takes definitions that all give true or all give false, and a constant default.
func (c *compiler) predicate(rules []*ast.Rule, args []operand) *expr.Expr {
	var fallback *expr.Expr
	var gives *ast.Term
	var ways []*expr.Expr
	for _, rule := range rules {
		switch head := rule.Head; {
		case rule.Default && len(args) == 0:
			fallback = c.scalar(head.Value, scope{})
		case rule.Default || !isBoolean(head.Value) || gives != nil && !gives.Equal(head.Value):
			return c.decline("it uses %s, whose definitions do not all give true, or all false", head.Ref())
		default:
			holds, _ := c.definition(rule, args)
			gives, ways = head.Value, append(ways, holds)
		}
	}
	result := expr.Or(ways...)
	if gives != nil && gives.Value == ast.Boolean(false) {
		result = expr.Binary(expr.NotEqual, result, yes)
	}
	if fallback != nil {
		return expr.Otherwise(result, fallback)
	}
	return result
}

func (c *compiler) definition(rule *ast.Rule, args []operand) (holds *expr.Expr, vars scope) {
	vars = scope{}
	var terms []*expr.Expr
	for i, param := range rule.Head.Args {
		terms = append(terms, c.unify(param, args[i], vars))
	}
	return expr.And(append(terms, c.body(rule.Body, vars))...), vars
}

func isBoolean(term *ast.Term) bool {
	_, ok := term.Value.(ast.Boolean)
	return ok
}
