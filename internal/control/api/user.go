package api

import (
	"context"
	"net/http"
)

// A User is someone who can log in.
type User struct {
	Name         string   `json:"name"`
	Roles        []string `json:"roles"`
	DefaultRoles []string `json:"default_roles,omitempty"`
	Clearance    string   `json:"clearance,omitempty"`
	Suspended    bool     `json:"suspended,omitempty"`
	HasPassword  bool     `json:"has_password"`
	Keys         []Key    `json:"keys,omitempty"`
	Relays       []string `json:"relays,omitempty"`
}

// A UserDetail is a user with what it owns and was granted directly.
type UserDetail struct {
	User
	Outcome
	Owns   []string `json:"owns,omitempty"`
	Grants []Grant  `json:"grants,omitempty"`
}

// CreateUser asks for a new user. Without a password, it logs in some other way.
type CreateUser struct {
	Name      string     `json:"name"`
	Roles     []string   `json:"roles,omitempty"`
	Clearance string     `json:"clearance,omitempty"`
	Password  string     `json:"password,omitempty"`
	Key       *PublicKey `json:"key,omitempty"`
}

// AlterUser changes a user's roles and relays, and withdraws its keys.
type AlterUser struct {
	AddRoles    []string `json:"add_roles,omitempty"`
	RemoveRoles []string `json:"remove_roles,omitempty"`
	// DefaultRoles replaces the list. An empty one means all of the user's roles.
	DefaultRoles *[]string `json:"default_roles,omitempty"`
	AddRelays    []string  `json:"add_relays,omitempty"`
	RemoveRelays []string  `json:"remove_relays,omitempty"`
	RemoveKeys   []string  `json:"remove_keys,omitempty"` // by fingerprint
	// Clearance replaces the user's own. An empty one is none.
	Clearance *string `json:"clearance,omitempty"`
}

// SetPassword replaces a user's password.
type SetPassword struct {
	Password string `json:"password"`
}

// Users lists the users that the caller may discover.
func (c *Client) Users(ctx context.Context) ([]User, error) {
	return call[[]User](ctx, c, http.MethodGet, "users", nil)
}

// User describes one user.
func (c *Client) User(ctx context.Context, name string) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodGet, "users/"+escape(name), nil)
}

// CreateUser creates a user.
func (c *Client) CreateUser(ctx context.Context, req CreateUser) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPost, "users", req)
}

// AlterUser changes a user's roles and relays, and withdraws its keys.
func (c *Client) AlterUser(ctx context.Context, name string, req AlterUser) (UserDetail, error) {
	return call[UserDetail](ctx, c, http.MethodPatch, "users/"+escape(name), req)
}

// SetPassword replaces a user's password.
func (c *Client) SetPassword(ctx context.Context, name string, req SetPassword) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodPut, "users/"+escape(name)+"/password", req)
}

// DropUser removes a user with its grants.
func (c *Client) DropUser(ctx context.Context, name string) (Outcome, error) {
	return call[Outcome](ctx, c, http.MethodDelete, "users/"+escape(name), nil)
}
