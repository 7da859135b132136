// Package residual compiles what partial evaluation leaves of a row rule into an
// expression. It takes only forms whose meaning is certain, and declines the rest.
package residual

import (
	"errors"
	"fmt"
	"maps"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/policies/internal/query"
)

var inputRecord = ast.MustParseRef("input.record")

var binaryOps = map[string]expr.Op{
	ast.Equal.Name:         expr.Equal,
	ast.NotEqual.Name:      expr.NotEqual,
	ast.LessThan.Name:      expr.Less,
	ast.LessThanEq.Name:    expr.LessOrEqual,
	ast.GreaterThan.Name:   expr.Greater,
	ast.GreaterThanEq.Name: expr.GreaterOrEqual,
	ast.StartsWith.Name:    expr.StartsWith,
	ast.EndsWith.Name:      expr.EndsWith,
	ast.Contains.Name:      expr.Contains,
}

// Compile returns an expression that holds exactly when r does, with paths that
// start at input.record. An error says what it declined.
func Compile(r *query.Residual) (*expr.Expr, error) {
	c := compiler{rules: map[string][]*ast.Rule{}}
	for _, module := range r.Support {
		for _, rule := range module.Rules {
			name := module.Package.Path.Extend(rule.Head.Ref()).String()
			c.rules[name] = append(c.rules[name], rule)
		}
	}
	var ways []*expr.Expr
	for _, body := range r.Queries {
		ways = append(ways, c.body(body, scope{}))
	}
	return expr.Or(ways...), c.err
}

// Independent reports whether r mentions neither input nor any rule that partial
// evaluation left alone, and so is the same for every record.
func Independent(r *query.Residual) bool {
	independent := true
	check := func(ref ast.Ref) bool {
		ownRule := len(ref) > 1 && ref[1].Equal(ast.InternedTerm("partial"))
		if ref.HasPrefix(ast.InputRootRef) || ref.HasPrefix(ast.DefaultRootRef) && !ownRule {
			independent = false
		}
		return false
	}
	for _, body := range r.Queries {
		ast.WalkRefs(body, check)
	}
	for _, module := range r.Support {
		for _, rule := range module.Rules {
			ast.WalkRefs(rule, check)
		}
	}
	return independent
}

type compiler struct {
	rules map[string][]*ast.Rule // the support rules, by full name
	steps int
	err   error
}

// A scope holds the variables that are bound so far in one body.
type scope map[ast.Var]*expr.Expr

// decline keeps the first reason, and returns a stand-in so that callers need not check.
func (c *compiler) decline(what any) *expr.Expr {
	if c.err == nil {
		c.err = fmt.Errorf("cannot compile %v", what)
	}
	return expr.Const(expr.Value{})
}

func (c *compiler) body(body ast.Body, vars scope) *expr.Expr {
	terms := make([]*expr.Expr, len(body))
	for i, e := range body {
		if c.steps++; c.steps > expr.MaxNodes || c.err != nil {
			return c.decline(errors.New("a rule this large"))
		}
		if e.Negated {
			terms[i] = expr.Not(c.statement(e, maps.Clone(vars)))
		} else {
			terms[i] = c.statement(e, vars)
		}
	}
	return expr.And(terms...)
}

// statement compiles e without its negation.
func (c *compiler) statement(e *ast.Expr, vars scope) *expr.Expr {
	if len(e.With) > 0 {
		return c.decline(e)
	}
	if term, ok := e.Terms.(*ast.Term); ok {
		return c.term(term, vars)
	}
	if !e.IsCall() {
		return c.decline(e)
	}
	name, operands := e.Operator().String(), e.Operands()
	op, isBinary := binaryOps[name]
	var result *expr.Expr
	arity := 2
	switch rules := c.rules[name]; {
	case len(rules) > 0 && len(operands) >= len(rules[0].Head.Args):
		arity = len(rules[0].Head.Args)
		result = c.call(rules, operands[:arity], vars)
	case len(operands) < arity:
		return c.decline(e)
	case e.IsEquality() && isFree(operands[0], vars):
		return c.unify(operands[0], c.term(operands[1], vars), vars)
	case e.IsEquality():
		return c.unify(operands[1], c.term(operands[0], vars), vars)
	case isBinary:
		result = expr.Binary(op, c.term(operands[0], vars), c.term(operands[1], vars))
	case name == ast.Member.Name:
		result = expr.In(c.term(operands[0], vars), c.members(operands[1]))
	default:
		return c.decline(e)
	}
	if len(operands) > arity { // one more operand takes the result
		return c.unify(operands[arity], result, vars)
	}
	return result
}

