package facts

import (
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// A table maps objects to some of one holder's grants. A rule looks into a table of
// exact names, and must go through one of patterns. A table of plain grants lists
// only their rights.
type table struct{ patterns, plain bool }

var tables = map[string]table{
	"exact":             {patterns: false, plain: true},
	"patterns":          {patterns: true, plain: true},
	"exact_on_terms":    {patterns: false, plain: false},
	"patterns_on_terms": {patterns: true, plain: false},
}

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
	if len(grants) == 0 {
		return nil
	}
	if len(path) == 1 {
		all := ast.NewObject()
		for name, t := range tables {
			if rows := t.read(grants, nil); rows != nil {
				all.Insert(ast.InternedTerm(name), rows)
			}
		}
		return ast.NewTerm(all)
	}
	t, ok := tables[path[1]]
	switch {
	case !ok:
		return nil
	case len(path) == 2:
		return t.read(grants, nil)
	}
	return descend(t.read(grants, new(splitObject(path[2]))), path[2:])
}

// read returns the table, or only its row for one object. A table of grants on
// terms is absent if it is empty, as most are.
func (t table) read(grants []catalog.Grant, only *record.Object) *ast.Term {
	rows := map[record.Object][]*ast.Term{}
	for i := range grants {
		g := &grants[i]
		switch {
		case only != nil && g.Object != *only || g.Plain() != t.plain || catalog.IsPattern(g.Object.Name) != t.patterns:
		case t.plain:
			rows[g.Object] = append(rows[g.Object], ast.StringTerm(string(g.Right)))
		default:
			rows[g.Object] = append(rows[g.Object], Grant(g))
		}
	}
	if len(rows) == 0 && (only != nil || !t.plain) {
		return nil
	}
	all := ast.NewObject()
	for object, row := range rows {
		all.Insert(ast.StringTerm(object.String()), ast.ArrayTerm(row...))
	}
	return ast.NewTerm(all)
}

// Grant is a grant as rules see it.
func Grant(g *catalog.Grant) *ast.Term {
	items := [][2]*ast.Term{
		fact("right", ast.StringTerm(string(g.Right))),
		fact("object", ast.StringTerm(g.Object.String())),
		fact("to", ast.StringTerm(g.To.String())),
	}
	if g.Passable {
		items = append(items, fact("passable", ast.InternedTerm(true)))
	}
	if g.Passed {
		items = append(items, fact("passed_by", ast.StringTerm(g.By)))
	}
	if !g.Expires.IsZero() {
		items = append(items, fact("expires", ast.StringTerm(g.Expires.UTC().Format(time.RFC3339))))
	}
	if h := g.Hours; h != nil {
		items = append(items, fact("hours", ast.ObjectTerm(
			fact("days", texts(h.Days)),
			fact("from", ast.StringTerm(h.From)),
			fact("to", ast.StringTerm(h.To)),
			fact("zone", ast.StringTerm(h.Zone)),
		)))
	}
	return ast.ObjectTerm(items...)
}

func splitObject(text string) record.Object {
	kind, name, _ := strings.Cut(text, ":")
	return record.Kind(kind).Named(name)
}
