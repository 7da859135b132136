// Package adoption puts Weir in front of a cluster that is under load, and takes it away
// again, by the steps of docs/adoption.md.
package adoption
