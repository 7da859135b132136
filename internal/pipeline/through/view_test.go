package through

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

type selection = catalog.Selection

const (
	quote = `{"symbol":"ACME","price":100.50,"big":9007199254740993,"venue":{"city":"Zürich","open":true},"bids":[{"at":99},{"at":98}]}`
	order = `<?xml version="1.0"?><o:order xmlns:o="urn:orders" id="7"><total>150</total><item>nut</item><item>bolt</item></o:order>`

	hidden    = "(hidden)"
	tombstone = "(tombstone)"
)

var (
	inJSON = &catalog.Stream{}
	inXML  = &catalog.Stream{Payload: catalog.Payload{Format: catalog.XML}}
)

func rowOf(value string) *record.Row {
	row := &record.Row{Record: record.Record{Key: []byte("k1"), Value: []byte(value), Timestamp: 1700}, Op: record.OpInsert, Source: []byte("feed")}
	row.Headers.Add("x.region", []byte("eu-west"))
	return row
}

func begin(t testing.TB, s selection, base *catalog.Stream) *Reading {
	t.Helper()
	v, err := Compile(&s, base, nil)
	if err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	return v.Begin()
}

func show(r *Reading, row *record.Row) string {
	switch selected, err := r.Select(row); {
	case err != nil:
		return err.Error()
	case !selected:
		return hidden
	case row.Value == nil && row.Op == record.OpDelete:
		return tombstone
	}
	return string(row.Value)
}

func TestEachKindOfConditionSelectsItsRows(t *testing.T) {
	for _, c := range []struct {
		base    *catalog.Stream
		value   string
		yes, no selection
	}{
		{inJSON, quote, selection{}, selection{Where: "FALSE"}},
		{inJSON, quote, selection{Where: "venue.open AND bids[1].at = 99"}, selection{Where: "bids[2].at = 99"}},
		{inJSON, quote, selection{Where: "@key = 'k1' AND @source = 'feed' AND @timestamp > 5"}, selection{Where: "@op = 'update'"}},
		{inJSON, quote, selection{Where: "@headers['x.region'] LIKE 'eu%'"}, selection{Where: "NOT @headers.absent = 'a'"}},
		{inJSON, quote, selection{Match: []string{"symbol=AC*", "venue.city=Z?rich"}}, selection{Match: []string{"symbol=AC*", "venue.city=Z"}}},
		{inJSON, quote, selection{Match: []string{"symbol=INIT", "symbol=ACME"}}, selection{Match: []string{`symbol=AC\*`}}},
		{inJSON, quote, selection{Match: []string{"price=100.5", "venue.open=true", "@headers.x.region=eu-*"}}, selection{Match: []string{"absent=*"}}},
		{inJSON, "ERROR \xff disk", selection{Regex: "^(ERROR|FATAL) "}, selection{Regex: "^disk"}},
		{inJSON, quote, selection{Regex: "ACME", Where: "price > 1"}, selection{Regex: "ACME", Where: "price < 1"}},
		{inXML, order, selection{Where: "order.total > 99"}, selection{Match: []string{"order.@id=8"}}},
		{inXML, order, selection{XPath: "/*[total > 100]/item[. = 'bolt']"}, selection{XPath: "//item[3]"}},
		{inXML, "\uFEFF" + order, selection{XPath: "count(//item) = 2 and /*/@id = 7"}, selection{XPath: "sum(//total) > 150"}},
		{
			inXML, order,
			selection{XPath: "/p:order", Namespaces: map[string]string{"p": "urn:orders"}},
			selection{XPath: "/o:order", Namespaces: map[string]string{"o": "urn:other"}},
		},
	} {
		yes, no := begin(t, c.yes, c.base), begin(t, c.no, c.base)
		for range 2 { // a reading keeps nothing of the row before
			if got := show(yes, rowOf(c.value)); got != c.value {
				t.Errorf("%+v gives %s", c.yes, got)
			}
			if got := show(no, rowOf(c.value)); got != hidden {
				t.Errorf("%+v gives %s", c.no, got)
			}
		}
	}
}

