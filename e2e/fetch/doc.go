// Package fetch tests what consumers get through a gateway: hidden records, transactions,
// compaction, fetch sessions and size limits. The examples do the same with other clients.
package fetch
