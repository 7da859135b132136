package expr

import (
	"encoding/json"
	"regexp"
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
