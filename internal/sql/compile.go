package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/internal/record/plural"
)

// A valueType is what is known of a value before any record is seen. A column may be of any type.
type valueType string

const (
	anyType valueType = ""
	boolean valueType = "a condition"
	number  valueType = "a number"
	text    valueType = "text"
)

var literalTypes = map[expr.Kind]valueType{expr.True: boolean, expr.False: boolean, expr.Number: number, expr.String: text}

type checked struct {
	expr *expr.Expr
	kind valueType
}

type compiler struct{ bind Binder }

func (c compiler) as(want valueType, n Node) *expr.Expr {
	return c.check(want, n, map[Node]checked{}).expr
}

// check compiles each node once, though BETWEEN and CASE put one in several places.
func (c compiler) check(want valueType, n Node, done map[Node]checked) checked {
	x, ok := done[n]
	if !ok {
		x = c.compile(n, done)
		done[n] = x
	}
	if want != anyType && x.kind != anyType && x.kind != want {
		fail(n.At(), "expected %s, and this is %s", want, x.kind)
	}
	return x
}

func (c compiler) compile(n Node, done map[Node]checked) checked {
	switch n := n.(type) {
	case *Literal:
		return checked{expr.Const(n.Value), literalTypes[n.Value.Kind]}
	case *Column:
		path, err := c.bind(n)
		if err != nil {
			fail(n.At(), "%v", err)
		}
		return checked{expr.Column(path), anyType}
	default:
		return c.call(n.(*Call), done)
	}
}

func (c compiler) call(n *Call, done map[Node]checked) checked {
	f, known := functions[n.Name]
	switch {
	case !known:
		fail(n.At(), "there is no function %.40s\nhint: %s", n.Name, nearFunction(n.Name))
	case len(n.Args) < f.least || len(n.Args) > f.most:
		fail(n.At(), "%s cannot take %s", n.Name, plural.Of(len(n.Args), "argument"))
	}
	args, compared := make([]*expr.Expr, len(n.Args)), anyType
	for i, arg := range n.Args {
		want := compared
		if len(f.takes) > 0 {
			want = f.takes[min(i, len(f.takes)-1)]
		}
		x := c.check(want, arg, done)
		if args[i] = x.expr; f.compares && x.kind != anyType {
			compared = x.kind
		}
		if null, ok := arg.(*Literal); ok && null.Value.Kind == expr.Unknown && f.compares && f.most == 2 {
			fail(arg.At(), "a comparison with NULL is never true\nhint: write IS NULL, or IS NOT NULL")
		}
	}
	return checked{f.build(n, args), f.gives}
}

func nearFunction(name string) string {
	hint, best := "docs/views.md lists the functions", 3
	for _, known := range slices.Sorted(maps.Keys(functions)) {
		if known[0] < 'A' || known[0] > 'Z' || strings.Contains(known, " ") || slices.Contains(reserved, known) || len(name) > 40 {
			continue
		}
		if distance := levenshtein.ComputeDistance(known, name); distance < best {
			hint, best = "did you mean "+known+"?", distance
		}
	}
	return hint
}
