package residual

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/weirproxy/weir/internal/expr"
)

// direct lists the built-ins that a program calls by itself, with OPA's own code for
// them. Each makes a scalar of scalars, in a time that their lengths bound.
var direct = strings.Fields(`
	plus minus mul div rem abs round ceil floor to_number
	lower upper trim trim_space trim_left trim_right trim_prefix trim_suffix substring indexof count
	startswith endswith contains strings.any_prefix_match strings.any_suffix_match regex.match glob.match
	net.cidr_contains time.parse_rfc3339_ns time.parse_ns semver.compare
	is_string is_number is_boolean is_null is_array is_object type_name`)

// maxOperand keeps the work on one record small, since a program has no time limit.
const maxOperand = 4 << 10

func (c *compiler) builtin(name string, args []operand) *expr.Expr {
	if !slices.Contains(direct, name) && name != ast.ObjectGet.Name {
		return c.decline("it calls %s on the record", name)
	}
	_, firstIsField := fieldOf(args[0])
	switch {
	case name == ast.ObjectGet.Name && firstIsField && args[1].constant != nil && ast.IsScalar(args[1].constant.Value):
		return c.get(args[0], args[1], args[2])
	case name == ast.Count.Name && firstIsField:
		return c.count(args[0])
	case name == ast.ObjectGet.Name:
		return c.decline("it calls object.get with a path, or with a key from the record")
	case (name == ast.RegexMatch.Name || name == ast.GlobMatch.Name) && args[0].constant == nil:
		return c.decline("it takes a pattern from the record")
	}
	constants := make([]*ast.Term, len(args))
	var operands []*expr.Expr
	for i, arg := range args {
		if constants[i] = arg.constant; arg.constant == nil {
			operands = append(operands, arg.Expr)
		}
	}
	return c.step(fmt.Sprint(name, constants), callOPA(name, constants), operands...)
}

// get compiles object.get, which fails on anything but an object.
func (c *compiler) get(object, key, fallback operand) *expr.Expr {
	if fallback.constant == nil || fallback.Expr == nil {
		return c.decline("it gives object.get a default that is not a constant scalar")
	}
	otherwise, _ := valueOf(fallback.constant)
	return c.step(fmt.Sprint("get ", fallback.constant), func(operands []expr.Value) (expr.Value, bool) {
		object, found := operands[0], operands[1]
		if object.Kind == expr.Object && found.Kind == expr.Undefined {
			return otherwise, true
		}
		return found, object.Kind == expr.Object || object.Kind == expr.Undefined
	}, object.Expr, c.descend(object, key))
}

// callOPA returns a step that calls a built-in, with its operands in the places where
// constants has nil. Any failure leaves the record undecided.
func callOPA(name string, constants []*ast.Term) func([]expr.Value) (expr.Value, bool) {
	function := topdown.GetBuiltin(name)
	needsOnlyType := strings.HasPrefix(name, "is_") || name == ast.TypeNameBuiltin.Name
	return func(operands []expr.Value) (result expr.Value, decided bool) {
		if slices.ContainsFunc(operands, func(v expr.Value) bool { return v.Kind == expr.Undefined }) {
			return result, true
		}
		terms := slices.Clone(constants)
		for i := range terms {
			if terms[i] != nil {
				continue
			}
			if v := operands[0]; !needsOnlyType && (v.Kind >= expr.Array || len(v.Text) > maxOperand) {
				return result, false
			}
			terms[i], operands = termOf(operands[0]), operands[1:]
		}
		defer func() { decided = recover() == nil && decided }()
		isScalar := true
		err := function(topdown.BuiltinContext{Context: context.Background(), Metrics: metrics.NoOp()}, terms, func(term *ast.Term) error {
			result, isScalar = valueOf(term)
			return nil
		})
		return result, err == nil && isScalar
	}
}

// step adds a step, unless one of that name has the same operands, and returns its result.
func (c *compiler) step(name string, run func([]expr.Value) (expr.Value, bool), operands ...*expr.Expr) *expr.Expr {
	for _, operand := range operands {
		path, isField := operand.Path()
		if !isField {
			return c.decline("it passes the result of a comparison or a rule to a built-in")
		}
		name += fmt.Sprintf(" %#v", path)
	}
	if c.known[name] == nil {
		c.known[name] = resultOf(len(c.steps))
		c.steps = append(c.steps, step{run: run, operands: operands})
	}
	return c.known[name]
}
