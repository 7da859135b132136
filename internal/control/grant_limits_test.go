package control

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// passMany has a pass on to b the use of so many groups with long names, and returns the names.
func (r *replica) passMany(count int, stem string) (groups []record.Object) {
	r.user("a")
	r.user("b")
	must(r.admin.Grant(r.t.Context(), passable("use group:* user:a")))
	var changes []catalog.Change
	for i := range count {
		groups = append(groups, record.Group.Named(fmt.Sprint(stem, i)))
		changes = append(changes, catalog.Change{Grant: &catalog.Grant{Right: record.Use, Object: groups[i], To: record.User.Named("b"), By: "a", Passed: true}})
	}
	for some := range slices.Chunk(changes, 100) {
		must(r.commit(r.t.Context(), "a", func(*catalog.State) ([]catalog.Change, error) { return some, nil }))
	}
	return groups
}

func TestNoAmountOfPassingHoldsUpARevocationOrComesBackAfterIt(t *testing.T) {
	r, ctx := start(t), t.Context()
	groups := r.passMany(200, strings.Repeat("<", 1000)) // JSON takes six bytes for each
	uses := func(group record.Object) bool {
		return r.config.Policy.Allow(loggedInAs("b"), record.Use, group).Allowed
	}
	equal(t, uses(groups[99]), true)
	must(r.admin.Revoke(ctx, rights("use group:* user:a")))
	if len(r.state().Grants[record.User.Named("b")]) == 0 {
		t.Fatal("one entry took them all, so the rest of this test shows nothing")
	}
	equal(t, uses(groups[99]), false)
	equal(t, len(must(r.admin.Grant(ctx, passable("use group:* user:a"))).Grants), 1)
	equal(t, len(r.state().Grants[record.User.Named("a")]), 1)
	equal(t, len(r.state().Grants[record.User.Named("b")]), 0)
}

func TestAPasserCannotBuryAnotherUserInGrants(t *testing.T) {
	r, ctx := start(t), t.Context()
	r.passMany(maxPassed, "g")
	a := r.as("a", password)
	refused(t, errOf(a.Grant(ctx, rights("use group:more user:b"))), http.StatusConflict, "the limit")
	must(a.Grant(ctx, passable("use group:g0 user:b")))
	must(a.Grant(ctx, rights("use group:more user:admin")))
}

func TestAnOwnerCannotGiveItselfDeclassify(t *testing.T) {
	r, ctx := start(t), t.Context()
	owner := r.user("owner", "alter user:*")
	r.user("officer")
	r.user("deputy")
	r.stream("quotes", api.Settings{Owner: "owner"})
	refused(t, errOf(owner.Grant(ctx, rights("declassify stream:quotes user:owner"))), http.StatusForbidden, `denied grant on "cluster`)
	must(r.admin.Grant(ctx, rights("declassify stream:quotes user:officer")))
	refused(t, errOf(owner.SetPassword(ctx, "officer", api.SetPassword{Password: password})), http.StatusForbidden, "gains rights")

	must(r.admin.Grant(ctx, passable("declassify stream:quotes user:owner")))
	equal(t, must(owner.Grant(ctx, rights("declassify stream:quotes user:deputy"))).Grants[0].Passed, true)
}
