package control

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// dataRights are those with which a session makes the gateway use a stream's keys.
var dataRights = []record.Right{record.Read, record.Insert, record.Update, record.Delete}

func init() {
	route(map[string]handler{
		"POST /v1/users/{name}/compromise": edit((*caller).compromise),
		"POST /v1/users/{name}/reinstate":  edit((*caller).reinstate),
	})
}

// compromise shuts the user out first, in one revision. All that is slow comes after.
func (c *caller) compromise(ctx context.Context, name string, req api.Compromise) (api.Contained, error) {
	if req.Since.IsZero() || req.Since.After(c.config.Now()) {
		return api.Contained{}, invalid("the report needs a time in the past, since which the user may have been compromised")
	}
	var done api.Contained
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		if err := c.mayContain(name); err != nil {
			return nil, err
		}
		done = api.Contained{User: name, Since: req.Since, KeysRevoked: []string{}, TokensRevoked: []api.Token{}, Rotated: []string{}}
		return c.shutOut(state, &done), nil
	})
	if err != nil {
		return api.Contained{}, err
	}
	done.Revision = state.Revision
	if err := c.cleanUp(ctx, state, &done); err != nil {
		return api.Contained{}, refuse(http.StatusServiceUnavailable, "%q is suspended, and its password, keys and tokens are revoked, but %s\n"+
			"hint: run the command again; that is safe", name, oneLine(err))
	}
	return done, nil
}

func (c *caller) mayContain(name string) error {
	user := record.User.Named(name)
	if err := catalog.CheckName(user); err != nil {
		return invalid("%v", err)
	}
	if err := c.need(record.Alter, user); err != nil {
		return err
	}
	if err := c.need(record.Rotate, record.TheCluster); err != nil {
		return err
	}
	return c.need(record.Audit, record.TheCluster)
}

// shutOut returns the changes after which nothing that the user had logs in or signs.
func (c *caller) shutOut(state *catalog.State, done *api.Contained) (changes []catalog.Change) {
	user := state.Users[done.User]
	if user == nil {
		user = &catalog.User{Name: done.User, ID: record.NewID()}
		done.Warnings = append(done.Warnings, fmt.Sprintf("the catalog had no user %q. The name is now suspended, "+
			"in case a certificate, an issuer or the broker vouches for it; if it was mistyped, drop it", done.User))
	}
	for _, key := range user.Keys {
		if key.Revoked.IsZero() {
			done.KeysRevoked = append(done.KeysRevoked, key.ID())
		}
	}
	done.PasswordRemoved = len(user.Credentials) > 0
	next := *user.WithKeysRevoked(c.now())
	next.Credentials, next.Standing = nil, catalog.Standing{Compromised: c.config.Now().UTC(), Suspended: true}

	for _, t := range sortedTokens(state) {
		if t.Issuer == user.Name || t.Subject == user.Name {
			changes = append(changes, catalog.Change{DropToken: t.ID})
			done.TokensRevoked = append(done.TokensRevoked, describeToken(t))
		}
	}
	if user.Name == c.who.Name {
		done.Warnings = append(done.Warnings, `you have suspended yourself; another admin, or "weir emergency", can reinstate you`)
	}
	return append(changes, catalog.Change{PutUser: &next})
}

