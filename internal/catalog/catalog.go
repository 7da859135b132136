// Package catalog is Weir's users, roles, streams and grants as pure state. It
// does no I/O and decides no rights: the journal stores its changes, and policy
// reads its facts.
//
// The JSON names in this package are a stored format.
package catalog

import (
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// AdminRole is predefined: it exists in every catalog and cannot be dropped.
const AdminRole = "admin"

// A State is the catalog at one revision. Nothing reachable from it ever
// changes, so it is shared without locks; Apply makes the next one.
type State struct {
	Revision uint64
	Users    map[string]*User
	Roles    map[string]*Role
	Streams  map[string]*Stream
	// Grants are indexed by their holder: a user or a role.
	Grants map[record.Object][]Grant

	byTopicID map[record.ID]*Stream
}

// Empty returns the catalog before its first entry.
func Empty() *State {
	return &State{
		Users:     map[string]*User{},
		Roles:     map[string]*Role{AdminRole: {Name: AdminRole}},
		Streams:   map[string]*Stream{},
		Grants:    map[record.Object][]Grant{},
		byTopicID: map[record.ID]*Stream{},
	}
}

// StreamByTopicID finds a stream by the broker's id for its topic, or returns nil.
func (s *State) StreamByTopicID(id record.ID) *Stream { return s.byTopicID[id] }

// A User is someone who can log in, and a source if it has keys.
type User struct {
	Name string `json:"name"`
	// ID tells this user from an earlier one of the same name.
	ID    record.ID `json:"id"`
	Roles []string  `json:"roles,omitempty"`
	// DefaultRoles are active in a session that chooses none. Empty means all of Roles.
	DefaultRoles []string `json:"default_roles,omitempty"`
	// Credentials are keyed by SASL mechanism, such as "SCRAM-SHA-256".
	Credentials map[string]Credential `json:"credentials,omitempty"`
	Keys        []SourceKey           `json:"keys,omitempty"`
	// Relays are the other users who may submit this source's signed runs.
	Relays []string `json:"relays,omitempty"`
}

// A Credential is what a SCRAM server keeps in place of a password (RFC 5802).
type Credential struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// A SourceKey is the public half of a source's long-term key.
type SourceKey struct {
	// Scheme is recorded because an RSA key alone does not say how it pads.
	Scheme string `json:"scheme"`
	// PublicKey is PKIX, in DER.
	PublicKey []byte    `json:"public_key"`
	Enrolled  time.Time `json:"enrolled"`
}

// A Role holds grants, and those of the roles that it inherits.
type Role struct {
	Name     string   `json:"name"`
	Inherits []string `json:"inherits,omitempty"`
}

// A Grant gives a user or role one right on the objects that match a pattern.
type Grant struct {
	Right  record.Right  `json:"right"`
	Object record.Object `json:"object"`
	To     record.Object `json:"to"`
	By     string        `json:"by,omitempty"`
	At     time.Time     `json:"at,omitzero"`
}

// Same reports whether two grants give the same thing to the same holder.
func (g Grant) Same(other Grant) bool {
	return g.Right == other.Right && g.Object == other.Object && g.To == other.To
}
