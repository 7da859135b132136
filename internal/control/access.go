package control

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

var kinds = []record.Kind{record.Stream, record.Group, record.Transaction, record.Cluster, record.User, record.Role, record.View, record.Query, record.Model, record.Operator}

// A caller is the service as one logged-in principal may use it.
type caller struct {
	*Service
	who  *record.Principal
	peer string
	// valid fails once the caller's login has been revoked. It is nil for the Kafka front.
	valid   func() error
	expires time.Time // zero for never
	// session and header, of the answer, are set for a request over HTTP.
	session *login.Session
	header  http.Header
	// lapsed are the passed grants that went with the caller's last change.
	lapsed []catalog.Grant
}

// change asks about the login again at each try, since it may have waited behind the
// very change that revokes it. It adds the revocations that follow from the change.
func (c *caller) change(ctx context.Context, decide decision) (*catalog.State, error) {
	var swept []catalog.Grant
	for {
		var wait bool
		state, err := c.commit(ctx, c.who.Name, func(state *catalog.State) ([]catalog.Change, error) {
			if c.valid != nil {
				if err := c.valid(); err != nil {
					return nil, refuse(http.StatusUnauthorized, "%v", err)
				}
			}
			changes, err := decide(state)
			if err != nil {
				return nil, err
			}
			if c.lapsed, wait = c.cascade(state, changes); wait {
				changes = nil
			}
			for _, g := range c.lapsed {
				changes = append(changes, catalog.Change{Revoke: &g})
			}
			return changes, nil
		})
		if swept = append(swept, c.lapsed...); err != nil || !wait {
			c.lapsed = swept
			return state, err
		}
	}
}

// rehearseOrChange is change, or with dryRun all of it but the storing.
func (c *caller) rehearseOrChange(ctx context.Context, dryRun bool, decide decision) (*catalog.State, error) {
	if !dryRun {
		return c.change(ctx, decide)
	}
	state := c.state()
	_, err := decide.try(state)
	return state, err
}

// may asks policy. It is for choosing what to show, so a no is not an event.
func (c *caller) may(right record.Right, o record.Object) bool {
	return c.config.Policy.Allow(c.who, right, o).Allowed
}

func (c *caller) report(right record.Right, o record.Object, reason string) {
	c.config.Events(record.Event{Kind: record.Denied, Right: right, Object: o, Reason: reason, Peer: c.peer}.By(c.who))
}

func (c *caller) deny(right record.Right, o record.Object, reason string) error {
	c.report(right, o, reason)
	return refuse(http.StatusForbidden, "denied %s on %q: %s", right, o, reason)
}

// need demands a right on an object, whether or not it exists.
func (c *caller) need(right record.Right, o record.Object) error {
	if decision := c.config.Policy.Allow(c.who, right, o); !decision.Allowed {
		return c.deny(right, o, decision.Reason)
	}
	return nil
}

// find demands a right on an object that exists. One that the caller may not
// discover gets the answer of one that does not.
func (c *caller) find(state *catalog.State, right record.Right, o record.Object) error {
	if err := catalog.CheckName(o); err != nil {
		return invalid("%v", err)
	}
	decision := c.config.Policy.Allow(c.who, right, o)
	switch {
	case decision.Allowed && state.Has(o):
		return nil
	case !decision.Allowed && state.Has(o) && c.may(record.Discover, o):
		return c.deny(right, o, decision.Reason)
	case !decision.Allowed:
		c.report(right, o, decision.Reason)
	}
	return c.absent(state, o)
}

// findEach is find for several objects of one kind.
func (c *caller) findEach(state *catalog.State, right record.Right, kind record.Kind, names []string) error {
	for _, name := range names {
		if err := c.find(state, right, kind.Named(name)); err != nil {
			return err
		}
	}
	return nil
}

// vacant demands the right to create an object, and that there is none yet.
func (c *caller) vacant(state *catalog.State, o record.Object) error {
	if err := catalog.CheckName(o); err != nil {
		return invalid("%v", err)
	}
	if err := c.need(record.Create, o); err != nil {
		return err
	}
	if state.Has(o) {
		return conflict("the %s %q exists already", o.Kind, o.Name)
	}
	return nil
}

// absent says that there is no such object, and offers the nearest name that the
// caller may discover.
func (c *caller) absent(state *catalog.State, o record.Object) error {
	hint, best := fmt.Sprintf("\"weir %s list\" shows those that you may discover", o.Kind), 3
	for _, name := range names(state, o.Kind) {
		if gap := len(name) - len(o.Name); gap >= best || -gap >= best {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(o.Name))
		if distance < best && c.may(record.Discover, o.Kind.Named(name)) {
			hint, best = fmt.Sprintf("did you mean %q?", name), distance
		}
	}
	return refuse(http.StatusNotFound, "there is no %s %q\nhint: %s", o.Kind, o.Name, hint)
}

// needAll demands a right on all that a pattern matches. Policy reads the
// pattern's * as a character, which only a wider pattern matches, so owning what
// it matches today is not enough. Each of those is asked about too, so that no
// pattern gets around a rule that denies one of them.
func (c *caller) needAll(state *catalog.State, right record.Right, pattern record.Object) error {
	if err := c.need(right, pattern); err != nil || !catalog.IsPattern(pattern.Name) {
		return err
	}
	for _, name := range names(state, pattern.Kind) {
		if catalog.Match(pattern.Name, name) && !c.may(right, pattern.Kind.Named(name)) {
			return c.deny(right, pattern, "policy denies that on something that the pattern matches")
		}
	}
	return nil
}

// discoverable keeps the names that the caller may discover. It never returns nil.
func (c *caller) discoverable(kind record.Kind, names []string) []string {
	kept := []string{}
	for _, name := range names {
		if c.may(record.Discover, kind.Named(name)) {
			kept = append(kept, name)
		}
	}
	return kept
}

// names lists, in order, the objects of a kind that the catalog knows.
func names(state *catalog.State, kind record.Kind) []string {
	switch kind {
	case record.Stream:
		return slices.Sorted(maps.Keys(state.Streams))
	case record.View:
		return slices.DeleteFunc(names(state, record.Stream), func(name string) bool { return state.Streams[name].View == nil })
	case record.User:
		return slices.Sorted(maps.Keys(state.Users))
	case record.Role:
		return slices.Sorted(maps.Keys(state.Roles))
	case record.Query:
		return slices.Sorted(maps.Keys(state.Queries))
	case record.Model:
		return slices.Sorted(maps.Keys(state.Models))
	default:
		return nil
	}
}

func everything(kind record.Kind) record.Object {
	if kind == record.Cluster {
		return record.TheCluster
	}
	return kind.Named("*")
}

func covers(pattern, o record.Object) bool {
	return pattern.Kind == o.Kind && catalog.Match(pattern.Name, o.Name)
}