// cleanUp rotates what the user can reach before it reads the log, which takes longer,
// and then whatever else the log shows that it did reach.
func (c *caller) cleanUp(ctx context.Context, state *catalog.State, done *api.Contained) (err error) {
	if err := c.rotateFor(ctx, state, done, c.reach(state, done)); err != nil {
		return err
	}
	// A replica that has yet to read the revision may still be serving the user.
	if err := c.config.Lease.Await(ctx, state.Revision); err != nil {
		return fmt.Errorf("not every replica is known to act on that: %w", err)
	}
	c.config.Events(record.Event{Kind: record.Inspected, Right: record.Audit, Object: record.User.Named(done.User), Reason: "compromise", Peer: c.peer}.By(c.who))
	if err = c.config.Audit.Settle(ctx); err == nil {
		done.Activity, err = c.config.Audit.Activity(ctx, done.User, done.Since)
	}
	if err != nil {
		return fmt.Errorf("the audit log cannot be read: %w", err)
	}
	if done.Activity.Unreadable > 0 {
		done.Warnings = append(done.Warnings, `the audit log is damaged, so the report may lack something; see "weir audit verify"`)
	}
	return c.rotateFor(ctx, state, done, streamsIn(slices.Concat(done.Activity.Read, done.Activity.Written)))
}

// reach lists the streams that the user could use, with any of its roles, at any hour,
// or by a token that it was given.
func (c *caller) reach(state *catalog.State, done *api.Contained) (streams []string) {
	sessions := []*record.Principal{loggedInAs(done.User)}
	for _, role := range state.Users[done.User].Roles {
		sessions = append(sessions, loggedInAs(done.User, role))
	}
	var patterns []record.Object
	for _, holder := range state.Holders(record.User.Named(done.User)) {
		for _, g := range state.Grants[holder] {
			if slices.Contains(dataRights, g.Right) {
				patterns = append(patterns, g.Object)
			}
		}
	}
	for _, t := range done.TokensRevoked {
		for _, permit := range t.Scope {
			patterns = append(patterns, objectOf(permit))
		}
	}
	for _, name := range names(state, record.Stream) {
		o := record.Stream.Named(name)
		usable := func(p *record.Principal) bool {
			allowed := func(right record.Right) bool { return c.config.Policy.Allow(p, right, o).Allowed }
			return allowed(record.Discover) && slices.ContainsFunc(dataRights, allowed) // most streams take one question
		}
		if slices.ContainsFunc(patterns, func(pattern record.Object) bool { return covers(pattern, o) }) || slices.ContainsFunc(sessions, usable) {
			streams = append(streams, name)
		}
	}
	return streams
}

func objectOf(permit string) record.Object {
	_, text, _ := strings.Cut(permit, " ")
	o, _ := record.ParseObject(text) // describeToken wrote it
	return o
}

func streamsIn(accesses []audit.Access) (streams []string) {
	for _, access := range accesses {
		if o, err := record.ParseObject(access.Object); err == nil {
			streams = append(streams, o.Name)
		}
	}
	return streams
}

// rotateFor gives new keys to those of the streams that have keys, and have not just got new ones.
func (c *caller) rotateFor(ctx context.Context, state *catalog.State, done *api.Contained, streams []string) error {
	due := map[string]record.ID{}
	for _, name := range streams {
		if _, rotated := slices.BinarySearch(done.Rotated, name); !rotated && state.Streams[name] != nil && state.Streams[name].EverProtected() {
			due[name] = state.Streams[name].ID
		}
	}
	if len(due) == 0 {
		return nil
	}
	if err := c.config.Keys.Rotate(ctx, slices.Collect(maps.Values(due))...); err != nil {
		return fmt.Errorf("the keys that it could reach were not rotated: %w", err)
	}
	for name := range due {
		c.reportChange(record.Rotate, record.Stream.Named(name), "rotated the keys, because %s is compromised", done.User)
		done.Rotated = append(done.Rotated, name)
	}
	slices.Sort(done.Rotated)
	if _, err := c.spreadKeys(ctx); err != nil {
		return fmt.Errorf("as to the new keys, %w", err)
	}
	return nil
}

func (c *caller) reinstate(ctx context.Context, name string, _ struct{}) (api.UserDetail, error) {
	return c.editUser(ctx, name, func(state *catalog.State, user *catalog.User) error {
		if !user.Suspended {
			return conflict("%q is not suspended", name)
		}
		user.Suspended = false
		return c.mayBecome(state, record.Alter, user)
	})
}
