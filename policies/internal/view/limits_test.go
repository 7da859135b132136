package view

import (
	"strings"
	"testing"
)

func TestOPADecidesARecordPastTheLimitsOfACompiledRule(t *testing.T) {
	text := func(n int) string { return `{"a":"` + strings.Repeat("X", n) + `"}` }
	list := func(n int) string { return `{"a":[` + strings.Repeat(`"y",`, n-1) + `"x"]}` }
	for _, c := range []struct{ condition, at, past string }{
		{`startswith(lower($value.a), "x")`, text(4096), text(4097)},
		{`$value.a[_] == "x"`, list(16), list(17)},
	} {
		v := mustView(t, "restricted := true\nvisible if "+c.condition)
		// With a rule that hides everything in OPA's place, the answer tells who decided.
		nothing := mustView(t, "restricted := true\nvisible if { "+c.condition+"; $value.a == 0 }")
		if outcome(v, valued(c.at)) != c.at || outcome(v, valued(c.past)) != c.past {
			t.Errorf("%s hides a record", c.condition)
		}
		nothing.rows.program, nothing.rows.fields = v.rows.program, v.rows.fields
		if outcome(nothing, valued(c.at)) != c.at || outcome(nothing, valued(c.past)) != "hidden" {
			t.Errorf("%s is left to OPA at the limit, or not past it", c.condition)
		}
	}
}
