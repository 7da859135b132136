package view

import (
	"errors"
	"fmt"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/payload"
)

var errBadMask = errors.New(`a rule gives a mask that is not valid
hint: write {"field": "card.number", "kind": "keep_last", "n": 4}; the other kinds are "remove", "null" and "redact", which take no "n"`)

var maskKinds = map[ast.String]payload.MaskKind{
	"remove":    payload.Remove,
	"null":      payload.Null,
	"redact":    payload.Redact,
	"keep_last": payload.KeepLast,
}

func parseMasks(answer ast.Value) (masks []payload.Mask, err error) {
	set, ok := answer.(ast.Set)
	if !ok {
		return nil, errBadMask
	}
	for _, term := range set.Slice() {
		mask, ok := parseMask(term.Value)
		if !ok {
			return nil, fmt.Errorf("%v: %w", term, errBadMask)
		}
		masks = append(masks, mask)
	}
	return masks, nil
}

func parseMask(value ast.Value) (m payload.Mask, ok bool) {
	object, ok := value.(ast.Object)
	if !ok {
		return m, false
	}
	get := func(key string) ast.Value {
		if term := object.Get(ast.InternedTerm(key)); term != nil {
			return term.Value
		}
		return nil
	}
	kind, _ := get("kind").(ast.String)
	if m.Kind, ok = maskKinds[kind]; !ok {
		return m, false
	}
	keys := 2
	if m.Kind == payload.KeepLast {
		n, _ := get("n").(ast.Number)
		if m.Keep, ok = n.Int(); !ok || m.Keep < 0 {
			return m, false
		}
		keys++
	}
	switch field := get("field").(type) {
	case ast.String:
		m.Path, m.Each = parseField(string(field))
	case *ast.Array:
		m.Path = literalNames(field)
	}
	return m, len(m.Path) > 0 && object.Len() == keys
}

// parseField reads "items[*].tags[*]". It refuses what looks like any other
// syntax for paths, which as a name would match nothing and so mask nothing.
func parseField(field string) (path []string, each bool) {
	if strings.HasPrefix(field, "$.") || strings.HasPrefix(field, "/") {
		return nil, false
	}
	for name := range strings.SplitSeq(field, ".") {
		if name, each = strings.CutSuffix(name, "[*]"); name == "" || strings.ContainsAny(name, "[]*") {
			return nil, false
		}
		path = append(path, name)
	}
	return path, each
}

func literalNames(list *ast.Array) (path []string) {
	for i := range list.Len() {
		name, ok := list.Elem(i).Value.(ast.String)
		if !ok {
			return nil
		}
		path = append(path, string(name))
	}
	return path
}
