package policies

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies/internal/query"
)

const (
	askedPossible query.Question = `answer = data.oxrbac.possible_rights`
	askedHeld     query.Question = `answer = {"allowed": data.weir.allow, "limiting": data.oxrbac.limiting_grants, "passable": data.oxrbac.passable_grants_in_force}`
)

// Rights returns all that p may do to an object at some hour of the week.
func (e *Engine) Rights(p *record.Principal, object record.Object) (access.Rights, error) {
	q, err := e.inquire(p, record.Discover, object)
	if err != nil {
		return nil, err
	}
	q.input.Insert(atAnyHour[0], atAnyHour[1])
	var possible []record.Right
	if q.askInto(&possible, q.session, q.run, askedPossible, q.input) != nil {
		possible = object.Kind.Rights() // a rule that fails for one right may not for another
	}
	rights := access.Rights{}
	for _, right := range object.Kind.Rights() {
		if !slices.Contains(possible, right) && (right != record.Discover || len(possible) == 0) {
			continue
		}
		var held struct {
			Allowed            bool
			Limiting, Passable []statedGrant
		}
		q.input.Insert(ast.InternedTerm("action"), ast.StringTerm(string(right)))
		if q.askInto(&held, q.session, q.run, askedHeld, q.input) != nil || !held.Allowed {
			continue
		}
		rights[string(right)] = timesOf(held.Limiting)
		if len(held.Passable) > 0 {
			rights["pass "+string(right)] = timesOf(held.Passable)
		}
	}
	return rights, nil
}

func timesOf(grants []statedGrant) (times []string) {
	for _, g := range grants {
		if g.Passable = false; g.Words() == "" {
			return nil
		}
		times = append(times, g.Words())
	}
	slices.Sort(times)
	return slices.Compact(times)
}

// Labels returns each declared level, and each category at the lowest level.
func (e *Engine) Labels() ([]string, error) {
	l, err := e.lattice(e.revision())
	labels := slices.Clone(l.Levels)
	for _, category := range l.Categories {
		labels = append(labels, ":"+category)
	}
	return labels, err
}

// Mentioned returns, in order, the users and roles of the bundle's data, the objects
// of their grants, and the names that staff's rules seem to compare with.
func (e *Engine) Mentioned() (holders, objects []record.Object) {
	data, modules := e.revision().rules.Facts()
	for kind, root := range map[record.Kind]string{record.User: "users", record.Role: "roles"} {
		var table map[string]struct {
			Roles, Inherits []string
			Grants          []struct{ Object string }
		}
		if term := data.Get(ast.StringTerm(root)); term == nil || ast.As(term.Value, &table) != nil {
			continue
		}
		for name, facts := range table {
			holders = append(holders, kind.Named(name))
			for _, role := range slices.Concat(facts.Roles, facts.Inherits) {
				holders = append(holders, record.Role.Named(role))
			}
			for _, g := range facts.Grants {
				if object, err := record.ParseObject(g.Object); err == nil {
					objects = append(objects, object)
				}
			}
		}
	}
	var found compared
	for file, module := range modules {
		if !isShipped(file) {
			for _, rule := range module.Rules {
				found.add(rule)
			}
		}
	}
	holders = slices.Concat(holders, named(found.users, record.User), named(found.roles, record.Role))
	objects = slices.Concat(objects, named(found.things, record.Stream), named(found.things, record.Group))
	return inOrder(holders), inOrder(append(objects, e.ofOtherKinds(found)...))
}

// ofOtherKinds takes the names to be of each further kind that a rule asks about. A rule
// about users or roles may mean any of them.
func (e *Engine) ofOtherKinds(found compared) (objects []record.Object) {
	for _, kind := range []record.Kind{record.Transaction, record.User, record.Role, record.View, record.Query, record.Model, record.Operator} {
		if !slices.Contains(found.kinds, string(kind)) && !slices.Contains(found.things, string(kind)) {
			continue
		}
		names := slices.Clone(found.things)
		switch kind {
		case record.User:
			names = slices.AppendSeq(names, maps.Keys(e.Catalog().Users))
		case record.Role:
			names = slices.AppendSeq(names, maps.Keys(e.Catalog().Roles))
		}
		objects = append(objects, named(names, kind)...)
	}
	return objects
}

// HeedsActiveRoles reports whether a rule of staff's seems to ask which roles are active.
func (e *Engine) HeedsActiveRoles() bool {
	_, modules := e.revision().rules.Facts()
	for file, module := range modules {
		if !isShipped(file) && strings.Contains(module.String(), "active_roles") {
			return true
		}
	}
	return false
}

// Catalog returns the catalog from which e answers now.
func (e *Engine) Catalog() *catalog.State { return e.revision().catalog }

// compared are the texts that rules compare parts of the input with.
type compared struct{ users, roles, things, kinds []string }

// add follows no further than from a reference to the expressions that use its variable.
func (c *compared) add(rule *ast.Rule) {
	lists := map[string]*[]string{
		"input.principal.name": &c.users, "input.object.name": &c.things, "input.object": &c.things, "input.object.type": &c.kinds,
		"data.weir.active_roles": &c.roles, "data.weir.held_roles": &c.roles,
	}
	ast.WalkExprs(rule, func(expr *ast.Expr) bool {
		var list *[]string
		var texts, variables []string
		ast.WalkTerms(expr, func(term *ast.Term) bool {
			switch v := term.Value.(type) {
			case ast.String:
				texts = append(texts, string(v))
			case ast.Var:
				variables = append(variables, string(v))
			}
			list = cmp.Or(list, lists[term.String()])
			_, isRef := term.Value.(ast.Ref)
			return isRef
		})
		if list != nil {
			*list = append(*list, texts...)
			for _, variable := range variables {
				lists[variable] = list
			}
		}
		return false
	})
}

func named(names []string, kind record.Kind) (objects []record.Object) {
	for _, name := range names {
		isPrefix := strings.TrimRight(name, "._-") != name
		if isPrefix && kind != record.User && kind != record.Role {
			name += "*"
		}
		if object := kind.Named(name); catalog.CheckPattern(object) == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

func inOrder(objects []record.Object) []record.Object {
	slices.SortFunc(objects, func(a, b record.Object) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(objects)
}
