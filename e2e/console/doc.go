// Package console drives the web console in Chromium, by keyboard alone. If WEIR_TEST_SCREENSHOTS
// names a folder, a picture of each page is left there.
package console
