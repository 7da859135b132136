package control

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/model"
	"github.com/weirproxy/weir/internal/record"
)

func TestAUserOwnsAtMost100000QueriesWhateverPolicyAllows(t *testing.T) {
	r := start(t, "generous.rego", "package weir\n"+`quotas contains {"queries": 200000}`)
	c, state := &caller{Service: r.Service, who: loggedInAs("admin")}, must(r.state().Apply())
	q := &catalog.Query{Owner: record.Identity{Name: "admin"}}
	state.Queries = map[string]*catalog.Query{}
	for i := range 99_999 {
		state.Queries[fmt.Sprint("q", i)] = q
	}
	check(c.roomForQuery(state, "last"))
	state.Queries["last"] = q
	refused(t, c.roomForQuery(state, "more"), http.StatusForbidden, "you own 100000 queries")
}

func TestAUserOwnsAtMost1000Models(t *testing.T) {
	r := start(t)
	spec := model.Spec{Config: model.Config{Kind: model.Default, Season: model.Day}, Stream: "s", Value: "v", Threshold: 0.5}
	var changes []catalog.Change
	for i := range 1000 {
		changes = append(changes, catalog.Change{PutModel: &catalog.Model{
			Name: fmt.Sprint("m", i), ID: record.NewID(), Owner: "admin", Versions: []catalog.ModelVersion{{Number: 1, Spec: spec}},
		}})
	}
	must(r.commit(t.Context(), "admin", func(*catalog.State) ([]catalog.Change, error) { return changes, nil }))
	refused(t, errOf(r.admin.CreateModel(t.Context(), api.CreateModel{Name: "more"})), http.StatusForbidden, "you own 1000 models")
}

func TestAModelsBandHasItsLatest2000Points(t *testing.T) {
	var band api.Band
	check(addPoints(&band, []byte(`{"row":{"seen":1}}`+"\n"+strings.Repeat(`{"row":{"seen":2}}`+"\n", 2000))))
	equal(t, len(band.Points), 2000)
	equal(t, band.Points[0], band.Points[1999])
}

func TestAStreamMayGoToAtMost64Sites(t *testing.T) {
	var sites []string
	for i := range 65 {
		sites = append(sites, fmt.Sprint("site-", i))
	}
	check(settleSites(new(catalog.Stream), sites[:64]))
	refused(t, settleSites(new(catalog.Stream), sites), http.StatusBadRequest, "at most 64 sites")
	check(settleSites(new(catalog.Stream), []string{strings.Repeat("s", 63)}))
	refused(t, settleSites(new(catalog.Stream), []string{strings.Repeat("s", 64)}), http.StatusBadRequest, "up to 63")
}
