package control

import (
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/run"
)

func newKey() run.PublicKey {
	return must(run.LoadKey(must(run.GenerateKey(run.Ed25519)), "")).Public()
}

func TestOnlyAnEmptyCatalogTakesAFirstAdmin(t *testing.T) {
	r := start(t)
	if err := r.Bootstrap(t.Context(), "eve", nil); !errors.Is(err, ErrBootstrapped) {
		t.Errorf("got %v", err)
	}
	refused(t, errOf(r.admin.DropUser(t.Context(), "admin")), 400, "no user with the admin role")
	refused(t, errOf(r.admin.AlterUser(t.Context(), "admin", api.AlterUser{RemoveRoles: []string{"admin"}})), 400, "no user with the admin role")
}

func TestUserChangesItsOwnPasswordAndNoMore(t *testing.T) {
	r := start(t)
	ctx, bob := t.Context(), r.user("bob")
	refused(t, errOf(bob.Enrol(ctx, "bob", api.PublicKey(newKey()))), 403, "denied alter")
	refused(t, errOf(bob.SetPassword(ctx, "bob", api.SetPassword{})), 400, "from 1 to")
	must(bob.SetPassword(ctx, "bob", api.SetPassword{Password: "another long password"}))
	must(r.as("bob", "another long password").Users(ctx))
	refused(t, errOf(bob.Users(ctx)), 401, "invalid credentials")

	byToken := &caller{Service: r.Service, who: record.NewPrincipal(record.Identity{Name: "bob", Login: record.ByToken})}
	refused(t, errOf(byToken.setPassword(ctx, "bob", api.SetPassword{Password: password})), 403, "denied alter")
}

func TestAssigningARoleTakesTheGrantRightOnIt(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	must(r.admin.CreateRole(ctx, api.Role{Name: "analyst"}))
	desk := r.user("desk", "create,alter user:*", "create,alter role:*", "grant role:analyst")
	admin := []string{"admin"}
	refused(t, errOf(desk.CreateUser(ctx, api.CreateUser{Name: "eve", Roles: admin})), 403, "denied grant")
	refused(t, errOf(desk.AlterUser(ctx, "desk", api.AlterUser{AddRoles: admin})), 403, "denied grant")
	refused(t, errOf(desk.CreateRole(ctx, api.Role{Name: "mine", Inherits: admin})), 403, "denied grant")
	refused(t, errOf(desk.AlterRole(ctx, "analyst", api.AlterRole{AddInherits: admin})), 403, "denied grant")
	equal(t, must(desk.CreateUser(ctx, api.CreateUser{Name: "ann", Roles: []string{"analyst"}})).Roles, []string{"analyst"})
	refused(t, errOf(desk.AlterUser(ctx, "ann", api.AlterUser{RemoveRoles: []string{"analyst"}})), 403, "denied revoke")
	equal(t, must(r.admin.Role(ctx, "analyst")).Members, []string{"ann"})
}

func TestAlterRightDoesNotTakeOverAMorePowerfulUser(t *testing.T) {
	r := start(t, "data.json", `{"users": {
		"git-admin": {"roles": ["analyst", "admin"], "default_roles": ["analyst"]}, "unborn": {"roles": ["admin"]},
		"git-reader": {"grants": [{"object": "stream:quotes", "rights": ["read"]}]}}}`)
	ctx := t.Context()
	must(r.admin.CreateRole(ctx, api.Role{Name: "analyst"}))
	desk := r.user("desk", "create,alter user:*", "grant role:analyst")
	for _, name := range []string{"owner", "git-admin", "git-reader"} {
		r.user(name)
	}
	r.stream("quotes", api.Settings{Owner: "owner"})
	r.user("member", "use group:payroll")
	must(r.admin.Grant(ctx, rights("read stream:quotes role:analyst")))

	key := api.PublicKey(newKey())
	for _, name := range []string{"admin", "owner", "member", "git-admin", "git-reader"} {
		t.Log(name)
		refused(t, errOf(desk.SetPassword(ctx, name, api.SetPassword{Password: password})), 403, "rights that you may not grant")
		refused(t, errOf(desk.Enrol(ctx, name, key)), 403, "rights that you may not grant")
		refused(t, errOf(desk.AlterUser(ctx, name, api.AlterUser{AddRelays: []string{"desk"}})), 403, "rights that you may not grant")
	}
	refused(t, errOf(desk.CreateUser(ctx, api.CreateUser{Name: "unborn", Password: password})), 403, "rights that you may not grant")

	must(desk.CreateUser(ctx, api.CreateUser{Name: "ann", Roles: []string{"analyst"}}))
	must(desk.SetPassword(ctx, "ann", api.SetPassword{Password: password}))
	must(r.admin.SetPassword(ctx, "owner", api.SetPassword{Password: password}))
	must(r.admin.SetPassword(ctx, "git-reader", api.SetPassword{Password: password}))
}

func TestKeysAndRelaysAreAddedAndWithdrawn(t *testing.T) {
	r := start(t)
	ctx, key := t.Context(), newKey()
	const name = "CN=feed/1,O=50% ?#"
	must(r.admin.CreateUser(ctx, api.CreateUser{Name: name}))
	refused(t, errOf(r.admin.SetPassword(ctx, name, api.SetPassword{Password: password})), 400, "cannot have a password")
	refused(t, errOf(r.admin.Enrol(ctx, name, api.PublicKey{Scheme: run.RSAPSS, DER: key.DER})), 400, "cannot enrol")
	must(r.admin.Enrol(ctx, name, api.PublicKey(key)))
	must(r.admin.Enrol(ctx, name, api.PublicKey(key)))
	got := must(r.admin.AlterUser(ctx, name, api.AlterUser{AddRelays: []string{"admin"}})).User
	equal(t, got, api.User{
		Name: name, Roles: []string{}, Relays: []string{"admin"},
		Keys: []api.Key{{Fingerprint: key.Fingerprint(), Scheme: run.Ed25519, State: api.KeyActive, DER: key.DER, Enrolled: got.Keys[0].Enrolled}},
	})
	got = must(r.admin.AlterUser(ctx, name, api.AlterUser{RemoveRelays: []string{"admin"}, RemoveKeys: []string{key.Fingerprint()}})).User
	equal(t, got, api.User{Name: name, Roles: []string{}})
}

func TestLosingADefaultRoleActivatesNoOther(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	must(r.admin.CreateRole(ctx, api.Role{Name: "daily"}))
	bob := r.user("bob")
	must(r.admin.AlterUser(ctx, "bob", api.AlterUser{AddRoles: []string{"admin", "daily"}, DefaultRoles: &[]string{"daily"}}))
	mentions(t, must(r.admin.AlterUser(ctx, "bob", api.AlterUser{RemoveRoles: []string{"daily"}})).Warnings, "none of its default roles")
	refused(t, errOf(bob.CreateRole(ctx, api.Role{Name: "x"})), 403, "denied create")
	must(r.as("bob/admin", password).CreateRole(ctx, api.Role{Name: "x"}))
}
