package sql

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/expr"
)

func bindAsIs(c *Column) (expr.Path, error) { return c.Path, nil }

var row = map[string]expr.Value{
	"price":  {Kind: expr.Number, Text: []byte("100.50")},
	"big":    {Kind: expr.Number, Text: []byte("9007199254740993")},
	"huge":   {Kind: expr.Number, Text: []byte("1e9999")},
	"symbol": {Kind: expr.String, Text: []byte("Zürich's")},
	"digits": {Kind: expr.String, Text: []byte(" 007 ")},
	"order":  {Kind: expr.Object},
	"open":   expr.Bool(true),
	"nil":    {Kind: expr.Null},
	"from":   expr.Bool(false),
}

// evaluate words a value: text is in quotes, and NULL stands for unknown.
func evaluate(e *expr.Expr) string {
	p, err := expr.NewProgram(e)
	if err != nil {
		return err.Error()
	}
	var fields []expr.Value
	for _, path := range p.Fields() {
		fields = append(fields, row[path[len(path)-1].Name])
	}
	switch v := p.Value(fields); v.Kind {
	case expr.Unknown:
		return "NULL"
	case expr.String:
		return "'" + string(v.Text) + "'"
	default:
		return string(expr.ToText(v).Text)
	}
}

var meanings = map[string][]string{
	"true": {
		"price > 100", "price = 100.5", "price <> 1e2", "price BETWEEN 100.5 AND 101", "price NOT BETWEEN 1 AND 2", "big > 9007199254740992",
		"symbol = 'Zürich''s'", "symbol LIKE 'Z_rich%'", "symbol NOT LIKE 'z%'", "'5%' LIKE '5!%' ESCAPE '!'", "REGEXP(symbol, '(?i)RICH')",
		"symbol IN ('a', 'Zürich''s', NULL)", "price NOT IN (1, 2)", "open", "open = 'TRUE'", "digits = 7", "digits > 6.5", "NOT `from`", "NOT a.from",
		"absent IS NULL", "nil IS NULL", "`order` IS NOT NULL", "absent > 1 OR open", "NOT (absent > 1 AND FALSE)", "absent > 1 IS NOT TRUE",
		"absent IS NOT DISTINCT FROM nil", "absent IS DISTINCT FROM 1", "0.1 + 0.2 = 0.3", "TRUE OR FALSE AND FALSE", "not price < 1",
		"a['price'] > 1 /* why */ -- and more\r\n AND open", "\uFEFFopen",
	},
	"false": {"price < 100", "absent > 1 AND FALSE", "'a\nb' LIKE 'a'", "'abc' LIKE 'a.c'", "price IS NULL", "NULL IS TRUE", "0.10000000000000000010 = 0.10"},
	"NULL": {
		"absent > 1", "NOT absent > 1", "NOT nil", "nil = nil", "absent > 1 OR FALSE", "price NOT IN (1, NULL)", "absent IN (1)", "absent LIKE '%'",
		"symbol > 1", "NOT symbol > 1", "`order` = `order`", "price / 0", "price % 0", "huge + 1", "'a' || nil", "NULLIF(price, 100.5)",
		"CAST(symbol AS INT)", "CASE WHEN absent THEN 1 END", "SUBSTRING(symbol, 1, -1)", "ROUND(1, 999999)",
	},
	"7":                {"1 + 2 * 3", "10 - 2 - 1", "-(-7)", "CAST(digits AS INT)", "ABS(-7)", "FLOOR(7.9)", "CEIL(6.1)", "ROUND(6.5)", "MOD(17, 10)", "COALESCE(absent, nil, 7)"},
	"-7":               {"FLOOR(-6.1)", "CEILING(-7.9)", "ROUND(-6.5)", "-17 % 10", "CAST(-7.9 AS BIGINT)"},
	"3.5":              {"7 / 2", "ROUND(3.45, 1)"},
	"1200":             {"ROUND(1234, -2)", "1.2e3 * 1"},
	"9007199254740994": {"big + 1"},
	"1e50":             {"1e25 * 1e25"},
	"8":                {"CHAR_LENGTH(symbol)"},
	"'ZÜRICH'S'":       {"UPPER(symbol)"},
	"'ür'":             {"SUBSTRING(symbol, 2, 2)", "SUBSTRING(symbol, -7, 2)"},
	"'007:100.50'":     {"TRIM(digits) || ':' || price", "CONCAT(TRIM(digits), ':', price)"},
	"'b'":              {"CASE price WHEN 1 THEN 'a' WHEN 100.5 THEN 'b' END", "IF(absent, 'a', 'b')"},

	"0.66666666666666666666666666666666666667": {"2 / 3"},
	"1": {"0.999999999999999999999999999999999999999 * 1"},
}

func TestExpressionsMeanWhatTheyDoInSQL(t *testing.T) {
	for want, sources := range meanings {
		for _, source := range sources {
			if outputs, err := Projection(source+"\n AS x", bindAsIs); err != nil {
				t.Errorf("%s: %v", source, err)
			} else if got := evaluate(outputs[0].Expr); got != want {
				t.Errorf("%s is %s, want %s", source, got, want)
			}
		}
	}
}

