package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderPastTheLimitsOfABundleIsRefused(t *testing.T) {
	for want, fill := range map[string]func(first string) error{
		"more than 64 MiB": func(first string) error { return os.Truncate(first, 64<<20+1) },
		"more than 10000 files": func(first string) (err error) {
			for i := 0; i < 10_000 && err == nil; i++ {
				err = os.Link(first, fmt.Sprint(first, i))
			}
			return err
		},
	} {
		dir := t.TempDir()
		first := filepath.Join(dir, "a.rego")
		if err := errors.Join(os.WriteFile(first, nil, 0o600), fill(first)); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(dir, Folder{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPathInATarballHasAtMost1024Bytes(t *testing.T) {
	for size, want := range map[int]string{1024: "<nil>", 1025: "not a plain path"} {
		if _, err := Unpack("b.tar.gz", zipped(0, tar.Header{Name: strings.Repeat("a", size-5) + ".rego"})); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d bytes: got %v, want %q", size, err, want)
		}
	}
}
