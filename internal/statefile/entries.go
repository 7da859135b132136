package statefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// This file says, for each kind of entry, which calls create, alter and remove one.

// begin records a change to an entry, in which a new one differs from its bare name.
func begin[T any](p *planner, id func(T) string, have *T, want, bare T) *Change {
	if have == nil {
		return p.add(Create, id(want), differences(bare, want))
	}
	return p.add(Alter, id(want), differences(*have, want))
}

func (p *planner) role(have *api.Role, want api.Role) {
	change := begin(p, roleID, have, want, api.Role{Name: want.Name})
	first := want // exclusions wait until every role exists
	if first.Excludes = nil; have == nil {
		then(change, definingRoles, func(ctx context.Context, c *api.Client) (api.RoleDetail, error) { return c.CreateRole(ctx, first) })
	} else {
		first.Excludes = have.Excludes
		thenAlter(change, definingRoles, want.Name, differences(*have, first), (*api.Client).AlterRole)
	}
	thenAlter(change, excludingRoles, want.Name, differences(first, want), (*api.Client).AlterRole)
}

func (p *planner) extraRole(role api.Role) {
	if role.Name != catalog.AdminRole {
		then(p.add(Remove, roleID(role), nil), droppingRoles, func(ctx context.Context, c *api.Client) (api.Outcome, error) { return c.DropRole(ctx, role.Name) })
	}
}

func (p *planner) user(have *User, want User) {
	change, when := begin(p, userID, have, want, User{Name: want.Name}), alteringUsers
	if have == nil {
		request := carry[api.CreateUser](want)
		then(change, creatingUsers, func(ctx context.Context, c *api.Client) (api.UserDetail, error) { return c.CreateUser(ctx, request) })
		have = new(carry[User](request))
	} else if want.Name == p.live.shown.Caller && len(without(have.Roles, want.Roles)) > 0 {
		change.Risk, when = "it takes a role from you", demotingSelf
	}
	thenAlter(change, when, want.Name, differences(*have, want), (*api.Client).AlterUser)
}

func (p *planner) extraUser(user User) {
	change := p.add(Remove, userID(user), nil)
	switch {
	case user.Name == p.live.shown.Caller:
		change.ByHand = "that is you"
	case p.sources[user.Name]:
		change.ByHand = `its source keys verify stored records; "weir user drop" gives them up`
	case p.owners[user.Name]:
		change.ByHand = "it owns a stream or a view"
	}
	then(change, droppingUsers, func(ctx context.Context, c *api.Client) (api.Outcome, error) { return c.DropUser(ctx, user.Name) })
}

func (p *planner) stream(have *api.CreateStream, want api.CreateStream) {
	if have == nil {
		change := p.add(Create, streamID(want), differences(api.CreateStream{Name: want.Name}, want))
		then(change, definingStreams, func(ctx context.Context, c *api.Client) (api.StreamDetail, error) { return c.CreateStream(ctx, want) })
		return
	}
	// Of the topic, the files rule only what they state.
	topic := p.live.shown.Topics[want.Name]
	now, config := *have, topic.Config
	want.Config = maps.Clone(want.Config)
	maps.DeleteFunc(want.Config, func(key, value string) bool { return config[key] == value })
	now.Config, now.Replication, want.Partitions = map[string]string{}, want.Replication, cmp.Or(want.Partitions, now.Partitions)
	for key := range want.Config {
		now.Config[key] = config[key]
	}
	change := p.add(Alter, streamID(want), differences(now, want))
	change.Risk = risksOf(change.Differences)
	reencoded := len(differences(now.PayloadSettings, want.PayloadSettings)) > 0
	now.PayloadSettings = want.PayloadSettings
	request, fixed := alteration[api.AlterStream](differences(now, want))
	if request.Confirmed = p.Confirmed; reencoded {
		request.PayloadSettings = wholePayload(want.PayloadSettings)
	}
	then(change, definingStreams, func(ctx context.Context, c *api.Client) (api.StreamDetail, error) {
		return c.AlterStream(ctx, want.Name, request)
	})
	if change.ByHand = unchangeable(fixed); want.Partitions < now.Partitions {
		change.ByHand = "Kafka cannot remove partitions"
	} else if (have.Seal == string(catalog.SealBatch) || topic.OldBlocks) && want.Compacted != nil && *want.Compacted {
		change.ByHand = "a stream that is or was sealed by batch cannot be compacted until it has left that mode and is empty"
	}
}

// risksOf picks out what a line lost from a file, or a slip in one, must not do unasked.
func risksOf(changed []Difference) string {
	var risks []string
	for _, d := range changed {
		config, _ := d.Files.(map[string]string)
		shortens := slices.ContainsFunc(slices.Collect(maps.Keys(config)), func(key string) bool {
			return strings.Contains(key, "retention") || key == cleanupPolicy
		})
		switch setting := fmt.Sprint(d.Setting, "=", d.Files); {
		case setting == "seal=none", setting == "signatures=optional", setting == "observe=true", setting == "seal_keys=false", setting == "subject=":
			risks = append(risks, d.Setting+" would protect less")
		case d.Setting == "label" && d.Gateway != "":
			risks = append(risks, "the label may protect less")
		case d.Setting == "compacted", shortens:
			risks = append(risks, "the broker may delete records")
		}
	}
	return strings.Join(slices.Compact(risks), "; ")
}

func (p *planner) extraStream(stream api.CreateStream) {
	p.add(Remove, streamID(stream), nil).ByHand = `its records and keys would be lost; "weir stream drop" does that`
}

func (p *planner) view(have *api.CreateView, want api.CreateView) {
	change := begin(p, viewID, have, want, api.CreateView{Name: want.Name})
	if have == nil {
		then(change, definingViews, func(ctx context.Context, c *api.Client) (api.ViewDetail, error) { return c.CreateView(ctx, want) })
	} else {
		thenAlter(change, definingViews, want.Name, change.Differences, (*api.Client).AlterView)
	}
}

func (p *planner) extraView(view api.CreateView) {
	then(p.add(Remove, viewID(view), nil), droppingViews, func(ctx context.Context, c *api.Client) (api.Outcome, error) { return c.DropView(ctx, view.Name) })
}

func (p *planner) grant(have *api.Rights, want api.Rights) {
	bare := want
	bare.Terms = api.Terms{}
	change, when := begin(p, grantID, have, want, bare), granting
	switch g := grantOf(want); {
	case g.Passed:
		when = passingOn
	case g.NeedsObject() && (g.Object.Kind == record.View || g.Object.Kind == record.Stream && !p.streams[g.Object.Name]):
		when = grantingOnViews
	}
	then(change, when, func(ctx context.Context, c *api.Client) (api.Granted, error) { return c.Grant(ctx, want) })
}

func (p *planner) extraGrant(g api.Rights) {
	g.Terms = api.Terms{}
	then(p.add(Remove, grantID(g), nil), revoking, func(ctx context.Context, c *api.Client) (api.Granted, error) {
		revoked, err := c.Revoke(ctx, g)
		if hasStatus(err, http.StatusNotFound) { // it went with the grant that it was passed from
			err = nil
		}
		return revoked, err
	})
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Status == status
}
