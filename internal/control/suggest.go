package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
)

// Observations tally what this replica let through only because it was observing.
// They are kept in memory, and bounded. The zero value is ready for use.
type Observations struct {
	mu      sync.Mutex
	tally   map[want]int
	perUser map[string]int // entries in tally
	missed  int
}

// Note counts an event if it is a WouldDeny. It is a record.Sink.
func (o *Observations) Note(e record.Event) {
	if e.Kind != record.WouldDeny {
		return
	}
	w := want{e.User, e.Right, e.Object}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.tally[w] == 0 {
		if len(o.tally) >= maxObservations || o.perUser[w.user] >= maxObservationsPerUser || len(w.user)+len(w.object.Name) > maxObservedBytes {
			o.missed++
			return
		}
		if o.tally == nil {
			o.tally, o.perUser = map[want]int{}, map[string]int{}
		}
		o.perUser[w.user]++
	}
	o.tally[w]++
}

func (o *Observations) snapshot() (wants []want, missed int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.SortedFunc(maps.Keys(o.tally), compareWants), o.missed
}

func (c *caller) suggest() api.Plan {
	state := c.state()
	_, shown := c.suggestions(state)
	shown.Revision = state.Revision
	return shown
}

func (c *caller) applySuggestions(ctx context.Context, _ struct{}) (shown api.Plan, _ error) {
	state, err := c.change(ctx, func(state *catalog.State) (changes []catalog.Change, _ error) {
		changes, shown = c.suggestions(state)
		return changes, nil
	})
	if err != nil {
		return api.Plan{}, err
	}
	shown.Revision, shown.Applied = state.Revision, true
	return shown, nil
}

// suggestions plans a grant for each observation that the caller may grant, and
// that would still be denied.
func (c *caller) suggestions(state *catalog.State) ([]catalog.Change, api.Plan) {
	wants, missed := c.config.Observed.snapshot()
	wants = slices.DeleteFunc(wants, func(w want) bool {
		them := record.NewPrincipal(record.Identity{Name: w.user})
		return !c.may(record.Grant, w.object) || c.config.Policy.Allow(them, w.right, w.object).Allowed
	})
	p := c.newPlan(state)
	for i, w := range wants {
		what := fmt.Sprintf("%s on %q for %q", w.right, w.object, w.user)
		sameAs := func(j int) bool {
			return j >= 0 && j < len(wants) && wants[j].user == w.user && wants[j].object == w.object
		}
		switch stream := state.Streams[w.object.Name]; {
		case w.right == record.Discover && (sameAs(i-1) || sameAs(i+1)):
			// Any other right includes it.
		case catalog.IsPattern(w.object.Name):
			p.skip(what, "a client chose this name, and in a grant its * would match others")
		case w.object.Kind == record.Stream && stream != nil && stream.WasProtected:
			// The stream may even be a new one under the old name.
			p.skip(what, "the stream has been protected since, so grant this by hand if it is still right")
		default:
			if err := p.add(w); err != nil {
				p.skip(what, "%v", err)
			}
		}
	}
	changes, shown := p.finish()
	if missed > 0 {
		shown.Warnings = []string{fmt.Sprintf("%s did not fit in memory; apply these, restart the replica and observe again", plural.Of(missed, "observation"))}
	}
	return changes, shown
}
