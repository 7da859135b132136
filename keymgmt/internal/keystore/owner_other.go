//go:build !unix

package keystore

import "io/fs"

func keepOwner(owned, fs.FileInfo) {}
