package residual

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/policies/internal/query"
)

// listOperands says which operand of a built-in function is gone through.
var listOperands = map[string]int{
	ast.Member.Name: 1, ast.MemberWithKey.Name: 2, ast.Concat.Name: 1,
	ast.Count.Name: 0, ast.Sum.Name: 0, ast.Max.Name: 0, ast.Min.Name: 0, ast.Sort.Name: 0,
}

// Lists names the members, at any depth of one part of input.record, that the rules iterate
// over, search or count. It follows variables, but not the arguments of the rules' own functions.
func Lists(r *query.Residual, part string) []string {
	f := listFinder{root: inputRecord.Append(ast.StringTerm(part))}
	for _, body := range r.Queries {
		f.search(body)
	}
	for _, module := range r.Support {
		for _, rule := range module.Rules {
			f.search(rule)
		}
	}
	slices.Sort(f.names)
	return slices.Compact(f.names)
}

type listFinder struct {
	root  ast.Ref
	bound map[ast.Var]ast.Ref // the variables that stand for something beneath root
	names []string
}

func (f *listFinder) search(scope any) {
	f.bound = map[ast.Var]ast.Ref{}
	ast.WalkExprs(scope, func(e *ast.Expr) bool {
		if every, ok := e.Terms.(*ast.Every); ok {
			f.note(f.resolve(every.Domain))
			f.bind(every.Value, f.resolve(every.Domain).Append(every.Value))
		} else if e.IsEquality() {
			f.bind(e.Operand(0), f.resolve(e.Operand(1)))
			f.bind(e.Operand(1), f.resolve(e.Operand(0)))
		} else if e.IsCall() {
			f.call(e.Operator(), e.Operands())
		}
		return false
	})
	ast.WalkTerms(scope, func(t *ast.Term) bool {
		if call, ok := t.Value.(ast.Call); ok {
			f.call(call[0].Value, call[1:])
		}
		ref := f.resolve(t)
		for i := 1; i < len(ref); i++ {
			if !ref[i].IsGround() {
				f.note(ref[:i])
			}
		}
		return false
	})
}

func (f *listFinder) call(operator ast.Value, operands []*ast.Term) {
	if i, ok := listOperands[operator.String()]; ok && i < len(operands) {
		f.note(f.resolve(operands[i]))
	}
}

func (f *listFinder) bind(t *ast.Term, to ast.Ref) {
	if v, ok := t.Value.(ast.Var); ok && f.bound[v] == nil && to.HasPrefix(f.root) {
		f.bound[v] = to
	}
}

// resolve spells a term as a reference from input, where it can.
func (f *listFinder) resolve(t *ast.Term) ast.Ref {
	switch v := t.Value.(type) {
	case ast.Var:
		return f.bound[v]
	case ast.Ref:
		if head, ok := v[0].Value.(ast.Var); ok && f.bound[head] != nil {
			return f.bound[head].Concat(v[1:])
		}
		return v
	}
	return nil
}

func (f *listFinder) note(list ast.Ref) {
	if len(list) > len(f.root) && list.HasPrefix(f.root) {
		if name, ok := list[len(list)-1].Value.(ast.String); ok {
			f.names = append(f.names, string(name))
		}
	}
}
