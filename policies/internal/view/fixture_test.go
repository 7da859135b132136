package view

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/query"
)

var (
	plain     = catalog.Stream{}
	compacted = catalog.Stream{Compacted: true}
	jsonKeys  = catalog.Stream{Payload: catalog.Payload{KeyFormat: catalog.JSON}}
	captured  = catalog.Stream{Payload: catalog.Payload{KeyFormat: catalog.JSON, Envelope: catalog.Debezium}}
)

// lowestIsPublic is all that a view asks of labels. Intakes are tested with the engine's.
type lowestIsPublic struct{ Labels }

func (lowestIsPublic) LabelName(record.Label) string { return "public" }

func settingOf(stream catalog.Stream) Setting {
	return Setting{Stream: &stream, Secret: []byte("a secret of thirty-two bytes...."), Labels: lowestIsPublic{}, Now: time.Now}
}

func compile(dir, rules string) (*bundle.Bundle, error) {
	if err := os.WriteFile(filepath.Join(dir, "a.rego"), []byte("package weir\n"+rules), 0o600); err != nil {
		return nil, err
	}
	folder, err := bundle.Read(dir, bundle.Folder{})
	if err != nil {
		return nil, err
	}
	return bundle.Compile(folder)
}

func question(t testing.TB, b *bundle.Bundle) (*query.Run, ast.Object) {
	t.Helper()
	rules, unprepared := query.Prepare(b)
	input, err := query.Input(record.NewPrincipal(record.Identity{Name: "ab"}), record.Read, record.Stream.Named("quotes"))
	if err := cmp.Or(unprepared, err); err != nil {
		t.Fatal(err)
	}
	return &query.Run{Rules: rules, Catalog: catalog.Empty()}, input
}

// tryView reads $ in rules as "input.record.".
func tryView(t testing.TB, stream catalog.Stream, rules string) (*View, error) {
	t.Helper()
	b, err := compile(t.TempDir(), strings.ReplaceAll(rules, "$", "input.record."))
	if err != nil {
		t.Fatal(err)
	}
	run, input := question(t, b)
	return New(run, input, settingOf(stream))
}

func viewOf(t testing.TB, stream catalog.Stream, rules string) *View {
	t.Helper()
	v, err := tryView(t, stream, rules)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func mustView(t testing.TB, rules string) *View {
	t.Helper()
	return viewOf(t, plain, rules)
}

// compiledAndNot returns a view, and the same with every rule left to OPA.
func compiledAndNot(t testing.TB, stream catalog.Stream, rules string) map[string]*View {
	t.Helper()
	compiled, byOPA := viewOf(t, stream, rules), viewOf(t, stream, rules)
	for _, r := range []*rule{byOPA.rows, byOPA.masker.rule, byOPA.revealed, byOPA.concealed} {
		if r != nil && r.refusal != nil {
			t.Fatalf("%v\n%s", r.refusal, rules)
		} else if r != nil {
			r.program = nil
		}
	}
	return map[string]*View{"compiled": compiled, "by OPA": byOPA}
}

func rowOf(r record.Record) *record.Row {
	op, _ := r.Op()
	return &record.Row{Record: r, Op: op, Source: []byte("exchange")}
}

// outcome is the value that the reader gets, or "tombstone", "hidden" or "withheld".
func outcome(v *View, r record.Record) string {
	row := rowOf(r)
	return cmp.Or(unseen(v, row), textOr(row.Value, "tombstone"))
}

// shown is outcome with the key in front, and the headers behind.
func shown(v *View, r record.Record) string {
	row := rowOf(r)
	if why := unseen(v, row); why != "" {
		return why
	}
	text := textOr(row.Key, "null") + " " + textOr(row.Value, "tombstone")
	for name, value := range row.Headers.All() {
		text += fmt.Sprintf(" %s=%s", name, textOr(value, "null"))
	}
	return text
}

func unseen(v *View, row *record.Row) string {
	switch visible, err := v.Show(new(Scratch), row); {
	case visible:
		return ""
	case err != nil:
		return "withheld"
	}
	return "hidden"
}

func textOr(b []byte, null string) string {
	if b == nil {
		return null
	}
	return string(b)
}

func valued(value string) record.Record { return record.Record{Value: []byte(value)} }

// keyed takes "" for null, and headers as "name=value".
func keyed(key, value string, headers ...string) (r record.Record) {
	if key != "" {
		r.Key = []byte(key)
	}
	if value != "" {
		r.Value = []byte(value)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, "=")
		r.Headers.Add(name, []byte(value))
	}
	return r
}

type example struct {
	record.Record
	want string
}

// expect checks what is shown of each record, compiled and not.
func expect(t *testing.T, stream catalog.Stream, rules string, examples ...example) {
	t.Helper()
	for how, v := range compiledAndNot(t, stream, rules) {
		for _, e := range examples {
			if got := shown(v, e.Record); got != e.want {
				t.Errorf("%s: %s %s %q\n got %s\nwant %s", how, e.Key, e.Value, e.Headers.Encoded, got, e.want)
			}
		}
	}
}
