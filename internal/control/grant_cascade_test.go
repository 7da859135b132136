package control

import (
	"net/http"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func passable(text string) api.Rights {
	req := rights(text)
	req.Passable = true
	return req
}

func (r *replica) readers(users ...string) (reading []string) {
	for _, name := range users {
		if r.config.Policy.Allow(loggedInAs(name), record.Read, record.Stream.Named("quotes")).Allowed {
			reading = append(reading, name)
		}
	}
	return reading
}

func TestWhatEndsAPassersRightRevokesAllThatItPassedForGood(t *testing.T) {
	r, ctx := start(t), t.Context()
	r.stream("quotes", api.Settings{})
	a, b, c := r.user("a"), r.user("b"), r.user("c")
	restore := func() {
		_, _ = r.admin.CreateRole(ctx, api.Role{Name: "junior"}) // each may exist
		_, _ = r.admin.CreateRole(ctx, api.Role{Name: "senior"})
		_, _ = r.admin.CreateUser(ctx, api.CreateUser{Name: "a", Password: password})
		must(r.admin.AlterRole(ctx, "senior", api.AlterRole{AddInherits: []string{"junior"}}))
		must(r.admin.AlterUser(ctx, "a", api.AlterUser{AddRoles: []string{"senior"}}))
		must(r.admin.Grant(ctx, passable("read stream:q* role:junior")))
	}
	restore()
	for name, end := range map[string]func() []string{
		"revoked":      func() []string { return must(r.admin.Revoke(ctx, rights("read stream:q* role:junior"))).Warnings },
		"not passable": func() []string { return must(r.admin.Grant(ctx, rights("read stream:q* role:junior"))).Warnings },
		"role taken": func() []string {
			return must(r.admin.AlterUser(ctx, "a", api.AlterUser{RemoveRoles: []string{"senior"}})).Warnings
		},
		"disinherited": func() []string {
			return must(r.admin.AlterRole(ctx, "senior", api.AlterRole{RemoveInherits: []string{"junior"}})).Warnings
		},
		"role dropped": func() []string { return must(r.admin.DropRole(ctx, "junior")).Warnings },
		"user dropped": func() []string { return must(r.admin.DropUser(ctx, "a")).Warnings },
	} {
		t.Log(name)
		must(a.Grant(ctx, passable("read stream:quotes user:b")))
		must(b.Grant(ctx, passable("read stream:quotes user:c")))
		must(c.Grant(ctx, passable("read stream:quotes user:b"))) // a ring
		equal(t, r.readers("b", "c"), []string{"b", "c"})
		mentions(t, end(), "also revoked", "to user:c, passed on by b")
		restore()
		equal(t, r.readers("a", "b", "c"), []string{"a"})
		equal(t, len(must(r.admin.Grants(ctx, "stream:quotes", ""))), 1)
	}
}

func TestARightFromTwoPassersLastsUntilBothHaveGone(t *testing.T) {
	r, ctx := start(t), t.Context()
	r.stream("quotes", api.Settings{})
	a, b, _ := r.user("a"), r.user("b"), r.user("c")
	for name, passer := range map[string]*api.Client{"a": a, "b": b} {
		must(r.admin.Grant(ctx, passable("read stream:quotes user:"+name)))
		must(passer.Grant(ctx, rights("read stream:quotes user:c")))
	}
	must(a.Revoke(ctx, rights("read stream:quotes user:c")))
	equal(t, r.readers("c"), []string{"c"})
	refused(t, errOf(a.Revoke(ctx, rights("read stream:quotes user:c"))), http.StatusForbidden, "denied revoke")
	must(a.Grant(ctx, rights("read stream:quotes user:c")))
	equal(t, len(must(r.admin.Revoke(ctx, rights("read stream:quotes user:c"))).Grants), 2)
	equal(t, r.readers("c"), nil)
}

func TestAPasserGivesNoMoreThanItWasGiven(t *testing.T) {
	r, ctx := start(t, "hr.rego", "package weir\ndeny contains 1 if { input.action == \"grant\"; input.object.name == \"q.hr\"; input.principal.name == \"a\" }"), t.Context()
	r.stream("quotes", api.Settings{})
	r.stream("q.hr", api.Settings{})
	a, b := r.user("a", "insert stream:quotes"), r.user("b")
	must(r.admin.Grant(ctx, passable("read stream:q* user:a")))
	for _, text := range []string{"insert stream:quotes user:b", "read stream:* user:b", "grant stream:quotes user:b", "read stream:q.hr user:b", "read stream:q.* user:b"} {
		refused(t, errOf(a.Grant(ctx, rights(text))), http.StatusForbidden, "denied grant")
	}
	must(a.Grant(ctx, rights("read stream:quotes user:b")))
	refused(t, errOf(b.Grant(ctx, rights("read stream:quotes user:a"))), http.StatusForbidden, "denied grant")
	refused(t, errOf(a.Grant(ctx, rights("read stream:quotes user:a"))), http.StatusBadRequest, "to itself")
	refused(t, errOf(r.admin.Grant(ctx, passable("grant stream:quotes user:a"))), http.StatusBadRequest, "cannot be passable")

	borrowed := rights("read stream:quotes user:admin")
	borrowed.PassedBy = "a"
	refused(t, errOf(b.Grant(ctx, borrowed)), http.StatusForbidden, "denied grant")
	equal(t, must(r.admin.Grant(ctx, borrowed)).Grants[0].By, "a")
	borrowed.PassedBy = "b"
	refused(t, errOf(r.admin.Grant(ctx, borrowed)), http.StatusConflict, "would not hold")
}

func TestANewOwnerTakesOverTheRightsAndReadersKeepTheirs(t *testing.T) {
	r, ctx := start(t), t.Context()
	first, second, _ := r.user("first"), r.user("second"), r.user("reader")
	r.stream("quotes", api.Settings{Owner: "first"})
	must(first.Grant(ctx, rights("read stream:quotes user:reader")))
	must(first.AlterStream(ctx, "quotes", api.AlterStream{Settings: api.Settings{Owner: "second"}}))
	equal(t, r.readers("first", "second", "reader"), []string{"second", "reader"})
	refused(t, errOf(first.Revoke(ctx, rights("read stream:quotes user:reader"))), http.StatusForbidden, "denied revoke")
	must(second.Revoke(ctx, rights("read stream:quotes user:reader")))
}

func TestTermsThatCouldNeverHoldAreRefused(t *testing.T) {
	r := start(t)
	for want, terms := range map[string]api.Terms{
		"has passed":   {Expires: time.Now().Add(-time.Hour)},
		"2199":         {Expires: time.Now().AddDate(300, 0, 0)},
		"no time zone": {Hours: "09:00-17:00"},
	} {
		req := rights("use group:g user:admin")
		req.Terms = terms
		refused(t, errOf(r.admin.Grant(t.Context(), req)), http.StatusBadRequest, want)
	}
}

func TestAHelpDeskGainsNoClearance(t *testing.T) {
	r, ctx := start(t), t.Context()
	desk := r.user("desk", "alter,create user:*", "alter role:*")
	must(r.admin.CreateRole(ctx, api.Role{Name: "staff"}))
	refused(t, errOf(desk.AlterUser(ctx, "desk", api.AlterUser{Clearance: new("secret")})), http.StatusForbidden, "denied grant")
	refused(t, errOf(desk.CreateUser(ctx, api.CreateUser{Name: "mole", Clearance: "secret"})), http.StatusForbidden, "denied grant")
	refused(t, errOf(desk.AlterRole(ctx, "staff", api.AlterRole{Clearance: new("secret")})), http.StatusForbidden, "denied grant")
	refused(t, errOf(r.admin.AlterRole(ctx, "staff", api.AlterRole{Clearance: new("cosmic")})), http.StatusBadRequest, "not a level")
	equal(t, must(r.admin.CreateUser(ctx, api.CreateUser{Name: "spy", Clearance: " Secret "})).Clearance, "secret")
	refused(t, errOf(desk.SetPassword(ctx, "spy", api.SetPassword{Password: password})), http.StatusForbidden, "gains rights")
}

func TestExclusiveRolesHideNoRightsFromTheCheckOnATakeover(t *testing.T) {
	r, ctx := start(t), t.Context()
	desk := r.user("desk", "alter user:*", "grant role:*")
	must(r.admin.CreateRole(ctx, api.Role{Name: "maker"}))
	must(r.admin.CreateRole(ctx, api.Role{Name: "checker", Excludes: []string{"maker"}}))
	mentions(t, must(r.admin.CreateUser(ctx, api.CreateUser{Name: "both", Roles: []string{"maker", "checker"}})).Warnings, "must choose")
	must(desk.SetPassword(ctx, "both", api.SetPassword{Password: password}))
	r.stream("quotes", api.Settings{Owner: "both"})
	refused(t, errOf(desk.SetPassword(ctx, "both", api.SetPassword{Password: password})), http.StatusForbidden, "gains rights")
}

func TestAskingAboutOthersOrThePastTakesTheAuditRight(t *testing.T) {
	r, ctx := start(t, "a.rego", "package weir\nmasks contains {\"field\": \"trader\", \"kind\": \"redact\"}"), t.Context()
	r.stream("quotes", api.Settings{})
	ann, auditor := r.user("ann", "read stream:quotes"), r.user("auditor", "audit cluster")
	q := api.Question{Right: "read", Object: "stream:quotes"}
	refused(t, errOf(ann.WhoCan(ctx, q)), http.StatusForbidden, "denied audit")
	for _, other := range []api.Question{{User: "admin"}, {At: time.Now()}, {ClaimedRoles: []string{"admin"}}} {
		other.Right, other.Object = q.Right, q.Object
		refused(t, errOf(ann.Explain(ctx, other)), http.StatusForbidden, "denied audit")
	}
	if own := must(ann.Explain(ctx, q)); !own.Allowed || len(own.Grants) != 1 || own.Rules != nil || own.Sight != nil {
		t.Errorf("ann learns %+v", own)
	}
	q.User = "ann"
	mentions(t, must(auditor.Explain(ctx, q)).Sight.Masks, "trader")
}
