// Package docs tests the manual: its links, the tests that it names, and its tutorials.
package docs