// unify binds term to value if it is a free variable, and otherwise compares them.
func (c *compiler) unify(term *ast.Term, value *expr.Expr, vars scope) *expr.Expr {
	if isFree(term, vars) {
		vars[term.Value.(ast.Var)] = value
		return expr.Defined(value)
	}
	return expr.Binary(expr.Equal, c.term(term, vars), value)
}

func isFree(term *ast.Term, vars scope) bool {
	v, ok := term.Value.(ast.Var)
	return ok && vars[v] == nil && !ast.RootDocumentNames.Contains(term)
}

// call inlines a support rule or function. Each definition must give true, and a
// default a constant, so that no two can conflict.
func (c *compiler) call(rules []*ast.Rule, operands []*ast.Term, vars scope) *expr.Expr {
	var args, defined, ways []*expr.Expr
	for _, operand := range operands {
		arg := c.term(operand, vars)
		args, defined = append(args, arg), append(defined, expr.Defined(arg))
	}
	var fallback *expr.Expr
	for _, rule := range rules {
		head := rule.Head
		switch {
		case rule.Else != nil || head.Key != nil || head.Value == nil || len(head.Args) != len(args):
			return c.decline(head)
		case rule.Default && len(args) == 0:
			fallback = c.term(head.Value, scope{})
		case rule.Default || !head.Value.Equal(ast.InternedTerm(true)):
			return c.decline(head)
		default:
			inner := scope{}
			var terms []*expr.Expr
			for i, param := range head.Args {
				terms = append(terms, c.unify(param, args[i], inner))
			}
			ways = append(ways, expr.And(append(terms, c.body(rule.Body, inner))...))
		}
	}
	if fallback != nil {
		return expr.Otherwise(expr.Or(ways...), fallback)
	}
	return expr.And(append(defined, expr.Or(ways...))...)
}

func (c *compiler) term(term *ast.Term, vars scope) *expr.Expr {
	switch v := term.Value.(type) {
	case ast.Var:
		if bound := vars[v]; bound != nil {
			return bound
		}
	case ast.Ref:
		return c.ref(v, vars)
	}
	if value, ok := scalar(term); ok {
		return expr.Const(value)
	}
	return c.decline(term)
}

func (c *compiler) ref(ref ast.Ref, vars scope) *expr.Expr {
	if rules := c.rules[ref.String()]; len(rules) > 0 {
		return c.call(rules, nil, vars)
	}
	var base expr.Path
	rest := ref[1:]
	if ref.HasPrefix(inputRecord) {
		rest = ref[len(inputRecord):]
	} else if path, isField := c.term(ref[0], vars).Path(); isField {
		base = path
	} else {
		return c.decline(ref)
	}
	steps := Steps(rest)
	if len(steps) < len(rest) {
		return c.decline(ref)
	}
	return expr.Field(append(base[:len(base):len(base)], steps...))
}

// Steps converts the terms of ref as far as they are names or indexes.
func Steps(ref ast.Ref) (path expr.Path) {
	for _, term := range ref {
		switch v := term.Value.(type) {
		case ast.String:
			path = append(path, expr.Member(string(v)))
		case ast.Number:
			index, ok := v.Int()
			if !ok {
				return path
			}
			path = append(path, expr.Element(index))
		default:
			return path
		}
	}
	return path
}

func (c *compiler) members(collection *ast.Term) (values []expr.Value) {
	add := func(term *ast.Term) {
		value, ok := scalar(term)
		if !ok {
			c.decline(term)
		}
		values = append(values, value)
	}
	switch v := collection.Value.(type) {
	case ast.Set:
		v.Foreach(add)
	case *ast.Array:
		v.Foreach(add)
	default:
		c.decline(collection)
	}
	return values
}

func scalar(term *ast.Term) (value expr.Value, ok bool) {
	switch v := term.Value.(type) {
	case ast.Null:
		return expr.Value{Kind: expr.Null}, true
	case ast.Boolean:
		return expr.Bool(bool(v)), true
	case ast.String:
		return expr.Value{Kind: expr.String, Text: []byte(v)}, true
	case ast.Number:
		// Past the range of a float64, OPA's sets and its == disagree.
		_, ok = v.Float64()
		return expr.Value{Kind: expr.Number, Text: []byte(v)}, ok
	}
	return expr.Value{}, false
}
