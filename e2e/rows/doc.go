// Package rows tests rules over a record's content through a gateway: filters, masks,
// changing rows, write rules and labels, in each format.
package rows
