// Package statefile keeps streams, views, roles, users and grants in YAML files.
package statefile

import (
	"errors"

	"github.com/weirproxy/weir/internal/catalog"
)

// Read returns the catalog that a file, or a folder of files, describes.
func Read(path string) (*catalog.State, error) {
	return nil, errors.New("cannot read " + path + ": state files are not supported yet") // SCAFFOLD
}
