package views

import (
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestFindSearchesOnlyWhatTheUserMayDiscover(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	advertise := func(name, description, lifetime string, tags ...string) string {
		return r.Stream(name, api.Settings{AdvertisementSettings: api.AdvertisementSettings{Description: &description, Tags: tags, Lifetime: lifetime}})
	}
	eu := advertise("pub.eu", "Share prices in Zürich", "30d", "region=eu-central", "finance")
	advertise("pub.us", "Share prices in Chicago", "", "region=us", "finance")
	advertise("pub.old", "Share prices of old", "2001-01-01T00:00:00Z", "finance")
	advertise("secret", "Share prices before they are known", "", "region=eu-west", "finance")
	alice := r.User("alice", "discover stream:"+r.Name("pub.*"))
	finds := func(u *rig.User, req api.FindStreams, want ...string) {
		t.Helper()
		found, err := u.Control().FindStreams(r.Context(), req)
		r.Must(err)
		var names []string
		for _, s := range found {
			names = append(names, strings.TrimPrefix(s.Name, r.Name("")))
		}
		same(t, names, want)
	}
	finds(alice, api.FindStreams{Words: []string{"share", "PRICES"}}, "pub.eu", "pub.us")
	finds(alice, api.FindStreams{Words: []string{"ZÜRICH"}}, "pub.eu")
	finds(alice, api.FindStreams{Words: []string{"*.us"}}, "pub.us")
	finds(alice, api.FindStreams{Words: []string{"known"}})
	finds(alice, api.FindStreams{Tags: []string{"region=eu*"}}, "pub.eu")
	finds(r.Admin, api.FindStreams{Tags: []string{"region=eu*"}}, "pub.eu", "secret")
	finds(alice, api.FindStreams{Tags: []string{"finance"}, Expired: true}, "pub.eu", "pub.old", "pub.us")
	finds(alice, api.FindStreams{Tags: []string{"region"}, Owner: "admin", Format: "json"}, "pub.eu", "pub.us")
	finds(alice, api.FindStreams{Owner: "alice"})
	finds(alice, api.FindStreams{Format: "avro"})
	finds(r.Nobody("outsider"), api.FindStreams{Expired: true})

	change := api.AdvertisementSettings{Tags: []string{"region=ch"}, Untag: []string{"finance"}}
	_, err := alice.Control().AlterStream(r.Context(), eu, api.AlterStream{Settings: api.Settings{AdvertisementSettings: change}})
	refused(t, err, 403, "denied alter")
	altered, err := r.Admin.Control().AlterStream(r.Context(), eu, api.AlterStream{Settings: api.Settings{Owner: "alice", AdvertisementSettings: change}})
	r.Must(err)
	ad := altered.Advertisement
	same(t, append(ad.Tags, ad.Status, ad.Owner, ad.Description, ad.Schema), []string{"region=ch", api.Verified, "alice", "Share prices in Zürich", "json"})
	if again, err := r.Admin.Control().AlterStream(r.Context(), eu, api.AlterStream{}); err != nil || again.Revision != altered.Revision {
		t.Errorf("changing nothing made revision %d of %d (%v)", again.Revision, altered.Revision, err)
	}
	for words, bad := range map[string]api.AdvertisementSettings{
		"not a lifetime": {Lifetime: "soon"}, "cannot be a tag": {Tags: []string{"=x"}}, "limit is 2048": {Description: new(strings.Repeat("x", 3000))},
	} {
		_, err := r.Admin.Control().AlterStream(r.Context(), eu, api.AlterStream{Settings: api.Settings{AdvertisementSettings: bad}})
		refused(t, err, 400, words)
	}
}