func TestNullIsNotRegosUndefined(t *testing.T) {
	holds := func(e *expr.Expr) bool {
		p, _ := expr.NewProgram(e)
		answer, _ := p.Holds([]expr.Value{{}})
		return answer
	}
	inSQL, err := Condition("NOT price > 5", bindAsIs)
	inRego := expr.Not(expr.Binary(expr.Greater, expr.Field(expr.Path{expr.Member("price")}), expr.Const(whole(5))))
	if err != nil || holds(inSQL) || !holds(inRego) {
		t.Errorf("with no price, SQL says %t and Rego %t (%v)", holds(inSQL), holds(inRego), err)
	}
}

// In each source, § stands where the caret must.
var mistakes = map[string]string{
	"§":                            "expected a value, and found the end",
	"price >§":                     "expected a value",
	"price > 1 §volume":            "an operator or the end",
	"price §== 1":                  "write =",
	"a §&& b":                      "write AND",
	`symbol = §"ACME"`:             "single quotes",
	"symbol = §‘ACME’":             "straight quotes",
	"symbol = §'ACME":              "never closed",
	"ü = 'é' AND\n\tb = §NULL":     "IS NULL",
	"§UPER(a) = 'A'":               "did you mean UPPER?",
	"§ABS(1, 2) > 1":               "cannot take 2",
	"a §+ 1":                       "expected a condition, and this is a number",
	"a + §'x' > 1":                 "expected a number",
	"a IN (1, §'x')":               "expected a number",
	"a[§0] = 1":                    "first element is [1]",
	"§from = 1":                    "backticks",
	"§3d = 1":                      "backticks",
	"a LIKE §b":                    "single quotes",
	"REGEXP(a, §'(')":              "missing closing )",
	"CAST(a AS §DATE) = 1":         "no such type",
	"a = 1 §/* oh":                 "no end",
	"a §\x1b[2J":                   `'\x1b'`,
	"§" + strings.Repeat("a", 9e3): "the limit is 8192",

	strings.Repeat("(", MaxDepth) + "§(a":       "more than 64 deep",
	strings.Repeat("NOT ", MaxDepth) + "§NOT a": "more than 64 deep",
}

func TestErrorPointsAtTheMistake(t *testing.T) {
	for marked, words := range mistakes {
		before, after, _ := strings.Cut(marked, "§")
		_, err := Condition(before+after, bindAsIs)
		e, ok := errors.AsType[*Error](err)
		lines := strings.Split(before, "\n")
		if !ok || !strings.Contains(e.Error(), words) || e.Line != len(lines) || e.Column != len([]rune(lines[len(lines)-1]))+1 || strings.Contains(e.Error(), "\x1b") {
			t.Errorf("%.80q gave: %v", marked, err)
		}
	}
	_, err := Condition("größe > 1 AND\n\tgröße = NULL", bindAsIs)
	want := "line 2, column 10: a comparison with NULL is never true\n   größe = NULL\n           ^\nhint: write IS NULL, or IS NOT NULL"
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestProjectionNamesItsItems(t *testing.T) {
	outputs, err := Projection("SELECT a.b, c[2] AS `the c`, 1 + 1 AS two", bindAsIs)
	if err != nil || len(outputs) != 3 || outputs[0].Name != "b" || outputs[0].Renamed || outputs[1].Name != "the c" ||
		outputs[1].Path[1] != expr.Element(1) || outputs[2].Path != nil {
		t.Errorf("got %+v (%v)", outputs, err)
	}
	if _, err := Projection("a + 1", bindAsIs); err == nil || !strings.Contains(err.Error(), "add AS") {
		t.Errorf("an item with no name gave %v", err)
	}
}

func TestOperandThatIsUsedTwiceCannotMakeCompilingExponential(t *testing.T) {
	source := strings.Repeat("(", 50) + "a" + strings.Repeat(" BETWEEN b AND c)", 50)
	e, err := Condition(source, bindAsIs)
	if err != nil || !strings.Contains(evaluate(e), "more than 20000 parts") {
		t.Errorf("got %v", err)
	}
}

func FuzzSQL(f *testing.F) {
	for _, sources := range meanings {
		for _, source := range sources {
			f.Add(source)
		}
	}
	for source := range mistakes {
		f.Add(strings.Replace(source, "§", "", 1))
	}
	f.Fuzz(func(t *testing.T, source string) {
		outputs, _ := Projection(source+" AS x", bindAsIs)
		for _, o := range outputs {
			evaluate(o.Expr)
		}
		e, err := Condition(source, bindAsIs)
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		negated := map[string]string{"true": "false", "false": "true", "NULL": "NULL"}
		if want, ok := negated[evaluate(expr.All(e))]; ok {
			if got := evaluate(expr.Negate(e)); got != want && !strings.Contains(got, "parts") {
				t.Fatalf("its negation is %s, want %s", got, want)
			}
		}
	})
}
