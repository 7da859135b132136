package plan

import (
	"fmt"
	"strings"
	"testing"
)

// numbered joins n copies of a text, each with its number in place of #.
func numbered(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func TestAQueryIsPlannedAtEachLimitAndRefusedPastIt(t *testing.T) {
	with := func(text string) func(int) string {
		return func(n int) string { return strings.ReplaceAll(text, "#", fmt.Sprint(n)) }
	}
	listing := func(before, item, separator, after string) func(int) string {
		return func(n int) string { return before + numbered(n, item, separator) + after }
	}
	measuring := func(measure string) func(int) string {
		return with("SELECT * FROM office MATCH_RECOGNIZE (ORDER BY at MEASURES " + measure + " AS v PATTERN (A))")
	}
	catalog := testCatalog(t)
	for name, c := range map[string]struct {
		most int
		text func(n int) string
		says string
	}{
		"text":                {64 << 10, func(n int) string { return "SELECT 1" + strings.Repeat(" ", n-len("SELECT 1")) }, "the limit is 65536"},
		"operators in a row":  {1000, listing("SELECT ", "a", "+", " FROM t"), "more than 1000 operators in a row"},
		"columns":             {4096, listing("SELECT ", "1 c#", ",", ""), "more than 4096 columns"},
		"columns of a record": {4096 - 8, listing("SELECT ", "a c#", ",", " FROM t"), "more than 4096 columns"},
		"parts of a type":     {4096, func(n int) string { return "SELECT ROW(" + numbered(n-1, "a", ",") + ") FROM t" }, "more than 4096 parts"},
		"grouping sets":       {64, listing("SELECT 1 FROM t GROUP BY GROUPING SETS (", "(a + #)", ",", ")"), "more than 64 grouping sets"},
		"headers":             {64, listing("SELECT ", "@headers['h#']", ",", " FROM t"), "at most 64 headers"},
		"pattern variables":   {100, listing(matching+"PATTERN (", "A", " ", "))"), "at most 100 variables"},
		"quantifier":          {1000, with(matching + "PATTERN (A{#}))"), "from 1 to 1000"},
		"windows":             {10_000, with("SELECT * FROM HOP(TABLE office, DESCRIPTOR(at), INTERVAL '1' SECOND, INTERVAL '#' SECOND)"), "more than 10000 windows"},
		"COUNT_WINDOW":        {1_000_000, with("SELECT * FROM COUNT_WINDOW(TABLE office, DESCRIPTOR(at), #)"), "from 1 to 1000000"},
		"LAG":                 {1000, with("SELECT LAG(a, #) OVER (ORDER BY b) FROM t"), "from 0 to 1000"},
		"LEAD":                {1000, with("SELECT LEAD(a, #) OVER (ORDER BY b) FROM t"), "from 0 to 1000"},
		"FIRST":               {1000, measuring("FIRST(A.value, #)"), "from 0 to 1000"},
		"LAST":                {1000, measuring("LAST(A.value, #)"), "from 0 to 1000"},
		"PREV":                {1000, measuring("PREV(A.value, #)"), "from 0 to 1000"},
		"years":               {10_000, with("SELECT at + INTERVAL '#' YEAR FROM office"), "at most 10,000 years"},
		"days":                {10_000 * 366, with("SELECT at + INTERVAL '#' DAY FROM office"), "at most 10,000 years"},
		"digits":              {38, with("SELECT CAST(a AS DECIMAL(#, 0)) FROM t"), "from 1 to 38"},
	} {
		if _, err := SQL(c.text(c.most), catalog); err != nil {
			t.Errorf("%s, at %d: %.300v", name, c.most, err)
		}
		if _, err := SQL(c.text(c.most+1), catalog); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s, past %d: %.300v", name, c.most, err)
		}
	}
}

func TestEachBoundOnPlanningRefusesWithItsOwnReason(t *testing.T) {
	doubling := "CREATE VIEW v0 AS SELECT 1 AS a;"
	for i := range 13 {
		doubling += fmt.Sprintf("CREATE VIEW v%d AS SELECT * FROM v%d UNION ALL SELECT * FROM v%[2]d;", i+1, i)
	}
	for text, says := range map[string]string{
		doubling + "SELECT * FROM v13":                             "once its views are written out",
		"SELECT " + numbered(4000, "SUM(a+#)", ",") + " FROM t":    "too large to plan\n",
		"boxes: {}\n" + strings.Repeat("# a comment\n", 64<<10/12): "the limit is 65536",
	} {
		if _, err := Parse(text, testCatalog(t)); err == nil || !strings.Contains(err.Error()+"\n", says) {
			t.Errorf("%.60s gave %.300v", text, err)
		}
	}
}

func TestWarningsAreFewAndPassALargeConditionBy(t *testing.T) {
	if doubts := planned(t, numbered(11, "SELECT n FROM e WHERE n > 90 AND n < #", " UNION ALL ")).Doubts(true); len(doubts) != 10 {
		t.Errorf("eleven mistakes give %q", doubts)
	}
	for members, want := range map[int]int{240: 1, 256: 0} {
		text := "SELECT n FROM e WHERE n <> 0 OR n IN (" + numbered(members, "#", ",") + ") OR n IS NULL"
		if doubts := planned(t, text).Doubts(true); len(doubts) != want {
			t.Errorf("a list of %d gives %q", members, doubts)
		}
	}
}
