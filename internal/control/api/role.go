package api

import (
	"context"
	"net/http"
)

// A Role holds grants, and those of the roles that it inherits.
type Role struct {
	Name     string   `json:"name"`
	Inherits []string `json:"inherits"`
	// Excludes are the roles that may not be active together with this one.
	Excludes  []string `json:"excludes,omitempty"`
	Clearance string   `json:"clearance,omitempty"`
}

// A RoleDetail is a role with its own members and grants.
type RoleDetail struct {
	Role
	Outcome
	Members []string `json:"members,omitempty"`
	Grants  []Grant  `json:"grants,omitempty"`
}

// AlterRole changes what a role inherits and excludes, and its clearance.
type AlterRole struct {
	AddInherits    []string `json:"add_inherits,omitempty"`
	RemoveInherits []string `json:"remove_inherits,omitempty"`
	AddExcludes    []string `json:"add_excludes,omitempty"`
	RemoveExcludes []string `json:"remove_excludes,omitempty"`
	// Clearance replaces the role's. An empty one is none.
	Clearance *string `json:"clearance,omitempty"`
}

// Roles lists the roles that the caller may discover.
func (c *Client) Roles(ctx context.Context) ([]Role, error) {
	return call[[]Role](ctx, c, http.MethodGet, "roles", nil)
}

// Role describes one role.
func (c *Client) Role(ctx context.Context, name string) (RoleDetail, error) {
	return call[RoleDetail](ctx, c, http.MethodGet, "roles/"+escape(name), nil)
}

// CreateRole creates a role.
func (c *Client) CreateRole(ctx context.Context, req Role) (RoleDetail, error) {
	return call[RoleDetail](ctx, c, http.MethodPost, "roles", req)
}

// AlterRole changes a role.
func (c *Client) AlterRole(ctx context.Context, name string, req AlterRole) (RoleDetail, error) {
	return call[RoleDetail](ctx, c, http.MethodPatch, "roles/"+escape(name), req)
}

// DropRole removes a role with its grants.
func (c *Client) DropRole(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "roles/"+escape(name), nil)
}
