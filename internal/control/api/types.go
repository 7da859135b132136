// Package api is the control API as its callers see it: the JSON of every
// request and response, and a client. No response holds a credential.
//
// In a request to create or alter, an absent field leaves the default or the
// present value.
package api

import "time"

// An Error is the body of every response that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	Hint    string `json:"hint,omitempty"`
	// Warnings are what the caller is asked to confirm, with status 428.
	Warnings []string `json:"warnings,omitempty"`
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "\nhint: " + e.Hint
}

// An Outcome is part of the answer to every change.
type Outcome struct {
	// Revision is the catalog's, with the change in it.
	Revision uint64   `json:"revision"`
	Warnings []string `json:"warnings,omitempty"`
}

// The values of a stream's Signatures.
const (
	Required = "required"
	Optional = "optional"
)

// A Stream is a topic under Weir's care.
type Stream struct {
	Name         string    `json:"name"`
	ID           string    `json:"id"`
	Owner        string    `json:"owner"`
	Created      time.Time `json:"created"`
	Seal         string    `json:"seal"`
	Signatures   string    `json:"signatures"`
	OnInvalid    string    `json:"on_invalid"`
	Compacted    bool      `json:"compacted"`
	Observe      bool      `json:"observe"`
	WasProtected bool      `json:"was_protected"`
	// Switching says that switching protection on was begun and not finished.
	Switching   bool     `json:"switching"`
	Unprotected []Period `json:"unprotected,omitempty"`
}

// A Period is a range of offsets, by partition, in which plaintext is legitimate.
// To is exclusive, and absent while the period lasts.
type Period struct {
	From []int64 `json:"from,omitempty"`
	To   []int64 `json:"to,omitempty"`
}

// A StreamDetail is a stream with what the broker says of its topic.
type StreamDetail struct {
	Stream
	Outcome
	Partitions  int `json:"partitions"`
	Replication int `json:"replication"`
	// Config holds the settings made on the topic itself.
	Config map[string]string `json:"config,omitempty"`
	Grants []Grant           `json:"grants,omitempty"`
}

// Settings are what can be chosen for a stream, at first or later.
type Settings struct {
	Owner      string            `json:"owner,omitempty"`
	Seal       string            `json:"seal,omitempty"`
	Signatures string            `json:"signatures,omitempty"`
	OnInvalid  string            `json:"on_invalid,omitempty"`
	Compacted  *bool             `json:"compacted,omitempty"`
	Observe    *bool             `json:"observe,omitempty"`
	Partitions int32             `json:"partitions,omitempty"`
	Config     map[string]string `json:"config,omitempty"`
}

// CreateStream asks for a new topic and its stream.
type CreateStream struct {
	Name string `json:"name"`
	Settings
	Replication int16 `json:"replication,omitempty"`
}

// AlterStream changes a stream, and finishes an interrupted switch.
type AlterStream struct {
	Settings
	// Confirmed accepts the warnings that otherwise come back with status 428.
	Confirmed bool `json:"confirmed,omitempty"`
}

// Attach puts the existing topics that match a pattern under Weir, unprotected.
type Attach struct {
	Pattern string `json:"pattern"`
	Owner   string `json:"owner,omitempty"`
	Observe bool   `json:"observe,omitempty"`
	// Replace makes a new stream of a topic that was made again around Weir.
	Replace bool `json:"replace,omitempty"`
	DryRun  bool `json:"dry_run,omitempty"`
}

// Attached says what Attach did, or would do.
type Attached struct {
	Outcome
	Attached []string  `json:"attached"`
	Skipped  []Skipped `json:"skipped"`
}

// Skipped is something that was left out, and why.
type Skipped struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Detach takes a stream out of the catalog and leaves its topic.
type Detach struct {
	// Force detaches a stream even though it may hold sealed records.
	Force bool `json:"force,omitempty"`
}

// A User is someone who can log in.
type User struct {
	Name         string   `json:"name"`
	Roles        []string `json:"roles"`
	DefaultRoles []string `json:"default_roles,omitempty"`
	HasPassword  bool     `json:"has_password"`
	Keys         []Key    `json:"keys,omitempty"`
	Relays       []string `json:"relays,omitempty"`
}

// A Key describes an enrolled source key.
type Key struct {
	Fingerprint string    `json:"fingerprint"`
	Scheme      string    `json:"scheme"`
	Enrolled    time.Time `json:"enrolled"`
}

// A UserDetail is a user with what it owns and was granted directly.
type UserDetail struct {
	User
	Outcome
	Owns   []string `json:"owns,omitempty"`
	Grants []Grant  `json:"grants,omitempty"`
}

// A PublicKey is the public half of a source key, as PKIX in DER.
type PublicKey struct {
	Scheme string `json:"scheme"`
	DER    []byte `json:"der"`
}

// CreateUser asks for a new user. Without a password, it logs in some other way.
type CreateUser struct {
	Name     string     `json:"name"`
	Roles    []string   `json:"roles,omitempty"`
	Password string     `json:"password,omitempty"`
	Key      *PublicKey `json:"key,omitempty"`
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
}

// SetPassword replaces a user's password.
type SetPassword struct {
	Password string `json:"password"`
}

// A Role holds grants, and those of the roles that it inherits.
type Role struct {
	Name     string   `json:"name"`
	Inherits []string `json:"inherits"`
}

// A RoleDetail is a role with its own members and grants.
type RoleDetail struct {
	Role
	Outcome
	Members []string `json:"members,omitempty"`
	Grants  []Grant  `json:"grants,omitempty"`
}

// AlterRole changes what a role inherits.
type AlterRole struct {
	AddInherits    []string `json:"add_inherits,omitempty"`
	RemoveInherits []string `json:"remove_inherits,omitempty"`
}

// A Grant is one right, on an object such as "stream:quotes", held by a user or
// role such as "user:basic".
type Grant struct {
	Right  string    `json:"right"`
	Object string    `json:"object"`
	Holder string    `json:"holder"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at,omitzero"`
}

// Rights are what to grant or revoke, all or none. "write" stands for insert,
// update and delete.
type Rights struct {
	Rights []string `json:"rights"`
	Object string   `json:"object"`
	Holder string   `json:"holder"`
}

// Granted lists the grants that a request made or revoked.
type Granted struct {
	Outcome
	Grants []Grant `json:"grants"`
}

// Import turns the broker's ACLs into users and grants.
type Import struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// A Plan is the users and grants that importing or observing calls for, and what
// could not be turned into any.
type Plan struct {
	Outcome
	Applied bool      `json:"applied"`
	Users   []string  `json:"users"` // new, and without passwords
	Grants  []Rights  `json:"grants"`
	Skipped []Skipped `json:"skipped"`
}
