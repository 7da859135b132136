package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

func TestATrialChecksTestsAndComparesAndChangesNothing(t *testing.T) {
	r := start(t, "deny.rego", "package weir\ndeny contains \"not today\" if input.principal.name == \"ann\"\n", "large.json", `{"pad":"`+strings.Repeat("x", maxSourceBytes)+`"}`)
	ctx, before := t.Context(), r.config.Policy.Bundle()
	r.user("ann", "discover cluster")
	if sources := must(r.admin.BundleSources(ctx)); !strings.Contains(sources.Files["deny.rego"], "not today") || !slices.Equal(sources.Omitted, []string{"large.json"}) {
		t.Errorf("the sources are %.300v", sources)
	}
	try := func(name, text string, remove ...string) string {
		return fmt.Sprintf("%+v", must(r.admin.TryBundle(ctx, api.TryBundle{Files: map[string]string{name: text}, Remove: remove})))
	}
	weirtest.Says(t, try("a_test.rego", "package weir\ntest_sum if 1 + 1 == 3\n", "deny.rego"),
		"Name:data.weir.test_sum Where:a_test.rego:2 Passed:false", "Who:user:ann Object:cluster:kafka What:discover Before:denied After:allowed Widens:true")
	weirtest.Says(t, try("a.rego", "package weir\nx if {\n"), "Error:true", "a.rego:")
	for _, reach := range []string{`http.send({})`, `opa.runtime()`, `net.lookup_ip_addr("")`} {
		weirtest.Says(t, try("a_test.rego", "package weir\ntest_x if "+reach), "Error:true", "undefined function")
	}
	for _, name := range []string{"../a.rego", "/a.rego", ".signatures.json", "a.txt"} {
		weirtest.Says(t, try(name, "package weir"), "cannot be a file of a bundle")
	}
	weirtest.Says(t, try("a.rego", "package weir", "absent.rego"), "no file")
	if r.config.Policy.Bundle() != before || !slices.ContainsFunc(r.events, func(e record.Event) bool {
		return e.Kind == record.Inspected && strings.Contains(e.Reason, "deny.rego")
	}) {
		t.Error("a trial changed the bundle, or was not audited")
	}

	for lacks, user := range map[string]*api.Client{"adjust": r.user("auditor", "audit cluster"), "audit": r.user("operator", "adjust cluster")} {
		_, err := user.TryBundle(ctx, api.TryBundle{})
		weirtest.Says(t, fmt.Sprint(err), "denied "+lacks)
	}
	r.trying.Store(true)
	_, err := r.admin.TryBundle(ctx, api.TryBundle{})
	weirtest.Says(t, fmt.Sprint(err), "is trying another")
}
