package control

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// maxCascade keeps a revocation within one entry of the catalog. Grants beyond it
// stay listed, and give nothing.
const maxCascade = 1000

// cascade returns the passed grants that some changes leave without a source, and
// those near them that had none before. Policy already denies by them. They are
// removed so that a later grant to the passer does not bring them back.
//
// It never fails, since nothing may hold up a revocation.
func (c *caller) cascade(before *catalog.State, changes []catalog.Change) (lapsed []catalog.Grant) {
	suspects := passedNear(before, changes)
	if len(suspects) == 0 {
		return nil
	}
	after, err := before.Apply(changes...)
	if err != nil {
		return nil
	}
	lost := map[want]bool{}
	for _, g := range suspects {
		source := want{g.By, g.Right, g.Object}
		if _, asked := lost[source]; !asked {
			lost[source] = c.unbacked(after, g) || c.unbacked(before, g)
		}
		renewed := func(c catalog.Change) bool { return c.Grant != nil && c.Grant.Same(g) }
		if lost[source] && after.Holds(g) && !slices.ContainsFunc(changes, renewed) {
			if lapsed = append(lapsed, g); len(lapsed) == maxCascade {
				break
			}
		}
	}
	return lapsed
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
			old := state.Roles[c.PutRole.Name]
			anyRole = anyRole || old != nil && !slices.Equal(old.Inherits, c.PutRole.Inherits)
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
