// Package statefile keeps roles, users, streams, views and grants in YAML files.
//
// An entry is the control API's own request, under the same names, so a setting
// that the API gains is read, written and compared with no word about it here.
// Applying makes the calls that single commands make, and has no rights of its own.
// docs/state-files.md specifies the files.
package statefile

import (
	"github.com/weirproxy/weir/internal/control/api"
)

const version = 1

// A File is some or all of an installation. A section that is nil says nothing,
// while one that is empty says that there is nothing of its kind.
type File struct {
	Version int                `json:"version"`
	Roles   []api.Role         `json:"roles"`
	Users   []User             `json:"users"`
	Streams []api.CreateStream `json:"streams"`
	Views   []api.CreateView   `json:"views"`
	Grants  []api.Rights       `json:"grants"`
}

// A User has no field that could hold a credential.
type User struct {
	Name         string   `json:"name"`
	Roles        []string `json:"roles,omitempty"`
	DefaultRoles []string `json:"default_roles,omitempty"`
	Clearance    string   `json:"clearance,omitempty"`
	Relays       []string `json:"relays,omitempty"`
}
