package bundle

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
)

// Rules that were written for the OPA Kafka authorizer are asked by shipped/opa_kafka.

var (
	authorizerRoot  = ast.MustParseRef("data.kafka")
	authorizerAllow = ast.MustParseRef("data.kafka.authz.allow")

	// unknownToWeir are the parts of the authorizer's input that describe one
	// connection or request. Weir decides once for all of a principal's.
	unknownToWeir = []string{"clientAddress", "clientInformation", "connectionId", "clientId", "correlationId", "requestApiKey", "requestApiVersion", "headerVersion"}
)

func hasAuthorizerRules(modules map[string]*ast.Module) bool {
	for _, module := range modules {
		if slices.ContainsFunc(module.Rules, func(rule *ast.Rule) bool { return fullName(rule).Equal(authorizerAllow) }) {
			return true
		}
	}
	return false
}

func dropAuthorizerSupport(shipped map[string]*ast.Module) {
	maps.DeleteFunc(shipped, func(name string, _ *ast.Module) bool { return strings.Contains(name, "/opa_kafka/") })
}

// checkAuthorizerRules refuses rules that would mean something else here than they
// did at the broker.
func checkAuthorizerRules(compiler *ast.Compiler, data map[string]any) (err error) {
	admins := namesAdmin(data["users"]) || namesAdmin(data["roles"])
	walkRules(compiler, compiler.GetRulesExact(authorizerAllow), func(rule *ast.Rule, ref ast.Ref) {
		if err != nil || len(ref) < 2 {
			return
		}
		var fields []string
		if ref.Equal(ast.ObjectGet.Ref()) {
			fields = quotedIn(rule)
		}
		if ref.HasPrefix(ast.DefaultRootRef) {
			if root := segment(ref, 1); admins && (root == "users" || root == "roles") {
				err = errorAt(rule.Location, "data.%s is this rule's, but Weir reads roles from it too, and would make its %q an admin of Weir\nhint: give that role, or the data, another name", root, catalog.AdminRole)
			}
			return
		}
		for i := range ref {
			fields = append(fields, segment(ref, i))
		}
		for _, field := range fields {
			if slices.Contains(unknownToWeir, field) {
				err = errorAt(rule.Location, "Weir does not tell the authorizer's rules the %s, so a restriction by it would never apply\nhint: decide by principal, operation and resource", field)
			}
		}
	})
	return err
}

func namesAdmin(holders any) bool {
	byName, _ := holders.(map[string]any)
	for _, holder := range byName {
		facts, _ := holder.(map[string]any)
		for _, key := range []string{"roles", "inherits"} {
			if roles, _ := names(facts[key]); slices.Contains(roles, catalog.AdminRole) {
				return true
			}
		}
	}
	return false
}
