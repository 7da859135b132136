package view

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/expr"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/residual"
)

// A rule is one entry of the policy, for one principal and one stream. It is settled
// once if it does not depend on the record, and otherwise compiled if it can be.
// Whatever is left, OPA answers per record.
type rule struct {
	entry   query.Entry
	settled ast.Value
	program *residual.Program
	fields  []field           // where each of the program's fields comes from
	refusal *residual.Refusal // why there is no program

	reads      []expr.Path // from input.record
	readsKnown bool        // there are no others

	keyLists, valueLists []string // the members that it takes for lists

	members      []*ast.Term // all that a set may hold
	membersKnown bool        // there are no others
}

// An answer is a program's conditions, or else OPA's value.
type answer struct {
	holding uint64
	value   ast.Value
}

func newRule(run *query.Run, entry query.Entry, input ast.Object) (*rule, error) {
	r := &rule{entry: entry}
	value, reads, unanswered := run.Trace(entry, input)
	if len(reads) == 0 {
		return r.settle(value), unanswered
	}
	// A rule may look at the record before it finds that it is for someone else.
	left, err := run.Partial(entry, input)
	if err != nil {
		return nil, err
	}
	if residual.Independent(left) {
		return r.settle(value), unanswered
	}
	r.reads, r.readsKnown = residual.Reads(left)
	r.keyLists, r.valueLists = residual.Lists(left, "key"), residual.Lists(left, "value")
	if entry.IsSet() {
		r.members, r.membersKnown = residual.Members(left)
	}
	if r.program, r.refusal = residual.Compile(entry, left); r.program != nil {
		r.reads = r.program.Fields
	}
	return r, nil
}

func (r *rule) settle(value ast.Value) *rule {
	r.settled, r.readsKnown, r.membersKnown = value, true, true
	r.members = r.appendMembers(nil, answer{value: value})
	return r
}

func (r *rule) always() bool { return r.settled == ast.Boolean(true) }

func (r *rule) never() bool { return r.settled != nil && !r.always() }

// readsOnly reports whether r depends on nothing but these parts of input.record.
func (r *rule) readsOnly(parts ...part) bool {
	return r.readsKnown && !slices.ContainsFunc(r.reads, func(path expr.Path) bool {
		return !slices.Contains(parts, newField(path).part)
	})
}

func (r *rule) ask(in row) (answer, error) {
	if r.settled != nil {
		return answer{value: r.settled}, nil
	}
	if r.program != nil {
		s := &in.program
		s.Values = s.Values[:0]
		for i := range r.fields {
			value, err := in.read(&r.fields[i])
			if err != nil {
				return answer{}, err
			}
			s.Values = append(s.Values, value)
		}
		if holding, decided := r.program.Run(s); decided {
			return answer{holding: holding}, nil
		}
	}
	value, err := in.askOPA(r.entry)
	return answer{value: value}, err
}

func (r *rule) holds(in row) (bool, error) {
	a, err := r.ask(in)
	return err == nil && (a.holding != 0 || a.value == ast.Boolean(true)), err
}

func (r *rule) appendMembers(members []*ast.Term, a answer) []*ast.Term {
	if set, ok := a.value.(ast.Set); ok {
		return append(members, set.Slice()...)
	}
	for i := 0; a.holding>>i != 0; i++ {
		if a.holding>>i&1 == 1 {
			members = append(members, r.program.Members[i])
		}
	}
	return members
}

// union joins two answers of a set.
func (r *rule) union(a, b answer) answer {
	if a.value == nil && b.value == nil {
		return answer{holding: a.holding | b.holding}
	}
	return answer{value: ast.NewSet(r.appendMembers(r.appendMembers(nil, a), b)...)}
}
