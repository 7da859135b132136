package residual

import (
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/policies/internal/query"
)

var comparisons = map[string]expr.Op{
	ast.Equal.Name:         expr.Equal,
	ast.NotEqual.Name:      expr.NotEqual,
	ast.LessThan.Name:      expr.Less,
	ast.LessThanEq.Name:    expr.LessOrEqual,
	ast.GreaterThan.Name:   expr.Greater,
	ast.GreaterThanEq.Name: expr.GreaterOrEqual,
}

var textMatches = map[string]expr.Op{
	ast.StartsWith.Name: expr.StartsWith,
	ast.EndsWith.Name:   expr.EndsWith,
	ast.Contains.Name:   expr.Contains,
}

// Compile returns a program with one condition, which holds exactly when r does, or
// with one for each member if the entry is a set.
func Compile(entry query.Entry, r *query.Residual) (*Program, *Refusal) {
	if r.Doubt != nil {
		return nil, &Refusal{r.Doubt.Location, `it uses "with", or takes input as a whole`}
	}
	c := compiler{rules: supportRules(r), forgivesText: entry.ForgivesText(), known: map[string]*expr.Expr{}}
	var members []*ast.Term
	var conditions []*expr.Expr
	if entry.IsSet() {
		members, conditions = c.set(r)
	} else {
		var ways []*expr.Expr
		for _, body := range r.Queries {
			ways = append(ways, c.body(body, scope{}))
		}
		conditions = append(conditions, expr.Or(ways...))
	}
	if c.refusal != nil {
		return nil, c.refusal
	}
	p, err := link(c.steps, conditions)
	if err != nil {
		return nil, &Refusal{c.at, err.Error()}
	}
	p.Members = members
	return p, nil
}

type compiler struct {
	rules        map[string][]*ast.Rule // the support rules, by full name
	forgivesText bool

	steps      []step
	known      map[string]*expr.Expr // the steps' results, by what they compute
	needs      []*expr.Expr          // the bodies of the rules that this statement takes values from
	statements int
	at         *ast.Location // of the statement being compiled
	refusal    *Refusal
}

// A scope holds the variables that are bound so far in one body.
type scope map[ast.Var]operand

// An operand is a value. A constant has its term too; an array, set or object has nothing else.
type operand struct {
	*expr.Expr
	constant *ast.Term
}

// decline keeps the first reason, and returns a stand-in so that callers need not check.
func (c *compiler) decline(format string, args ...any) *expr.Expr {
	if c.refusal == nil {
		c.refusal = &Refusal{c.at, fmt.Sprintf(format, args...)}
	}
	return expr.Const(expr.Value{})
}

func (c *compiler) reach(at *ast.Location) {
	if at != nil && at.File != "" {
		c.at = at
	}
}

func (c *compiler) set(r *query.Residual) (members []*ast.Term, conditions []*expr.Expr) {
	rules, found := setRules(r, c.rules)
	if !found {
		c.decline("its members cannot be listed")
	}
	for _, rule := range rules {
		condition := c.body(rule.Body, scope{})
		switch i := slices.IndexFunc(members, rule.Head.Key.Equal); {
		case !isConstant(rule.Head.Key):
			c.decline("it makes a member of the set out of the record")
		case i >= 0:
			conditions[i] = expr.Or(conditions[i], condition)
		case len(members) == MaxConditions:
			c.decline("the set has more than %d members, and some depend on the record", MaxConditions)
		default:
			members, conditions = append(members, rule.Head.Key), append(conditions, condition)
		}
	}
	return members, conditions
}

func (c *compiler) body(body ast.Body, vars scope) *expr.Expr {
	var terms []*expr.Expr
	for i, e := range body {
		if c.statements++; c.statements > expr.MaxNodes || c.refusal != nil {
			return c.decline("it has more than %d parts", expr.MaxNodes)
		}
		c.reach(e.Location)
		if list, index := c.iterated(e, vars); list != nil {
			return expr.And(append(terms, c.withNeeds(func() *expr.Expr { return c.some(list, index, body[i:], vars) }))...)
		}
		if e.Negated {
			terms = append(terms, expr.Not(c.withNeeds(func() *expr.Expr { return c.statement(e, maps.Clone(vars)) })))
		} else {
			terms = append(terms, c.withNeeds(func() *expr.Expr { return c.statement(e, vars) }))
		}
	}
	return expr.And(terms...)
}

