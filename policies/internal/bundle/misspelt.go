package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// nearMisses are what staff may write for a rule that restricts, in lower case and without underscores.
var nearMisses = map[string][]string{
	"deny":                {"denied", "denies"},
	"masks":               {"mask", "masked"},
	"quotas":              {"quota"},
	"restricted":          {"restrict", "restricts"},
	"write_restricted":    {"writerestrict", "writesrestricted"},
	"row_labels":          {"rowlabel", "rowslabels"},
	"conceal_hidden_keys": {"concealhiddenkey", "concealkeys"},
}

// misspelt finds the rules that nothing uses, and that look as if they restricted: by almost
// the right name, or by the right one among the authorizer's rules.
func misspelt(compiler *ast.Compiler, staff map[string]*ast.Module) (remarks []Remark) {
	for _, file := range slices.Sorted(maps.Keys(staff)) {
		module := compiler.Modules[file]
		inWeir := module.Package.Path.Equal(weirPackage)
		for _, rule := range module.Rules {
			name := segment(fullName(rule), len(module.Package.Path))
			meant := resembled(name)
			if meant == "" || inWeir != (name != meant) || len(compiler.Graph.Dependents(rule)) > 0 {
				continue
			}
			remarks = append(remarks, Remark{
				Where:   fmt.Sprintf("%s:%d", file, rule.Location.Row),
				Message: fmt.Sprintf("nothing uses %q, so it restricts nobody\nhint: in \"package weir\", write %s", name, openRules[meant].form),
			})
		}
	}
	return remarks
}

func resembled(name string) string {
	bare := strings.ToLower(strings.ReplaceAll(name, "_", ""))
	for meant, others := range nearMisses {
		if slices.Contains(others, bare) || bare == strings.ReplaceAll(meant, "_", "") {
			return meant
		}
	}
	return ""
}
