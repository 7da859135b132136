package statefile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
)

// An Action is what brings the gateway in line with the files.
type Action string

// The actions.
const (
	Create Action = "create"
	Alter  Action = "alter"
	Remove Action = "remove"
)

// A Change is one entry in which the gateway and the files differ.
type Change struct {
	Action      Action       `json:"action"`
	Entry       string       `json:"entry"`
	Differences []Difference `json:"differences,omitempty"`
	// Risk says what the change would lose or expose. It is made only if confirmed.
	Risk string `json:"risk,omitempty"`
	// ByHand says why applying never makes this change.
	ByHand string `json:"by_hand,omitempty"`
	Done   bool   `json:"done"`

	steps []step
}

// A step is one call of the control API.
type step struct {
	phase phase
	call  func(context.Context, *api.Client) (api.Outcome, error)
}

// A phase needs only what earlier ones made.
type phase int

const (
	definingRoles phase = iota
	excludingRoles
	creatingUsers
	alteringUsers
	definingStreams
	revoking
	granting
	definingViews // after the grants with which a pattern finds its streams
	grantingOnViews
	passingOn
	droppingViews
	droppingUsers
	droppingRoles
	demotingSelf // last, since the caller may need those roles until then
)

type planner struct {
	live *Live
	Options
	changes []*Change
	// sources have keys, and owners would still own something once the files are applied.
	sources, owners map[string]bool
	streams         map[string]bool // that are not views
}

// Plan lists the differences between a gateway and the sections that the files have.
func (l *Live) Plan(files *File, options Options) ([]*Change, error) {
	have, want := l.inLevels(l.shown.LowestLevel), files.inLevels(l.shown.LowestLevel)
	want.Grants = unexpired(want.Grants, time.Now())
	after := overlay(have, want)
	// Whoever sees only a part may rightly name what it cannot discover.
	if l.shown.Complete {
		if _, err := after.Catalog(); err != nil {
			return nil, err
		}
	}
	p := planner{live: l, Options: options, changes: []*Change{}, sources: map[string]bool{}, owners: map[string]bool{}, streams: map[string]bool{}}
	for _, user := range l.shown.Users {
		p.sources[user.Name] = len(user.Keys) > 0
	}
	for _, stream := range after.Streams {
		p.owners[stream.Owner], p.streams[stream.Name] = true, true
	}
	for _, view := range after.Views {
		p.owners[view.Owner] = true
	}
	compare(have.Roles, juniorsFirst(want.Roles), roleID, p.role, p.extraRole)
	compare(have.Users, want.Users, userID, p.user, p.extraUser)
	compare(have.Streams, want.Streams, streamID, p.stream, p.extraStream)
	compare(have.Views, want.Views, viewID, p.view, p.extraView)
	compare(have.Grants, want.Grants, grantID, p.grant, p.extraGrant)
	return p.changes, nil
}

// compare visits each wanted entry with the gateway's, if it has one, and then the gateway's others.
func compare[T any](have, want []T, id func(T) string, wanted func(have *T, want T), extra func(T)) {
	if want == nil {
		return
	}
	left := map[string]*T{}
	for i := range have {
		left[id(have[i])] = &have[i]
	}
	for _, entry := range want {
		wanted(left[id(entry)], entry)
		delete(left, id(entry))
	}
	for _, entry := range have {
		if left[id(entry)] != nil {
			extra(entry)
		}
	}
}

// overlay is what the gateway would hold once the files are applied, without pruning.
func overlay(have, want *File) *File {
	return &File{
		Roles: union(have.Roles, want.Roles, roleID), Users: union(have.Users, want.Users, userID),
		Streams: union(have.Streams, want.Streams, streamID), Views: union(have.Views, want.Views, viewID),
		Grants: want.Grants,
	}
}

func union[T any](have, want []T, id func(T) string) []T {
	all := slices.Clone(want)
	compare(have, append([]T{}, want...), id, func(*T, T) {}, func(extra T) { all = append(all, extra) })
	return all
}

// inLevels returns a copy in which no label names the lowest level, as only the gateway knows it.
func (f *File) inLevels(lowest string) *File {
	short := func(label string) string {
		if level, _, _ := strings.Cut(label, ":"); level == lowest {
			return label[len(level):]
		}
		return label
	}
	c := *f
	c.Roles, c.Users, c.Streams = slices.Clone(f.Roles), slices.Clone(f.Users), slices.Clone(f.Streams)
	for i := range c.Roles {
		c.Roles[i].Clearance = short(c.Roles[i].Clearance)
	}
	for i := range c.Users {
		c.Users[i].Clearance = short(c.Users[i].Clearance)
	}
	for i, s := range c.Streams {
		if s.Label != nil {
			if c.Streams[i].Label = nil; short(*s.Label) != "" {
				c.Streams[i].Label = new(short(*s.Label))
			}
		}
	}
	return &c
}

// juniorsFirst puts each role after those that it inherits.
func juniorsFirst(roles []api.Role) []api.Role {
	waiting, ordered := map[string]api.Role{}, roles[:0:0]
	for _, role := range roles {
		waiting[role.Name] = role
	}
	var place func(name string)
	place = func(name string) {
		if role, ok := waiting[name]; ok {
			delete(waiting, name)
			for _, junior := range role.Inherits {
				place(junior)
			}
			ordered = append(ordered, role)
		}
	}
	for _, role := range roles {
		place(role.Name)
	}
	return ordered
}

func (p *planner) add(action Action, entry string, changed []Difference) *Change {
	change := &Change{Action: action, Entry: entry, Differences: changed}
	if action != Alter || len(changed) > 0 {
		p.changes = append(p.changes, change)
	}
	return change
}

// then adds a call whose answer embeds an Outcome.
func then[Answer any](change *Change, when phase, call func(context.Context, *api.Client) (Answer, error)) {
	change.steps = append(change.steps, step{when, func(ctx context.Context, c *api.Client) (api.Outcome, error) {
		answer, err := call(ctx, c)
		return carry[api.Outcome](answer), err
	}})
}

// thenAlter adds the call that makes the differences, if there are any.
func thenAlter[Request, Answer any](change *Change, when phase, name string, changed []Difference, alter func(*api.Client, context.Context, string, Request) (Answer, error)) {
	request, fixed := alteration[Request](changed)
	if len(fixed) > 0 {
		change.ByHand = unchangeable(fixed)
	} else if len(changed) > 0 {
		then(change, when, func(ctx context.Context, c *api.Client) (Answer, error) { return alter(c, ctx, name, request) })
	}
}

func unchangeable(settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return fmt.Sprintf("%q cannot be changed in place", settings[0])
}
