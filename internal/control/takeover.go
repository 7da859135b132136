package control

import (
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// mayBecome demands that the caller would gain nothing by acting as target, which
// whoever sets its password, keys or relays can do. The caller must be able to
// grant each of target's roles, and whatever target may do beyond those roles.
func (c *caller) mayBecome(state *catalog.State, right record.Right, target *catalog.User) error {
	// Other logins may be worth less than the user's own password would be.
	unnarrowed := len(c.who.Scope) == 0 && (c.who.Login == record.ByPassword || c.who.Login == record.ByCertificate)
	if target.Name == c.who.Name && unnarrowed || c.who.Login == record.ByEmergency {
		return nil
	}
	// The policy bundle gives roles and clearances too, and only policy can say which.
	reach, err := c.config.Policy.Reach(loggedInAs(target.Name).Identity)
	if err == nil && c.mayGrantRolesOf(state, target, reach.Roles) && c.mayGrantRightsOf(state, target, reach.Sessions) &&
		(!reach.Cleared || c.may(record.Grant, record.TheCluster)) {
		return nil
	}
	return c.deny(right, record.User.Named(target.Name), "whoever can act as that user gains rights that you may not grant")
}

func loggedInAs(user string, roles ...string) *record.Principal {
	return record.NewPrincipal(record.Identity{Name: user, Login: record.ByPassword, Activate: roles})
}

func (c *caller) mayGrantRolesOf(state *catalog.State, target *catalog.User, held []string) bool {
	accounted := state.Reach(target.Roles...)
	return !slices.ContainsFunc(held, func(role string) bool {
		inherited := slices.Contains(accounted, role) && !slices.Contains(target.Roles, role)
		return !inherited && !c.may(record.Grant, record.Role.Named(role))
	})
}

func (c *caller) mayGrantRightsOf(state *catalog.State, target *catalog.User, sessions []*record.Principal) bool {
	self := record.User.Named(target.Name)
	for _, g := range state.Grants[self] {
		if !c.mayGiveOutright(g.Right, g.Object) {
			return false
		}
	}
	var byRole []catalog.Grant
	for _, role := range state.Reach(target.Roles...) {
		byRole = append(byRole, state.Grants[record.Role.Named(role)]...)
	}
	// Asking about each object finds ownership, and the bundle's grants and rules.
	for _, kind := range kinds {
		// Even a caller who may grant on all of a kind can be denied single objects.
		for _, name := range append(names(state, kind), everything(kind).Name) {
			o := kind.Named(name)
			exceeds := func(them *record.Principal) bool { return c.exceeds(them, o, byRole) }
			if o != self && !c.may(record.Grant, o) && slices.ContainsFunc(sessions, exceeds) {
				return false
			}
		}
	}
	return true
}

// exceeds reports whether them may do more to o than discover it and use these grants.
func (c *caller) exceeds(them *record.Principal, o record.Object, grants []catalog.Grant) bool {
	allowed := func(right record.Right) bool { return c.config.Policy.Allow(them, right, o).Allowed }
	return slices.ContainsFunc(o.Kind.Rights(), func(right record.Right) bool {
		granted := func(g catalog.Grant) bool { return g.Right == right && covers(g.Object, o) }
		return right != record.Discover && allowed(right) && !slices.ContainsFunc(grants, granted)
	})
}
