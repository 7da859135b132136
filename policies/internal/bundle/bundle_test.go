package bundle

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"
)

func embeddedModules(t *testing.T) map[string]*ast.Module {
	t.Helper()
	shipped, _ := fs.Glob(embedded, "shipped/*/*.rego")
	starter, _ := fs.Glob(embedded, "starter/*.rego")
	modules := map[string]*ast.Module{}
	for _, name := range append(shipped, starter...) {
		text, err := embedded.ReadFile(name)
		if err == nil {
			modules[name], err = parse(name, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return modules
}

func TestShippedRulesPassStrictChecksAndEachFileHasTests(t *testing.T) {
	modules := embeddedModules(t)
	compiler := newCompiler().WithStrict(true)
	if compiler.Compile(modules); compiler.Failed() {
		t.Fatal(compiler.Errors)
	}
	for name := range modules {
		if !isTest(name) && modules[strings.TrimSuffix(name, ".rego")+"_test.rego"] == nil {
			t.Errorf("%s has no tests beside it", name)
		}
	}
}

func TestRegoTestsPass(t *testing.T) {
	modules, store, err := tester.Load([]string{"shipped", "starter"}, nil) // as "opa test" does
	if err != nil {
		t.Fatal(err)
	}
	results, err := tester.NewRunner().SetStore(store).SetModules(modules).
		RaiseBuiltinErrors(true).SetTimeout(time.Minute).RunTests(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	ran := 0
	for result := range results {
		if ran++; !result.Pass() {
			t.Errorf("%s: %s fails: %v", result.Location, result.Name, result.Error)
		}
	}
	if ran < 40 {
		t.Errorf("only %d tests ran", ran)
	}
}

func folderOf(files ...string) Folder {
	folder := Folder{dir: "policy"}
	for i := 0; i < len(files); i += 2 {
		folder.files = append(folder.files, file{name: files[i], text: []byte(files[i+1])})
	}
	return folder
}

func TestStartersExamplesCompileOnceUncommented(t *testing.T) {
	rules, _ := embedded.ReadFile("starter/rules.rego")
	data, _ := embedded.ReadFile("starter/data.yaml")
	uncomment := func(text []byte, from string) string {
		return regexp.MustCompile(`(?m)^# `).ReplaceAllString(string(text[strings.Index(string(text), from):]), "")
	}
	b, err := Compile(folderOf("rules.rego", uncomment(rules, "package weir"), "data.yaml", strings.TrimSuffix(uncomment(data, "# users:"), "{}\n")))
	if err != nil {
		t.Fatal(err)
	}
	if b.Data.Len() != 2 || len(b.Compiler.GetRulesExact(ast.MustParseRef("data.weir.visible"))) != 1 {
		t.Error("the examples were not loaded")
	}
}

func TestBadFolderIsRefusedWithFileAndLine(t *testing.T) {
	rule := func(text string) []string { return []string{"a.rego", "package weir\n\n" + text} }
	for _, c := range []struct {
		files []string
		want  string
	}{
		{rule("permit if {"), "a.rego:3: unexpected eof"},
		{rule("permit if x"), "a.rego:3: var x is unsafe"},
		{rule("allow if true"), `a.rego:3: "allow" is a shipped rule`},
		{rule("rows if true"), `a.rego:3: "rows" is a shipped rule`},
		{rule(`active_roles := {"admin"}`), `a.rego:3: "active_roles" is a shipped rule`},
		{rule("deny if true"), `a.rego:3: "deny" has the wrong form`},
		{rule(`masks["a"] := "redact"`), `a.rego:3: "masks" has the wrong form`},
		{rule("visible if input.record.key"), `a.rego:3: "visible" filters nobody's rows`},
		{rule("secret if input.record.key\ndeny contains 1 if secret"), "a.rego:3: a permit, deny or quota is decided without"},
		{rule(`permit if http.send({})`), "a.rego:3: undefined function http.send"},
		{rule(`permit if net.lookup_ip_addr("")`), "a.rego:3: undefined function net.lookup_ip_addr"},
		{rule(`permit if rand.intn("", 2)`), "a.rego:3: undefined function rand.intn"},
		{rule(`permit if opa.runtime()`), "a.rego:3: undefined function opa.runtime"},
		{[]string{"a.rego", "package weir.allow\nx := 1"}, `a.rego:2: "allow" is a shipped rule`},
		{[]string{"a.rego", "package weir.quotes\ndeny contains 1"}, `a.rego:2: "deny" has no effect`},
		{[]string{"a.rego", "package catalog\nusers := {}"}, "a.rego:1: data.catalog belongs to Weir"},
		{[]string{"a.rego", "package oxrbac\npermitted := true"}, "a.rego:1: data.oxrbac belongs to Weir"},
		{[]string{"a.rego", "package lists\nx := 1", "data.yaml", "lists: {x: 2}"}, "a.rego:2: conflicting rule"},
		{[]string{"a.rego", ""}, "a.rego:1: the file is empty"},
		{[]string{"a.rego", "# later"}, "a.rego:1: "},
		{[]string{"data.yaml", "a: 1\ncatalog: {}"}, "data.yaml:2: data.catalog belongs to Weir"},
		{[]string{"catalog/users/data.json", "{}"}, "data.json:1: data.catalog belongs to Weir"},
		{[]string{"data.json", `{"weir": {"permit": true}}`}, "data.json:1: data.weir belongs to Weir"},
		{[]string{"data.json", "{\n\"a\": 1,\n}"}, "data.json:3: invalid character"},
		{[]string{"data.yaml", "a: 1\na: 2"}, "data.yaml:2: mapping key"},
		{[]string{"data.yaml", "a: 1\n---\nb: 2"}, "data.yaml:2: a data file holds one document"},
		{[]string{"a.yaml", "x: 1", "b.yaml", "y: 1\nx: 1"}, "b.yaml:2: data.x is also set"},
		{[]string{"users/data.yaml", "feed:\n  roles: basic"}, "data.yaml:2: data.users.feed.roles must be a list"},
		{[]string{"data.yaml", "roles:\n r:\n  grants:\n  - {rights: [raed], object: 'stream:a'}"}, "data.yaml:4: data.roles.r.grants.0 is not a grant"},
		{[]string{"data.yaml", "roles: {r: {grants: [{rights: [read], object: 'stream:a', until: 1}]}}"}, "is not a grant"},
	} {
		if _, err := Compile(folderOf(c.files...)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.files, err, c.want)
		}
	}
}

func TestDataFilesMergeAtTheirFoldersAndKeepTheirText(t *testing.T) {
	b, err := Compile(folderOf("a/data.json", `{"big": 9007199254740993}`, "more.yaml", "a: {007: 2026-01-02}"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := b.Data.String(), `{"a": {"007": "2026-01-02", "big": 9007199254740993}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLoopOfLinksIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(".", filepath.Join(dir, "again")); err != nil {
		t.Skip("cannot make a link:", err)
	}
	if _, err := Read(dir, Folder{}); err == nil || !strings.Contains(err.Error(), "nest more than") {
		t.Errorf("got %v", err)
	}
}

func FuzzDataFileNeverPanics(f *testing.F) {
	f.Add("users: {a: {roles: [b], grants: [{rights: [read], object: 'stream:a'}]}}")
	f.Add(`{"roles": {"a": {"inherits": 1}}}`)
	f.Fuzz(func(_ *testing.T, text string) {
		for _, name := range []string{"data.yaml", "users/data.json"} {
			_ = addData(map[string]any{}, name, file{name: name, text: []byte(text)})
		}
	})
}
