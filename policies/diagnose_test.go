package policies

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
	"github.com/weirproxy/weir/internal/record"
)

const supportReadsOrders = `mine if { input.object.name == "orders"; "support" in held_roles }` + "\nrestricted if mine\n"

func (s *site) withStream(stream catalog.Stream) *site {
	stream.Name, stream.ID, stream.Seal, stream.OnInvalid, stream.Owner = "orders", record.NewID(), catalog.SealNone, catalog.Halt, "shop"
	state := *s.state.Load()
	state.Streams = map[string]*catalog.Stream{stream.Name: &stream}
	s.state.Store(&state)
	return s
}

// expectFindings takes words of each finding, after "error:" or "warning:".
func (s *site) expectFindings(want ...string) {
	s.t.Helper()
	found := s.Diagnose(s.t.Context())
	if !slices.EqualFunc(found, want, func(f Finding, want string) bool {
		severity, words, _ := strings.Cut(want, ": ")
		return f.Error == (severity == "error") && strings.Contains(f.Where+" "+f.Message, words)
	}) {
		s.t.Errorf("got %+v\nwant %q", found, want)
	}
}

func TestCheckSaysWhichRuleDoesNotCompileAndWhy(t *testing.T) {
	for rule, want := range map[string]string{
		`visible if max(input.record.value.a) > 1`:                                        "a.rego:4 the rule does not compile, so OPA evaluates it for each record, which is much slower: it calls max",
		"visible if big\nbig if { input.record.value.a > 1 } else := false":               `data.weir.big, which has "else"`,
		"visible if { big with input.a as 1 }\nbig if input.record.value.a > 1":           `a.rego:4 the rule does not compile, so OPA evaluates it for each record, which is much slower: it uses "with"`,
		`visible if split(input.record.key, "/")[0] == input.principal.attributes.tenant`: `it calls split on the record (for role "support" on stream "orders")`,
		`masks contains {"field": input.record.value.a, "kind": "null"} if mine`:          "a.rego:4",
		`row_labels contains "secret" if { mine; max(input.record.value.a) > 1 }`:         "it calls max",
	} {
		withRules(t, supportReadsOrders+rule).expectFindings("warning: " + want)
	}
	withRules(t, supportReadsOrders+`visible if lower(input.record.key.region) == "eu"`).expectFindings()
}

func TestCheckDemandsAChoiceAboutHiddenKeysWhereRowsChange(t *testing.T) {
	const onValue = supportReadsOrders + "visible if input.record.value.region == \"eu\"\n"
	for _, changing := range []catalog.Stream{{Compacted: true}, {Payload: catalog.Payload{Envelope: catalog.Debezium}}} {
		withRules(t, onValue).withStream(changing).expectFindings("error: stream:orders the filter depends on more than the key")
		withRules(t, onValue+`reveal_hidden_keys if "others" in held_roles`).withStream(changing).expectFindings("error: reveal_hidden_keys")
		withRules(t, onValue+"reveal_hidden_keys if mine").withStream(changing).expectFindings()
		withRules(t, onValue+"conceal_hidden_keys if mine").withStream(changing).expectFindings()
		withRules(t, supportReadsOrders+`visible if input.record.key == input.record.label.level`).withStream(changing).expectFindings()
	}
	withRules(t, onValue).withStream(catalog.Stream{}).expectFindings()
	withRules(t, onValue+`permit if { input.principal.name == "feed"; input.action == "update" }`).withStream(catalog.Stream{}).expectFindings("warning: stale rows")
}

func TestCheckFailsOnRulesThatCannotWork(t *testing.T) {
	for rule, want := range map[string]string{
		`masks contains {"field": "a", "kind": "scramble"} if { mine; input.record.value.vip }`: "mask that is not valid",
		`masks contains {"in": "key", "field": "a", "kind": "hash"} if mine`:                    "keys are text",
		`visible if input.record.key.a == 1`:                                                    "keys are text",
		`visible if input.record.vaule.a == 1`:                                                  "input.record.vaule",
		`row_labels contains "sekrit" if { mine; input.record.value.vip }`:                      `"sekrit" is not a level`,
	} {
		withRules(t, supportReadsOrders+rule).withStream(catalog.Stream{}).expectFindings("error: " + want)
	}
}

func TestCheckTriesEveryPathAgainstEachVersionOfTheSchema(t *testing.T) {
	registry := schematest.New(t)
	for _, card := range []string{"card", "pan"} {
		registry.Register("orders-value", schematest.Schema{Text: `{"type": "record", "name": "Order", "fields": [
			{"name": "region", "type": "string"}, {"name": "paid", "type": "boolean"}, {"name": "` + card + `", "type": "string"}]}`})
	}
	schemas, err := schema.Open(t.Context(), schema.Config{
		Registry: schema.Registry{URL: registry.URL, Timeout: time.Minute}, Log: embedded.NewLog(), Secret: make([]byte, 32),
	})
	if err != nil {
		t.Fatal(err)
	}
	for rule, want := range map[string][]string{
		`visible if count(input.record.value.region) == 2`:                             nil,
		`visible if input.record.value.regoin == "eu"`:                                 {"error: version 1: regoin", "error: version 2: regoin"},
		`masks contains {"field": "card", "kind": "redact"} if mine`:                   {"warning: version 2: card"},
		`masks contains {"only": ["pan"]} if { mine; input.record.value.paid }`:        {"warning: version 1: pan"},
		`masks contains {"field": "paid", "kind": "keep_last", "n": 1} if mine`:        {"error: version 1: paid", "error: version 2: paid"},
		`row_labels contains "secret" if { mine; input.record.value.card == "1" }`:     {"warning: version 2: card"},
		"write_restricted if mine\nwritable if { mine; input.record.value.Paid == 1 }": {"error: version 1: Paid", "error: version 2: Paid"},
	} {
		s := withRules(t, supportReadsOrders+rule).withStream(catalog.Stream{Payload: catalog.Payload{Format: catalog.Avro}})
		s.cfg.Schemas = schemas
		s.expectFindings(want...)
	}
}

func TestCheckWithNoRegistrySaysThatPathsWereNotTried(t *testing.T) {
	withRules(t, supportReadsOrders+`visible if input.record.value.region == "eu"`).
		withStream(catalog.Stream{Payload: catalog.Payload{Format: catalog.Avro}}).expectFindings("warning: not tried against the schemas")
}

func TestCheckFailsOnARestrictionThatIsMisspelt(t *testing.T) {
	for rules, want := range map[string]int{
		`mask contains {"field": "a", "kind": "null"}`:                               1,
		`writeRestricted if input.principal.name == "feed"`:                          1,
		"denied if input.principal.name == \"feed\"\ndeny contains \"no\" if denied": 0,
	} {
		found := sure(withRules(t, rules).Check(t.Context()))
		if len(found) != want || want > 0 && (!found[0].Error || !strings.Contains(found[0].Message, "restricts nobody")) {
			t.Errorf("got %+v for %s", found, rules)
		}
	}
}
