package view

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	return g.pick(`""`, `"a"`, `"ab"`, `"b"`, `"1"`, `"\u0061"`, `"é"`, `"insert"`, `"public"`, `" A"`)
}

func (g generator) scalar() string {
	return g.pick(g.text(), g.text(), g.pick("null", "true", "false"), g.pick("0", "1", "1.0", "2", "-1"),
		g.pick("-0.0", "1e0", "0.10", "0.1", "0.10000000000000000000010", "9007199254740992", "9007199254740993", "1e30", "1000000000000000000000000000001"))
}

func (g generator) field() string {
	inValue := g.pick("value.a", "value.a", "value.b", "value.b", "value.a.b", "value.a[0]", "value.b[1].a", `value.a["0"]`, "value")
	return "input.record." + g.pick(inValue, inValue, g.pick("key", "op", "source", "headers.h", "headers", "key.a", "key.b[0]", "nothing", "label", "label.level", "label.categories", "label.categories[1]"))
}

// condition uses operand for what it tests, and may refer to the helpers below level.
func (g generator) condition(operand func() string, level int) string {
	negation := g.pick("", "", "not ")
	compare := g.pick("==", "==", "=", "!=", "<", "<=", ">", ">=")
	switch n := g.IntN(32) - 8; {
	case n < -4:
		return g.overList(operand, negation, compare)
	case n < 0:
		return negation + g.builtin(operand, compare)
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
	case n < 18:
		return fmt.Sprintf(g.pick("%sq%d %s %s", "%sq%d.a %s %s", "%sg%d("+operand()+") %s %s"), negation, g.IntN(level), compare, g.scalar())
	case n < 21:
		return fmt.Sprintf("%sp%d%s", negation, g.IntN(level), g.pick("", "", "", " == false", " == true", " != true"))
	}
	return fmt.Sprintf("%sf%d(%s)", negation, g.IntN(level), g.pick(operand(), operand(), g.scalar()))
}

func (g generator) overList(operand func() string, negation, compare string) string {
	name := fmt.Sprintf("v%d", g.Uint32())
	return fmt.Sprintf(g.pick(
		"some %[1]s in %[2]s; %[3]s%[1]s %[4]s %[5]s", "some %[1]s in %[2]s; %[3]s%[1]s.a %[4]s %[5]s", "some i%[1]s, %[1]s in %[2]s; %[3]si%[1]s %[4]s 1; %[1]s",
		"every %[1]s in %[2]s { %[3]s%[1]s %[4]s %[5]s }", "every i%[1]s, %[1]s in %[2]s { %[3]s%[1]s %[4]s i%[1]s }", "every %[1]s in [%[5]s, 1] { %[3]s%[2]s %[4]s %[1]s }",
		"%[2]s[_].a[_] %[4]s %[5]s", "%[3]s%[5]s in %[2]s", "%[3]s%[6]s in %[2]s", "%[1]s := %[5]s in %[2]s; %[3]s%[1]s == false", "%[3]scount(%[2]s) %[4]s 2",
	), name, operand(), negation, compare, g.scalar(), operand())
}

