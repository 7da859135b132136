package operations

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func isAboveZero(r *rig.Rig, address, series string) bool {
	return regexp.MustCompile("(?m)^" + regexp.QuoteMeta(series) + " [1-9]").MatchString(r.HTTP("GET", address+"/metrics").Body)
}

// A series that is served and never moves would leave its alert silent.
func TestEveryEventThatAnAlertWatchesIsCountedWhenItHappens(t *testing.T) {
	r, address := measured(t, time.Minute, rig.Options{})
	notes, signed := r.Stream("notes", api.Settings{}), r.Stream("signed", api.Settings{Signatures: api.Required})
	user := r.User("someone", "read,write stream:"+notes, "write stream:"+signed)
	provoke := map[string]func(){
		"forged entry": func() { r.Plant(r.InternalTopic("catalog"), kgo.StringRecord("forged")) },
		"invalid record": func() {
			r.Plant(notes, kgo.StringRecord("planted"))
			rig.Run(t, user, 1, "consume", notes, "--from-beginning", "--until-end")
		},
		"emergency": func() {
			profile := filepath.Join(t.TempDir(), "emergency.yaml")
			rig.Run(t, r.Admin, 0, "emergency", "-c", r.ConfigFile(), "--control", r.Control, "--reason", "a drill", "--write-profile", profile)
			rig.Run(t, r.Admin, 0, "user", "list", "--profile", profile)
		},
		"refused":      func() { r.Send(user.Client(), signed, 0, rig.Batch(rig.Records("unsigned"))) },
		"login failed": func() { r.HTTP("GET", r.Control+"/v1/self", "Authorization", "Bearer wrong") },
		"fault":        func() { r.WritePolicy("package weir\nbroken {{") },
	}
	for _, watched := range regexp.MustCompile(`weir_events_total\{kind="(.+?)"\}`).FindAllStringSubmatch(read(t, "deploy/monitoring/alerts.yaml"), -1) {
		series, kind := watched[0], watched[1]
		if provoke[kind] == nil || isAboveZero(r, address, series) {
			t.Fatalf("nothing here provokes %s, or it is counted already", series)
		}
		provoke[kind]()
		weirtest.Eventually(t, series, func() bool { return isAboveZero(r, address, series) })
		delete(provoke, kind)
	}
	for kind := range provoke {
		t.Errorf("no alert watches %q", kind)
	}
}

func TestAStoppedQueryAndAStoppedHistoryShowInTheMetrics(t *testing.T) {
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Queries.MaxState = 1 << 20 }})
	notes := r.Stream("notes", api.Settings{Content: new("text STRING")})
	user := r.User("someone", "read,write stream:"+notes, "execute operator:*", "create query:*")
	rig.Run(t, r.Admin, 0, "history", "add", notes, "--span", "1s")
	rig.Run(t, user, 0, "query", "create", r.Name("texts"), "SELECT DISTINCT text FROM `"+notes+"`")
	for _, letter := range []string{"a", "b", "c"} {
		r.Produce(user.Client(), notes, `{"text":"`+strings.Repeat(letter, 500<<10)+`"}`)
	}
	weirtest.Eventually(t, "the query to be stopped", func() bool {
		q, err := user.Control().Query(r.Context(), r.Name("texts"))
		return err == nil && q.Status.State == "stopped"
	})

	// A replica counts the queries as it starts.
	address := metricsOf(r.AddReplica(func(c *node.Config) { c.Metrics.Listen, c.History.MinFree = "127.0.0.1:0", 1<<40 }))
	for _, series := range []string{`weir_queries{state="stopped"}`, "weir_history_stopped"} {
		weirtest.Eventually(t, series, func() bool { return isAboveZero(r, address, series) })
	}
}
