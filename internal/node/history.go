package node

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/weirproxy/weir/engine"
)

// History says where this replica keeps the histories of streams.
type History struct {
	Off     bool                `yaml:"off"`
	Dirs    []string            `yaml:"dirs"` // none for one under state_dir
	Levels  map[string][]string `yaml:"levels"`
	MinFree Size                `yaml:"min_free"`
}

var defaultHistory = History{MinFree: 256 * mib}

func (h History) check(p *problems) {
	if slices.Contains(h.Dirs, "") {
		p.add("history.dirs", "has an empty name", "list folders, as in [/mnt/a, /mnt/b]")
	}
	for _, level := range slices.Sorted(maps.Keys(h.Levels)) {
		if dirs := h.Levels[level]; len(dirs) == 0 || slices.Contains(dirs, "") {
			p.add("history.levels", fmt.Sprintf("has no folder for %q", level), "list folders, as in secret: [/mnt/vault]")
		}
	}
}

func (h *History) paths() (paths []*string) {
	for _, dirs := range append(slices.Collect(maps.Values(h.Levels)), h.Dirs) {
		for i := range dirs {
			paths = append(paths, &dirs[i])
		}
	}
	return paths
}

func (h History) volumes(stateDir string) engine.Volumes {
	v := engine.Volumes{Dirs: h.Dirs, Levels: h.Levels, MinFree: int64(h.MinFree), Notes: filepath.Join(stateDir, "volumes")}
	switch {
	case h.Off:
		v.Dirs = nil
	case len(h.Dirs) == 0:
		v.Dirs = []string{stateDir}
	}
	return v
}
