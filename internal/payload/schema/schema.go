// Package schema finds the codecs of a stream.
package schema

// A Resolver finds schemas, and remembers them.
type Resolver struct{} // SCAFFOLD
