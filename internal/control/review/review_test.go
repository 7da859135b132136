package review

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

var (
	noon   = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	quotes = record.Stream.Named("quotes")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func reading(to string, by string, terms catalog.Terms) catalog.Change {
	return catalog.Change{Grant: &catalog.Grant{Right: record.Read, Object: quotes, To: must(record.ParseObject(to)), By: by, Passed: by != "", Terms: terms}}
}

var state = must(catalog.Empty().Apply(
	catalog.Change{PutStream: &catalog.Stream{Name: "quotes", Owner: "olga", Seal: catalog.SealRecord, OnInvalid: catalog.Halt}},
	catalog.Change{PutRole: &catalog.Role{Name: "basic"}},
	catalog.Change{PutUser: &catalog.User{Name: "ann", Roles: []string{"basic"}}},
	catalog.Change{PutUser: &catalog.User{Name: "bob"}},
	catalog.Change{PutUser: &catalog.User{Name: "cy"}},
	catalog.Change{PutUser: &catalog.User{Name: "dee", Roles: []string{"basic", "admin"}, DefaultRoles: []string{"admin"}}},
	catalog.Change{PutUser: &catalog.User{Name: "olga"}},
	reading("role:basic", "", catalog.Terms{Passable: true}),
	reading("user:bob", "ann", catalog.Terms{Passable: true}),
	reading("user:cy", "bob", catalog.Terms{}),
	reading("user:cy", "", catalog.Terms{Expires: noon}),
))

// engine loads Rego, and YAML if that follows a line of dashes.
func engine(t *testing.T, text string) *policies.Engine {
	dir := t.TempDir()
	rules, data, _ := strings.Cut(text, "---\n")
	must(0, os.WriteFile(filepath.Join(dir, "a.rego"), []byte("package weir\n"+rules), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "data.yaml"), []byte(data+"\n"), 0o600))
	return must(policies.Load(t.Context(), policies.Config{Dir: dir, Catalog: func() *catalog.State { return state }, Now: func() time.Time { return noon }}))
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAnExplanationNamesGrantsChainsRulesRowsAndMasks(t *testing.T) {
	e := engine(t, `restricted if input.principal.name == "cy"
visible if { input.record.value.symbol in {"ACME", "INIT"}; input.record.value.price < 500 }
masks contains {"field": "trader", "kind": "redact"} if input.principal.name == "cy"
deny contains "not ann" if input.principal.name == "ann"
deny contains "no number" if { input.principal.name == "bob"; to_number(input.principal.name) }
permit if input.principal.name == "eve"`)
	explained := func(user string) (lines []string) {
		why := must(Explain(e, state, api.Question{User: user, Right: "read", Object: "stream:quotes"}))
		lines = append(lines, fmt.Sprint(why.Allowed))
		for _, g := range why.Grants {
			lines = append(lines, fmt.Sprint(g, g.Chain, " ", g.Obstacle))
		}
		for _, rule := range why.Rules {
			if strings.HasPrefix(rule.File, "shipped:") {
				rule.Line = 0
			}
			lines = append(lines, fmt.Sprint(filepath.Base(rule.File), ":", rule.Line, " ", rule.Effect, " ", rule.Says))
		}
		if why.Sight != nil {
			lines = append(lines, fmt.Sprint(why.Sight.Rows, why.Sight.Masks))
		}
		return lines
	}
	expect(t, explained("cy"), "true",
		"read on stream:quotes to user:cy, passed on by bob [read on stream:quotes to user:bob, passed on by ann, passable read on stream:quotes to role:basic, passable] ",
		"read on stream:quotes to user:cy, until 2030-01-07T12:00:00Z [] it has expired",
		"grants.rego:0 allows a grant", "a.rego:2 filters restricted", "a.rego:3 filters visible", "a.rego:4 masks masks",
		`input.record.value.symbol in {"ACME", "INIT"} and input.record.value.price < 500 [{"field": "trader", "kind": "redact"}]`)
	expect(t, explained("ann"), "false", "read on stream:quotes to role:basic, passable [] ", "grants.rego:0 allows a grant", `a.rego:5 denies "not ann"`)
	expect(t, explained("dee"), "false", "read on stream:quotes to role:basic, passable [] its role is not active")
	expect(t, explained("eve"), "true", "a.rego:7 allows permit", "all []")
	expect(t, explained("olga"), "true", "owners.rego:0 allows ownership", "all []")
	if why := must(Explain(e, state, api.Question{User: "bob", Right: "read", Object: "stream:quotes"})); why.Allowed || !strings.Contains(why.Reason, "a.rego:6: to_number") {
		t.Errorf("a rule that fails: got %+v", why)
	}
}

func TestReadingIsExplainedWithTheStreamsLabelAndThroughAView(t *testing.T) {
	state := must(state.Apply(
		catalog.Change{PutStream: &catalog.Stream{Name: "quotes", Owner: "olga", Label: "internal", Seal: catalog.SealRecord, OnInvalid: catalog.Halt}},
		catalog.Change{PutStream: &catalog.Stream{Name: "dear", Owner: "ann", View: &catalog.View{On: "quotes"}, Seal: catalog.SealNone, OnInvalid: catalog.Halt}},
	))
	for data, want := range map[string]bool{"": false, "---\nroles: {basic: {clearance: internal}}": true} {
		e := engine(t, data).Fixed(state, noon)
		for _, object := range []string{"stream:quotes", "view:dear"} {
			why := must(Explain(e, state, api.Question{User: "ann", Right: "read", Object: object}))
			if why.Allowed != want || strings.Contains(why.Reason, "label is internal") == want {
				t.Errorf("%s, with %q: got %+v", object, data, why)
			}
		}
	}
}

func TestWhoCanFindsEveryWayToARight(t *testing.T) {
	e := engine(t, "deny contains 1 if input.principal.name == \"bob\"\npermit if input.principal.name == \"eve\"\n---\nusers: {gil: {roles: [basic]}}")
	var got []string
	for _, h := range must(WhoCan(t.Context(), e, state, api.Question{Right: "read", Object: "stream:quotes"})).Holders.Holders {
		got = append(got, fmt.Sprint(h.Who, h.Activating))
	}
	expect(t, got, "role:basic[]", "user:ann[]", "user:cy[]", "user:dee[admin basic]", "user:eve[]", "user:gil[]", "user:olga[]")
}

func summary(changes []Change) (lines []string) {
	for _, c := range changes {
		lines = append(lines, fmt.Sprint(map[bool]string{true: "+", false: "-"}[c.Widens], c.Who, " ", c.Object, " ", c.What, strings.Repeat("*", int(c.Uses))))
	}
	return lines
}

func TestADiffCallsAChangeWiderUnlessItIsSureToGiveNothing(t *testing.T) {
	rows := func(body string) string { return "restricted := true\nvisible if { " + body + " }\n" }
	mask := func(field string) string { return `masks contains {"field": "` + field + `", "kind": "redact"}` + "\n" }
	granted := func(terms string) string {
		return "---\nusers: {ann: {grants: [{rights: [insert], object: 'stream:quotes'" + terms + "}]}}"
	}
	const read = "user:ann stream:quotes read"
	// Each wider bundle must be found wider, and going back must be found narrower.
	for _, c := range []struct{ narrow, wide, what string }{
		{`deny contains 1 if input.action == "read"` + "\n" + `permit if input.action == "discover"`, `permit if input.action == "discover"`, ""},
		{rows(`input.record.value.s == "A"`), "", read + " rows"},
		{rows(`input.record.value.s == "A"`), rows(`input.record.value.s in {"A", "B"}`), read + " rows"},
		{rows(`input.record.value.p < 5; input.record.value.s == "A"`), rows(`input.record.value.p < 5.5`), read + " rows"},
		{rows(`input.record.value.s in data.s`) + "---\ns: [A]", rows(`input.record.value.s in data.s`) + "---\ns: [B, A]", read + " rows"},
		{rows(`input.record.value.p > 5`), rows(`input.record.value.p > 5`) + "reveal_hidden_keys := true", read + " hidden keys"},
		{mask("a") + mask("b"), mask("b"), read + " masks"},
		{"", granted(""), "user:ann stream:quotes insert"},
		{granted(", hours: weekdays UTC"), granted(""), "user:ann stream:quotes insert"},
		{granted(""), granted(", passable: true"), "user:ann stream:quotes pass insert"},
		{"write_restricted := true\nwritable if input.record.value.p > 5\n" + granted(""), granted(""), "user:ann stream:quotes insert rows"},
		{"", "---\nroles: {basic: {clearance: internal}}", "user:ann stream:* clearance"},
	} {
		narrow, wide := engine(t, c.narrow), engine(t, c.wide)
		for sign, engines := range map[string][2]*policies.Engine{"+": {narrow, wide}, "-": {wide, narrow}} {
			comparison := Comparison{engines[0], engines[1], []record.Object{record.User.Named("ann")}, []record.Object{quotes}}
			want := []string{sign + c.what}
			if c.what == "" {
				want = []string{sign + "user:ann stream:quotes pass read", sign + read}
			}
			expect(t, summary(must(comparison.Everything(t.Context()))), want...)
		}
	}
}

func TestADiffSeesThroughHelpersAndIgnoresWhereRulesStand(t *testing.T) {
	rules := func(bound string) string {
		return "restricted := true\ndefault cheap := false\ncheap if { some item in input.record.value.items; item.price < " + bound + " }\nvisible if not cheap\n"
	}
	compared := func(before, after string) []string {
		return summary(must(Comparison{engine(t, before), engine(t, after), []record.Object{record.User.Named("ann")}, []record.Object{quotes}}.Everything(t.Context())))
	}
	expect(t, compared(rules("5"), "# moved\nunused if { some x in [1]; x > 0 }\n"+rules("5")))
	expect(t, compared(rules("5"), rules("4")), "+user:ann stream:quotes read rows")
}

func TestADiffFindsThoseWhomOnlyARuleNames(t *testing.T) {
	after := engine(t, `permit if { input.action == "read"; input.principal.name == "eve"; startswith(input.object.name, "hr.") }
permit if { input.action == "audit"; "guest" in active_roles }
permit if { input.action == "execute"; input.object.type == "operator"; input.principal.login == "certificate" }`)
	expect(t, summary(must(Comparison{Before: engine(t, "").Fixed(catalog.Empty(), noon), After: after.Fixed(catalog.Empty(), noon)}.Everything(t.Context()))),
		"+anyone operator:* execute", "+anyone operator:hr.* execute", "+role:guest cluster:kafka audit", "+user:eve stream:hr.* read")
}

const export = `{"v":1,"kind":"started"}
{"v":1,"kind":"read","user":"ann","right":"read","object":"stream:quotes","events":2}
{"v":1,"kind":"read","user":"bob","right":"read","object":"stream:quotes"}
{"v":1,"kind":"denied","user":"zoë","right":"discover","object":"stream:quotes"}
`

func TestADiffAgainstTrafficCountsOnlyWhatWasDoneOrTried(t *testing.T) {
	after := engine(t, "deny contains 1 if input.principal.name in {\"ann\", \"cy\"}\npermit if { input.principal.name == \"zoë\"; input.action == \"read\" }")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(export)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{export, "\ufeff" + strings.ReplaceAll(export, "\n", "\r\n\r\n"), string(wide)} {
		changes := must(Comparison{Before: engine(t, ""), After: after}.Recorded(t.Context(), must(ReadTraffic(strings.NewReader(text)))))
		expect(t, summary(changes), "-user:ann stream:quotes read**", "+user:zoë stream:quotes read*")
	}
}

func TestTrafficThatCouldShowNothingIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "no read", export + "{\"v\":1,\"ki": "line 5", `{"price": 1}`: "line 1", `{"v":9,"kind":"read"}`: "later release", strings.Repeat("x", maxLine): "limit",
	} {
		if _, err := ReadTraffic(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadTraffic(f *testing.F) {
	f.Add(export)
	f.Fuzz(func(t *testing.T, text string) {
		if traffic, err := ReadTraffic(strings.NewReader(text)); (err == nil) != (len(traffic) > 0) {
			t.Errorf("got %v, %v", traffic, err)
		}
	})
}
