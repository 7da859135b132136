package catalog

import (
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/record"
)

// Reach returns the given roles and all that they inherit, each once.
func (s *State) Reach(roles ...string) []string {
	var reached []string
	seen := map[string]bool{}
	for queue := slices.Clone(roles); len(queue) > 0; queue = queue[1:] {
		if role := s.Roles[queue[0]]; role != nil && !seen[role.Name] {
			seen[role.Name] = true
			reached = append(reached, role.Name)
			queue = append(queue, role.Inherits...)
		}
	}
	return reached
}

// Holders returns a user or role, followed by every role whose grants it can use.
func (s *State) Holders(o record.Object) []record.Object {
	var roles []string
	if user := s.Users[o.Name]; user != nil && o.Kind == record.User {
		roles = user.Roles
	} else if role := s.Roles[o.Name]; role != nil && o.Kind == record.Role {
		roles = role.Inherits
	}
	holders := []record.Object{o}
	for _, name := range s.Reach(roles...) {
		holders = append(holders, record.Role.Named(name))
	}
	return holders
}

func (s *State) hasAdmin() bool {
	for _, u := range s.Users {
		if slices.Contains(s.Reach(u.Roles...), AdminRole) {
			return true
		}
	}
	return false
}

// A Role holds grants, and those of the roles that it inherits.
type Role struct {
	Name     string   `json:"name"`
	Inherits []string `json:"inherits,omitempty"`
	// Excludes are the roles that may not be active in one session with this one.
	Excludes []string `json:"excludes,omitempty"`
	// Clearance is the highest label that the role lets a session read.
	Clearance record.Label `json:"clearance,omitempty"`
}

func (s *State) checkRole(r *Role) error {
	if err := CheckName(record.Role.Named(r.Name)); err != nil {
		return err
	}
	for _, junior := range r.Inherits {
		if junior == r.Name || slices.Contains(s.Reach(junior), r.Name) {
			return fmt.Errorf("%q cannot inherit %q: it would inherit from itself", r.Name, junior)
		}
	}
	if slices.Contains(r.Excludes, r.Name) {
		return fmt.Errorf("%q cannot exclude itself", r.Name)
	}
	if err := s.checkList(record.Role, r.Excludes); err != nil {
		return err
	}
	return s.checkList(record.Role, r.Inherits)
}
