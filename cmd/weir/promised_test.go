package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
)

var promise = flag.Bool("promise", false, "add what is new to "+promisedFile)

const promisedFile, module = "testdata/promised.list", "github.com/weirproxy/weir"

// A surface is all that a user's program can depend on, a line each.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

func TestNothingThatWasPromisedIsRemoved(t *testing.T) {
	present := surface{}
	present.addCommand(rootCommand(&app{}))
	present.addKeys("config ", reflect.TypeFor[node.Config]())
	present.addKeys("profile ", reflect.TypeFor[client.Profile]())
	present.addRoutes(t)
	present.addPackages(t)

	listed, err := os.ReadFile(promisedFile)
	if err != nil {
		t.Fatal(err)
	}
	all, added := maps.Clone(present), maps.Clone(present)
	for line := range strings.Lines(string(listed)) {
		line = strings.TrimSpace(line)
		if all[line] = true; !present[line] {
			t.Errorf("this is promised, and has been removed or changed: %s", line)
		}
		delete(added, line)
	}
	if *promise {
		if err := os.WriteFile(promisedFile, []byte(strings.Join(slices.Sorted(maps.Keys(all)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("these are new. If they are to be kept for good, run \"go test ./cmd/weir -run Promised -promise\":\n%s", strings.Join(slices.Sorted(maps.Keys(added)), "\n"))
	}
}

func (s surface) addCommand(cmd *cobra.Command) {
	s.add("command %s", cmd.CommandPath())
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if s.add("command %s --%s", cmd.CommandPath(), f.Name); f.Shorthand != "" {
			s.add("command %s -%s", cmd.CommandPath(), f.Shorthand)
		}
	})
	for _, sub := range cmd.Commands() {
		s.addCommand(sub)
	}
}

func (s surface) addKeys(prefix string, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		s.addKeys(prefix, t.Elem())
	case reflect.Map:
		s.addKeys(prefix+"*.", t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); options == "inline" {
				s.addKeys(prefix, field.Type)
			} else if name != "" && name != "-" {
				s.add("%s%s", prefix, name)
				s.addKeys(prefix+name+".", field.Type)
			}
		}
	}
}

func (s surface) addRoutes(t *testing.T) {
	var doc struct {
		Paths      map[string]map[string]struct{ Parameters []struct{ Name, In string } }
		Components struct {
			Schemas map[string]struct {
				Properties map[string]struct{ Type string }
			}
		}
	}
	if err := json.Unmarshal(control.Description, &doc); err != nil {
		t.Fatal(err)
	}
	for path, operations := range doc.Paths {
		for method, operation := range operations {
			s.add("route %s %s", strings.ToUpper(method), path)
			for _, p := range operation.Parameters {
				if p.In == "query" {
					s.add("route %s %s?%s", strings.ToUpper(method), path, p.Name)
				}
			}
		}
	}
	for name, schema := range doc.Components.Schemas {
		for field, property := range schema.Properties {
			s.add("%s", strings.TrimSpace("json "+name+"."+field+" "+property.Type))
		}
	}
}

var notForImport = regexp.MustCompile(`/(internal|cmd|e2e|examples)(/|$)`)

func (s surface) addPackages(t *testing.T) {
	list := func(args ...string) []string {
		cmd := exec.Command("go", append([]string{"list"}, args...)...)
		cmd.Dir = weirtest.Root()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(strings.TrimSpace(string(out)), "\n")
	}
	public, compiled := slices.DeleteFunc(list("./..."), notForImport.MatchString), map[string]string{}
	for _, line := range list(append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		data, err := os.ReadFile(compiled[path])
		return io.NopCloser(bytes.NewReader(data)), err
	})
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				s.addObject("go "+strings.TrimPrefix(path, module[:strings.LastIndex(module, "/")+1])+"."+name, object)
			}
		}
	}
}

func (s surface) addObject(name string, object types.Object) {
	if _, isType := object.(*types.TypeName); !isType {
		s.add("%s %s", name, spell(object.Type()))
		return
	}
	t := types.Unalias(object.Type())
	switch under := t.Underlying().(type) {
	case *types.Interface: // in one line, since a further method breaks whoever implements it
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name()+" "+spell(method.Type()))
		}
		s.add("%s interface{%s}", name, strings.Join(methods, "; "))
		return
	case *types.Struct:
		s.add("%s struct", name)
		for field := range under.Fields() {
			if field.Exported() {
				s.add("%s.%s %s", name, field.Name(), spell(field.Type()))
			}
		}
	default:
		s.add("%s type %s", name, spell(under))
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			s.add("%s.%s %s", name, method.Obj().Name(), spell(method.Type()))
		}
	}
}

// spell leaves out the names of parameters, which may change.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
