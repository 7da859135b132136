// Package probe chooses the principals and streams for which rules about records are
// tried out: those that the catalog and the data know, and those that the rules name.
package probe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/query"
)

var (
	streamName = ast.MustParseRef("input.object.name")
	userName   = ast.MustParseRef("input.principal.name")
	attributes = ast.MustParseRef("input.principal.attributes")
	roleSets   = []ast.Ref{ast.MustParseRef("data.weir.held_roles"), ast.MustParseRef("data.weir.active_roles")}
)

// anyone is the name of a principal that stands for the holders of some roles.
const anyone = "anyone"

// A Principal is someone to try the rules for.
type Principal struct {
	*record.Principal
	Who string // for people
}

// Probes are what to try. The most telling come first.
type Probes struct {
	Principals []Principal
	Streams    []string
	// Named holds the streams that the rules seem to name.
	Named map[string]bool
}

// Choose finds the probes for some rules. Of the catalog's users that have the same
// roles, and that neither rules nor data mention, it takes one.
func Choose(rules *query.Rules, state *catalog.State) Probes {
	n := names{streams: map[string]bool{}, users: map[string]bool{}, roles: map[string]bool{}, attributes: map[string]string{}}
	for file, module := range rules.Modules() {
		if !strings.HasPrefix(file, "shipped://") {
			ast.WalkRules(module, n.addRule)
		}
	}
	mentioned := textsIn(rules.Data())
	addAll(n.users, keysOf(rules.Data(), "users"))
	addAll(n.roles, keysOf(rules.Data(), "roles"))
	addAll(n.roles, slices.Collect(maps.Keys(state.Roles)))
	kinds := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(state.Users)) {
		kind := fmt.Sprintf("%q %q", state.Users[name].Roles, state.Users[name].DefaultRoles)
		if _, isMentioned := slices.BinarySearch(mentioned, name); isMentioned || !kinds[kind] {
			n.users[name], kinds[kind] = true, true
		}
	}

	p := Probes{Named: n.streams}
	add := func(who, name string, roles ...string) {
		id := record.Identity{Name: name, Login: record.ByPassword, ClaimedRoles: roles, Attributes: n.attributes}
		p.Principals = append(p.Principals, Principal{record.NewPrincipal(id), who})
	}
	add("a user with no role", anyone)
	for _, role := range slices.Sorted(maps.Keys(n.roles)) {
		add(fmt.Sprintf("role %q", role), anyone, role)
	}
	for _, user := range slices.Sorted(maps.Keys(n.users)) {
		add(fmt.Sprintf("user %q", user), user)
	}

	known := slices.Sorted(maps.Keys(state.Streams))
	unnamed := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return n.streams[name] })
	named := slices.DeleteFunc(known, func(name string) bool { return !n.streams[name] })
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(n.streams)), func(name string) bool { return state.Streams[name] != nil })
	if p.Streams = slices.Concat(named, unnamed, unknown); len(p.Streams) == 0 {
		p.Streams = []string{"any"}
	}
	return p
}

// names are guesses: any text in a rule that looks at the stream's name may be one.
type names struct {
	streams, users, roles map[string]bool
	attributes            map[string]string
}

func (n *names) addRule(rule *ast.Rule) (stop bool) {
	texts := textsIn(rule.Body)
	ast.WalkRefs(rule.Body, func(ref ast.Ref) bool {
		switch {
		case ref.HasPrefix(streamName):
			addAll(n.streams, texts)
		case ref.HasPrefix(userName):
			addAll(n.users, texts)
		case slices.ContainsFunc(roleSets, ref.HasPrefix):
			addAll(n.roles, append(textsIn(ref[len(roleSets[0]):]), texts...))
		case ref.HasPrefix(attributes) && len(ref) > len(attributes):
			if name, ok := ref[len(attributes)].Value.(ast.String); ok {
				n.attributes[string(name)] = "1" // text, and a number too
			}
		}
		return false
	})
	ast.WalkExprs(rule.Body, func(e *ast.Expr) bool {
		if e.IsCall() && e.Operator().HasPrefix(ast.DefaultRootRef) { // staff's own function
			addAll(n.streams, textsIn(e))
			addAll(n.roles, textsIn(e))
		}
		return false
	})
	return false
}

// textsIn lists, sorted, the strings in a node that are not steps of a reference within it.
func textsIn(node any) (texts []string) {
	ast.WalkTerms(node, func(term *ast.Term) (skip bool) {
		if text, ok := term.Value.(ast.String); ok && text != "" {
			texts = append(texts, string(text))
		}
		_, skip = term.Value.(ast.Ref)
		return skip
	})
	slices.Sort(texts)
	return texts
}

func keysOf(data ast.Object, table string) (keys []string) {
	if term := data.Get(ast.StringTerm(table)); term != nil {
		if object, ok := term.Value.(ast.Object); ok {
			return textsIn(ast.NewArray(object.Keys()...))
		}
	}
	return nil
}

func addAll(set map[string]bool, names []string) {
	for _, name := range names {
		set[name] = true
	}
}
