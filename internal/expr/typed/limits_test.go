package typed

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestAComputedValueMayTakeOneMiB(t *testing.T) {
	s := Column(0, stringType)
	for _, e := range []*Expr{call("CONCAT", s, text("x")), call("ARRAY", s, text("x"))} {
		if _, err := run(e, OfString(strings.Repeat("a", 1<<20-16))); err != nil {
			t.Errorf("%s under the limit: %v", e.Op, err)
		}
		if _, err := run(e, OfString(strings.Repeat("a", 1<<20))); !errors.Is(err, errTooLong) {
			t.Errorf("%s past the limit: %v", e.Op, err)
		}
	}
}

func TestAPatternAFormatOrAPathMayTake1024Bytes(t *testing.T) {
	s, moment := Column(0, stringType), Column(1, Type{Kind: Timestamp})
	for name, c := range map[string]struct {
		subject        *Expr
		begins, filler string
	}{
		"LIKE": {s, "%", "a"}, "SIMILAR": {s, "a", "a"}, "REGEXP": {s, "^", "a"}, "BTRIM": {s, "a", "b"},
		"DATE_FORMAT": {moment, "d", "-"}, "JSON_VALUE": {s, "$.", "a"},
	} {
		for _, size := range []int{1024, 1025} {
			fill := size - len(c.begins)
			if name == "SIMILAR" { // it counts as the regular expression that it becomes
				fill -= len(similarToRegex("", ""))
			}
			e, err := Call(name, c.subject, text(c.begins+strings.Repeat(c.filler, fill)))
			if err == nil {
				_, err = run(e, OfString("{}"), OfInt(0))
			}
			if size == 1024 && err != nil || size > 1024 && (err == nil || !strings.Contains(err.Error(), "over 1024 bytes")) {
				t.Errorf("%s with %d bytes: %.200v", name, size, err)
			}
		}
	}
}

func TestARegularExpressionMayCompileTo2000Instructions(t *testing.T) {
	for pattern, fits := range map[string]bool{"a{1000}b{990}": true, "a{1000}b{1000}": false} {
		if _, err := Call("REGEXP", Column(0, stringType), text(pattern)); fits != (err == nil) || !fits && !strings.Contains(err.Error(), "too large") {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestMatchingGivesUpWithTooManyAlternativesOpen(t *testing.T) {
	e := call("REGEXP", Column(0, stringType), text("^(?:ab)*[cd]")) // each repeat leaves one open
	for repeats, want := range map[int]error{1<<21 - 1000: nil, 1<<21 + 1000: errTooHard} {
		if _, err := run(e, OfString(strings.Repeat("ab", repeats)+"c")); !errors.Is(err, want) {
			t.Errorf("%d repeats: %v", repeats, err)
		}
	}
}

func TestACallMayHave100000Arguments(t *testing.T) {
	args := slices.Repeat([]*Expr{Column(0, intType)}, 100_001)
	for _, name := range []string{"IN", "COALESCE"} {
		if _, err := Call(name, args[1:]...); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if _, err := Call(name, args...); err == nil || !strings.Contains(err.Error(), "to 100000 arguments") {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}
