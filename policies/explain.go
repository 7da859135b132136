package policies

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies/internal/query"
)

const (
	// Denials are asked for apart, since allow does not look at them without a right.
	askedWhy        query.Question = `answer = [data.weir.allow, data.weir.reason, data.weir.deny]`
	askedConsidered query.Question = `answer = data.oxrbac.considered`
)

// Fixed returns an engine with e's present rules, one catalog and a stopped clock.
// It reports no events, and leaves e's remembered answers alone.
func (e *Engine) Fixed(state *catalog.State, at time.Time) *Engine {
	fixed := &Engine{cfg: Config{
		Catalog: func() *catalog.State { return state }, Now: func() time.Time { return at },
		Schemas: e.cfg.Schemas, Secret: e.cfg.Secret, Events: func(record.Event) {},
	}}
	fixed.active.Store(e.active.Load())
	fixed.rules.Store(e.rules.Load())
	return fixed
}

// Basis says what e answers from.
func (e *Engine) Basis() access.Basis {
	return access.Basis{At: e.cfg.Now().UTC().Truncate(time.Second), Bundle: e.Bundle(), Revision: e.revision().catalog.Revision}
}

// An inquiry puts several questions about one right, remembering none of the answers.
type inquiry struct {
	*revision
	session query.Session
	run     *query.Run
	input   ast.Object
}

func (e *Engine) inquire(p *record.Principal, right record.Right, object record.Object) (inquiry, error) {
	r := e.revision()
	if p == nil || r.catalog == nil {
		return inquiry{}, errors.New("policy was asked without a principal or a catalog")
	}
	session, err := e.session(r, p)
	if err != nil {
		return inquiry{}, err
	}
	input, err := query.Input(p, right, r.resolve(object))
	return inquiry{r, session, &query.Run{Rules: r.rules, Catalog: r.catalog, Now: e.cfg.Now()}, input}, err
}

// Explain decides as Allow does, and says why. It shows rules and other users'
// grants, so it is not for every caller.
func (e *Engine) Explain(p *record.Principal, right record.Right, object record.Object) (access.Explanation, error) {
	q, err := e.inquire(p, right, object)
	if err != nil {
		return access.Explanation{}, err
	}
	why := access.Explanation{User: p.Name, Right: string(right), Object: object.String(), Basis: e.Basis()}
	roles, err := e.sessionRoles(p)
	if err != nil {
		return why, err
	}
	why.ActiveRoles = slices.Clone(roles.Active)
	why.InactiveRoles = slices.DeleteFunc(slices.Clone(roles.Held), func(role string) bool { return slices.Contains(roles.Active, role) })
	why.Clearance = e.clearance(roles.Clearances)
	if why.Grants, err = q.considered(); err != nil {
		return why, err
	}

	var witness query.Witness
	decision, err := e.decide(q.revision, p, q.run, q.input)
	if why.Allowed, why.Reason = decision.Allowed, decision.Reason; err != nil {
		why.Reason = "a rule failed, which denies: " + err.Error()
	}
	_, _ = q.questions.Watch(q.run, askedWhy, q.input, &witness) // up to any failure, it still saw which rules held
	if why.Allowed && q.resolve(object).Kind == record.Stream {
		if why.Sight, err = q.sight(right, e.Bundle(), &witness); err != nil {
			why.Sight, why.Reason = &access.Sight{}, "a rule about records failed, so none pass: "+err.Error()
		}
	}
	why.Rules = rulesThatCount(witness.Held, right)
	return why, nil
}

// clearance names the highest label that some clearances reach together.
func (e *Engine) clearance(labels []record.Label) string {
	var joined record.Label
	for _, label := range labels {
		next, err := e.Join(joined, label)
		if err != nil {
			return string(label) + ", which the bundle does not declare"
		}
		joined = next
	}
	return e.LabelName(joined)
}

// A stated grant is one as the rules see it.
type statedGrant struct {
	Right    record.Right
	Object   string
	To       string
	PassedBy string   `json:"passed_by"`
	Rights   []string // only those in the bundle have this
	catalog.Terms
}

