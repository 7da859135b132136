package policies

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// An oxrbac is the model as a textbook would have it, sharing no code with the rules
// or the catalog. It works forwards from the grants that were given outright, where
// the rules work backwards from the one that is asked about.
type oxrbac struct {
	assigned, inherits map[string][]string
	excludes           map[string]string
	owners             map[string]string
	grants             []catalog.Grant
	now                time.Time
}

func (m *oxrbac) closure(roles []string) []string {
	for i := 0; i < len(roles); i++ {
		for _, junior := range m.inherits[roles[i]] {
			if !slices.Contains(roles, junior) {
				roles = append(slices.Clip(roles), junior)
			}
		}
	}
	return roles
}

func heldBy(g catalog.Grant, user string, roles []string) bool {
	return g.To == record.User.Named(user) || g.To.Kind == record.Role && slices.Contains(roles, g.To.Name)
}

// reaches knows only patterns that end in a star.
func reaches(g catalog.Grant, name string) bool {
	prefix, wild := strings.CutSuffix(g.Object.Name, "*")
	return name == prefix && !wild || wild && strings.HasPrefix(name, prefix)
}

func (m *oxrbac) timely(g catalog.Grant) bool {
	if !g.Expires.IsZero() && !m.now.Before(g.Expires) {
		return false
	}
	if g.Hours == nil {
		return true
	}
	zone, _ := time.LoadLocation(g.Hours.Zone)
	from, _ := time.Parse("15:04", g.Hours.From)
	to, _ := time.Parse("15:04", g.Hours.To)
	local := m.now.In(zone)
	length, since := (to.Hour()-from.Hour()+24)%24, (local.Hour()-from.Hour()+24)%24
	began := time.Date(local.Year(), local.Month(), local.Day(), local.Hour()-since, 0, 0, 0, time.UTC)
	return since < length && (g.Hours.Days == nil || slices.Contains(g.Hours.Days, strings.ToLower(began.Format("Mon"))))
}

func (m *oxrbac) inForce() (force []catalog.Grant) {
	for size := -1; size != len(force); {
		size = len(force)
		for _, g := range m.grants {
			supports := func(source catalog.Grant) bool {
				return source.Passable && source.Right == g.Right && reaches(source, g.Object.Name) && heldBy(source, g.By, m.closure(m.assigned[g.By]))
			}
			if !slices.Contains(force, g) && m.timely(g) && (!g.Passed || slices.ContainsFunc(force, supports)) {
				force = append(force, g)
			}
		}
	}
	return force
}

// decide also says how the right came, so that the test can tell that it tried each way.
func (m *oxrbac) decide(user string, activate []string, right record.Right, stream string) (how string, allowed, passes bool) {
	active := m.closure(m.assigned[user])
	if activate != nil {
		active = m.closure(slices.DeleteFunc(slices.Clone(activate), func(role string) bool { return !slices.Contains(active, role) }))
	}
	if slices.ContainsFunc(active, func(role string) bool { return slices.Contains(active, m.excludes[role]) }) {
		return "conflict", false, false
	}
	how = "nothing"
	grants := m.owners[stream] == user || slices.Contains(active, "admin")
	if m.owners[stream] == user && right != record.Declassify || grants && (right == record.Grant || right == record.Discover) {
		how, allowed = "owner or admin", true
	}
	force := m.inForce()
	for _, g := range m.grants {
		if !heldBy(g, user, active) || !reaches(g, stream) {
			continue
		}
		counts := slices.Contains(force, g)
		grants = grants || counts && g.Right == record.Grant
		switch {
		case g.Right != right && right != record.Discover:
		case counts:
			how, allowed, passes = map[bool]string{true: "passed", false: "outright"}[g.Passed], true, passes || g.Passable
		case !allowed:
			how = map[bool]string{true: "lost its source", false: "untimely"}[m.timely(g)]
		}
	}
	return how, allowed, allowed && (passes || grants)
}

// A history makes the same random changes to a model and to an engine's catalog.
type history struct {
	*site
	*rand.Rand
	model oxrbac
}

var (
	modelUsers   = []string{"a", "b", "c", "d", "e"}
	modelRoles   = []string{"r", "s", "t", "u", "admin"}
	modelStreams = []string{"x.1", "x.2", "y"}
	modelObjects = []string{"x.1", "x.1", "x.*", "y", "*"}
	modelRights  = []record.Right{record.Read, record.Read, record.Read, record.Read, record.Declassify, record.Grant}
)

func oneOf[T any](h *history, choices []T) T { return choices[h.IntN(len(choices))] }

func (h *history) someRoles(oneIn int) []string {
	return slices.DeleteFunc(slices.Clone(modelRoles), func(role string) bool { return h.IntN(oneIn) > 0 || role == "admin" && h.IntN(3) > 0 })
}

func (h *history) own(stream, owner string) {
	h.model.owners[stream] = owner
	h.change(catalog.Change{PutStream: &catalog.Stream{Name: stream, Owner: owner, Seal: catalog.SealNone, OnInvalid: catalog.Halt}})
}

