package control

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/self":               list((*caller).showSelf),
		"GET /v1/sessions":           list((*caller).listSessions),
		"DELETE /v1/sessions/{name}": named((*caller).endSession),
	})
}

func (c *caller) showSelf() api.Self {
	self := api.Self{User: c.who.Name, Roles: append([]string{}, c.activeRoles(c.who)...), Rights: []string{}}
	for _, right := range record.Cluster.Rights() {
		if c.may(right, record.TheCluster) {
			self.Rights = append(self.Rights, string(right))
		}
	}
	return self
}

func (c *caller) activeRoles(p *record.Principal) []string {
	roles, _ := c.config.Policy.Roles(p) // a session whose roles conflict has none
	return roles
}

func (c *caller) visibleSessions() []*login.Presence {
	c.visits.mu.Lock()
	c.visits.sweep(c.config.Logins, c.config.Now())
	c.visits.mu.Unlock()
	all := c.may(record.Audit, record.TheCluster)
	return slices.DeleteFunc(c.config.Logins.Present(), func(p *login.Presence) bool { return !all && p.Principal.Name != c.who.Name })
}

func (c *caller) listSessions() []api.Session {
	listed := []api.Session{}
	for _, p := range c.visibleSessions() {
		listed = append(listed, api.Session{
			ID: p.ID.String(), User: p.Principal.Name, Login: string(p.Principal.Login), Subject: p.Principal.Subject, Roles: c.activeRoles(p.Principal),
			Via: p.Via, Client: p.Client, Peer: p.Peer, Since: p.Since.UTC().Truncate(time.Second), Expires: p.Expires.UTC().Truncate(time.Second),
		})
	}
	return listed
}

func (c *caller) endSession(_ context.Context, id string) (api.Outcome, error) {
	visible := c.visibleSessions()
	i := slices.IndexFunc(visible, func(p *login.Presence) bool { return p.ID.String() == id })
	if i < 0 {
		return api.Outcome{}, refuse(http.StatusNotFound, "this replica has no session %.40q\nhint: \"weir session list\" shows those that you may see", id)
	}
	user := record.User.Named(visible[i].Principal.Name)
	if user.Name != c.who.Name {
		if err := c.need(record.Alter, user); err != nil {
			return api.Outcome{}, err
		}
	}
	c.reportChange(record.Alter, user, "ended its %s session from %s", visible[i].Via, visible[i].Peer)
	visible[i].End()
	return outcome(c.state()), nil
}
