package node

import "context"

// Schemas locates the Schema Registry.
type Schemas struct{}

var defaultSchemas = Schemas{}

func (s Schemas) check(*problems) {} // SCAFFOLD

func (s *Schemas) paths() []*string { return nil } // SCAFFOLD

func (n *Node) openSchemas(context.Context) error { return nil } // SCAFFOLD