// withNeeds holds if what compile returns does, and the rules that it took values from are defined.
func (c *compiler) withNeeds(compile func() *expr.Expr) *expr.Expr {
	outer := c.needs
	c.needs = nil
	e := compile()
	if len(c.needs) > 0 {
		e = expr.And(append(c.needs, e)...)
	}
	c.needs = outer
	return e
}

// statement compiles e without its negation.
func (c *compiler) statement(e *ast.Expr, vars scope) *expr.Expr {
	if len(e.With) > 0 {
		return c.decline(`it uses "with"`)
	}
	switch terms := e.Terms.(type) {
	case *ast.Term:
		return c.scalar(terms, vars)
	case *ast.Every:
		return c.every(terms, vars)
	}
	if !e.IsCall() {
		return c.decline("it uses a kind of expression that only OPA knows")
	}
	name, operands := e.Operator().String(), e.Operands()
	switch {
	case e.IsEquality() && isFree(operands[0], vars):
		return c.unify(operands[0], c.operand(operands[1], vars), vars)
	case e.IsEquality():
		return c.unify(operands[1], c.operand(operands[0], vars), vars)
	}
	result, arity := c.call(name, operands, vars)
	if len(operands) > arity { // one more operand takes the result
		return c.unify(operands[arity], result, vars)
	}
	return c.value(result)
}

func (c *compiler) call(name string, operands []*ast.Term, vars scope) (result operand, arity int) {
	rules, builtin := c.rules[name], ast.BuiltinMap[name]
	switch {
	case len(rules) > 0:
		arity = len(rules[0].Head.Args)
	case builtin != nil && builtin.Decl != nil:
		arity = builtin.Decl.Arity()
	default:
		return operand{Expr: c.declineRule(name)}, len(operands)
	}
	if len(operands) < arity {
		return operand{Expr: c.decline("it calls %s with too few arguments", name)}, arity
	}
	args := make([]operand, arity)
	for i := range args {
		args[i] = c.operand(operands[i], vars)
	}
	if len(rules) > 0 {
		return c.inline(rules, args), arity
	}
	return operand{Expr: c.operator(name, args)}, arity
}

func (c *compiler) operator(name string, args []operand) *expr.Expr {
	op, compares := comparisons[name]
	if match, ok := textMatches[name]; ok && c.forgivesText {
		op, compares = match, true
	}
	switch {
	case compares:
		return expr.Binary(op, c.value(args[0]), c.value(args[1]))
	case name == ast.Member.Name:
		return c.member(c.value(args[0]), args[1])
	}
	return c.builtin(name, args)
}

func (c *compiler) declineRule(name string) *expr.Expr {
	return c.decline(`it uses %s, which has "else" or stands inside "every"`, name)
}

// unify binds term to value if it is a free variable, and otherwise compares them.
func (c *compiler) unify(term *ast.Term, value operand, vars scope) *expr.Expr {
	if isFree(term, vars) {
		vars[term.Value.(ast.Var)] = value
		return defined(value)
	}
	return expr.Binary(expr.Equal, c.scalar(term, vars), c.value(value))
}

func isFree(term *ast.Term, vars scope) bool {
	v, isVar := term.Value.(ast.Var)
	_, bound := vars[v]
	return isVar && !bound && !ast.RootDocumentNames.Contains(term)
}

var (
	yes = expr.Const(expr.Bool(true))
	no  = expr.Const(expr.Bool(false))
)

func defined(o operand) *expr.Expr {
	if o.constant != nil {
		return yes
	}
	return expr.Defined(o.Expr)
}
