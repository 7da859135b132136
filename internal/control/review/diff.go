package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/access"
	"github.com/weirproxy/weir/policies"
)

// MaxPairs bounds the users and roles, times the objects, of one comparison.
const MaxPairs = 2_000_000

// A Change is one difference that a comparison finds.
type Change = access.Change

// A Comparison is of two engines, each of which answers from its own catalog.
type Comparison struct {
	Before, After *policies.Engine
	// Who and Objects, if they are set, are patterns that narrow it.
	Who, Objects []record.Object
}

// Everything compares what each user and role may do to each object.
func (c Comparison) Everything(ctx context.Context) ([]Change, error) {
	subjects := everyone(c.Before, c.After)
	for _, holder := range c.Who {
		known := func(s subject) bool { return s.who == holder.String() }
		if !catalog.IsPattern(holder.Name) && !slices.ContainsFunc(subjects, known) {
			subjects = append(subjects, subjectOf(holder))
		}
	}
	subjects = slices.DeleteFunc(subjects, func(s subject) bool { return !chosen(c.Who, s.who) })
	objects := c.objects()
	if len(subjects)*len(objects) > MaxPairs {
		return nil, fmt.Errorf("%d users and roles on %d objects are over the limit of %d pairs\nhint: narrow it with --who or --on, or compare --traffic", len(subjects), len(objects), MaxPairs)
	}
	singly := c.heedsActiveRoles()
	changes, err := each(ctx, subjects, func(s subject) ([]Change, error) {
		own := slices.DeleteFunc(namedAfter(s.id.Name), func(o record.Object) bool { return !chosen(c.Objects, o.String()) })
		return c.compare(ctx, s, singly, inOrder(slices.Concat(objects, own)))
	})
	return append(changes, c.settings()...), err
}

func (c Comparison) heedsActiveRoles() bool {
	return c.Before.HeedsActiveRoles() || c.After.HeedsActiveRoles()
}

func chosen(patterns []record.Object, text string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p record.Object) bool { return catalog.Match(p.String(), text) })
}

// objects include patterns, each of which stands for the names that it will match.
func (c Comparison) objects() []record.Object {
	objects := append([]record.Object{record.TheCluster}, c.Objects...)
	for _, kind := range []record.Kind{record.Stream, record.View, record.Group, record.Transaction, record.User, record.Role, record.Query, record.Model, record.Operator} {
		objects = append(objects, kind.Named("*"))
	}
	for _, e := range []*policies.Engine{c.Before, c.After} {
		for name := range e.Catalog().Streams {
			objects = append(objects, record.Stream.Named(name))
		}
		for _, grants := range e.Catalog().Grants {
			for _, g := range grants {
				objects = append(objects, g.Object)
			}
		}
		_, mentioned := e.Mentioned()
		objects = append(objects, mentioned...)
	}
	return slices.DeleteFunc(inOrder(objects), func(o record.Object) bool { return !chosen(c.Objects, o.String()) })
}

// namedAfter are the objects that rules commonly give to a user by its name.
func namedAfter(user string) (objects []record.Object) {
	for _, kind := range []record.Kind{record.Stream, record.Group, record.Transaction} {
		if user != stranger {
			objects = append(objects, kind.Named(user+".*"), kind.Named(user+"-*"))
		}
	}
	return objects
}

// A side is one subject under one bundle.
type side struct {
	engine   *policies.Engine
	sessions []*record.Principal
}

func (c Comparison) compare(ctx context.Context, s subject, singly bool, objects []record.Object) ([]Change, error) {
	sides := [2]side{{engine: c.Before}, {engine: c.After}}
	for i := range sides {
		var err error
		if sides[i].sessions, err = sessionsOf(sides[i].engine, s.id, singly); err != nil {
			return nil, err
		}
	}
	changes, err := compareClearances(sides)
	for i := 0; i < len(objects) && err == nil; i++ {
		var found []Change
		if found, err = compareOn(sides, objects[i]); err == nil {
			changes, err = append(changes, found...), ctx.Err()
		}
	}
	for i := range changes {
		changes[i].Who = s.who
	}
	return changes, err
}

