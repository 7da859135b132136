package bundle

import (
	"fmt"
	"maps"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A Remark is something that OPA's strict mode objects to, such as an unused variable.
type Remark struct {
	Where, Message string
	// Old says that the file is in Rego v0, which was not written to pass.
	Old bool
}

// Strict compiles a folder as "opa check --strict" does, and then looks for misspelt rules.
func (f Folder) Strict() (remarks []Remark, err error) {
	parsed, err := f.parse()
	if err != nil {
		return nil, err
	}
	compiler := newCompiler().WithStrict(true).SetErrorLimit(0)
	compiler.Compile(parsed.modules())
	for _, e := range compiler.Errors {
		remark := Remark{Where: f.dir, Message: e.Message}
		if at := e.Location; at != nil {
			module := parsed.staff[at.File]
			remark.Where, remark.Old = fmt.Sprintf("%s:%d", at.File, at.Row), module != nil && module.RegoVersionSpan().Min() == ast.RegoV0
		}
		remarks = append(remarks, remark)
	}
	lenient := newCompiler()
	if lenient.Compile(parsed.modules()); !lenient.Failed() {
		remarks = append(remarks, misspelt(lenient, parsed.staff)...)
	}
	return remarks, nil
}

// WithTests returns the shipped rules, staff's rules and staff's tests, and a
// compiler that knows the same built-ins as the gateway's, and print.
func (f Folder) WithTests() (map[string]*ast.Module, *ast.Compiler, error) {
	parsed, err := f.parse()
	if err != nil {
		return nil, nil, err
	}
	tests := map[string]*ast.Module{}
	for _, source := range f.files {
		if isTest(source.name) {
			if tests[f.locate(source.name)], err = f.parseModule(parsed.manifest, source); err != nil {
				return nil, nil, err
			}
		}
	}
	maps.Copy(tests, parsed.modules())
	return tests, newCompiler().WithEnablePrintStatements(true), nil
}