func TestProjectionKeepsFieldsOrComputesAnObject(t *testing.T) {
	for source, want := range map[string]string{
		"*":                                     quote,
		"big, price, venue.city, absent":        `{"price":100.50,"big":9007199254740993,"venue":{"city":"Zürich"}}`,
		"symbol, price * 2 AS twice, absent":    `{"symbol":"ACME","twice":201,"absent":null}`,
		"@key, venue, bids[2] AS second, big":   `{"key":"k1","venue":{"city":"Zürich","open":true},"second":{"at":98},"big":9007199254740993}`,
		"'\"\\\n' AS `\"`, .5 AS h, 1 < 2 AS b": `{"\"":"\"\\\u000a","h":0.5,"b":true}`,
	} {
		if got := show(begin(t, selection{Where: "price > 1", Select: source}, inJSON), rowOf(quote)); got != want {
			t.Errorf("%s gives\n%s, want\n%s", source, got, want)
		}
	}
}

func TestRowThatMayHaveLeftTheViewBecomesATombstone(t *testing.T) {
	cheap := selection{Where: "price < 1"}
	update := func(r *record.Row) { r.Op = record.OpUpdate }
	deletion := func(r *record.Row) { r.Op, r.Value = record.OpDelete, nil }
	for name, c := range map[string]struct {
		selection
		compacted bool
		edit      func(*record.Row)
		want      string
	}{
		"an update":                 {cheap, false, update, tombstone},
		"a deletion":                {cheap, false, deletion, tombstone},
		"a deletion, projected":     {selection{Select: "1 AS one"}, false, deletion, tombstone},
		"a write that replaces":     {cheap, true, func(*record.Row) {}, tombstone},
		"an update with no key":     {cheap, false, func(r *record.Row) { r.Op, r.Key = record.OpUpdate, nil }, hidden},
		"matches only":              {selection{Where: "price < 1", MatchesOnly: true}, true, deletion, hidden},
		"a key outside the view":    {selection{Match: []string{"@key=x*"}}, true, deletion, hidden},
		"a key inside the view":     {selection{Match: []string{"@key=k*"}}, true, deletion, tombstone},
		"a choice among operations": {selection{Where: "@op = 'insert'"}, false, update, hidden},
	} {
		row := rowOf(quote)
		c.edit(row)
		if got := show(begin(t, c.selection, &catalog.Stream{Compacted: c.compacted}), row); got != c.want {
			t.Errorf("%s gives %s, want %s", name, got, c.want)
		}
	}
}

func TestValueWithNoClearMeaningIsAnError(t *testing.T) {
	for _, c := range []struct {
		selection
		base  *catalog.Stream
		value string
	}{
		{selection{Where: "price > 1"}, inJSON, `{"price":2,"price":0}`},
		{selection{Select: "price"}, inJSON, `price=2 secret`},
		{selection{XPath: "/a"}, inXML, `<!DOCTYPE a [<!ENTITY e "secret">]><a>&e;</a>`},
		{selection{XPath: "/a"}, inXML, `<!DOCTYPE a><a>secret</a>`},
		{selection{XPath: "/a"}, inXML, `<a><secret></a>`},
		{selection{XPath: "/a"}, inXML, strings.Repeat("<a>", 5000) + strings.Repeat("</a>", 5000)},
	} {
		if selected, err := begin(t, c.selection, c.base).Select(rowOf(c.value)); selected || err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60s gives %t and %v", c.value, selected, err)
		}
	}
}

