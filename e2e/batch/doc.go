// Package batch tests streams that are sealed by batch: that readers cannot tell, that
// the broker learns and forges nothing, and that the topic stays compressed.
package batch
