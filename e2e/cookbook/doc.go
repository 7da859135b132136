// Package cookbook runs every recipe of docs/cookbook.md, as it stands on the page,
// with the weir command and a gateway.
package cookbook
