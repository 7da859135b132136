package facts

import (
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// Each fact is copied by name. Credentials and keys are not among them, nor is
// anything that the catalog gains later until it is added here.

func readCatalog(state *catalog.State, path []string) *ast.Term {
	if len(path) == 0 {
		all := ast.NewObject()
		for _, table := range []string{"users", "roles", "streams", "grants"} {
			all.Insert(ast.StringTerm(table), readCatalog(state, []string{table}))
		}
		return ast.NewTerm(all)
	}
	switch path[0] {
	case "users":
		return readTable(state.Users, path[1:], user)
	case "roles":
		return readTable(state.Roles, path[1:], role)
	case "streams":
		return readTable(state.Streams, path[1:], stream)
	case "grants":
		return readGrants(state.Grants, path[1:])
	}
	return nil
}

func readTable[T any](table map[string]*T, path []string, convert func(*T) *ast.Term) *ast.Term {
	if len(path) == 0 {
		all := ast.NewObject()
		for name, row := range table {
			all.Insert(ast.StringTerm(name), convert(row))
		}
		return ast.NewTerm(all)
	}
	if row := table[path[0]]; row != nil {
		return descend(convert(row), path[1:])
	}
	return nil
}

func user(u *catalog.User) *ast.Term {
	return ast.ObjectTerm(
		fact("roles", texts(u.Roles)),
		fact("default_roles", texts(u.DefaultRoles)),
		fact("relays", texts(u.Relays)),
		fact("clearance", ast.StringTerm(string(u.Clearance))),
	)
}

func role(r *catalog.Role) *ast.Term {
	return ast.ObjectTerm(
		fact("inherits", texts(r.Inherits)),
		fact("excludes", texts(r.Excludes)),
		fact("clearance", ast.StringTerm(string(r.Clearance))),
	)
}

func stream(s *catalog.Stream) *ast.Term {
	return ast.ObjectTerm(
		fact("owner", ast.StringTerm(s.Owner)),
		fact("seal", ast.StringTerm(string(s.Seal))),
		fact("require_signatures", ast.InternedTerm(s.RequireSignatures)),
		fact("was_protected", ast.InternedTerm(s.WasProtected)),
		fact("compacted", ast.InternedTerm(s.Compacted)),
		fact("observe", ast.InternedTerm(s.Observe)),
		fact("label", ast.StringTerm(string(s.Label))),
		fact("is_view", ast.InternedTerm(s.View != nil)),
	)
}

// readGrants gives each holder two tables from an object to its rights: "exact",
// which a rule looks into, and "patterns", which it must go through.
func readGrants(byHolder map[record.Object][]catalog.Grant, path []string) *ast.Term {
	if len(path) == 0 {
		all := ast.NewObject()
		for holder := range byHolder {
			if held := readGrants(byHolder, []string{holder.String()}); held != nil {
				all.Insert(ast.StringTerm(holder.String()), held)
			}
		}
		return ast.NewTerm(all)
	}
	grants := byHolder[splitObject(path[0])]
	switch {
	case len(grants) == 0:
		return nil
	case len(path) == 1:
		return ast.ObjectTerm(fact("exact", rightsByObject(grants, isExact)), fact("patterns", rightsByObject(grants, isPattern)))
	case path[1] == "patterns":
		return descend(rightsByObject(grants, isPattern), path[2:])
	case path[1] != "exact":
		return nil
	case len(path) == 2:
		return rightsByObject(grants, isExact)
	}
	sought := splitObject(path[2])
	return descend(rightsByObject(grants, func(o record.Object) bool { return o == sought && isExact(o) }), path[2:])
}

func rightsByObject(grants []catalog.Grant, include func(record.Object) bool) *ast.Term {
	rights := map[record.Object][]string{}
	for i := range grants {
		if g := &grants[i]; include(g.Object) {
			rights[g.Object] = append(rights[g.Object], string(g.Right))
		}
	}
	table := ast.NewObject()
	for object, held := range rights {
		table.Insert(ast.StringTerm(object.String()), texts(held))
	}
	return ast.NewTerm(table)
}

func isPattern(o record.Object) bool { return strings.Contains(o.Name, "*") }

func isExact(o record.Object) bool { return !isPattern(o) }

func splitObject(text string) record.Object {
	kind, name, _ := strings.Cut(text, ":")
	return record.Kind(kind).Named(name)
}

func fact(name string, value *ast.Term) [2]*ast.Term { return ast.Item(ast.InternedTerm(name), value) }

func texts(list []string) *ast.Term {
	terms := make([]*ast.Term, len(list))
	for i, text := range list {
		terms[i] = ast.StringTerm(text)
	}
	return ast.ArrayTerm(terms...)
}
