package control

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// These keep a revocation quick, and within one entry of the catalog, whatever its
// target has passed on. Grants beyond them stay listed, and give nothing.
const (
	maxCascade      = 1000
	maxCascadeBytes = 256 << 10
	maxCascadeTime  = 2 * time.Second
)

// cascade returns the passed grants that some changes leave without a source, and
// those near them that had none before. Policy already denies by them. They are
// removed so that a later grant to the passer does not bring them back.
//
// If the changes would bring back more than one entry can remove, they must wait
// until these have gone. It never fails, since nothing may hold up a revocation.
func (c *caller) cascade(before *catalog.State, changes []catalog.Change) (lapsed []catalog.Grant, wait bool) {
	suspects := passedNear(before, changes)
	if len(suspects) == 0 {
		return nil, false
	}
	after, err := before.Apply(changes...)
	if err != nil {
		return nil, false
	}
	mayRevive := slices.ContainsFunc(changes, func(c catalog.Change) bool { return addsSource(before, c) })
	deadline := time.Now().Add(maxCascadeTime)
	type fate struct{ ends, revives bool }
	fates := map[want]fate{}
	var ending, reviving []catalog.Grant
	for _, g := range suspects {
		if !mayRevive && (len(ending) == maxCascade || time.Now().After(deadline)) || len(reviving) > maxCascade {
			break
		}
		source := want{g.By, g.Right, g.Object}
		f, asked := fates[source]
		if !asked {
			f.ends = c.unbacked(after, g)
			f.revives = mayRevive && !f.ends && c.unbacked(before, g)
			fates[source] = f
		}
		renewed := func(c catalog.Change) bool { return c.Grant != nil && c.Grant.Same(g) }
		switch {
		case f == fate{} || !after.Holds(g) || slices.ContainsFunc(changes, renewed):
		case f.ends:
			ending = append(ending, g)
		default:
			reviving = append(reviving, g)
		}
	}
	lapsed = forOneEntry(slices.Concat(reviving, ending))
	return lapsed, len(lapsed) < len(reviving)
}

// addsSource reports whether a change may give someone a grant to pass on.
func addsSource(before *catalog.State, c catalog.Change) bool {
	adds := func(next, old []string) bool { return len(edited(next, nil, old)) > 0 }
	switch {
	case c.PutUser != nil:
		old := before.Users[c.PutUser.Name]
		return old == nil || adds(c.PutUser.Roles, old.Roles)
	case c.PutRole != nil:
		old := before.Roles[c.PutRole.Name]
		return old == nil || adds(c.PutRole.Inherits, old.Inherits)
	}
	return c.Grant != nil && c.Grant.Passable
}

func forOneEntry(grants []catalog.Grant) []catalog.Grant {
	size := 0
	for i, g := range grants {
		stored, _ := json.Marshal(g) // it is stored already
		if size += len(stored); i == maxCascade || size > maxCascadeBytes {
			return grants[:i]
		}
	}
	return grants
}

func (c *caller) unbacked(state *catalog.State, g catalog.Grant) bool {
	backed, err := c.config.Policy.Backed(state, g)
	return err == nil && !backed
}

// passedNear lists, in order, the passed grants whose chains the changes may touch.
func passedNear(state *catalog.State, changes []catalog.Change) (near []catalog.Grant) {
	var touched []catalog.Grant
	users, anyRole := map[string]bool{}, false
	for _, c := range changes {
		switch {
		case c.Grant != nil && (c.Grant.Passable || state.Holds(*c.Grant)):
			touched = append(touched, *c.Grant)
		case c.Revoke != nil:
			touched = append(touched, *c.Revoke)
		case c.DropUser != "":
			users[c.DropUser] = true
		case c.PutUser != nil:
			if old := state.Users[c.PutUser.Name]; old == nil || !slices.Equal(old.Roles, c.PutUser.Roles) {
				users[c.PutUser.Name] = true
			}
		case c.PutRole != nil:
			old := cmp.Or(state.Roles[c.PutRole.Name], new(catalog.Role)) // the bundle may give out a new role already
			anyRole = anyRole || !slices.Equal(old.Inherits, c.PutRole.Inherits)
		case c.DropRole != "":
			anyRole = true
		}
	}
	if len(touched)+len(users) == 0 && !anyRole {
		return nil
	}
	var passed []catalog.Grant
	for grants := range maps.Values(state.Grants) {
		for i := range grants {
			if g := &grants[i]; g.Passed {
				if passed = append(passed, *g); users[g.By] {
					touched = append(touched, *g)
				}
			}
		}
	}
	// A right is passed on only for what its source covers, so this finds the whole tree.
	near = slices.DeleteFunc(passed, func(g catalog.Grant) bool {
		return !anyRole && !slices.ContainsFunc(touched, func(t catalog.Grant) bool {
			return t.Right == g.Right && catalog.Match(t.Object.Name, g.Object.Name)
		})
	})
	slices.SortFunc(near, func(a, b catalog.Grant) int { return cmp.Compare(a.String(), b.String()) })
	return near
}

// cascaded words what the caller's last change also revoked. It may name only what
// the caller could have listed, or passed on itself.
func (c *caller) cascaded() []string {
	var shown []string
	for _, g := range c.lapsed {
		if c.mayList(g) {
			shown = append(shown, g.String())
		}
	}
	if len(c.lapsed) == 0 {
		return nil
	}
	return []string{"also revoked, since its passer may no longer pass it on: " + enumerate(shown, len(c.lapsed)-len(shown))}
}

// mayList reports whether a grant is the caller's to change.
func (c *caller) mayList(g catalog.Grant) bool {
	return c.passed(g) || c.may(record.Grant, g.Object) || c.may(record.Revoke, g.Object)
}

func (c *caller) passed(g catalog.Grant) bool {
	return g.Passed && g.By == c.who.Name && len(c.who.Scope) == 0
}
