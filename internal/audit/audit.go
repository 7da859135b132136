// Package audit keeps what happened in a chain that shows any edit.
package audit

// A Chain is one replica's part of the audit log.
type Chain struct{} // SCAFFOLD
