// Package archive keeps every policy bundle that was ever active.
package archive

// An Archive finds the bundle that was active at a time.
type Archive struct{} // SCAFFOLD
