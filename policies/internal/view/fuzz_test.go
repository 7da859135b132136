package view

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Go's own decoder, which forgives case and repeats, stands for the subscriber's.
func FuzzEnvelopeShowsOnlyVisibleRowsMasked(f *testing.F) {
	const row = `{"region":"eu","mail":"a"}`
	f.Add(`{"mail":"a"}`, `{"op":"u","before":{"region":"us"},"after":`+row+`}`)
	f.Add(`{"schema":{},"payload":{"mail":"a"}}`, `{"schema":{},"payload":{"op":"d","before":`+row+`,"after":null}}`)
	f.Add("", `{"op":"t"}`)
	views := compiledAndNot(f, captured, european+reveal+`masks contains {"field": "mail", "kind": "null"}`)
	f.Fuzz(func(t *testing.T, key, value string) {
		if compiled, byOPA := shown(views["compiled"], keyed(key, value)), shown(views["by OPA"], keyed(key, value)); compiled != byOPA && compiled != "withheld" && byOPA != "withheld" {
			t.Fatalf("compiled gives %s, and OPA %s", compiled, byOPA)
		}
		type columns struct{ Region, Mail any }
		type change struct{ Before, After *columns }
		var got struct {
			change
			Payload change
		}
		r := rowOf(keyed(key, value))
		if unseen(views["compiled"], r) != "" || r.Value == nil {
			return
		}
		if !json.Valid(r.Value) {
			t.Fatalf("the reader gets %s", r.Value)
		}
		_ = json.Unmarshal(r.Value, &got) // a payload that is no object holds no row
		for _, row := range []*columns{got.Before, got.After, got.Payload.Before, got.Payload.After} {
			if row != nil && (row.Region != "eu" || row.Mail != nil) {
				t.Fatalf("the reader gets %s", r.Value)
			}
		}
	})
}

func FuzzDottedPathKeepsEveryName(f *testing.F) {
	f.Add("items[*].tags[*]")
	f.Add("a.*.b")
	f.Fuzz(func(t *testing.T, field string) {
		path, each := dottedPath(field)
		if path != nil && (slices.Contains(path, "") || strings.Join(path, ".") != strings.ReplaceAll(field, "[*]", "") || each != strings.HasSuffix(field, "[*]")) {
			t.Errorf("got %q, %v", path, each)
		}
	})
}

func FuzzAMaskIsRefusedOrHidesOnePart(f *testing.F) {
	f.Add(`{"field": "card.number", "kind": "keep_last", "n": 4}`)
	f.Add(`{"in": "key", "only": ["id", ["a.b", "c"], "*.x"]}`)
	f.Add(`{"in": "headers", "field": "x-user", "kind": "hash"}`)
	f.Fuzz(func(t *testing.T, text string) {
		value, err := ast.ValueFromReader(strings.NewReader(text))
		if err != nil {
			return
		}
		got, err := parseMasks([]*ast.Term{ast.NewTerm(value), ast.NewTerm(value)})
		if edited := slices.DeleteFunc([]edits{got.key, got.value, got.headers}, edits.none); (err == nil) != (len(edited) == 1) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
