//go:build unix

package keystore

import (
	"io/fs"
	"syscall"
)

// keepOwner leaves a gateway its keystore when root edits it.
func keepOwner(f owned, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && f.Chown(int(stat.Uid), int(stat.Gid)) == nil {
		_ = f.Chmod(old.Mode().Perm() | 0o600) // or else it stays private
	}
}