// A standing is what a side's sessions have on one object: the most rights of any, and the sight of each.
type standing struct {
	rights access.Rights
	sights map[record.Right][]sight
}

var rightsOnRecords = []record.Right{record.Read, record.Insert, record.Update, record.Delete}

func (s side) on(object record.Object) (standing, error) {
	most := standing{access.Rights{}, map[record.Right][]sight{}}
	for _, session := range s.sessions {
		rights, err := s.engine.Rights(session, object)
		if err != nil {
			return most, err
		}
		for right, times := range rights {
			if earlier, held := most.rights[right]; held && (earlier == nil || times == nil) {
				times = nil
			} else {
				times = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier, times))))
			}
			most.rights[right] = times
		}
		for _, right := range rightsOnRecords {
			if _, held := rights[string(right)]; held && object.Kind == record.Stream {
				seen, err := s.engine.Sight(session, right, object.Name)
				if err != nil { // nothing is sure then, so it must not pass for narrower
					seen = &access.Sight{Rows: access.Filter{{{Text: "unknown: " + err.Error()}}}}
				}
				most.sights[right] = append(most.sights[right], sight{seen, session.Activate})
			}
		}
	}
	return most, nil
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(others, item) })
}

func compareOn(sides [2]side, object record.Object) (changes []Change, _ error) {
	before, err := sides[0].on(object)
	if err != nil {
		return nil, err
	}
	after, err := sides[1].on(object)
	if err != nil {
		return nil, err
	}
	changes = compareRights(before.rights, after.rights)
	for _, right := range rightsOnRecords {
		_, had := before.rights[string(right)]
		if _, has := after.rights[string(right)]; has && had && object.Kind == record.Stream {
			changes = append(changes, compareSessions(right, before.sights[right], after.sights[right])...)
		}
	}
	for i := range changes {
		changes[i].Object = object.String()
	}
	return changes, nil
}

func compareRights(before, after access.Rights) (changes []Change) {
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, right := range slices.Sorted(maps.Keys(either)) {
		was, had := before[right]
		is, has := after[right]
		if had != has || !slices.Equal(was, is) {
			widens := has && (!had || was != nil && (is == nil || len(without(is, was)) > 0))
			changes = append(changes, Change{What: right, Before: heldWhen(had, was), After: heldWhen(has, is), Widens: widens})
		}
	}
	// Discover comes and goes with any other right.
	i := slices.IndexFunc(changes, func(c Change) bool { return c.What == string(record.Discover) })
	if i >= 0 && slices.ContainsFunc(changes, func(c Change) bool { return c.What != changes[i].What && c.Widens == changes[i].Widens }) {
		changes = slices.Delete(changes, i, i+1)
	}
	return changes
}

func heldWhen(held bool, times []string) string {
	switch {
	case !held:
		return "denied"
	case times == nil:
		return "allowed"
	}
	return "allowed " + strings.Join(times, ", or ")
}

// compareClearances goes by the labels that can be read, since a level can also move in the order.
func compareClearances(sides [2]side) ([]Change, error) {
	var declared, read [2][]string
	for i, s := range sides {
		var err error
		if declared[i], err = s.engine.Labels(); err != nil {
			return nil, err
		}
		for _, text := range declared[i] {
			if slices.ContainsFunc(s.sessions, func(p *record.Principal) bool {
				reads, _ := s.engine.ReadsAt(p, "*", record.Label(text)) // a fault reads nothing
				return reads
			}) {
				read[i] = append(read[i], text)
			}
		}
	}
	gained, lost := without(read[1], read[0]), without(read[0], read[1])
	if len(gained)+len(lost) == 0 {
		return nil, nil
	}
	return []Change{{Object: "stream:*", What: "clearance", Before: strings.Join(read[0], ", "), After: strings.Join(read[1], ", "), Widens: len(gained) > 0}}, nil
}
