package view

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/weirproxy/weir/internal/record"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the generated rules and records")
	ruleSets = flag.Int("rule-sets", 150, "how many sets of rules to generate")
)

func TestFilterAgreesWithPlainOPA(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	dir := t.TempDir()
	var compiled, shown, hidden int
	for range *ruleSets {
		rules := g.rules()
		b, err := compile(dir, rules)
		if err != nil {
			continue // ill-typed
		}
		v, err := viewOf(b)
		if err != nil {
			t.Fatalf("%v\n%s", err, rules)
		}
		if v != nil && v.filter != nil && len(v.fields) > 0 {
			compiled++
		}
		oracle, err := rego.New(rego.Compiler(b.Compiler), rego.Query("data.weir.rows")).PrepareForEval(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var s Scratch
		for range 40 {
			r, op, source, input := g.record()
			results, err := oracle.Eval(t.Context(), rego.EvalParsedInput(ast.MustParseTerm(input).Value))
			if err != nil {
				t.Fatal(err)
			}
			visible := true
			if v != nil {
				_, visible, err = v.Apply(&s, r, op, source)
			}
			if err != nil || visible != results.Allowed() {
				t.Fatalf("got %v, %v; OPA says %v\n%s\n%s", visible, err, results.Allowed(), rules, input)
			}
			if visible {
				shown++
			} else {
				hidden++
			}
		}
	}
	t.Logf("%d of %d compiled; %d rows shown, %d hidden", compiled, *ruleSets, shown, hidden)
	if compiled < *ruleSets/3 || min(shown, hidden) < 4**ruleSets {
		t.Error("the generator has stopped testing the compiler")
	}
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	return g.pick(`""`, `"a"`, `"ab"`, `"b"`, `"1"`, `"\u0061"`, `"é"`, `"insert"`)
}

func (g generator) scalar() string {
	return g.pick(g.text(), g.text(), g.pick("null", "true", "false"), g.pick("0", "1", "1.0", "2", "-1"),
		g.pick("-0.0", "1e0", "0.10", "0.1", "0.10000000000000000000010", "9007199254740992", "9007199254740993", "1e30", "1000000000000000000000000000001"))
}

func (g generator) field() string {
	inValue := g.pick("value.a", "value.a", "value.b", "value.b", "value.a.b", "value.a[0]", "value.b[1].a", `value.a["0"]`, "value")
	return "input.record." + g.pick(inValue, inValue, g.pick("key", "op", "source", "headers.h", "headers", "key.a", "nothing"))
}

// condition uses operand for what it tests, and may refer to the helpers below level.
func (g generator) condition(operand func() string, level int) string {
	negation := g.pick("", "", "not ")
	compare := g.pick("==", "==", "=", "!=", "<", "<=", ">", ">=")
	switch n := g.IntN(24); {
	case n < 6:
		return fmt.Sprintf("%s%s %s %s", negation, operand(), compare, g.scalar())
	case n < 8:
		return fmt.Sprintf("%s%s %s %s", negation, g.pick(g.scalar(), g.field(), "input.principal.name", "input.principal.absent"), compare, operand())
	case n < 10:
		return fmt.Sprintf(g.pick("%s%s in {%s, %s}", "%s%s in [%s, %s]"), negation, operand(), g.scalar(), g.scalar())
	case n < 12:
		return fmt.Sprintf("%s%s(%s, %s)", negation, g.pick("startswith", "endswith", "contains"), operand(), g.pick(g.text(), g.text(), g.field()))
	case n < 14:
		return negation + operand()
	case n < 15:
		name := fmt.Sprintf("v%d", g.Uint32())
		return fmt.Sprintf(g.pick("%[1]s := %[2]s; %[3]s%[1]s", "%[1]s := %[2]s; %[3]s%[1]s.a == %[4]s", "%[1]s := %[2]s == %[4]s; %[3]s%[1]s",
			"some %[1]s in [%[4]s, 1]; %[3]s%[2]s == %[1]s", "%[1]s := %[2]s; %[3]s%[1]s = %[4]s"), name, operand(), negation, g.scalar())
	case n < 16:
		return fmt.Sprintf(g.pick("%s%s[_] == 1", `%s"a" in %s`, "%s%s == [1]", "%sis_string(%s)", `%s{"a", 1}[%s]`, `%s{"a": 1, "b": 2}[%s] == 1`), negation, operand())
	case n < 17 || level == 0:
		return negation + g.pick(`input.principal.name == "ab"`, `input.object.name == "other"`, operand())
	case n < 21:
		return fmt.Sprintf("%sp%d%s", negation, g.IntN(level), g.pick("", "", "", " == false", " == true", " != true"))
	}
	return fmt.Sprintf("%sf%d(%s)", negation, g.IntN(level), g.pick(operand(), operand(), g.scalar()))
}

func (g generator) body(operand func() string, level int) string {
	conditions := make([]string, 1+g.IntN(2))
	for i := range conditions {
		conditions[i] = g.condition(operand, level)
	}
	return "{ " + strings.Join(conditions, "; ") + " }"
}

func (g generator) rules() string {
	const helpers = 2
	argument := func() string { return g.pick("x", "x", "x.a", g.field()) }
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for level := range helpers {
		switch g.IntN(10) {
		case 0:
			add("p%d := false if %s else := true", level, g.body(g.field, level))
		case 1:
			add("default p%d := true\np%[1]d := false if %s", level, g.body(g.field, level))
		case 2:
			add("p%d := %s", level, g.field())
		case 3, 4, 5:
			add("default p%d := false", level)
			fallthrough
		default:
			for range 1 + g.IntN(2) {
				add("p%d if %s", level, g.body(g.field, level))
			}
		}
		add("f%d(x) if %s", level, g.body(argument, level))
		if g.IntN(3) == 0 {
			add("f%d(%s) if %s", level, g.pick("_", g.scalar()), g.body(g.field, level))
		}
	}
	add("restricted if %s", g.pick("true", "true", "true", g.body(g.field, helpers)))
	for range 1 + g.IntN(2) {
		add("visible if %s", g.body(g.field, helpers))
	}
	return strings.Join(lines, "\n")
}

func (g generator) value(depth int) string {
	switch n := g.IntN(6); {
	case depth == 0 && n > 0, depth < 3 && n == 1:
		var members []string
		for _, name := range []string{"a", "b", "0"} {
			if g.IntN(4) > 0 {
				members = append(members, fmt.Sprintf("%q: %s", name, g.value(depth+1)))
			}
		}
		return "{" + strings.Join(members, ", ") + "}"
	case depth < 3 && n == 2:
		return g.pick("[]", "[1]", "["+g.value(depth+1)+", "+g.value(depth+1)+"]")
	}
	return g.scalar()
}

// record also writes out the input that the manual promises for it.
func (g generator) record() (r *record.Record, op record.Op, source []byte, input string) {
	bytesOf := func(term string) []byte {
		if text, ok := ast.MustParseTerm(term).Value.(ast.String); ok {
			return []byte(text)
		}
		return nil
	}
	key, header := g.pick(g.text(), g.text(), "null"), g.pick(g.text(), "null", "")
	r, op = &record.Record{Key: bytesOf(key)}, record.Op(1+g.IntN(3))
	if header != "" {
		r.Headers.Add("h", bytesOf(header))
		header = `"h": ` + header
	}
	parts := fmt.Sprintf(`"key": %s, "op": %q, "headers": {%s}`, key, op.Name(), header)
	if source = []byte(g.pick("", "a", "ab")); len(source) > 0 {
		parts += fmt.Sprintf(`, "source": %q`, source)
	}
	if g.IntN(10) > 0 {
		r.Value = []byte(g.value(0))
		parts += `, "value": ` + string(r.Value)
	}
	return r, op, source, `{"principal": {"name": "ab"}, "action": "read", "object": {"type": "stream", "name": "quotes"}, "record": {` + parts + `}}`
}
