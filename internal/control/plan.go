package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// A plan gathers grants to users, who need not exist yet, into one entry.
type plan struct {
	caller  *caller
	state   *catalog.State
	users   map[string]bool
	grants  map[want]bool
	skipped []api.Skipped
}

// A want is one user's need of one right.
type want struct {
	user   string
	right  record.Right
	object record.Object
}

func (c *caller) newPlan(state *catalog.State) *plan {
	return &plan{caller: c, state: state, users: map[string]bool{}, grants: map[want]bool{}}
}

func (p *plan) skip(what, why string, args ...any) {
	p.skipped = append(p.skipped, api.Skipped{What: what, Why: oneLine(fmt.Errorf(why, args...))})
}

// add plans a grant unless it is held already, or says why it cannot be made.
// The caller's right to grant on the object is not its concern.
func (p *plan) add(w want) error {
	user := record.User.Named(w.user)
	g := catalog.Grant{Right: w.right, Object: w.object, To: user}
	if err := cmp.Or(catalog.CheckName(user), catalog.CheckRight(w.right, w.object)); err != nil {
		return err
	}
	switch {
	case g.NeedsObject() && !p.state.Has(w.object):
		return fmt.Errorf("there is no %s %q yet; attach or create it, then run this again", w.object.Kind, w.object.Name)
	case p.state.Holds(g):
		return nil
	case p.state.Has(user):
	case p.caller.may(record.Create, user):
		p.users[w.user] = true
	default:
		return fmt.Errorf("the catalog has no user %q, and you may not create it", w.user)
	}
	p.grants[w] = true
	return nil
}

// finish returns the plan as changes, and as it is shown.
func (p *plan) finish() ([]catalog.Change, api.Plan) {
	var changes []catalog.Change
	shown := api.Plan{Users: []string{}, Grants: []api.Rights{}, Skipped: append([]api.Skipped{}, p.skipped...)}
	for _, name := range slices.Sorted(maps.Keys(p.users)) {
		changes = append(changes, catalog.Change{PutUser: &catalog.User{Name: name, ID: record.NewID()}})
		shown.Users = append(shown.Users, name)
	}
	for _, w := range slices.SortedFunc(maps.Keys(p.grants), compareWants) {
		g := p.caller.newGrant(w.right, w.object, record.User.Named(w.user))
		changes = append(changes, catalog.Change{Grant: &g})
		if last := len(shown.Grants) - 1; last < 0 || shown.Grants[last].Object != g.Object.String() || shown.Grants[last].Holder != g.To.String() {
			shown.Grants = append(shown.Grants, api.Rights{Object: g.Object.String(), Holder: g.To.String()})
		}
		line := &shown.Grants[len(shown.Grants)-1]
		line.Rights = append(line.Rights, string(g.Right))
	}
	slices.SortFunc(shown.Skipped, func(a, b api.Skipped) int { return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Why, b.Why)) })
	shown.Skipped = slices.Compact(shown.Skipped)
	return changes, shown
}

func compareWants(a, b want) int {
	return cmp.Or(
		cmp.Compare(a.user, b.user), cmp.Compare(a.object.Kind, b.object.Kind),
		cmp.Compare(a.object.Name, b.object.Name), cmp.Compare(a.right, b.right),
	)
}
