// Package rights tests that changes to rights, and the clock, reach clients that are already connected.
package rights
