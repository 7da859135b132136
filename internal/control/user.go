package control

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/users":                 list((*caller).listUsers),
		"POST /v1/users":                post((*caller).createUser),
		"GET /v1/users/{name}":          named((*caller).showUser),
		"PATCH /v1/users/{name}":        edit((*caller).alterUser),
		"DELETE /v1/users/{name}":       named((*caller).dropUser),
		"PUT /v1/users/{name}/password": edit((*caller).setPassword),
	})
}

func (c *caller) listUsers() []api.User {
	state, users := c.state(), []api.User{}
	for _, name := range c.discoverable(record.User, names(state, record.User)) {
		users = append(users, c.describeUser(state.Users[name]))
	}
	return users
}

func (c *caller) showUser(_ context.Context, name string) (api.UserDetail, error) {
	state := c.state()
	if err := c.find(state, record.Discover, record.User.Named(name)); err != nil {
		return api.UserDetail{}, err
	}
	return c.userDetail(state, state.Users[name]), nil
}

func (c *caller) createUser(ctx context.Context, req api.CreateUser) (api.UserDetail, error) {
	user := &catalog.User{Name: req.Name, ID: record.NewID(), Roles: edited(nil, req.Roles, nil)}
	state, err := c.change(ctx, func(state *catalog.State) (_ []catalog.Change, err error) {
		if err := c.vacant(state, record.User.Named(req.Name)); err != nil {
			return nil, err
		}
		if err := c.findEach(state, record.Grant, record.Role, req.Roles); err != nil {
			return nil, err
		}
		// The name may have rights waiting for it, in the policy bundle.
		if err := c.mayBecome(state, record.Create, &catalog.User{Name: req.Name}); err != nil {
			return nil, err
		}
		if req.Clearance != "" {
			if user.Clearance, err = c.clear(req.Clearance); err != nil {
				return nil, err
			}
		}
		if req.Password != "" && user.Credentials == nil {
			if user.Credentials, err = credentials(req.Name, req.Password); err != nil {
				return nil, err
			}
		}
		if req.Key != nil {
			if user.Keys, err = c.withKey(nil, *req.Key); err != nil {
				return nil, err
			}
		}
		return []catalog.Change{{PutUser: user}}, nil
	})
	if err != nil {
		return api.UserDetail{}, err
	}
	return c.userDetail(state, user), nil
}

// editUser stores what edit makes of a copy of a user, if the caller may alter it.
// The copy shares its slices and maps with the original.
func (c *caller) editUser(ctx context.Context, name string, edit func(*catalog.State, *catalog.User) error) (api.UserDetail, error) {
	var next *catalog.User
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		if err := c.find(state, record.Alter, record.User.Named(name)); err != nil {
			return nil, err
		}
		next = new(*state.Users[name])
		if err := edit(state, next); err != nil {
			return nil, err
		}
		return []catalog.Change{{PutUser: next}}, nil
	})
	if err != nil {
		return api.UserDetail{}, err
	}
	return c.userDetail(state, next), nil
}

func (c *caller) alterUser(ctx context.Context, name string, req api.AlterUser) (api.UserDetail, error) {
	return c.editUser(ctx, name, func(state *catalog.State, user *catalog.User) (err error) {
		if len(req.AddRelays)+len(req.RemoveRelays)+len(req.RemoveKeys) > 0 {
			if err := c.mayBecome(state, record.Alter, user); err != nil {
				return err
			}
		}
		if user.Roles, err = c.reassign(state, name, user.Roles, req.AddRoles, req.RemoveRoles); err != nil {
			return err
		}
		if req.Clearance != nil {
			if user.Clearance, err = c.clear(*req.Clearance); err != nil {
				return err
			}
		}
		if req.DefaultRoles != nil {
			if err := c.findEach(state, record.Discover, record.Role, *req.DefaultRoles); err != nil {
				return err
			}
			user.DefaultRoles = edited(nil, *req.DefaultRoles, nil)
		}
		for _, relay := range req.RemoveRelays {
			if !slices.Contains(user.Relays, relay) {
				return conflict("%.255q is not a relay of %q", relay, name)
			}
		}
		user.Relays = edited(user.Relays, req.AddRelays, req.RemoveRelays)
		for _, fingerprint := range req.RemoveKeys {
			i := slices.IndexFunc(user.Keys, func(k catalog.SourceKey) bool { return describeKey(k).Fingerprint == fingerprint })
			if i < 0 {
				return conflict("%q has no key with the fingerprint %.80q\nhint: \"weir user show\" lists them", name, fingerprint)
			}
			user.Keys = slices.Delete(slices.Clone(user.Keys), i, i+1)
		}
		return nil
	})
}

