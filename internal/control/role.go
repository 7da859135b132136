package control

import (
	"context"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/roles":           list((*caller).listRoles),
		"POST /v1/roles":          post((*caller).createRole),
		"GET /v1/roles/{name}":    named((*caller).showRole),
		"PATCH /v1/roles/{name}":  edit((*caller).alterRole),
		"DELETE /v1/roles/{name}": named((*caller).dropRole),
	})
}

func (c *caller) listRoles() []api.Role {
	state, roles := c.state(), []api.Role{}
	for _, name := range c.discoverable(record.Role, names(state, record.Role)) {
		roles = append(roles, c.describeRole(state.Roles[name]))
	}
	return roles
}

func (c *caller) showRole(_ context.Context, name string) (api.RoleDetail, error) {
	state := c.state()
	if err := c.find(state, record.Discover, record.Role.Named(name)); err != nil {
		return api.RoleDetail{}, err
	}
	return c.roleDetail(state, state.Roles[name]), nil
}

func (c *caller) createRole(ctx context.Context, req api.Role) (api.RoleDetail, error) {
	var role *catalog.Role
	state, err := c.change(ctx, func(state *catalog.State) (_ []catalog.Change, err error) {
		if err := c.vacant(state, record.Role.Named(req.Name)); err != nil {
			return nil, err
		}
		settings := api.AlterRole{AddInherits: req.Inherits, AddExcludes: req.Excludes}
		if req.Clearance != "" {
			settings.Clearance = &req.Clearance
		}
		role, err = c.editRole(state, catalog.Role{Name: req.Name}, settings)
		return []catalog.Change{{PutRole: role}}, err
	})
	if err != nil {
		return api.RoleDetail{}, err
	}
	return c.roleDetail(state, role), nil
}

func (c *caller) alterRole(ctx context.Context, name string, req api.AlterRole) (api.RoleDetail, error) {
	var role *catalog.Role
	state, err := c.change(ctx, func(state *catalog.State) (_ []catalog.Change, err error) {
		if err := c.find(state, record.Alter, record.Role.Named(name)); err != nil {
			return nil, err
		}
		role, err = c.editRole(state, *state.Roles[name], req)
		return []catalog.Change{{PutRole: role}}, err
	})
	if err != nil {
		return api.RoleDetail{}, err
	}
	return c.roleDetail(state, role), nil
}

func (c *caller) editRole(state *catalog.State, role catalog.Role, req api.AlterRole) (_ *catalog.Role, err error) {
	if role.Inherits, err = c.reassign(state, role.Name, role.Inherits, req.AddInherits, req.RemoveInherits); err != nil {
		return nil, err
	}
	// An exclusion binds the holders of both roles.
	if err := c.findEach(state, record.Alter, record.Role, slices.Concat(req.AddExcludes, req.RemoveExcludes)); err != nil {
		return nil, err
	}
	for _, other := range req.RemoveExcludes {
		if !slices.Contains(role.Excludes, other) {
			return nil, conflict("%q does not exclude %q\nhint: an exclusion is removed from the role that it was added to", role.Name, other)
		}
	}
	role.Excludes = edited(role.Excludes, req.AddExcludes, req.RemoveExcludes)
	if req.Clearance != nil {
		role.Clearance, err = c.clear(*req.Clearance)
	}
	return &role, err
}

func (c *caller) dropRole(ctx context.Context, name string) (api.Outcome, error) {
	return c.drop(ctx, record.Role.Named(name), catalog.Change{DropRole: name})
}

// reassign edits the roles that a user holds or a role inherits. Handing a role
// out takes the grant right on it, and taking one back the revoke right.
func (c *caller) reassign(state *catalog.State, holder string, held, add, remove []string) ([]string, error) {
	if err := c.findEach(state, record.Grant, record.Role, add); err != nil {
		return nil, err
	}
	if err := c.findEach(state, record.Revoke, record.Role, remove); err != nil {
		return nil, err
	}
	for _, role := range remove {
		if !slices.Contains(held, role) {
			return nil, conflict("%q was never given the role %q", holder, role)
		}
	}
	return edited(held, add, remove), nil
}

// edited returns a sorted copy of a set of names, with some added and some removed.
func edited(names, add, remove []string) []string {
	names = slices.DeleteFunc(slices.Concat(names, add), func(name string) bool { return slices.Contains(remove, name) })
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *caller) describeRole(role *catalog.Role) api.Role {
	return api.Role{
		Name: role.Name, Inherits: c.discoverable(record.Role, role.Inherits),
		Excludes: c.discoverable(record.Role, role.Excludes), Clearance: c.clearanceName(role.Clearance),
	}
}

func (c *caller) roleDetail(state *catalog.State, role *catalog.Role) api.RoleDetail {
	members := slices.DeleteFunc(names(state, record.User), func(name string) bool { return !slices.Contains(state.Users[name].Roles, role.Name) })
	return api.RoleDetail{
		Role:    c.describeRole(role),
		Outcome: outcome(state, c.cascaded()...),
		Members: c.discoverable(record.User, members),
		Grants:  c.visibleGrants(state, func(g catalog.Grant) bool { return g.To == record.Role.Named(role.Name) }),
	}
}
