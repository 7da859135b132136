package smallfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func created(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := Create(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadTakesAFileAtTheLimitAndRefusesOneByteMore(t *testing.T) {
	path := created(t, "12345")
	if got, err := Read(path, 5); string(got) != "12345" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	got, err := Read(path, 4)
	if got != nil || !errors.Is(err, ErrTooLarge) || err.Error() != fmt.Sprintf("%q is over the limit of 4 bytes", path) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReadRefusesAFileWithNoSizeAndNoEnd(t *testing.T) {
	if got, err := Read("/dev/zero", 4); got != nil || !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReadSaysWhyItCannotRead(t *testing.T) {
	dir := t.TempDir()
	if _, err := Read(filepath.Join(dir, "absent"), 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file: got %v", err)
	}
	if _, err := Read(dir, 1); err == nil || errors.Is(err, ErrTooLarge) {
		t.Errorf("a folder: got %v", err)
	}
}

func TestReadPrefixStopsAtTheLimit(t *testing.T) {
	path := created(t, "12345")
	for limit, want := range map[int]string{4: "1234", 6: "12345"} {
		if got, err := ReadPrefix(path, limit); string(got) != want || err != nil {
			t.Errorf("%d: got %q, %v", limit, got, err)
		}
	}
}

func TestAPrivateFileIsClosedToOthers(t *testing.T) {
	if info, err := os.Stat(created(t, "key")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestCreateReplacesNothingAndFollowsNoLink(t *testing.T) {
	path := created(t, "first")
	link, target := path+".link", path+".absent"
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	for _, taken := range []string{path, link} {
		if err := Create(taken, []byte("second"), 0o600); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s: got %v", taken, err)
		}
	}
	if got, err := os.ReadFile(path); string(got) != "first" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := os.Stat(target); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the link was followed: %v", err)
	}
}

func TestAFailedWriteLeavesNoFile(t *testing.T) {
	path := created(t, "")
	readOnly, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := fill(readOnly, writing([]byte("key"))); err == nil {
		t.Error("the write did not fail")
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
