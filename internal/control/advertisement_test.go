package control

import (
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

func TestAdvertisementIsVerifiedWhenItIsRead(t *testing.T) {
	r := start(t)
	r.user("olga")
	for name, c := range map[string]struct {
		edit   func(stream, other *catalog.Stream)
		status string
		found  int
	}{
		"untouched": {func(_, _ *catalog.Stream) {}, api.Verified, 1},
		"edited":    {func(s, _ *catalog.Stream) { s.Advertisement.Description += "!" }, api.Forged, 0},
		"moved":     {func(s, other *catalog.Stream) { s.Advertisement = other.Advertisement }, api.Forged, 0},
		"given":     {func(s, _ *catalog.Stream) { s.Owner = "olga" }, api.Outdated, 1},
	} {
		settings := api.Settings{AdvertisementSettings: api.AdvertisementSettings{Description: new("prices")}}
		must(r.admin.CreateStream(t.Context(), api.CreateStream{Name: name, Settings: settings}))
		must(r.admin.CreateStream(t.Context(), api.CreateStream{Name: name + "-too", Settings: settings}))
		must(r.commit(t.Context(), "test", func(state *catalog.State) ([]catalog.Change, error) {
			stream := new(*state.Streams[name])
			stream.Advertisement = new(*stream.Advertisement)
			c.edit(stream, state.Streams[name+"-too"])
			return []catalog.Change{{PutStream: stream}}, nil
		}))

		shown := must(r.admin.Stream(t.Context(), name)).Advertisement
		found := must(r.admin.FindStreams(t.Context(), api.FindStreams{Words: []string{"prices", "*" + name}}))
		if shown.Status != c.status || len(found) != c.found || (shown.Description == "") != (c.status == api.Forged) {
			t.Errorf("%s: it is shown as %+v, and found %d times", name, shown, len(found))
		}
		if mended := must(r.admin.AlterStream(t.Context(), name, api.AlterStream{})).Advertisement; mended.Status != api.Verified || mended.Description != shown.Description {
			t.Errorf("%s: signed again, it is %+v", name, mended)
		}
	}
}