func (c *caller) setPassword(ctx context.Context, name string, req api.SetPassword) (api.Outcome, error) {
	if c.knowsPasswordOf(c.state(), name) && !c.may(record.Alter, record.User.Named(name)) && !c.ownChanges.allow(name, c.config.Now()) {
		return api.Outcome{}, refuse(http.StatusTooManyRequests, "you have changed your password %d times lately\nhint: wait an hour, or ask an admin", ownChangesBurst)
	}
	state, err := c.change(ctx, func(state *catalog.State) (_ []catalog.Change, err error) {
		if !c.knowsPasswordOf(state, name) {
			if err := c.find(state, record.Alter, record.User.Named(name)); err != nil {
				return nil, err
			}
			if err := c.mayBecome(state, record.Alter, state.Users[name]); err != nil {
				return nil, err
			}
		}
		next := *state.Users[name]
		next.Credentials, err = credentials(name, req.Password)
		return []catalog.Change{{PutUser: &next}}, err
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome(state), nil
}

const ownChangesBurst = 10

// ownChanges rations the one change that needs no right, since the catalog keeps each for good.
type ownChanges struct{ byUser sync.Map }

func (o *ownChanges) allow(user string, now time.Time) bool {
	limiter, _ := o.byUser.LoadOrStore(user, rate.NewLimiter(rate.Every(time.Hour), ownChangesBurst))
	return limiter.(*rate.Limiter).AllowN(now, 1)
}

// knowsPasswordOf reports whether the caller has just shown the user's present
// password. A token or certificate, which expires, must not buy one that does not.
func (c *caller) knowsPasswordOf(state *catalog.State, name string) bool {
	return name == c.who.Name && c.who.Login == record.ByPassword && len(c.who.Scope) == 0 && state.Users[name] != nil
}

func (c *caller) dropUser(ctx context.Context, name string) (api.Outcome, error) {
	return c.drop(ctx, record.User.Named(name), catalog.Change{DropUser: name})
}

func (c *caller) drop(ctx context.Context, o record.Object, change catalog.Change) (api.Outcome, error) {
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		return []catalog.Change{change}, c.find(state, record.Drop, o)
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome(state, c.cascaded()...), nil
}

func credentials(user, password string) (map[string]catalog.Credential, error) {
	if strings.ContainsAny(user, "/:") {
		return nil, invalid("%q cannot have a password: in a login, / chooses roles and : ends the name\nhint: choose another name, or pass --no-password", user)
	}
	if password == "" || len(password) > maxPasswordBytes {
		return nil, invalid("a password must have from 1 to %d bytes", maxPasswordBytes)
	}
	derived, err := login.NewCredentials(record.Secret(password))
	if err != nil {
		return nil, invalid("%v", err)
	}
	return derived, nil
}

func (c *caller) describeUser(user *catalog.User) api.User {
	described := api.User{
		Name:         user.Name,
		Roles:        c.discoverable(record.Role, user.Roles),
		DefaultRoles: c.discoverable(record.Role, user.DefaultRoles),
		Relays:       c.discoverable(record.User, user.Relays),
		Clearance:    c.clearanceName(user.Clearance),
		Suspended:    user.Suspended,
		HasPassword:  len(user.Credentials) > 0,
	}
	for _, key := range user.Keys {
		described.Keys = append(described.Keys, describeKey(key))
	}
	return described
}

func (c *caller) userDetail(state *catalog.State, user *catalog.User) api.UserDetail {
	owns := slices.DeleteFunc(names(state, record.Stream), func(name string) bool { return state.Streams[name].Owner != user.Name })
	detail := api.UserDetail{
		User:    c.describeUser(user),
		Outcome: outcome(state, c.cascaded()...),
		Owns:    c.discoverable(record.Stream, owns),
		Grants:  c.visibleGrants(state, func(g catalog.Grant) bool { return g.To == record.User.Named(user.Name) }),
	}
	held := state.Reach(user.Roles...)
	isHeld := func(role string) bool { return slices.Contains(held, role) }
	if len(held) > 0 && len(user.DefaultRoles) > 0 && !slices.ContainsFunc(user.DefaultRoles, isHeld) {
		detail.Warnings = append(detail.Warnings, "the user holds none of its default roles, so a session has no role unless it chooses one; see --default-roles")
	}
	if _, err := c.config.Policy.Roles(loggedInAs(user.Name)); err != nil {
		detail.Warnings = append(detail.Warnings, "the user's default roles may not all be active together, so each login must choose; see --default-roles")
	}
	return detail
}
