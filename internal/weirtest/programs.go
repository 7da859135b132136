// Package weirtest is the test harness: brokers, gateways, and the other programs
// that tests run against them.
package weirtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds a wait. It is long because only a failing test uses it up.
const patience = time.Minute

// Root returns the folder that holds go.mod.
func Root() string { return root }

// root is found before any test can change the working directory.
var root = func() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}()

// Need returns the path of a program. Without it the test is skipped, or fails
// under CI=true, where a skip would pass unnoticed.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		lacking(t, program+" is not installed")
	}
	return path
}

func lacking(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// SharedData returns the path of a file or folder of sample data, which is kept
// beside the repository and not in it. Without it the test is skipped, in CI too.
func SharedData(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the sample data is absent: %v", err)
	}
	return path
}

// Eventually waits until cond holds, and fails the test if it never does. What
// completes "waiting for".
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v waiting for %s", patience, what)
		}
		time.Sleep(pause)
	}
}

// Says checks that a text holds each of the parts.
func Says(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// Slow skips the test unless WEIR_TEST_FULL=1, as .ci/full sets it.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("WEIR_TEST_FULL") != "1" {
		t.Skip("this test is slow; set WEIR_TEST_FULL=1 to run it")
	}
}
