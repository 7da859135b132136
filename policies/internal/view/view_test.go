package view

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/residual"
)

// R2 and R3.
func TestRowRulesGiveOPAsAnswerCompiledOrNot(t *testing.T) {
	for name, c := range map[string]struct {
		rules    string
		compiles bool
		missing  bool // whether a row without the field is visible
	}{
		"equality":              {`visible if $value.a == 1`, true, false},
		"in":                    {`visible if $value.a in {1, "2"}`, true, false},
		"alias":                 {`visible if { v := $value; v.a < 2; v.a > 0 }`, true, false},
		"known list":            {`visible if { some n in [1, 3]; $value.a == n }`, true, false},
		"not":                   {`visible if not $value.a == 2`, true, true},
		"not of a call":         {`visible if not $value.a > 1`, true, false},
		"not of a rule":         {"big if $value.a > 1\nvisible if not big", true, true},
		"default":               {"default visible := false\nvisible if $value.a == 1", true, false},
		"function":              {"small(x) if x < 2\nvisible if small($value.a)", true, false},
		"default true":          {"default visible := true\nvisible := false if $value.a == 2", true, true},
		"else":                  {`visible := false if { $value.a == 2 } else := true`, false, true},
		"arithmetic":            {`visible if $value.a + 1 == 2`, true, false},
		"iteration":             {`visible if { some v in $value; v == 1 }`, true, false},
		"rule with a value":     {"row := $value\nvisible if row.a == 1", true, false},
		"function with a value": {"twice(x) := x * 2\nvisible if twice($value.a) == 2", true, false},
		"object.get":            {`visible if object.get($value, "a", 1) == 1`, true, true},
		"known object":          {"tiers := {1: \"low\", 2: \"high\"}\nvisible if tiers[$value.a] == \"low\"", true, false},
		"known set":             {"low := {1, 3}\nvisible if low[$value.a]", true, false},
		"other built-in":        {`visible if max([$value.a, 0]) == 1`, false, false},
		"comprehension":         {`visible if count([1 | $value.a == 1]) == 1`, false, false},
		"input as a whole":      {`visible if object.get(input, ["record", "value", "a"], 0) == 1`, false, false},
		"input searched":        {`visible if input[_].value.a == 1`, false, false},
		"input copied and passed on": {
			"two if $value.a == 2\nvisible if { copy := {k: v | some k, v in input}; not two with input as copy }", false, true,
		},
	} {
		v := mustView(t, "restricted := true\n"+c.rules)
		if (v.rows.program != nil) != c.compiles {
			t.Errorf("%s: compiled is %v", name, v.rows.program != nil)
		}
		for doc, visible := range map[string]bool{`{"a":1.0}`: true, `{"a":2}`: false, `{}`: c.missing} {
			if got := outcome(v, valued(doc)); got != map[bool]string{true: doc, false: "hidden"}[visible] {
				t.Errorf("%s: %s gives %s", name, doc, got)
			}
		}
	}
}

func TestCompiledAndUncompiledFiltersWithholdTheSameRecords(t *testing.T) {
	twice := func(name, first, second string) record.Record {
		r := valued(`{"a":"x"}`)
		r.Headers.Add(name, []byte(first))
		r.Headers.Add(name, []byte(second))
		return r
	}
	for _, rule := range []string{`not $headers.h == "y"; $value.a == "x"`, `not $headers.h == "y"; max([$value.a]) == "x"`} {
		v := mustView(t, "restricted := true\nvisible if { "+rule+" }")
		for _, c := range []struct {
			r    record.Record
			want string
		}{
			{valued(`{"a":"x","p":1,"P":2}`), `{"a":"x","p":1,"P":2}`},
			{valued(`{"a":"y","a":"x"}`), "withheld"},
			{valued(`{"A":"x"}`), "withheld"},
			{valued(`{"a":"x"} x`), "withheld"},
			{valued(`{"a":"x","b":1e99999999}`), "withheld"},
			{valued(``), "withheld"},
			{record.Record{}, "hidden"},
			{twice("h", "x", "y"), "withheld"},
			{twice("h", "x", "x"), `{"a":"x"}`},
			{twice("other", "x", "y"), `{"a":"x"}`},
		} {
			if got := outcome(v, c.r); got != c.want {
				t.Errorf("%s: %s with %q gives %s, want %s", rule, c.r.Value, c.r.Headers.Encoded, got, c.want)
			}
		}
	}
}

func TestListsOfAnyLengthAreGoneThrough(t *testing.T) {
	for _, condition := range []string{
		`"x" in $value.tags`, `$value.tags[_] == "x"`, "not clean\nclean if every tag in $value.tags { tag != \"x\" }",
	} {
		v := compiledAndNot(t, plain, "restricted := true\nvisible if "+condition)["compiled"]
		for _, n := range []int{0, residual.MaxList - 1, residual.MaxList, 100} {
			with := `{"tags":[` + strings.Repeat(`"a",`, n) + `"x"]}`
			if got, without := outcome(v, valued(with)), outcome(v, valued(strings.Replace(with, "x", "y", 1))); got != with || without != "hidden" {
				t.Errorf("%s: after %d others, got %s and %s", condition, n, got, without)
			}
		}
	}
}

