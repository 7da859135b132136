// Package differential sends the same seeded requests to a broker and through Weir,
// and compares the answers field by field.
package differential
