// Package operations tests what those who run Weir rely on: metrics, probes, sessions, previews and the files in deploy.
package operations
