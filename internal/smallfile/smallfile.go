// Package smallfile reads and creates files that are held in memory whole, such as
// keys and settings. No read is without a limit, and no write replaces a file.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ErrTooLarge is in the error of a Read that refused a file for its size.
var ErrTooLarge = errors.New("over the limit")

// Read returns all of a file, or an error if it has more than limit bytes.
func Read(path string, limit int) ([]byte, error) {
	// The size spares a long read in vain. A pipe has none, and a file may grow.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > int64(limit) {
		return nil, tooLarge(path, limit)
	}
	data, err := ReadPrefix(path, limit+1)
	if len(data) > limit {
		return nil, tooLarge(path, limit)
	}
	return data, err
}

func tooLarge(path string, limit int) error {
	return fmt.Errorf("%q is %w of %d bytes", path, ErrTooLarge, limit)
}

// ReadPrefix returns a file's first limit bytes, and does not say whether more follow.
// It is for formats that notice when they are cut short.
func ReadPrefix(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)))
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Unreadable says that the file at path cannot be read and why, and names it only once.
func Unreadable(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// Create writes and syncs a new file, and removes it if that fails. If anything is at
// path, even a link that leads nowhere, it is left alone and the error is fs.ErrExist.
func Create(path string, data []byte, mode fs.FileMode) error {
	return CreateWith(path, mode, writing(data))
}

// CreateWith is Create for content that is written as it comes.
func CreateWith(path string, mode fs.FileMode, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return fill(file, write)
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func fill(file *os.File, write func(io.Writer) error) error {
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
