package bundle

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/smallfile"
)

// The limits on a folder.
const (
	maxBytes   = 64 << 20
	maxEntries = 10_000
	maxDepth   = 16 // also ends a loop of symbolic links
)

// coarsestTick is the longest that a file system may go on giving writes the same time.
const coarsestTick = 2 * time.Second

// A Folder is the text of staff's files at one moment. Its zero value has none.
type Folder struct {
	dir   string
	files []file // sorted by name
	// packed tells whether the tarball that the files came from has changed.
	packed file
}

type file struct {
	name string // within the folder, with slashes
	text []byte
	// info is nil if the file was so new that another write might not change it.
	info fs.FileInfo
}

// Read reads the rules and data under dir, or in the tarball of that name. It takes
// the text of unchanged files from earlier, so that it is cheap to call often.
//
// It follows links and skips names that begin with a dot, which is right for
// editors' working files and for a Kubernetes ConfigMap alike.
func Read(dir string, earlier Folder) (Folder, error) {
	if info, err := os.Stat(dir); err == nil && info.Mode().IsRegular() {
		return readTarball(dir, info, earlier)
	}
	r := reader{Folder: Folder{dir: dir}, earlier: map[string]file{}}
	for _, f := range earlier.files {
		r.earlier[f.name] = f
	}
	if err := r.walk("", 0); err != nil {
		return Folder{}, err
	}
	slices.SortFunc(r.files, byName)
	return r.Folder, nil
}

func readTarball(name string, info fs.FileInfo, earlier Folder) (Folder, error) {
	if earlier.packed.unchanged(info) {
		return earlier, nil
	}
	if info.Size() > MaxTarball {
		return Folder{}, fmt.Errorf("bundle %s: %w", name, errTooLarge)
	}
	tarball, err := smallfile.ReadPrefix(name, MaxTarball)
	if err != nil {
		return Folder{}, err
	}
	folder, err := Unpack(name, tarball)
	folder.packed.info = settled(info)
	return folder, err
}

func settled(info fs.FileInfo) fs.FileInfo {
	if time.Since(info.ModTime()) > coarsestTick {
		return info
	}
	return nil
}

func (f file) unchanged(now fs.FileInfo) bool {
	return f.info != nil && os.SameFile(f.info, now) && f.info.Size() == now.Size() && f.info.ModTime().Equal(now.ModTime())
}

func byName(a, b file) int { return strings.Compare(a.name, b.name) }

func (f Folder) find(name string) (file, bool) {
	if i, ok := slices.BinarySearchFunc(f.files, file{name: name}, byName); ok {
		return f.files[i], true
	}
	return file{}, false
}

// Empty reports whether there is no rule or data file.
func (f Folder) Empty() bool {
	return !slices.ContainsFunc(f.files, func(f file) bool { return decides(f.name) })
}

// Equal reports whether two folders have the same files with the same text.
func (f Folder) Equal(other Folder) bool {
	return slices.EqualFunc(f.files, other.files, func(a, b file) bool {
		return a.name == b.name && bytes.Equal(a.text, b.text)
	})
}

func (f Folder) locate(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

type reader struct {
	Folder
	earlier        map[string]file
	bytes, entries int
}

func (r *reader) walk(folder string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%s: folders nest more than %d deep", r.locate(folder), maxDepth)
	}
	entries, err := os.ReadDir(r.locate(folder))
	if err != nil {
		return err
	}
	if r.entries += len(entries); r.entries > maxEntries {
		return fmt.Errorf("%s: more than %d files", r.dir, maxEntries)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if !wanted(name) && (hidden(name) || entry.Type().IsRegular()) {
			continue
		}
		info, err := os.Stat(r.locate(name))
		switch {
		case err != nil:
		case info.IsDir():
			err = r.walk(name, depth+1)
		case wanted(name):
			err = r.add(name, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func wanted(name string) bool {
	return decides(name) || isTest(name) || name == manifestFile || name == signaturesFile
}

// decides reports whether a file holds rules or data.
func decides(name string) bool {
	return slices.Contains([]string{".rego", ".json", ".yaml", ".yml"}, path.Ext(name)) && !isTest(name) && !hidden(name)
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.rego") && !hidden(name) }

func hidden(name string) bool { return strings.Contains("/"+name, "/.") }

func (r *reader) add(name string, info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s: not a regular file", r.locate(name))
	}
	f := r.earlier[name]
	if !f.unchanged(info) {
		f = file{name: name, info: settled(info)}
		if f.text, err = smallfile.ReadPrefix(r.locate(name), maxBytes-r.bytes+1); err != nil {
			return err
		}
	}
	if r.bytes += len(f.text); r.bytes > maxBytes {
		return fmt.Errorf("%s: the folder holds more than %d MiB of rules and data", r.locate(name), maxBytes>>20)
	}
	r.files = append(r.files, f)
	return nil
}
