package facts

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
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
		fact("suspended", ast.InternedTerm(u.Suspended)),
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

func fact(name string, value *ast.Term) [2]*ast.Term { return ast.Item(ast.InternedTerm(name), value) }

func texts(list []string) *ast.Term {
	terms := make([]*ast.Term, len(list))
	for i, text := range list {
		terms[i] = ast.StringTerm(text)
	}
	return ast.ArrayTerm(terms...)
}
