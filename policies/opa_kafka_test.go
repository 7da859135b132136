package policies

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

// teamRules are in Rego v0, with built-ins that v1 has dropped, as such rules often are.
const teamRules = `package kafka.authz

default allow = false

team := split(input.requestContext.principal.name, "-")[0]

own { re_match(sprintf("^%s[.]", [team]), input.action.resourcePattern.name) }

is(type, operations) {
	input.action.resourcePattern.resourceType == type
	operations[_] == input.action.operation
}

deny[why] { endswith(input.action.resourcePattern.name, ".secret"); why := "secret" }

allow { is("TOPIC", ["READ"]); own; count(deny) == 0 }
allow { is("TOPIC", ["WRITE"]); own; any([endswith(input.requestContext.principal.name, "-app")]) }
allow { is("GROUP", ["READ"]); own }
allow { is("TRANSACTIONAL_ID", ["WRITE"]); own }
allow { is("CLUSTER", ["IDEMPOTENT_WRITE"]); input.requestContext.principal.principalType == "User" }
`

func withFiles(t *testing.T, files fileSet) *Engine {
	t.Helper()
	e, err := loadBundle(t, Config{Archive: files.tarball()})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func wantAnswers(t *testing.T, e *Engine, answers map[string]bool) {
	t.Helper()
	for question, want := range answers {
		if words := strings.Fields(question); allows(e, words[0], record.Right(words[1]), words[2]) != want {
			t.Errorf("%s: want %v", question, want)
		}
	}
}

func TestAuthorizerRulesWorkUnchanged(t *testing.T) {
	wantAnswers(t, withFiles(t, fileSet{"policy.rego": teamRules}), map[string]bool{
		"pay-app read stream:pay.orders": true, "pay-app discover stream:pay.orders": true, "pay-app delete stream:pay.orders": true,
		"pay-app use group:pay.g": true, "pay-app use transaction:pay.t": true, "pay-app insert cluster": true,
		"pay-bi insert stream:pay.orders": false, "pay-app read stream:hr.staff": false, "pay-app discover stream:hr.staff": false,
		"pay-app read stream:pay.secret": false, "pay-app drop stream:pay.orders": false, "pay-app use group:hr.g": false,
	})
	early := "package kafka.authz\nallow { input.operation.name == \"Read\"; input.resource.resourceType.name == \"Topic\"; input.resource.name == input.session.principal.name }"
	wantAnswers(t, withFiles(t, fileSet{"policy.rego": early}), map[string]bool{"ann read stream:ann": true, "ann read stream:bob": false, "ann use group:ann": false})
}

func TestAuthorizerRulesThatAllowEverythingGiveNoAdministration(t *testing.T) {
	everything := fileSet{"policy.rego": "package kafka.authz\nallow := true"}
	e := withFiles(t, everything)
	given := map[record.Kind][]record.Right{
		record.Stream:      {record.Discover, record.Read, record.Insert, record.Update, record.Delete, record.Purge, record.Create, record.Drop},
		record.Group:       {record.Discover, record.Use, record.Alter, record.Drop},
		record.Transaction: {record.Discover, record.Use},
		record.Cluster:     {record.Discover},
	}
	for _, kind := range []record.Kind{record.Stream, record.Group, record.Transaction, record.Cluster, record.User, record.Role, record.Query, record.Model, record.Operator} {
		for _, right := range kind.Rights() {
			if want := slices.Contains(given[kind], right); allows(e, "ann", right, string(kind)+":kafka") != want {
				t.Errorf("%s on a %s: want %v", right, kind, want)
			}
		}
	}
	wantAnswers(t, e, map[string]bool{
		"ann read stream:__weir_keys": false, "ann discover stream:__weir_catalog": false, "ann read stream:__consumer_offsets": false,
		"ann read stream:*": false, "ANONYMOUS read stream:orders": false,
	})

	everything["more.rego"] = "package weir\npermit if { input.action == \"alter\"; data.opa_kafka.allows }\ndeny contains \"no\" if input.object.name == \"ledger\""
	wantAnswers(t, withFiles(t, everything), map[string]bool{"ann alter stream:orders": true, "ann alter user:bob": false, "ann read stream:ledger": false})
}

func TestAuthorizerRulesThatWouldMeanSomethingElseAreRefused(t *testing.T) {
	for words, files := range map[string]fileSet{
		"p.rego:4: Weir does not tell the authorizer's rules the clientAddress": {
			"p.rego": "package kafka.authz\nimport input.requestContext as context\nallow { not outside }\noutside { startswith(context.clientAddress, \"/203.\") }",
		},
		`would make its "admin" an admin of Weir`: {
			"p.rego":    "package kafka.authz\nallow { data.users[input.requestContext.principal.name].roles[_] == \"admin\" }",
			"data.json": `{"users": {"ann": {"roles": ["admin"]}}}`,
		},
		"has no effect":         {"p.rego": "package kafka.rules\ndeny contains \"x\" if true"},
		"`if` keyword":          {"p.rego": "package weir\npermit { true }"},
		"opa_kafka belongs to ": {"p.rego": "package opa_kafka\nallows := true"},
	} {
		_, err := loadBundle(t, Config{Archive: files.tarball()})
		wantRefusal(t, "loading", err, words)
	}
}

func TestRestrictionAmongTheAuthorizersRulesIsNotIgnoredInSilence(t *testing.T) {
	load := func(rules string) (*Engine, error) {
		return loadBundle(t, Config{Archive: fileSet{"a.rego": "package kafka.authz\n" + rules}.tarball()})
	}
	_, err := load(`allow if object.get(input, ["requestContext", "clientAddress"], "") != "/192.0.2.1"`)
	wantRefusal(t, "an address by object.get", err, "clientAddress")

	e := sure(load("allow if not deny\ndeny if input.action.operation == \"WRITE\"\n" + `masks contains {"field": "a", "kind": "null"}`))
	if found := sure(e.Check(t.Context())); len(found) != 1 || !found[0].Error || !strings.Contains(found[0].Message, `nothing uses "masks"`) {
		t.Errorf("got %+v", found)
	}
}
