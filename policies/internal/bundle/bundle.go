// Package bundle compiles the shipped rules together with staff's folder.
package bundle

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/bundle"
)

//go:embed shipped starter
var embedded embed.FS

// A Bundle is compiled rules and their data. It never changes.
type Bundle struct {
	// Name is "REVISION@DIGEST", or without a revision the digest alone.
	Name     string
	Compiler *ast.Compiler
	Data     ast.Object

	folder Folder
}

// Twin compiles b again, into a bundle that shares no term with it.
func (b *Bundle) Twin() (*Bundle, error) { return Compile(b.folder) }

// Compile checks staff's files and joins them to the shipped rules. An error
// names the file and the line.
func Compile(folder Folder) (*Bundle, error) {
	parsed, err := folder.parse()
	if err != nil {
		return nil, err
	}
	compiler := newCompiler().WithPathConflictsCheck(func(at []string) (bool, error) { return holds(parsed.data, at), nil })
	if compiler.Compile(parsed.modules()); compiler.Failed() {
		return nil, Located(compiler.Errors)
	}
	if err := checkRecordIsNotNeeded(compiler); err != nil {
		return nil, err
	}
	if err := checkAuthorizerRules(compiler, parsed.data); err != nil {
		return nil, err
	}
	value, err := ast.InterfaceToValue(parsed.data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder.dir, err)
	}
	return &Bundle{Name: folder.name(parsed.manifest), Compiler: compiler, Data: value.(ast.Object), folder: folder}, nil
}

// sources are a folder's files once they are parsed, with the shipped rules that they need.
type sources struct {
	manifest       opa.Manifest
	shipped, staff map[string]*ast.Module
	data           map[string]any
}

func (f Folder) parse() (s *sources, err error) {
	s = &sources{staff: map[string]*ast.Module{}, data: map[string]any{}}
	if s.shipped, err = shippedModules(); err != nil {
		return nil, err
	}
	if s.manifest, err = f.manifest(); err != nil {
		return nil, err
	}
	for _, source := range f.files {
		name := f.locate(source.name)
		switch {
		case !decides(source.name):
		case len(source.text) == 0:
			err = fmt.Errorf("%s:1: the file is empty, as if half written\nhint: finish it or delete it", name)
		case path.Ext(name) == ".rego":
			s.staff[name], err = f.parseModule(s.manifest, source)
		default:
			source.text = plainText(source.text)
			err = addData(s.data, name, source)
		}
		if err != nil {
			return nil, err
		}
	}
	if !hasAuthorizerRules(s.staff) {
		dropAuthorizerSupport(s.shipped)
	}
	return s, checkStaffRules(s.staff, s.shipped)
}

func (s *sources) modules() map[string]*ast.Module {
	modules := maps.Clone(s.shipped)
	maps.Copy(modules, s.staff)
	return modules
}

// WriteStarter writes the files that staff begin with. It overwrites nothing.
func WriteStarter(dir string) error {
	starter, err := fs.Sub(embedded, "starter")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.CopyFS(dir, starter)
}

func shippedModules() (map[string]*ast.Module, error) {
	names, err := fs.Glob(embedded, "shipped/*/*.rego")
	if err != nil {
		return nil, err
	}
	modules := map[string]*ast.Module{}
	for _, name := range slices.DeleteFunc(names, isTest) {
		text, err := embedded.ReadFile(name)
		if err != nil {
			return nil, err
		}
		// No path of staff's has a double slash, so none of their files can displace this one.
		name = strings.Replace(name, "/", "://", 1)
		if modules[name], err = parse(name, text); err != nil {
			return nil, err
		}
	}
	return modules, nil
}

func parse(name string, text []byte) (*ast.Module, error) { return parseAs(ast.RegoV1, name, text) }

func parseAs(version ast.RegoVersion, name string, text []byte) (*ast.Module, error) {
	module, err := ast.ParseModuleWithOpts(name, string(plainText(text)), ast.ParserOptions{RegoVersion: version})
	if list, ok := errors.AsType[ast.Errors](err); ok {
		return nil, Located(list)
	}
	if single, ok := errors.AsType[*ast.Error](err); ok {
		return nil, Located(ast.Errors{single})
	}
	return module, err
}

// newCompiler knows only built-ins whose answers can be cached, and time.now_ns.
func newCompiler() *ast.Compiler {
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(slices.Clone(capabilities.Builtins), func(b *ast.Builtin) bool {
		fetches := b.Name == ast.JSONMatchSchema.Name
		readsClock := strings.HasPrefix(b.Name, "crypto.x509.parse_and_verify")
		return b.Nondeterministic && b.Name != ast.NowNanos.Name || fetches || readsClock
	})
	return ast.NewCompiler().WithCapabilities(capabilities)
}

// Located writes each of OPA's errors as "file:line: what".
func Located(list ast.Errors) error {
	var lines []error
	for _, e := range list {
		if e.Location == nil {
			lines = append(lines, errors.New(e.Message))
		} else {
			lines = append(lines, errorAt(e.Location, "%s", e.Message))
		}
	}
	return errors.Join(lines...)
}

func errorAt(at *ast.Location, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", at.File, max(at.Row, 1), fmt.Sprintf(format, args...))
}