func (g generator) builtin(operand func() string, compare string) string {
	return fmt.Sprintf(g.pick(
		"%[1]s + 1 %[2]s %[3]s", "%[1]s * %[5]s %[2]s %[3]s", "1 / %[1]s %[2]s %[3]s", "abs(%[1]s) %[2]s %[3]s", "to_number(%[1]s) %[2]s %[3]s",
		"lower(trim_space(%[1]s)) %[2]s %[4]s", `regex.match("^a.?", %[1]s)`, `glob.match("a*", [], %[1]s)`, `strings.any_prefix_match(%[1]s, {"a", "1"})`,
		"is_number(%[1]s)", "is_array(%[1]s)", "is_null(%[1]s) == false", `type_name(%[1]s) %[2]s "object"`,
		`object.get(%[1]s, "a", %[3]s) %[2]s 1`, `object.get(%[1]s, 0, 1) %[2]s %[3]s`, `%[1]s in {"x": %[3]s}`,
		"table[%[1]s] %[2]s %[3]s", "listed[%[1]s]", "listed[%[1]s] == %[5]s",
	), operand(), compare, g.scalar(), g.text(), operand())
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
	add(`table := {"a": %s, 1: %s, null: 2}`, g.scalar(), g.scalar())
	add("listed := {%s, %s, 1}", g.scalar(), g.scalar())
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
		add("q%d := %s if %s", level, g.pick(g.field(), g.field(), g.scalar()), g.pick("true", g.body(g.field, level)))
		add("g%d(x) := %s if %s", level, g.pick("x", "x.a", "x == 1", g.scalar()), g.pick("true", g.body(argument, level)))
		add("f%d(x) if %s", level, g.body(argument, level))
		if g.IntN(3) == 0 {
			add("f%d(%s) if %s", level, g.pick("_", g.scalar()), g.body(g.field, level))
		}
	}
	add("restricted if %s", g.pick("true", "true", "true", g.body(g.field, helpers)))
	for range 1 + g.IntN(2) {
		add("visible if %s", g.body(g.field, helpers))
	}
	for range 2 {
		add("row_labels contains %s if %s", g.pick(`"a"`, `"b"`), g.body(g.field, helpers))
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
	case depth < 3 && (n == 2 || n == 3):
		return g.pick("[]", "[1]", "["+g.value(depth+1)+", "+g.value(depth+1)+"]", "["+strings.Repeat("0, ", 14+g.IntN(3))+g.scalar()+"]")
	}
	return g.scalar()
}

func (g generator) object() string {
	for {
		if value := g.value(0); value[0] == '{' {
			return value
		}
	}
}

func bytesOf(term string) []byte {
	if text, ok := ast.MustParseTerm(term).Value.(ast.String); ok {
		return []byte(text)
	}
	return nil
}

// record also writes out the input that the manual promises for it.
func (g generator) record(stream *catalog.Stream) (r *record.Row, input string) {
	key, value, header := g.pick(g.text(), g.text(), "null"), g.value(0), g.pick(g.text(), "null", "")
	r = &record.Row{Record: record.Record{Key: bytesOf(key), Value: []byte(value)}, Op: record.Op(1 + g.IntN(3))}
	if stream.Payload.KeyFormat != "" && r.Key != nil {
		key = g.object()
		r.Key = []byte(key)
	}
	if g.IntN(10) == 0 {
		r.Value, value = nil, ""
	}
	if stream.Payload.Envelope != "" {
		value = g.envelop(r)
	}
	if header != "" {
		r.Headers.Add("h", bytesOf(header))
		header = `"h": ` + header
	}
	label := [][2]string{{"", `"public", "categories": []`}, {":a,b", `"public", "categories": ["a", "b"]`}, {"ab:a", `"ab", "categories": ["a"]`}}[g.IntN(3)]
	r.Label = record.Label(label[0])
	parts := fmt.Sprintf(`"key": %s, "op": %q, "headers": {%s}, "label": {"level": %s}`, key, r.Op.Name(), header, label[1])
	if r.Source = []byte(g.pick("", "a", "ab")); len(r.Source) > 0 {
		parts += fmt.Sprintf(`, "source": %q`, r.Source)
	}
	if value != "" {
		parts += `, "value": ` + value
	}
	return r, `{"principal": {"name": "ab"}, "action": "read", "object": {"type": "stream", "name": "quotes"}, "record": {` + parts + `}}`
}

// envelop makes r a change as Debezium writes it, and returns the row that decides about it.
func (g generator) envelop(r *record.Row) (row string) {
	wrap := func(b []byte) []byte {
		if b == nil || g.IntN(2) == 0 {
			return b
		}
		return fmt.Appendf(nil, `{"schema": {}, "payload": %s}`, b)
	}
	switch row = g.object(); {
	case r.Value == nil:
		r.Op, row = record.OpDelete, string(r.Key)
	case r.Op == record.OpDelete:
		r.Value = fmt.Appendf(nil, `{"before": %s, "after": null, "op": "d"}`, row)
	case r.Op == record.OpUpdate:
		r.Value = fmt.Appendf(nil, `{"before": %s, "after": %s, "op": "u"}`, g.object(), row)
	default:
		r.Value = fmt.Appendf(nil, `{"after": %s, "op": "c"}`, row)
	}
	r.Key, r.Value = wrap(r.Key), wrap(r.Value)
	return row
}
