package statefile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/smallfile"
	"github.com/weirproxy/weir/internal/yamlfile"
)

// Limits on a folder. yamlfile limits each file.
const (
	maxFiles = 10_000
	maxBytes = 64 << 20
	maxDepth = 16 // also ends a loop of symbolic links
)

// Read returns the catalog that a file, or a folder of files, describes.
func Read(path string) (*catalog.State, error) {
	file, err := Load(path)
	if err != nil {
		return nil, err
	}
	state, err := file.Catalog()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

// Load reads a file, or joins the YAML files in and beneath a folder.
func Load(path string) (*File, error) {
	l := loader{all: &File{Version: version}, seen: map[string]string{}}
	if err := l.visit(path, 0); err != nil {
		return nil, err
	}
	if f := l.all; f.Roles == nil && f.Users == nil && f.Streams == nil && f.Views == nil && f.Grants == nil {
		return nil, fmt.Errorf("%s lists no roles, users, streams, views or grants\nhint: \"weir export\" writes such files", path)
	}
	return l.all, nil
}

type loader struct {
	all   *File
	seen  map[string]string // the file that each entry is in
	files int
	bytes int64
}

func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

// visit follows links: a folder that was passed over would be pruned.
func (l *loader) visit(path string, depth int) error {
	info, err := os.Stat(path)
	if err != nil {
		return smallfile.Unreadable(path, err)
	}
	switch l.files++; {
	case l.files > maxFiles || depth > maxDepth:
		return fmt.Errorf("%s: a folder holds at most %d files, at most %d deep", path, maxFiles, maxDepth)
	case info.IsDir():
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil && !strings.HasPrefix(entry.Name(), ".") {
				err = l.visit(filepath.Join(path, entry.Name()), depth+1)
			}
		}
		return err
	case depth > 0 && !isYAML(path):
		return nil
	}
	if l.bytes += info.Size(); l.bytes > maxBytes {
		return fmt.Errorf("%s: the files hold more than %d MiB", path, maxBytes>>20)
	}
	var file File
	if err := yamlfile.ReadListing(path, &file); err != nil {
		return err
	}
	if err := l.add(path, &file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (l *loader) add(path string, f *File) error {
	if f.Version != 0 && f.Version != version {
		return fmt.Errorf("it has version %d, and this Weir reads version %d\nhint: upgrade Weir", f.Version, version)
	}
	if err := f.tidy(); err != nil {
		return err
	}
	return cmp.Or(
		join(l, path, &l.all.Roles, f.Roles, roleID),
		join(l, path, &l.all.Users, f.Users, userID),
		join(l, path, &l.all.Streams, f.Streams, streamID),
		join(l, path, &l.all.Views, f.Views, viewID),
		join(l, path, &l.all.Grants, f.Grants, grantID),
	)
}

func join[T any](l *loader, path string, all *[]T, more []T, id func(T) string) error {
	for _, entry := range more {
		if first, twice := l.seen[id(entry)]; twice {
			return fmt.Errorf("%s is listed in %s already\nhint: keep one of them", id(entry), first)
		}
		l.seen[id(entry)] = path
	}
	if *all == nil {
		*all = more
	} else {
		*all = append(*all, more...)
	}
	return nil
}

func roleID(r api.Role) string           { return "role " + r.Name }
func userID(u User) string               { return "user " + u.Name }
func streamID(s api.CreateStream) string { return "stream " + s.Name }
func viewID(v api.CreateView) string     { return "view " + v.Name }

func grantID(g api.Rights) string {
	id := fmt.Sprintf("grant %s on %s to %s", strings.Join(g.Rights, ","), g.Object, g.Holder)
	if g.PassedBy != "" {
		id += " passed on by " + g.PassedBy
	}
	return id
}
