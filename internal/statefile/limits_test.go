package statefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderPastItsLimitsIsRefused(t *testing.T) {
	for _, c := range []struct {
		want string
		fill func(dir string) error
	}{
		{"<nil>", func(dir string) error { return os.MkdirAll(dir+strings.Repeat("/a", 16), 0o700) }},
		{"at most 16 deep", func(dir string) error { return os.MkdirAll(dir+strings.Repeat("/a", 17), 0o700) }},
		{"more than 64 MiB", func(dir string) error {
			first, second := filepath.Join(dir, "a.yaml"), filepath.Join(dir, "b.yaml")
			return errors.Join(os.WriteFile(first, []byte("version: 1\n"), 0o600), os.WriteFile(second, nil, 0o600), os.Truncate(second, 64<<20))
		}},
		{"at most 10000 files", func(dir string) error {
			first := filepath.Join(dir, "first")
			err := os.WriteFile(first, nil, 0o600)
			for i := 0; i < 10_000 && err == nil; i++ {
				err = os.Link(first, filepath.Join(dir, fmt.Sprint(i)))
			}
			return err
		}},
	} {
		dir := t.TempDir()
		if err := errors.Join(os.WriteFile(filepath.Join(dir, "0.yaml"), []byte("roles: []\n"), 0o600), c.fill(dir)); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(dir); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
