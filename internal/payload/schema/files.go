package schema

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirproxy/weir/internal/catalog"
)

// ReadFile reads a schema file as people save it: in UTF-8, or after a byte order mark in UTF-16.
// Of a path outside the working folder, its name keeps only the last folder.
func ReadFile(path string) (catalog.SchemaFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return catalog.SchemaFile{}, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, catalog.MaxSchemaBytes+1))
	switch {
	case err != nil:
		return catalog.SchemaFile{}, err
	case len(text) > catalog.MaxSchemaBytes:
		return catalog.SchemaFile{}, fmt.Errorf("%s is larger than the limit of %d KiB\nhint: a Schema Registry holds larger schemas", path, catalog.MaxSchemaBytes>>10)
	case !utf8.Valid(text) || strings.ContainsRune(string(text), 0):
		return catalog.SchemaFile{}, fmt.Errorf("%s is not text in UTF-8\nhint: give the .avsc or .proto file itself, saved as UTF-8", path)
	}
	if !filepath.IsLocal(path) {
		path = filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path))
	}
	return catalog.SchemaFile{Name: strings.TrimLeft(filepath.ToSlash(filepath.Clean(path)), "./"), Text: string(text)}, nil
}
