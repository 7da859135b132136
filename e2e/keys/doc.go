// Package keys tests the life cycle of keys through whole gateways: rotation under load,
// Vault and its outages, destruction, erasure, backups and anchors.
package keys
