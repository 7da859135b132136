package plan

import (
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/sql"
)

// aggregates has each spelling, with the name in a Call if that is different.
var aggregates = map[string]string{
	"COUNT": "", "SUM": "", "AVG": "", "MIN": "", "MAX": "", "FIRST_VALUE": "", "LAST_VALUE": "", "LISTAGG": "", "ARRAY_AGG": "",
	"STDDEV_POP": "", "STDDEV_SAMP": "", "VAR_POP": "", "VAR_SAMP": "", "BOOL_AND": "", "BOOL_OR": "",
	"STDDEV": "STDDEV_SAMP", "VARIANCE": "VAR_SAMP", "EVERY": "BOOL_AND",
}

var (
	rankings = []string{"ROW_NUMBER", "RANK", "DENSE_RANK"}
	overOnly = append([]string{"LAG", "LEAD"}, rankings...)
	// keepUnit are the functions that give one of their argument's values, or one between them.
	keepUnit = []string{"MIN", "MAX", "AVG", "FIRST_VALUE", "LAST_VALUE", "SINGLE_VALUE", "LAG", "LEAD", "FIRST", "LAST", "PREV"}
)

func aggregateName(spelling string) (string, bool) {
	name, ok := aggregates[spelling]
	if name == "" {
		name = spelling
	}
	return name, ok
}

// A boundCall is a Call whose arguments and filter are not yet columns.
type boundCall struct {
	Call
	args   []*typed.Expr
	filter *typed.Expr
}

func checkArity(n *sql.Call, least, most int) {
	if len(n.Args) < least || len(n.Args) > most {
		sql.Fail(n.At(), "%s cannot take %s", n.Name, plural.Of(len(n.Args), "argument"))
	}
}

func resultType(n *sql.Call, name string, args []*typed.Expr) typed.Type {
	at, arg := sql.Node(n), typed.Type{}
	if len(args) > 0 {
		at, arg = n.Args[0], args[0].Type
	}
	t, err := typed.AggregateType(name, arg)
	if err != nil {
		sql.Fail(at.At(), "%v", err)
	}
	return t
}

func (s *scope) aggregateCall(n *sql.Call) boundCall {
	name, _ := aggregateName(n.Name)
	c := boundCall{Call: Call{Name: name, Distinct: n.Distinct && name != "MIN" && name != "MAX"}}
	switch name {
	case "COUNT":
		c.args = countedValue(each(n.Args, s.value), n.Distinct)
		c.Distinct = c.Distinct && c.args != nil
	case "LISTAGG":
		checkArity(n, 1, 2)
		if c.Separator, c.args = ",", []*typed.Expr{s.value(n.Args[0])}; len(n.Args) == 2 {
			c.Separator = string(convert(n.Args[1], s.constant(n.Args[1], "a separator"), stringType, false).Value.B)
		}
	default:
		checkArity(n, 1, 1)
		c.args = []*typed.Expr{s.keepFraction(n.Args[0], name, s.value(n.Args[0]))}
	}
	if c.Type = resultType(n, name, c.args); c.args != nil && c.args[0].Type.Kind == typed.Null && name != "COUNT" && name != "ARRAY_AGG" {
		c.args[0] = null(c.Type)
	}
	if s.checkType(n, c.Type); n.Filter != nil {
		// The argument is not to fail on a row that the filter leaves out.
		if c.filter = s.condition(n.Filter); c.args != nil && c.args[0].CanFail() {
			c.args[0] = apply("CASE", c.filter, c.args[0], null(c.args[0].Type))
		}
	}
	return c
}

// keepFraction spares a mean its truncation where the type is whole only because the values happen to be.
func (p *planner) keepFraction(at sql.Node, function string, arg *typed.Expr) *typed.Expr {
	divides := function == "AVG" || strings.HasPrefix(function, "STDDEV") || strings.HasPrefix(function, "VAR")
	whole := arg.Type.Kind == typed.Int || arg.Type.Kind == typed.BigInt
	if divides && whole && slices.ContainsFunc(p.inputs, func(in *input) bool { return in.Schema.Inferred }) {
		return convert(at, arg, typed.Type{Kind: typed.Double}, false)
	}
	return arg
}

// countedValue gives COUNT at most one argument, which is NULL if any of those written is.
func countedValue(args []*typed.Expr, distinct bool) []*typed.Expr {
	switch {
	case len(args) == 1 && isConstant(args[0]) && !distinct:
		return nil
	case len(args) <= 1:
		return args
	}
	row := apply("ROW", args...)
	missing := junction("OR", each(args, func(e *typed.Expr) *typed.Expr { return apply("IS NULL", e) }))
	return []*typed.Expr{apply("CASE", missing, null(row.Type), row)}
}

// placeArguments makes columns of the arguments and filters of some calls.
func (s *scope) placeArguments(calls []boundCall) []Call {
	var values []*typed.Expr
	for _, c := range calls {
		if values = append(values, c.args...); c.filter != nil {
			values = append(values, c.filter)
		}
	}
	places := s.addAll(values)
	return each(calls, func(c boundCall) Call {
		c.Args, places = append([]int(nil), places[:len(c.args)]...), places[len(c.args):]
		if c.Filter = -1; c.filter != nil {
			c.Filter, places = places[0], places[1:]
		}
		return c.Call
	})
}

func callField(c Call, input *Node) typed.Field {
	f := typed.Field{Name: strings.ToLower(c.Name), Type: c.Type}
	if slices.Contains(keepUnit, c.Name) {
		f.Unit = input.Fields[c.Args[0]].Unit
	}
	return f
}
