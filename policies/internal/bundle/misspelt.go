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

// misspelt finds the rules of package weir that nothing uses, and that are named almost as one that restricts.
func misspelt(compiler *ast.Compiler, staff map[string]*ast.Module) (remarks []Remark) {
	for _, file := range slices.Sorted(maps.Keys(staff)) {
		module := compiler.Modules[file]
		if !module.Package.Path.Equal(weirPackage) {
			continue
		}
		for _, rule := range module.Rules {
			name := segment(fullName(rule), 2)
			for meant, others := range nearMisses {
				bare := strings.ToLower(strings.ReplaceAll(name, "_", ""))
				if name != meant && (slices.Contains(others, bare) || bare == strings.ReplaceAll(meant, "_", "")) && len(compiler.Graph.Dependents(rule)) == 0 {
					remarks = append(remarks, Remark{
						Where:   fmt.Sprintf("%s:%d", file, rule.Location.Row),
						Message: fmt.Sprintf("nothing uses %q, so it restricts nobody\nhint: write %s", name, openRules[meant].form),
					})
				}
			}
		}
	}
	return remarks
}
