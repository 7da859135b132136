package keystore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// A Folder is a provider.Anchor that keeps each text in a file.
type Folder string

// AnchorPlace implements provider.Anchor.
func (f Folder) AnchorPlace(name string) string { return filepath.Join(string(f), name) }

// UpdateAnchor implements provider.Anchor. A mere look writes nothing, not even a lock.
func (f Folder) UpdateAnchor(_ context.Context, name string, update func([]byte) []byte) error {
	if next, err := f.next(name, update); next == nil {
		return err
	}
	err := f.store(name, update)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return errors.Join(errors.ErrUnsupported, err)
	}
	return err
}

func (f Folder) next(name string, update func([]byte) []byte) ([]byte, error) {
	old, err := readFile(f.AnchorPlace(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return update(old), nil
}

func (f Folder) store(name string, update func([]byte) []byte) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(f.AnchorPlace(".lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	next, err := f.next(name, update)
	if next == nil {
		return err
	}
	return replace(f.AnchorPlace(name), next)
}
