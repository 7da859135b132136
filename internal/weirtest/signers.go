package weirtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Adapters returns a path under the folder of that name.
func Adapters(path string) string { return filepath.Join(Root(), "adapters", path) }

// Fetched is Need for what the Java and Python signers depend on, under Adapters.
func Fetched(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(Adapters(path)); err != nil {
		lacking(t, `the signers' dependencies are missing; "adapters/check fetch" installs them`)
	}
	return Adapters(path)
}

// Python returns an interpreter, not yet started, that can import the Python signer.
func Python(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Fetched(t, "python/.venv/bin/python"), append([]string{"-B"}, args...)...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+Adapters("python/src"))
	return cmd
}