func (q inquiry) considered() (grants []access.Grant, _ error) {
	type link struct {
		Grant   statedGrant
		Sources []statedGrant
	}
	var considered []struct {
		Grant    statedGrant
		Obstacle string
		Links    []link
	}
	if err := q.askInto(&considered, q.session, q.run, askedConsidered, q.input); err != nil {
		return nil, err
	}
	for _, c := range considered {
		sources := map[string][]access.Grant{}
		for _, l := range c.Links {
			passed := q.describe(l.Grant).String()
			for _, source := range l.Sources {
				sources[passed] = append(sources[passed], q.describe(source))
			}
		}
		g := q.describe(c.Grant)
		g.Obstacle, g.Chain = c.Obstacle, shortestChain(g, sources)
		grants = append(grants, g)
	}
	slices.SortFunc(grants, func(a, b access.Grant) int {
		return cmp.Or(cmp.Compare(a.Obstacle, b.Obstacle), cmp.Compare(a.String(), b.String()))
	})
	return grants, nil
}

func (q inquiry) describe(s statedGrant) access.Grant {
	g := access.Grant{Right: string(s.Right), Object: s.Object, To: s.To, Terms: s.Words(), InBundle: s.Rights != nil, Passed: s.PassedBy != "", By: s.PassedBy}
	object, _ := record.ParseObject(s.Object) // one that does not parse is not found
	holder, _ := record.ParseObject(s.To)
	sought := catalog.Grant{Right: s.Right, Object: object, To: holder, Passed: g.Passed, By: s.PassedBy}
	if i := slices.IndexFunc(q.catalog.Grants[holder], sought.Same); i >= 0 && !g.InBundle {
		g.By, g.At = q.catalog.Grants[holder][i].By, q.catalog.Grants[holder][i].At
	}
	return g
}

func shortestChain(from access.Grant, sources map[string][]access.Grant) []access.Grant {
	seen := map[string]bool{}
	for queue := [][]access.Grant{{from}}; len(queue) > 0; queue = queue[1:] {
		chain := queue[0]
		last := chain[len(chain)-1]
		if !last.Passed {
			return chain[1:]
		}
		for _, source := range sources[last.String()] {
			if !seen[source.String()] {
				seen[source.String()] = true
				queue = append(queue, append(slices.Clip(chain), source))
			}
		}
	}
	return nil
}

var effects = map[string]string{
	"data.oxrbac.rights": access.Allows, "data.weir.permit": access.Allows,
	"data.oxrbac.forbidden": access.Denies, "data.weir.deny": access.Denies,
	"data.weir.restricted": access.Filters, "data.weir.visible": access.Filters,
	"data.weir.write_restricted": access.Filters, "data.weir.writable": access.Filters,
	"data.weir.masks": access.Masks, "data.weir.row_labels": access.Labels,
}

// shippedWays word the files that add to "rights".
var shippedWays = map[string]string{
	"grants.rego": "a grant", "owners.rego": "ownership", "admin.rego": "the admin role", "permitted.rego": "being that user",
}

func rulesThatCount(held []query.Held, right record.Right) (rules []access.Rule) {
	for _, h := range held {
		name := h.Rule.Module.Package.Path.Extend(h.Rule.Head.Ref().GroundPrefix()).String()
		rule := access.Rule{File: h.Rule.Location.File, Line: h.Rule.Location.Row, Effect: effects[name]}
		switch {
		case rule.Effect == "":
			continue
		case name == "data.oxrbac.rights":
			if right != record.Discover && !h.Member.Equal(ast.StringTerm(string(right))) {
				continue
			}
			rule.Says = shippedWays[path.Base(rule.File)]
		case name == "data.weir.deny" && isShipped(rule.File):
			continue // it only repeats "forbidden"
		case rule.Effect == access.Denies:
			rule.Says = h.Member.String()
		default:
			rule.Says = strings.TrimPrefix(name, "data.weir.")
		}
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, func(a, b access.Rule) int {
		return cmp.Or(cmp.Compare(a.Effect, b.Effect), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Says, b.Says))
	})
	return slices.Compact(rules)
}

func isShipped(file string) bool { return strings.HasPrefix(file, "shipped://") }
