package expr

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

func number(text string) Value { return Value{Kind: Number, Text: []byte(text)} }
func text(s string) Value      { return Value{Kind: String, Text: []byte(s)} }

var numbers = []string{
	"0", "-0", "0.0", "-0.0", "0e5", "1", "1.0", "1.00", "10", "10.0", "1e1", "1E+1", "100e-1", "0.1", "0.10", "1e-1", "0.01",
	"-1", "-1.5", "-1.50", "1.5", "15", "1.05", "499.99", "500", "9007199254740992", "9007199254740993", "9007199254740993.0",
	"9223372036854775807", "9223372036854775808", "123456789012345678901234567890", "0.1000000000000000000001",
	"0.10000000000000000000010", "1e400", "10e399", "-1e400", "1e-400", "1.0e-400", "2.0e-400", "1.5e10", "1.5e300",
}

func checkOrder(t *testing.T, a, b string) {
	t.Helper()
	if got, want := compareNumbers([]byte(a), []byte(b)), ast.NumberCompare(ast.Number(a), ast.Number(b)); got != want {
		t.Errorf("%s against %s: got %d, OPA says %d", a, b, got, want)
	}
}

func TestNumbersCompareAsInOPA(t *testing.T) {
	for _, a := range numbers {
		for _, b := range numbers {
			checkOrder(t, a, b)
		}
	}
}

func FuzzNumbersCompareAsInOPA(f *testing.F) {
	for i := range numbers[1:] {
		f.Add(numbers[i], numbers[i+1])
	}
	within := regexp.MustCompile(`^-?[0-9.]+([eE][-+]?\d{1,4})?$`)
	f.Fuzz(func(t *testing.T, a, b string) {
		compareNumbers([]byte(a), []byte(b))
		if within.MatchString(a) && within.MatchString(b) && json.Valid([]byte(a)) && json.Valid([]byte(b)) {
			checkOrder(t, a, b)
		}
	})
}

func TestUndefinedIsNeitherNullNorFalse(t *testing.T) {
	x, one := Field(Path{Member("x")}), Const(number("1"))
	for name, c := range map[string]struct {
		e                         *Expr
		undefined, null, wasFalse bool
	}{
		"x != 1":         {Binary(NotEqual, x, one), false, true, true},
		"not x == 1":     {Not(Binary(Equal, x, one)), true, true, true},
		"x < 1":          {Binary(Less, x, one), false, true, true},
		"x in [null]":    {In(x, []Value{{Kind: Null}, text("")}), false, true, false},
		"not x":          {Not(x), true, false, true},
		"defined":        {Defined(x), false, true, true},
		"default true":   {Otherwise(x, Const(Bool(true))), true, true, false},
		"startswith(x,)": {Binary(StartsWith, x, Const(text(""))), false, false, false},
	} {
		program, _ := NewProgram(c.e)
		for kind, want := range map[Kind]bool{Undefined: c.undefined, Null: c.null, False: c.wasFalse} {
			if got, decided := program.Holds([]Value{{Kind: kind}}); got != want || !decided {
				t.Errorf("%s with x of kind %d: got %v, want %v", name, kind, got, want)
			}
		}
	}
}

func TestComparingTwoArraysStaysUndecidedUnderNegation(t *testing.T) {
	program, _ := NewProgram(Not(Or(Binary(Equal, Field(Path{Member("a")}), Field(Path{Member("b")})))))
	if holds, decided := program.Holds([]Value{{Kind: Array}, {Kind: Array}}); holds || decided {
		t.Errorf("holds %v, decided %v", holds, decided)
	}
}

func TestProgramAsksOnlyForFieldsThatCanMatter(t *testing.T) {
	a, b := Field(Path{Member("a")}), Field(Path{Member("b")})
	program, _ := NewProgram(Or(a, And(b, Const(Bool(false))), Not(a)))
	if fields := program.Fields(); len(fields) != 1 || fields[0][0].Name != "a" {
		t.Errorf("got %v", fields)
	}
}

func TestOversizedProgramIsRefused(t *testing.T) {
	e := Field(nil)
	for range 60 {
		e = Or(e, e)
	}
	if _, err := NewProgram(e); err == nil {
		t.Error("accepted 2^60 parts")
	}
}

// The constructors strip layers and drop terms. Built without them, an expression must answer alike.
func TestSimplifyingKeepsEveryAnswer(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	values := []Value{{}, {Kind: Null}, Bool(false), Bool(true), number("1"), text("a"), {Kind: Array}}
	var draw func(depth int) (built, bare *Expr)
	draw = func(depth int) (built, bare *Expr) {
		if depth == 0 {
			leaf := []*Expr{Field(Path{Member("a")}), Field(Path{Member("b")}), Const(values[r.IntN(len(values))])}[r.IntN(3)]
			return leaf, leaf
		}
		node := func(op Op, args ...*Expr) *Expr { return &Expr{op: op, args: args} }
		x, bareX := draw(r.IntN(depth))
		y, bareY := draw(r.IntN(depth))
		c := Const(values[r.IntN(len(values))])
		switch r.IntN(9) {
		case 0:
			return And(x), node(opAnd, bareX)
		case 1:
			return Or(x, y), node(opOr, bareX, bareY)
		case 2:
			return Not(x), node(opNot, bareX)
		case 3:
			return Otherwise(x, c), node(opOtherwise, bareX, c)
		case 4:
			return Binary(Equal, c, x), node(Equal, c, bareX)
		case 5:
			return And(Defined(x), Binary(Less, x, y)), node(opAnd, node(opDefined, bareX), node(Less, bareX, bareY))
		case 6:
			return And(Defined(x), Not(x)), node(opAnd, node(opDefined, bareX), node(opNot, bareX))
		case 7:
			return And(Defined(x), Or(x, c)), node(opAnd, node(opDefined, bareX), node(opOr, bareX, c))
		}
		return And(Defined(x), y), node(opAnd, node(opDefined, bareX), bareY)
	}
	answer := func(e *Expr, fields map[string]Value) Kind {
		p, _ := NewProgram(e)
		var slots []Value
		for _, path := range p.Fields() {
			slots = append(slots, fields[path[0].Name])
		}
		return p.Value(slots).Kind
	}
	for i := range 20_000 {
		built, bare := draw(5)
		fields := map[string]Value{"a": values[r.IntN(len(values))], "b": values[r.IntN(len(values))]}
		if got, want := answer(built, fields), answer(bare, fields); got != want && want != undecided {
			t.Fatalf("expression %d on %v: got kind %d, want %d", i, fields, got, want)
		}
	}
}

func TestShortAndLongSetsFindAlike(t *testing.T) {
	members := []Value{text("1"), number("2.0"), Bool(true)}
	for _, s := range []*set{newSet(members), newSet(slices.Repeat(members, maxShortSet))} {
		for _, v := range []Value{text("1"), number("2"), number("2.0"), Bool(true)} {
			if !s.has(v) {
				t.Errorf("lacks %v", v)
			}
		}
		for _, v := range []Value{number("1"), text("2.0"), text(""), Bool(false), {Kind: Array}} {
			if s.has(v) {
				t.Errorf("has %v", v)
			}
		}
	}
}