func TestXPathIsStoppedPastItsStepsAndGoesOnWithTheNextRow(t *testing.T) {
	wide := "<a>" + strings.Repeat("<b>x</b>", 2000) + "</a>"
	dear := begin(t, selection{XPath: "count(//*[count(//*[count(//*) > 0]) > 0]) > 0"}, inXML)
	if _, err := dear.Select(rowOf(wide)); !errors.Is(err, errDear) {
		t.Errorf("a cubic search gives %v", err)
	}
	if got := show(dear, rowOf("<a/>")); got != "<a/>" {
		t.Errorf("the next row gives %s", got)
	}
	for _, source := range []string{"count(//b[. = 'x']) = 2000", "//b[2000] and not(//c | //d)", "/a[contains(., 'x')]/b[2000]"} {
		if got := show(begin(t, selection{XPath: source}, inXML), rowOf(wide)); got != wide {
			t.Errorf("%s gives %.60s", source, got)
		}
	}
}

func TestBadSelectionIsRefusedWithItsCause(t *testing.T) {
	for words, s := range map[string]selection{
		"a field, = and a value": {Match: []string{"price>=1"}},
		"the limit is 64":        {Match: make([]string, 65)},
		"no such part":           {Where: "@offset > 1"},
		"keys are text":          {Where: "@key.id = 1"},
		"write @op":              {Match: []string{"@headers.weir-op=insert"}},
		"RE2":                    {Regex: "a(?=b)"},
		"more than 4000 parts":   {Regex: strings.Repeat("[ab]{1000}", 5)},
		"two items":              {Select: "a AS b, b"},
		"write XPath 1.0":        {XPath: "/a b"},
		"do not pair up":         {XPath: "/a) or (/b"},
		"no bound":               {XPath: "replace (., 'a', 'aa')"},
		"add --xpath":            {Namespaces: map[string]string{"a": "b"}},
	} {
		if _, err := Compile(&s, inXML, nil); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.80v gives %v, want %q", s, err, words)
		}
	}
}

func TestConditionAllocatesNothing(t *testing.T) {
	r, row := begin(t, selection{Where: "price > 100 AND symbol IN ('INIT', 'ACME') AND NOT venue.city LIKE 'A%'"}, inJSON), rowOf(quote)
	if n := testing.AllocsPerRun(1000, func() { _, _ = r.Select(row) }); n > 0 { // the other tests check its answer
		t.Errorf("it allocates %v times", n)
	}
}

func FuzzSelection(f *testing.F) {
	f.Add("symbol=A*", "price * 2 AS p, venue, @key", quote)
	f.Add("//item[. = 'nut'] | /*/@id", "CAST(order.total AS DECIMAL) AS total", order)
	f.Fuzz(func(t *testing.T, condition, items, value string) {
		for _, base := range []*catalog.Stream{inJSON, inXML} {
			for _, s := range []selection{{Match: []string{condition}}, {Regex: condition}, {XPath: condition}, {Select: items + ", 1 AS computed"}} {
				v, err := Compile(&s, base, nil)
				if err != nil {
					continue
				}
				row := rowOf(value)
				if selected, _ := v.Begin().Select(row); selected && v.projection != nil && len(v.projection.outputs) > 0 && !json.Valid(row.Value) {
					t.Fatalf("the projection is not JSON: %q", row.Value)
				}
			}
		}
	})
}

func BenchmarkSelect(b *testing.B) {
	for name, s := range map[string]selection{
		"where": {Where: "price > 100 AND symbol = 'ACME'"}, "match": {Match: []string{"symbol=AC*"}}, "regex": {Regex: "Z.rich"},
		"fields": {Select: "symbol, price"}, "computed": {Select: "symbol, price * 2 AS twice"}, "xpath": {XPath: "/*[total > 100]"},
	} {
		b.Run(name, func(b *testing.B) {
			base, row := inJSON, rowOf(quote)
			if s.XPath != "" {
				base, row = inXML, rowOf(order)
			}
			r, value := begin(b, s, base), row.Value
			b.ReportAllocs()
			for b.Loop() {
				row.Value = value
				if selected, err := r.Select(row); !selected {
					b.Fatal(err)
				}
			}
		})
	}
}
