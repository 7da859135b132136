// Package residual compiles what partial evaluation leaves of a rule about a record
// into a program. It takes only forms whose meaning is certain, and declines the rest.
//
// A program may also leave single records undecided, such as one on which a built-in
// fails. OPA answers for those.
package residual

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/policies/internal/query"
)

var inputRecord = ast.MustParseRef("input.record")

// A Refusal says what kept a rule from compiling.
type Refusal struct {
	At  *ast.Location // nil if it is not known
	Why string
}

func (r *Refusal) Error() string { return r.Why }

// Independent reports whether r is the same for every record.
func Independent(r *query.Residual) bool {
	reads, complete := Reads(r)
	return complete && len(reads) == 0
}

// Reads lists the paths from input.record that r names. It is not complete if r
// also depends on rules that partial evaluation left alone.
func Reads(r *query.Residual) (reads []expr.Path, complete bool) {
	complete = r.Doubt == nil
	note := func(ref ast.Ref) bool {
		switch {
		case ref.HasPrefix(inputRecord):
			reads = append(reads, Steps(ref[len(inputRecord):]))
		case ref.HasPrefix(ast.InputRootRef), ref.HasPrefix(ast.DefaultRootRef) && !isSupport(ref):
			complete = false
		}
		return false
	}
	for _, body := range r.Queries {
		ast.WalkRefs(body, note)
	}
	for _, module := range r.Support {
		for _, rule := range module.Rules {
			ast.WalkRefs(rule, note)
		}
	}
	return reads, complete
}

func isSupport(ref ast.Ref) bool { return len(ref) > 1 && ref[1].Equal(ast.InternedTerm("partial")) }

// Members lists all that a set may hold for some record. It is not complete if a
// member is made from the record, or cannot be found.
func Members(r *query.Residual) (members []*ast.Term, complete bool) {
	rules, complete := setRules(r, supportRules(r))
	for _, rule := range rules {
		switch member := rule.Head.Key; {
		case !isConstant(member):
			complete = false
		case !slices.ContainsFunc(members, member.Equal):
			members = append(members, member)
		}
	}
	return members, complete
}

// setRules finds the support rules that define the set which r asks about.
func setRules(r *query.Residual, support map[string][]*ast.Rule) (rules []*ast.Rule, found bool) {
	// The query is "set[_] = _; _".
	if len(r.Queries) != 1 || len(r.Queries[0]) != 2 || !r.Queries[0][0].IsEquality() {
		return nil, false
	}
	ref, _ := r.Queries[0][0].Operand(0).Value.(ast.Ref)
	if len(ref) == 0 {
		return nil, false
	}
	rules = support[ref[:len(ref)-1].String()]
	return rules, len(rules) > 0
}

func supportRules(r *query.Residual) map[string][]*ast.Rule {
	byName := map[string][]*ast.Rule{}
	for _, module := range r.Support {
		for _, rule := range module.Rules {
			name := module.Package.Path.Extend(rule.Head.Ref()).String()
			byName[name] = append(byName[name], rule)
		}
	}
	return byName
}

func isConstant(term *ast.Term) bool { return term != nil && ast.IsConstant(term.Value) }

// Steps converts the terms of ref as far as they are names or indexes.
func Steps(ref ast.Ref) (path expr.Path) {
	for _, term := range ref {
		switch v := term.Value.(type) {
		case ast.String:
			path = append(path, expr.Member(string(v)))
		case ast.Number:
			index, ok := v.Int()
			if !ok {
				return path
			}
			path = append(path, expr.Element(index))
		default:
			return path
		}
	}
	return path
}
