package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
)

// MaxTarball is the most that a tarball may take, packed or unpacked: the limit
// on its files, and room for their headers.
const MaxTarball = maxBytes + maxEntries*(2<<10)

const maxName = 1024

// Unpack reads a gzipped tarball, in memory. Errors call it by name.
func Unpack(name string, tarball []byte) (Folder, error) {
	files, err := unpack(tarball)
	if err != nil {
		return Folder{}, fmt.Errorf("%s: %w", strings.TrimSpace("bundle "+name), err)
	}
	return Folder{dir: name, files: files}, nil
}

func unpack(tarball []byte) ([]file, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		return nil, errors.New("it is not a gzipped tarball\nhint: make one with \"weir policy build\" or \"opa build\"")
	}
	limited := &io.LimitedReader{R: unzipped, N: MaxTarball}
	files, err := readEntries(tar.NewReader(limited))
	if err == nil {
		_, err = io.Copy(io.Discard, limited) // gzip's checksum comes last
	}
	switch {
	case limited.N == 0:
		return nil, errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, gzip.ErrChecksum), errors.Is(err, tar.ErrHeader):
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	case err != nil:
		return nil, err
	}
	slices.SortFunc(files, byName)
	for i, f := range files {
		if i > 0 && files[i-1].name == f.name {
			return nil, fmt.Errorf("it holds %q twice", f.name)
		}
		if f.name == "patch.json" {
			return nil, errors.New("it is a delta bundle\nhint: serve whole snapshots")
		}
	}
	return files, nil
}

var errTooLarge = fmt.Errorf("it unpacks to more than %d MiB", maxBytes>>20)

func readEntries(r *tar.Reader) (files []file, _ error) {
	var size int64
	for entries := 0; ; entries++ {
		header, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // OPA begins every name with a slash
			return nil, err
		case entries == maxEntries:
			return nil, fmt.Errorf("it holds more than %d files", maxEntries)
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag != tar.TypeReg:
			return nil, fmt.Errorf("%.200q is not a regular file\nhint: pack what a link leads to, with \"tar -h\"", header.Name)
		case header.Size > maxBytes-size:
			return nil, errTooLarge
		}
		size += header.Size
		var f file
		if f.name, err = entryName(header.Name); err != nil {
			return nil, err
		}
		if f.text, err = io.ReadAll(r); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
}

// entryName gives each file one spelling, and no way out of the bundle.
func entryName(written string) (string, error) {
	name := strings.TrimPrefix(path.Clean("/"+written), "/")
	switch {
	case slices.Contains(strings.Split(written, "/"), ".."), !fs.ValidPath(name), len(name) > maxName,
		strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
		return "", fmt.Errorf("%.200q is not a plain path within the bundle", written)
	case strings.Count(name, "/") > maxDepth:
		return "", fmt.Errorf("%.200q: folders nest more than %d deep", written, maxDepth)
	}
	return name, nil
}

// Pack returns the files as a gzipped tarball. The same files give the same bytes.
func (f Folder) Pack() ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipper)
	for _, file := range f.files {
		if _, err := entryName(file.name); err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: file.name, Mode: 0o644, Size: int64(len(file.text)), Typeflag: tar.TypeReg}); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.text); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(w.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