func TestFilterOnTheKeyNeedsNoJSON(t *testing.T) {
	for _, rule := range []string{`startswith($key, "eu")`, `regex.match("^eu", $key)`, `split($key, "1")[0] == "eu"`} {
		v := mustView(t, "restricted := true\nvisible if "+rule)
		for want, r := range map[string]record.Record{
			"\xff":      {Key: []byte("eu1"), Value: []byte("\xff")},
			"hidden":    {Key: []byte("us1"), Value: []byte("\xff")},
			"tombstone": {Key: []byte("eu1")},
		} {
			if got := outcome(v, r); got != want {
				t.Errorf("%s: got %q, want %q", rule, got, want)
			}
		}
	}
}

func TestRulesNeverSeeAClientsWeirHeaders(t *testing.T) {
	r := valued("1")
	r.Headers.Add(record.HeaderSource, []byte("x"))
	for _, rule := range []string{`$headers["weir-source"]`, `count($headers) > 0`} {
		if got := outcome(mustView(t, "restricted := true\nvisible if "+rule), r); got != "hidden" {
			t.Errorf("%s: got %s", rule, got)
		}
	}
}

func TestRulesForAnotherStreamLeaveNoView(t *testing.T) {
	v := mustView(t, `
		restricted if { $value.secret; input.object.name == "other" }
		masks contains {"field": "a", "kind": "null"} if { $value.secret; input.object.name == "other" }`)
	if v != nil {
		t.Errorf("got %+v", v)
	}
}

func TestRestrictionMayDependOnTheRecord(t *testing.T) {
	v := mustView(t, `restricted if $value.secret`)
	if secret, open := outcome(v, valued(`{"secret":1}`)), outcome(v, valued(`{}`)); secret != "hidden" || open != "{}" {
		t.Errorf("got %s and %s", secret, open)
	}
}

func TestMaskMayDependOnTheRecord(t *testing.T) {
	for _, condition := range []string{`$value.vip`, `object.get(input, ["record", "value", "vip"], false)`, "vip\nvip := false if { not $value.vip } else := true"} {
		v := mustView(t, `masks contains {"field": "name", "kind": "remove"} if `+condition)
		for doc, want := range map[string]string{
			`{"vip":true,"name":"x"}`: `{"vip":true}`, `{"name":"x"}`: `{"name":"x"}`,
			`{"vip":true,"vip":false,"name":"x"}`: "withheld", `name=x`: "withheld",
		} {
			if got := outcome(v, valued(doc)); got != want || v.Filters() {
				t.Errorf("%s: %s gives %s", condition, doc, got)
			}
		}
	}
}

func TestMaskWithholdsWhatItCannotEditAndPassesTombstones(t *testing.T) {
	v := mustView(t, `masks contains {"field": "cards[*].n[*]", "kind": "keep_last", "n": 1}
		masks contains {"field": ["a.b"], "kind": "null"}`)
	for doc, want := range map[string]string{
		`{"a.b":1,"cards":[{"n":["12"]}]}`: `{"a.b":null,"cards":[{"n":["***2"]}]}`, `{"cards":{"n":{}}}`: "withheld", "\x00avro": "withheld",
	} {
		if got := outcome(v, valued(doc)); got != want {
			t.Errorf("%q gives %s", doc, got)
		}
	}
	if got := outcome(v, record.Record{}); got != "tombstone" {
		t.Errorf("a tombstone gives %s", got)
	}
}

func TestMalformedMaskIsAnError(t *testing.T) {
	for _, mask := range []string{
		`"a"`, `{"field": "a", "kind": "scramble"}`, `{"field": "a"}`, `{"feild": "a", "kind": "null"}`, `{"field": "a", "kind": "keep_last"}`,
		`{"field": "a", "kind": "keep_last", "n": -1}`, `{"field": "a", "kind": "null", "n": 1}`, `{"field": "a[0]", "kind": "null"}`,
		`{"field": "a*", "kind": "null"}`, `{"field": "/a", "kind": "null"}`, `{"field": "", "kind": "null"}`, `{"field": ["a", 0], "kind": "null"}`,
		`{"kind": "null"}`, `{"in": "headers", "kind": "null"}`, `{"in": "body", "field": "a", "kind": "null"}`, `{"in": "key", "field": 1, "kind": "null"}`,
		`{"in": "headers", "field": "x-*", "kind": "null"}`, `{"only": "a"}`, `{"only": ["a", ""]}`, `{"only": ["a"], "kind": "null"}`,
	} {
		if _, err := tryView(t, plain, "masks contains "+mask); !errors.Is(err, errBadMask) {
			t.Errorf("%s: got %v", mask, err)
		}
	}
}

func TestFailingRuleShowsNothingAndQuotesNoPayload(t *testing.T) {
	if _, err := tryView(t, plain, `restricted if to_number(input.principal.name) < 3`); err == nil || !strings.Contains(err.Error(), "a.rego:2") {
		t.Errorf("got %v", err)
	}
	for _, rules := range []string{
		`restricted if to_number($value.a) > 3`,
		`masks contains {"field": "a", "kind": "null"} if to_number($value.a) > 3`,
		`masks contains {"field": "a", "kind": $value.a}`,
		`masks contains {"in": "key", "field": $value.a, "kind": "null"}`,
		`masks contains {"field": "a", "kind": "null"} if startswith($value, "x")`,
		`restricted if { $value.a; some i in numbers.range(1, 9000); some j in numbers.range(1, 9000); i + j < 0 } else := false`,
	} {
		visible, err := mustView(t, rules).Show(new(Scratch), rowOf(valued(`{"a":"hush"}`)))
		if visible || err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, %v", rules, visible, err)
		}
	}
}
