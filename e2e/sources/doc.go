// Package sources tests a source's identity from end to end: its keys, the signers
// of each language, and what becomes of a run that is sent again.
package sources
