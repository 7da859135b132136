package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/bundle"
)

const (
	manifestFile = ".manifest"
	maxRevision  = 128
)

// manifest returns what OPA's .manifest says, which is nothing if there is none.
func (f Folder) manifest() (m opa.Manifest, err error) {
	if _, ok := f.find(manifestFile + ".pb"); ok {
		return m, fmt.Errorf("%s: Weir reads a manifest in JSON only", f.locate(manifestFile+".pb"))
	}
	found, ok := f.find(manifestFile)
	if !ok {
		return m, nil
	}
	// By way of the value that a signature covers, in which no key is repeated.
	value, err := f.value(found)
	if err != nil {
		return m, err
	}
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	switch {
	case err != nil:
	case m.RegoVersion != nil && *m.RegoVersion != 0 && *m.RegoVersion != 1:
		err = errors.New("rego_version must be 0 or 1")
	default:
		err = checkRevision(m.Revision)
	}
	if err != nil {
		return m, fmt.Errorf("%s:1: %w", f.locate(manifestFile), err)
	}
	return m, nil
}

// value decodes a data file or the manifest.
func (f Folder) value(of file) (any, error) {
	name := f.locate(of.name)
	if of.name == manifestFile {
		name += ".json"
	}
	value, err := decodeData(name, plainText(of.text))
	if err != nil && of.name == manifestFile {
		return nil, errors.New(strings.Replace(err.Error(), name, f.locate(of.name), 1))
	}
	return value, err
}

// checkRevision keeps what goes into every audit entry short and printable.
func checkRevision(revision string) error {
	if len(revision) > maxRevision || strings.ContainsFunc(revision, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("a revision is at most %d bytes of printable text", maxRevision)
	}
	return nil
}

// name is "REVISION@DIGEST", or the digest alone. A revision is only its author's
// word; the digest covers every file that can change a decision.
func (f Folder) name(m opa.Manifest) string {
	digest := sha256.New()
	for _, file := range f.files {
		if decides(file.name) || file.name == manifestFile {
			fmt.Fprintf(digest, "%s\x00%d\x00%s", file.name, len(file.text), file.text)
		}
	}
	return strings.TrimPrefix(fmt.Sprintf("%s@%x", m.Revision, digest.Sum(nil)[:8]), "@")
}

// parseModule reads a file in the version of Rego that the manifest states. If it
// states none, rules outside package weir may be v0, as those for OPA often are.
func (f Folder) parseModule(m opa.Manifest, source file) (*ast.Module, error) {
	name := f.locate(source.name)
	version, err := m.RegoVersionForFile("/" + source.name)
	if err != nil {
		return nil, fmt.Errorf("%s:1: %w", f.locate(manifestFile), err)
	}
	if version != ast.RegoUndefined {
		return parseAs(version, name, source.text)
	}
	module, err := parse(name, source.text)
	if err != nil {
		if old, oldErr := parseAs(ast.RegoV0, name, source.text); oldErr == nil && !old.Package.Path.HasPrefix(weirPackage) {
			return old, nil
		}
	}
	return module, err
}
