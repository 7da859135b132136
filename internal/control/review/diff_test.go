package review

import (
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
)

// twoRoles gives ann, whose role basic reads quotes, a second role.
const twoRoles = "\n---\nusers: {ann: {roles: [intern]}}\nroles: {intern: {}}"

func annsChanges(t *testing.T, before, after string) []string {
	c := Comparison{engine(t, before), engine(t, after), []record.Object{record.User.Named("ann")}, []record.Object{quotes}}
	return summary(must(c.Everything(t.Context())))
}

func TestARestrictionThatAUserCanShedByItsChoiceOfRolesIsNoRestriction(t *testing.T) {
	masked := func(roles string) string {
		return `masks contains {"field": "trader", "kind": "redact"} if "intern" in ` + roles + twoRoles
	}
	expect(t, annsChanges(t, masked("held_roles"), masked("active_roles")), "+user:ann stream:quotes read masks")
	expect(t, annsChanges(t, masked("active_roles"), masked("held_roles")), "-user:ann stream:quotes read masks")
	expect(t, annsChanges(t, masked("active_roles"), masked("active_roles")))

	e := engine(t, `deny contains 1 if "intern" in active_roles`+twoRoles)
	holders := must(WhoCan(t.Context(), e, state, api.Question{Right: "read", Object: "stream:quotes"})).Holders.Holders
	if !slices.ContainsFunc(holders, func(h access.Holder) bool {
		return h.Who == "user:ann" && slices.Equal(h.Activating, []string{"basic"})
	}) {
		t.Errorf("ann is not among %+v", holders)
	}
}

func TestTheRowsOfOneSessionAndTheFieldsOfAnotherDoNotAddUp(t *testing.T) {
	const roles = "\n---\nusers: {ann: {roles: [intern], default_roles: [basic]}}\nroles: {intern: {}}"
	const rows = "restricted if \"intern\" in active_roles\nvisible if input.record.value.p < 5\n"
	const mask = `masks contains {"field": "trader", "kind": "redact"} if not "intern" in active_roles`
	expect(t, annsChanges(t, rows+mask+roles, rows+roles), "+user:ann stream:quotes read masks")
}

func TestAHashInPlaceOfTheLastCharactersIsWider(t *testing.T) {
	const last = `masks contains {"field": "card", "kind": "keep_last", "n": 4}` + "\n"
	expect(t, annsChanges(t, last, last+`masks contains {"field": "card", "kind": "hash"}`), "+user:ann stream:quotes read masks")
	expect(t, annsChanges(t, last, last+`masks contains {"field": "name", "kind": "hash"}`), "-user:ann stream:quotes read masks")
}

func TestADiffFindsARightOnOneUserRoleOrTransactionalID(t *testing.T) {
	for rule, want := range map[string]string{
		`input.action == "grant"; input.object == {"type": "role", "name": "admin"}`:                                   "role:admin grant",
		`input.action == "alter"; input.object.type == "user"; "admin" in data.catalog.users[input.object.name].roles`: "user:dee alter",
		`input.action == "use"; input.object.type == "transaction"; startswith(input.object.name, "billing-")`:         "transaction:billing-* use",
	} {
		c := Comparison{Before: engine(t, ""), After: engine(t, "permit if { "+rule+" }"), Who: []record.Object{record.User.Named("bob")}}
		expect(t, summary(must(c.Everything(t.Context()))), "+user:bob "+want)
	}
}

func TestADiffOfTwoCatalogsFindsWhatEitherWidens(t *testing.T) {
	stream := func(edit func(*catalog.Stream)) catalog.Change {
		s := *state.Streams["quotes"]
		edit(&s)
		return catalog.Change{PutStream: &s}
	}
	e := engine(t, "")
	for want, c := range map[string]struct {
		change catalog.Change
		widens bool
	}{
		"user:bob group:g use":            {catalog.Change{Grant: &catalog.Grant{Right: record.Use, Object: record.Group.Named("g"), To: record.User.Named("bob")}}, true},
		"anyone stream:quotes observe":    {stream(func(s *catalog.Stream) { s.Observe = true }), true},
		"anyone stream:quotes seal":       {stream(func(s *catalog.Stream) { s.Seal = catalog.SealNone }), true},
		"anyone stream:quotes label":      {stream(func(s *catalog.Stream) { s.Label = "secret" }), false},
		"anyone stream:quotes signatures": {stream(func(s *catalog.Stream) { s.RequireSignatures = true }), false},
	} {
		changed, sign := e.Fixed(must(state.Apply(c.change)), noon), map[bool]string{true: "+", false: "-"}
		expect(t, summary(must(Comparison{Before: e, After: changed}.Everything(t.Context()))), sign[c.widens]+want)
		expect(t, summary(must(Comparison{Before: changed, After: e}.Everything(t.Context()))), sign[!c.widens]+want)
	}
}
