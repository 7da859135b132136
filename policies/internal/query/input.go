package query

import (
	"errors"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/record"
)

var (
	recordKey   = ast.StringTerm("record")
	inputRecord = ast.InputRootRef.Append(recordKey)
)

// Input is the input for a question about p, and about using a right on an object
// unless right is empty. The principal is read from its key, so rules see exactly
// what caches tell principals apart by.
func Input(p *record.Principal, right record.Right, object record.Object) (ast.Object, error) {
	identity, err := ast.ValueFromReader(strings.NewReader(p.Key()))
	if err != nil || p.Name == "" {
		return nil, errors.New("the principal has no name")
	}
	input := ast.NewObject(ast.Item(ast.InternedTerm("principal"), ast.NewTerm(identity)))
	if right == "" {
		return input, nil
	}
	input.Insert(ast.InternedTerm("action"), ast.StringTerm(string(right)))
	input.Insert(ast.InternedTerm("object"), ast.ObjectTerm(
		ast.Item(ast.InternedTerm("type"), ast.StringTerm(string(object.Kind))),
		ast.Item(ast.InternedTerm("name"), ast.StringTerm(object.Name)),
	))
	return input, nil
}

// WithRecord returns a copy of input that has rec as input.record.
func WithRecord(input, rec ast.Object) ast.Object {
	extended := ast.NewObject(ast.Item(recordKey, ast.NewTerm(rec)))
	input.Foreach(extended.Insert)
	return extended
}

func hasRecord(input ast.Object) bool { return input.Get(recordKey) != nil }
