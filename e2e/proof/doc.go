// Package proof tests what can be shown of stored records: weir verify, receipts, weir open,
// sealed record keys, labels, and mirrors at another site.
package proof
