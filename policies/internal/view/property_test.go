package view

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/policies/internal/bundle"
	"github.com/weirproxy/weir/policies/internal/query"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the generated rules and records")
	ruleSets = flag.Int("rule-sets", 150, "how many sets of rules to generate")
)

// The filter stands for the rules that hold or not, and the labels for those that are sets.
func TestRulesAgreeWithPlainOPA(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	dir := t.TempDir()
	var seen census
	for range *ruleSets {
		rules := g.rules()
		b, err := compile(dir, rules)
		if err != nil {
			continue // ill-typed
		}
		stream := []catalog.Stream{plain, plain, jsonKeys, captured}[g.IntN(4)]
		for _, entry := range []query.Entry{query.Rows, query.RowLabels} {
			if seen.compare(t, g, b, entry, stream); t.Failed() {
				t.Fatal(rules)
			}
		}
	}
	t.Logf("%+v", seen)
	if n := *ruleSets; seen.compiled < n/2 || min(seen.compiledYes, seen.compiledNo) < 4*n || min(seen.byOPA, seen.failed) < n {
		t.Error("the generator has stopped testing the compiler")
	}
}

// A census counts the rules that compiled, and how records were decided.
type census struct{ compiled, compiledYes, compiledNo, byOPA, failed int }

func (c *census) compare(t *testing.T, g generator, b *bundle.Bundle, entry query.Entry, stream catalog.Stream) {
	run, input := question(t, b)
	r, err := newRule(run, entry, input)
	if err != nil {
		return // a built-in fails whatever the record, so there is no view
	}
	reader, err := newReader(run, input, settingOf(stream), r)
	if err != nil {
		t.Fatal(err)
	}
	if r.program != nil {
		c.compiled++
	}
	oracle := plainOPA(t, b, entry)
	var s Scratch
	for range 30 {
		rec, input := g.record(&stream)
		want, errs := oracle(input)
		row, _, err := reader.open(&s, rec)
		if err != nil {
			t.Fatal(err)
		}
		a, err := r.ask(row)
		got := ast.Value(ast.Boolean(a.holding != 0 || a.value == ast.Boolean(true)))
		if entry.IsSet() {
			got = ast.NewSet(r.appendMembers(nil, a)...)
		}
		switch {
		case err != nil && errs: // plain OPA passes over it, and Weir denies
			c.failed++
		case err != nil || want == nil || got.Compare(want) != 0:
			t.Errorf("entry %d gives %v, %v; OPA says %v\n%s", entry, got, err, want, input)
			return
		case a.value != nil:
			c.byOPA++
		case a.holding != 0:
			c.compiledYes++
		default:
			c.compiledNo++
		}
	}
}

// plainOPA answers through OPA's public API, and says whether anything failed on the way.
func plainOPA(t *testing.T, b *bundle.Bundle, entry query.Entry) func(input string) (want ast.Value, errs bool) {
	var problems []topdown.Error
	text := map[query.Entry]string{query.Rows: "data.weir.rows", query.RowLabels: "data.weir.row_labels"}[entry]
	prepared, err := rego.New(rego.Compiler(b.Compiler), rego.Query(text), rego.BuiltinErrorList(&problems)).PrepareForEval(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return func(input string) (ast.Value, bool) {
		problems = nil
		results, err := prepared.Eval(t.Context(), rego.EvalParsedInput(ast.MustParseTerm(input).Value), rego.EvalRuleIndexing(false))
		if err != nil {
			return nil, true
		}
		want := ast.MustInterfaceToValue(results[0].Expressions[0].Value)
		if list, ok := want.(*ast.Array); ok {
			set := ast.NewSet()
			list.Foreach(set.Add)
			want = set
		}
		return want, slices.ContainsFunc(problems, func(e topdown.Error) bool {
			name, _, _ := strings.Cut(e.Message, ":")
			return entry != query.Rows || !slices.Contains([]string{"startswith", "endswith", "contains"}, name)
		})
	}
}
