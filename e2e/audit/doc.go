// Package audit tests the audit log, tokens, the answer to a compromise and the
// emergency login, on a whole installation.
package audit
