package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/weirproxy/weir/internal/record"
)

const (
	twoFields = "restricted := true\n" + `visible if { $value.symbol in {"ACME", "INIT"}; $value.price < 500 }` + "\n"
	oneMask   = `masks contains {"field": "trader", "kind": "redact"}`
)

// quote is 1 KiB of JSON with about forty members, of which those that matter come last.
func quote() *record.Record {
	doc := "{"
	for i := 0; len(doc) < 900; i++ {
		doc += fmt.Sprintf(`"venue_%02d":"exchange number %d","size_%02d":%d.25,`, i, i, i, 1000*i)
	}
	tail := `","trader":"desk 7","price":123.45,"symbol":"ACME"}`
	doc += `"note":"`
	return &record.Record{Value: []byte(doc + strings.Repeat("x", 1024-len(doc)-len(tail)) + tail)}
}

func TestCompiledViewAllocatesNothing(t *testing.T) {
	v := mustView(t, twoFields+oneMask+`
		masks contains {"in": "headers", "field": "h", "kind": "remove"} if $value.price > 1
		visible if { $headers.h == $source; "pii" in $label.categories; some tag in $value.tags; tag == $label.level }`)
	var s Scratch
	var row record.Row
	for _, r := range []record.Record{*quote(), keyed("", `{"s\u0079mbol":"\u0041CME","price":1.50,"trader":"é"}`, "h=x")} {
		if n := testing.AllocsPerRun(100, func() {
			row = record.Row{Record: r, Op: record.OpInsert}
			if visible, err := v.Show(&s, &row); !visible {
				t.Fatal("hidden:", err)
			}
		}); n != 0 {
			t.Errorf("%v allocations for each record", n)
		}
	}
}

// BenchmarkShow sets a compiled view against the same view with OPA asked for each record.
func BenchmarkShow(b *testing.B) {
	for _, c := range []struct{ name, rules string }{{"filter", twoFields}, {"filter+mask", twoFields + oneMask}} {
		views := compiledAndNot(b, plain, c.rules)
		for i, v := range []*View{views["compiled"], views["by OPA"]} {
			b.Run(c.name+[]string{"/compiled", "/opa"}[i], func(b *testing.B) {
				var s Scratch
				row, value := rowOf(*quote()), quote().Value
				b.ReportAllocs()
				for b.Loop() {
					row.Value = value
					if visible, err := v.Show(&s, row); !visible {
						b.Fatal("hidden:", err)
					}
				}
			})
		}
	}
}

// BenchmarkPlainOPA is the same filter as one would write it without Weir: a prepared
// query, with no time limit and no check for ambiguous names.
func BenchmarkPlainOPA(b *testing.B) {
	compiled, err := compile(b.TempDir(), strings.ReplaceAll(twoFields, "$", "input.record."))
	if err != nil {
		b.Fatal(err)
	}
	prepared, err := rego.New(rego.Compiler(compiled.Compiler), rego.Query("data.weir.rows")).PrepareForEval(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	r := quote()
	b.ReportAllocs()
	for b.Loop() {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(r.Value))
		if decoder.UseNumber(); decoder.Decode(&value) != nil {
			b.Fatal("not JSON")
		}
		results, err := prepared.Eval(b.Context(), rego.EvalInput(map[string]any{"record": map[string]any{"value": value}}))
		if !results.Allowed() {
			b.Fatal("hidden:", err)
		}
	}
}
