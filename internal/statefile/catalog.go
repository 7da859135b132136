package statefile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// Catalog returns the catalog that applying the file to an empty installation would
// give, but for ids, times and signatures. It fails where the gateway's catalog would.
func (f *File) Catalog() (*catalog.State, error) {
	// Every name comes first, so that the order of entries does not matter.
	var names, changes []catalog.Change
	for _, r := range f.Roles {
		names = append(names, catalog.Change{PutRole: &catalog.Role{Name: r.Name}})
		changes = append(changes, catalog.Change{PutRole: new(carry[catalog.Role](r))})
	}
	for _, u := range f.Users {
		user := carry[catalog.User](u)
		user.ID = idOf(userID(u))
		names = append(names, catalog.Change{PutUser: &catalog.User{Name: u.Name, ID: user.ID, DefaultRoles: u.DefaultRoles}})
		changes = append(changes, catalog.Change{PutUser: &user})
	}
	for _, s := range f.Streams {
		changes = append(changes, catalog.Change{PutStream: streamOf(s)})
	}
	changes = append(changes, f.viewChanges()...)
	for _, g := range f.Grants {
		changes = append(changes, catalog.Change{Grant: grantOf(g)})
	}
	state, err := catalog.Empty().Apply(names...)
	if err != nil {
		return nil, err
	}
	if err := state.CheckAll(changes...); err != nil {
		return nil, fmt.Errorf("%s: %w", culprit(state, changes), err)
	}
	return state.Apply(changes...)
}

// culprit names the first change that the catalog refuses.
func culprit(state *catalog.State, changes []catalog.Change) string {
	good, bad := 0, len(changes)
	for bad-good > 1 {
		if middle := (good + bad) / 2; state.CheckAll(changes[:middle]...) == nil {
			good = middle
		} else {
			bad = middle
		}
	}
	switch c := changes[good]; {
	case c.PutRole != nil:
		return "role " + c.PutRole.Name
	case c.PutUser != nil:
		return "user " + c.PutUser.Name
	case c.PutViewPattern != nil:
		return "view " + c.PutViewPattern.Name
	case c.Grant != nil:
		return fmt.Sprintf("grant %s on %s to %s", c.Grant.Right, c.Grant.Object, c.Grant.To)
	case c.PutStream.View != nil:
		return "view " + c.PutStream.Name
	default:
		return "stream " + c.PutStream.Name
	}
}

func idOf(entry string) record.ID {
	sum := sha256.Sum256([]byte(entry))
	return record.ID(sum[:len(record.ID{})])
}

func streamOf(s api.CreateStream) *catalog.Stream {
	stream := carry[catalog.Stream](s)
	stream.ID, stream.OnInvalid = idOf(streamID(s)), cmp.Or(stream.OnInvalid, catalog.Halt)
	stream.RequireSignatures = s.Signatures == api.Required
	stream.Payload = payloadOf(s.PayloadSettings)
	stream.Mirror, _ = catalog.ParseMirror(s.MirrorOf) // nil for none
	stream.Advertisement = advertisementOf(s.Owner, s.AdvertisementSettings)
	if stream.WasProtected = stream.Protected(); !stream.WasProtected {
		stream.Unprotected = []catalog.Period{{}}
	}
	return &stream
}

func advertisementOf(owner string, settings api.AdvertisementSettings) *catalog.Advertisement {
	a := carry[catalog.Advertisement](settings)
	a.Owner = owner
	a.Expires, _ = time.Parse(time.RFC3339, settings.Lifetime) // zero for none
	return &a
}

func (f *File) viewChanges() (changes []catalog.Change) {
	listed := map[string]bool{}
	for _, s := range f.Streams {
		listed[s.Name] = true
	}
	for _, v := range f.Views {
		if !catalog.IsPattern(v.Name) {
			listed[v.Name], changes = true, append(changes, catalog.Change{PutStream: viewOf(v, "")})
		}
	}
	for _, v := range f.Views {
		if !catalog.IsPattern(v.Name) {
			continue
		}
		pattern := carry[catalog.ViewPattern](v)
		changes = append(changes, catalog.Change{PutViewPattern: &pattern})
		for _, s := range f.Streams {
			if name, covered := pattern.ViewOf(s.Name); covered && !listed[name] && strings.Contains(v.On, "*") {
				member := v
				member.Name, member.On, listed[name] = name, s.Name, true
				changes = append(changes, catalog.Change{PutStream: viewOf(member, v.Name)})
			}
		}
	}
	return changes
}

func viewOf(v api.CreateView, pattern string) *catalog.Stream {
	view := carry[catalog.View](v)
	view.Pattern, view.Base = pattern, idOf(streamID(api.CreateStream{Name: v.On}))
	stream := streamOf(api.CreateStream{Name: v.Name, Settings: api.Settings{Owner: v.Owner, Seal: string(catalog.SealNone), AdvertisementSettings: v.AdvertisementSettings}})
	stream.View = &view
	return stream
}

// grantOf needs a tidy entry, which has one right and parses.
func grantOf(g api.Rights) *catalog.Grant {
	grant := catalog.Grant{Right: record.Right(g.Rights[0]), Passed: g.PassedBy != "", By: g.PassedBy}
	grant.Object, _ = record.ParseObject(g.Object)
	grant.To, _ = record.ParseObject(g.Holder)
	grant.Passable, grant.Expires = g.Passable, g.Expires
	grant.Hours, _ = hoursOf(g)
	return &grant
}
