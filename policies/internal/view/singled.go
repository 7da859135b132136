package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/policies/internal/query"
)

// nameless is a name that no stream has, and so no rule is written for.
const nameless = "\x00"

// SingledOut reports whether a filter or a mask holds under one name, and neither under
// another nor under any name at all. inputFor asks the same question about each.
func SingledOut(run *query.Run, inputFor func(name string) (ast.Object, error), name, other string) (bool, error) {
	for _, entry := range []query.Entry{query.Rows, query.Masks} {
		under := func(name string) (demands []string, complete bool, err error) {
			input, err := inputFor(name)
			if err != nil {
				return nil, false, err
			}
			return demandsOf(run, entry, input, name)
		}
		left, complete, err := under(name)
		if err != nil {
			return false, err
		}
		// What partial evaluation leaves alone looks the same under every name.
		if !complete && run.Rules.Quote(entry, name) {
			return true, nil
		}
		for _, shared := range []string{other, nameless} {
			if len(left) == 0 {
				break
			}
			met, _, err := under(shared)
			if err != nil {
				return false, err
			}
			left = slices.DeleteFunc(left, func(demand string) bool { return slices.Contains(met, demand) })
		}
		if len(left) > 0 {
			return true, nil
		}
	}
	return false, nil
}

// demandsOf spells out what an entry hides, apart from the stream's name: each mask that
// is the same for every record, or else the rule as a whole.
func demandsOf(run *query.Run, entry query.Entry, input ast.Object, stream string) (demands []string, complete bool, err error) {
	r, err := newRule(run, entry, input)
	switch {
	case err != nil:
		return nil, false, err
	case r.settled != nil && (r.always() || entry.IsSet()):
		for _, member := range r.members {
			demands = append(demands, member.String())
		}
		return demands, true, nil
	case r.settled != nil:
		return []string{"no row"}, true, nil
	}
	left, err := run.Partial(entry, input)
	if err != nil {
		return nil, false, err
	}
	var lines []string
	for _, body := range left.Queries {
		lines = append(lines, spelt(body.Copy()))
	}
	for _, module := range left.Support {
		for _, rule := range module.Rules {
			lines = append(lines, spelt(rule.Copy()))
		}
	}
	slices.Sort(lines)
	return []string{strings.ReplaceAll(strings.Join(lines, "\n"), strconv.Quote(stream), "input.object.name")}, r.readsKnown, nil
}

// spelt leaves out the numbers that OPA appends to variables, which depend on the course of an evaluation.
func spelt(node fmt.Stringer) string {
	_, _ = ast.TransformVars(node, func(v ast.Var) (ast.Value, error) { // it fails only if this does
		return ast.Var(strings.TrimRight(string(v), "0123456789")), nil
	})
	return node.String()
}
