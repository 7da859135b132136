// Package access describes policy's answers for people: why one was given, and how
// much it lets through. It is plain data, and its JSON is the control API's.
package access

import (
	"strings"
	"time"
)

// An Explanation says why a session may or may not use a right on an object.
type Explanation struct {
	User    string `json:"user"`
	Right   string `json:"right"`
	Object  string `json:"object"`
	Allowed bool   `json:"allowed"`
	// Reason is what the user is told, or how a rule failed.
	Reason string `json:"reason,omitempty"`

	ActiveRoles   []string `json:"active_roles,omitempty"`
	InactiveRoles []string `json:"inactive_roles,omitempty"`
	Clearance     string   `json:"clearance,omitempty"`
	// Grants are all that name the right and reach the object, in force or not.
	Grants []Grant `json:"grants,omitempty"`
	Rules  []Rule  `json:"rules,omitempty"`
	// Sight is set for reading or writing a stream, if that is allowed.
	Sight *Sight `json:"sight,omitempty"`

	Basis
}

// A Basis says what an answer was worked out from.
type Basis struct {
	At       time.Time `json:"at"`
	Bundle   string    `json:"bundle,omitempty"`
	Revision uint64    `json:"revision"`
}

// A Grant is one from the catalog or from the bundle's data.
type Grant struct {
	Right    string `json:"right"`
	Object   string `json:"object"`
	To       string `json:"to"`
	Terms    string `json:"terms,omitempty"`
	InBundle bool   `json:"in_bundle,omitempty"`
	// By and At say who made a grant in the catalog, and when.
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at,omitzero"`
	Passed bool      `json:"passed,omitempty"`
	// Obstacle is why the grant gives the session nothing. It is empty if it is in force.
	Obstacle string `json:"obstacle,omitempty"`
	// Chain is a shortest way back from a passed grant to one that was given outright.
	Chain []Grant `json:"chain,omitempty"`
}

func (g Grant) String() string {
	words := []string{g.Right + " on " + g.Object + " to " + g.To}
	switch {
	case g.Passed:
		words = append(words, "passed on by "+g.By)
	case g.InBundle:
		words = append(words, "in the bundle's data")
	case g.By != "":
		words = append(words, "granted by "+g.By)
	}
	if g.Terms != "" {
		words = append(words, g.Terms)
	}
	return strings.Join(words, ", ")
}

// A Rule is one whose body held.
type Rule struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Effect is one of the constants below.
	Effect string `json:"effect"`
	Says   string `json:"says,omitempty"`
}

// The effects of a rule.
const (
	Allows  = "allows"
	Denies  = "denies"
	Filters = "filters"
	Masks   = "masks"
	Labels  = "labels"
)

// Holders are all who may use a right on an object.
type Holders struct {
	Right   string   `json:"right"`
	Object  string   `json:"object"`
	Holders []Holder `json:"holders"`
	Basis
}

// A Holder is "user:NAME", "role:NAME" for whoever's login claims that role, or Anyone.
type Holder struct {
	Who string `json:"who"`
	// Activating are the roles that it must choose, if its default ones will not do.
	Activating []string `json:"activating,omitempty"`
	By         []string `json:"by"`
	Clearance  string   `json:"clearance,omitempty"`
	Sight      *Sight   `json:"sight,omitempty"`
}

// Anyone stands for a user whom neither the catalog nor the bundle names.
const Anyone = "anyone"

// Rights maps each right that a session has on an object to the times at which it
// does, which are none if it always does. A right that it may pass on by a grant
// also appears as "pass RIGHT".
type Rights map[string][]string

// A Change is one way in which someone's access differs between two bundles.
type Change struct {
	Who    string `json:"who"`
	Object string `json:"object"`
	// What is a right, "clearance", a stream's setting, or a right and "rows", "masks", "hidden keys" or "labels".
	What   string `json:"what"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Widens is set unless the change is sure to give nothing new.
	Widens bool `json:"widens"`
	// Uses counts the recorded events that the change concerns.
	Uses int64 `json:"uses,omitempty"`
}
