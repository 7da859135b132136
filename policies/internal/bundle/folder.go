package bundle

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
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
	files []file
}

type file struct {
	name string // within the folder, with slashes
	text []byte
	// info is nil if the file was so new that another write might not change it.
	info fs.FileInfo
}

// Read reads the rules and data under dir. It takes the text of unchanged files
// from earlier, so that it is cheap to call often.
//
// It follows links and skips names that begin with a dot, which is right for
// editors' working files and for a Kubernetes ConfigMap alike.
func Read(dir string, earlier Folder) (Folder, error) {
	r := reader{Folder: Folder{dir: dir}, earlier: map[string]file{}}
	for _, f := range earlier.files {
		r.earlier[f.name] = f
	}
	if err := r.walk("", 0); err != nil {
		return Folder{}, err
	}
	return r.Folder, nil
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
		if strings.HasPrefix(entry.Name(), ".") || entry.Type().IsRegular() && !wanted(name) {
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
	return slices.Contains([]string{".rego", ".json", ".yaml", ".yml"}, path.Ext(name)) && !isTest(name)
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.rego") }

func (r *reader) add(name string, info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s: not a regular file", r.locate(name))
	}
	f := r.earlier[name]
	if f.info == nil || !os.SameFile(f.info, info) || f.info.Size() != info.Size() || !f.info.ModTime().Equal(info.ModTime()) {
		f = file{name: name}
		if time.Since(info.ModTime()) > coarsestTick {
			f.info = info
		}
		if f.text, err = readAtMost(r.locate(name), maxBytes-r.bytes+1); err != nil {
			return err
		}
	}
	if r.bytes += len(f.text); r.bytes > maxBytes {
		return fmt.Errorf("%s: the folder holds more than %d MiB of rules and data", r.locate(name), maxBytes>>20)
	}
	r.files = append(r.files, f)
	return nil
}

func readAtMost(name string, limit int) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)))
}
