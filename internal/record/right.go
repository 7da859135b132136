package record

import (
	"fmt"
	"slices"
	"strings"
)

// A Right is something that a principal may do to an object. It is input.action in Rego.
type Right string

// The rights.
const (
	Discover   Right = "discover" // learn that the object exists, and describe it
	Read       Right = "read"
	Insert     Right = "insert"
	Update     Right = "update"
	Delete     Right = "delete"
	Purge      Right = "purge" // delete stored data
	Use        Right = "use"   // join a group; write under a transactional id
	Create     Right = "create"
	Alter      Right = "alter"
	Drop       Right = "drop"
	Attach     Right = "attach" // put an existing topic under Weir
	Detach     Right = "detach"
	Grant      Right = "grant"
	Revoke     Right = "revoke"
	Adjust     Right = "adjust"     // change the cluster's settings
	Rotate     Right = "rotate"     // list, rotate, rewrap and back up keys
	Destroy    Right = "destroy"    // destroy keys
	Audit      Right = "audit"      // read the audit log, and ask about others' rights
	Declassify Right = "declassify" // write below the session's clearance; lower a label
	Execute    Right = "execute"    // run the operators of a class, or a model
	Restart    Right = "restart"
	Shutdown   Right = "shutdown"
)

// A Kind is a kind of object.
type Kind string

// The kinds of object.
const (
	Stream      Kind = "stream"
	Group       Kind = "group"
	Transaction Kind = "transaction" // a transactional id
	Cluster     Kind = "cluster"
	User        Kind = "user"
	Role        Kind = "role"
	View        Kind = "view" // a stream that is a view answers to both kinds
	Query       Kind = "query"
	Model       Kind = "model"
	Operator    Kind = "operator" // a class of operators, such as "join"
)

var rightsByKind = map[Kind][]Right{
	Stream:      {Discover, Read, Insert, Update, Delete, Purge, Create, Alter, Drop, Attach, Detach, Grant, Revoke, Rotate, Destroy, Declassify},
	Group:       {Discover, Use, Alter, Drop, Grant, Revoke},
	Transaction: {Discover, Use, Grant, Revoke},
	Cluster:     {Discover, Adjust, Grant, Revoke, Rotate, Destroy, Audit, Restart, Shutdown},
	User:        {Discover, Create, Alter, Drop, Grant, Revoke},
	Role:        {Discover, Create, Alter, Drop, Grant, Revoke},
	View:        {Discover, Read, Create, Alter, Drop, Grant, Revoke},
	Query:       {Discover, Create, Alter, Drop, Grant, Revoke},
	Model:       {Discover, Read, Execute, Create, Alter, Drop, Grant, Revoke},
	Operator:    {Discover, Execute, Grant, Revoke},
}

// Rights lists the rights that exist on objects of this kind.
func (k Kind) Rights() []Right { return slices.Clone(rightsByKind[k]) }

// An Object is what a right is held on. In a grant, each * in Name stands for
// any run of characters.
type Object struct {
	Kind Kind   `json:"type"`
	Name string `json:"name"`
}

// TheCluster is the only object of its kind.
var TheCluster = Object{Cluster, "kafka"}

// Named returns the object of this kind with the given name.
func (k Kind) Named(name string) Object { return Object{k, name} }

func (o Object) String() string { return string(o.Kind) + ":" + o.Name }

// ParseObject reads "stream:quotes". The cluster may be written "cluster".
func ParseObject(text string) (Object, error) {
	if text == string(Cluster) {
		return TheCluster, nil
	}
	kind, name, _ := strings.Cut(text, ":")
	if rightsByKind[Kind(kind)] == nil || name == "" {
		return Object{}, fmt.Errorf("%q is not an object: write stream:NAME, group:NAME, transaction:NAME, user:NAME, role:NAME, view:NAME, query:NAME, model:NAME, operator:CLASS or cluster", text)
	}
	return Object{Kind(kind), name}, nil
}

// A Decision is policy's answer to one question. The zero value denies.
type Decision struct {
	Allowed bool
	// Reason says why not, in words fit for the one who asked: it reveals
	// nothing about the object, not even whether it exists.
	Reason string
}
