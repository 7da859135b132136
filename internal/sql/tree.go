package sql

import "github.com/weirproxy/weir/internal/expr"

// A Node is a *Literal, a *Column or a *Call.
type Node interface {
	// At is the node's offset in the source, in bytes.
	At() int
}

type offset int

func (o offset) At() int { return int(o) }

// A Literal is a constant. NULL has the kind expr.Unknown.
type Literal struct {
	offset
	Value expr.Value
}

// A Column names a field. Its path counts elements from 0, though SQL writes them from 1.
type Column struct {
	offset
	Path expr.Path
	// Meta says that it began with @, and so is a part of the record and not of its value.
	Meta bool
}

// A Call applies a function or an operator, named in upper case as in functions.go.
type Call struct {
	offset
	Name string
	Args []Node
}

// An Item is one part of a select list.
type Item struct {
	Node  Node
	Alias string
}
