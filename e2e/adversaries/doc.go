// Package adversaries has one test for each of the seven intruders in docs/security.md. Each is a
// user of the same installation as its victims, whose work must go on unharmed.
package adversaries