func (h *history) give(g catalog.Grant) {
	g.To = oneOf(h, []record.Object{record.User.Named(oneOf(h, modelUsers)), record.User.Named(oneOf(h, modelUsers)), record.Role.Named(oneOf(h, modelRoles))})
	g.Passable = g.Right != record.Grant && h.IntN(4) > 0
	switch h.IntN(8) {
	case 0:
		g.Expires = h.now.Add(time.Duration(h.IntN(40)) * time.Hour)
	case 1:
		g.Hours = oneOf(h, []*catalog.Hours{
			{From: "09:00", To: "17:00", Zone: "America/New_York"},
			{Days: []string{"sat", "mon", "wed"}, From: "18:00", To: "10:00", Zone: "Europe/Berlin"},
		})
	}
	h.model.grants = append(slices.DeleteFunc(h.model.grants, func(old catalog.Grant) bool {
		return old.Right == g.Right && old.Object == g.Object && old.To == g.To && old.By == g.By
	}), g)
	h.change(catalog.Change{Grant: &g})
}

func (h *history) step() {
	m, name, role := &h.model, oneOf(h, modelUsers), oneOf(h, modelRoles)
	switch n := h.IntN(24); {
	case n < 3 || len(m.grants) == 0:
		h.give(catalog.Grant{Right: oneOf(h, modelRights), Object: record.Stream.Named(oneOf(h, modelObjects))})
	case n < 12: // mostly by a holder, though a chain may also be broken from the start
		source := oneOf(h, m.grants)
		if source.To.Kind == record.User {
			name = source.To.Name
		}
		h.give(catalog.Grant{Right: source.Right, Object: oneOf(h, []record.Object{source.Object, record.Stream.Named("x.1")}), By: name, Passed: true})
	case n < 15:
		i := h.IntN(len(m.grants))
		h.change(catalog.Change{Revoke: new(m.grants[i])})
		m.grants = slices.Delete(m.grants, i, i+1)
	case n < 18:
		m.assigned[name] = h.someRoles(3)
		h.change(catalog.Change{PutUser: &catalog.User{Name: name, Roles: m.assigned[name]}})
	case n < 19:
		edited := &catalog.Role{Name: role, Inherits: h.someRoles(5)}
		m.inherits[role], m.excludes[role] = edited.Inherits, ""
		if h.IntN(2) == 0 {
			m.excludes[role] = oneOf(h, modelRoles)
			edited.Excludes = []string{m.excludes[role]}
		}
		h.change(catalog.Change{PutRole: edited})
	case n < 20:
		h.own(oneOf(h, modelStreams), name)
	case n < 21:
		delete(m.assigned, name)
		m.grants = slices.DeleteFunc(m.grants, func(g catalog.Grant) bool { return g.To == record.User.Named(name) || g.By == name })
		h.change(catalog.Change{DropUser: name})
	default:
		h.now = h.now.Add(time.Duration(h.IntN(20)) * time.Hour)
		m.now = h.now
	}
}

func TestTheShippedRulesAgreeWithAPlainModelOverRandomHistories(t *testing.T) {
	s, tried := withRules(t, ""), map[string]int{}
	for seed := range uint64(12) {
		s.state.Store(catalog.Empty())
		s.now = time.Date(2030, 3, 29, 12, 0, 0, 0, time.UTC) // Berlin's clocks change two days later
		h := &history{s, rand.New(rand.NewPCG(seed, 1)), oxrbac{
			assigned: map[string][]string{}, inherits: map[string][]string{}, excludes: map[string]string{}, owners: map[string]string{}, now: s.now,
		}}
		for _, stream := range modelStreams {
			h.own(stream, "founder")
		}
		for step := range 50 {
			h.step()
			for _, name := range modelUsers {
				var activate []string
				if roles := h.someRoles(2); h.IntN(3) == 0 && len(roles) > 0 {
					activate = roles
				}
				right, stream := oneOf(h, append(slices.Clip(modelRights), record.Discover)), oneOf(h, append(slices.Clip(modelStreams), "x.1", "x.1"))
				p, object := record.NewPrincipal(record.Identity{Name: name, Activate: activate}), record.Stream.Named(stream)
				how, allowed, passes := h.model.decide(name, activate, right, stream)
				tried[how]++
				if got, gotPass := s.Allow(p, right, object), s.MayPass(p, right, object); got.Allowed != allowed || gotPass.Allowed != passes {
					t.Fatalf("seed %d, step %d: %s, %s on %s: got %v and %v, want %v and %v (%s), in %+v", seed, step, p.Key(), right, stream, got, gotPass, allowed, passes, how, h.model)
				}
			}
		}
	}
	if len(tried) != 7 || slices.Min(slices.Collect(maps.Values(tried))) < 25 || len(s.events) > 0 {
		t.Errorf("the histories tried only %v, or rules failed: %v", tried, s.events)
	}
}
