// Package bundles tests, with the weir command, how rules and state files reach a gateway.
package bundles
