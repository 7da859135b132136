package operations

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func measured(t *testing.T, lease time.Duration, options rig.Options) (r *rig.Rig, address string) {
	options.Configure = func(c *node.Config) { c.Metrics.Listen, c.Lease = "127.0.0.1:0", lease }
	r = rig.Start(t, options)
	return r, metricsOf(r.Replica)
}

func metricsOf(replica *rig.Replica) (address string) {
	return regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(replica.AwaitLog("serving metrics"))
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(weirtest.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMetricsCountWhatHappensInTheSameSeriesWhoeverDoesIt(t *testing.T) {
	r, address := measured(t, time.Minute, rig.Options{})
	scrape := func() string { return r.HTTP("GET", address+"/metrics").Body }
	series := func(page string) string {
		return strings.Join(regexp.MustCompile(`(?m)^weir_.* `).FindAllString(page, -1), "\n")
	}
	before := scrape()
	for i := range 3 {
		notes := r.Stream(fmt.Sprint("notes", i), api.Settings{})
		user := r.User(fmt.Sprint("someone", i), "read,write stream:"+notes)
		r.Produce(user.Client(), notes, "one", "two")
		user.Read(notes, 2)
	}
	rig.Run(t, r.Nobody("outsider"), 1, "restart")
	after := scrape()
	if series(before) != series(after) || strings.Contains(after, "someone") || strings.Contains(after, "notes") {
		t.Errorf("the series depend on users or streams:\n%s", after)
	}
	for _, line := range []string{
		`records_total{kind="written"} 6$`, `records_total{kind="read"} 6$`, `events_total{kind="denied"} 1$`, `events_total{kind="changed"} [1-9]\d$`,
		`request_duration_seconds_count{api="Produce"} [3-6]$`, `received_bytes_total [1-9]`, `sent_bytes_total [1-9]`, `connections [1-9]`, `lease_held 1$`, `ready 1$`, `policy_stale 0$`, `catalog_revision [1-9]`,
		`certificate_expiry_timestamp_seconds [1-9]`, `key_provider_last_success_timestamp_seconds [1-9]`,
	} {
		if !regexp.MustCompile("(?m)^weir_" + line).MatchString(after) {
			t.Errorf("%s is not in:\n%s", line, after)
		}
	}
	r.WritePolicy("package weir\nbroken {{")
	weirtest.Eventually(t, "the stale bundle to show", func() bool { return strings.Contains(scrape(), "\nweir_policy_stale 1") })

	for _, path := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/metrics.md"} {
		for _, used := range regexp.MustCompile(`\b(weir|go|process)_[a-z_]+[a-z]\b|\b(kind|state|api)="[a-zA-Z ]+"`).FindAllString(strings.ReplaceAll(read(t, path), `\"`, `"`), -1) {
			if !strings.Contains(after, used) {
				t.Errorf("%s has %s, and the replica does not", path, used)
			}
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (weir_\w+)`).FindAllStringSubmatch(after, -1) {
		if !strings.Contains(read(t, "docs/metrics.md"), "`"+served[1]+"`") {
			t.Errorf("docs/metrics.md lacks %s", served[1])
		}
	}
}

func TestAReplicaThatIsWithdrawnOrHasNoLeaseIsAliveAndNotReady(t *testing.T) {
	broker, err := embedded.Start(embedded.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, metrics := measured(t, time.Second, rig.Options{Brokers: broker.Addrs()})
	await := func(want string) {
		t.Helper()
		for _, address := range []string{metrics, r.Control} {
			weirtest.Eventually(t, "the statuses "+want, func() bool {
				return want == fmt.Sprint(r.HTTP("GET", address+"/livez").Status, r.HTTP("GET", address+"/healthz").Status, r.HTTP("GET", address+"/readyz").Status)
			})
		}
	}
	adjust := func(withdrawn bool) {
		weirtest.Eventually(t, "the adjustment", func() bool { // so short a lease may lapse
			_, err := r.Admin.Control().Adjust(r.Context(), api.Adjust{Withdrawn: &withdrawn})
			return err == nil
		})
	}
	await("200 200 200")
	adjust(true)
	await("200 200 503")
	adjust(false)
	await("200 200 200")
	broker.Close()
	await("200 503 503")
	if answer := r.HTTP("GET", r.Control+"/v1/openapi.json"); answer.Status != http.StatusOK || !strings.Contains(answer.Body, `"openapi":"3.`) {
		t.Errorf("the API's description got %d", answer.Status)
	}
}

func TestAdjustingRestartingAndShuttingDownTakeTheirRightsAndAreAudited(t *testing.T) {
	r := rig.Start(t)
	operator, watcher := r.User("operator", "adjust,restart,shutdown cluster"), r.User("watcher", "discover cluster")
	_, refusal := rig.Run(t, watcher, 1, "adjust", "--log-level", "error")
	weirtest.Says(t, refusal, "denied adjust")
	_, refusal = rig.Run(t, operator, 1, "adjust", "--log-level", "loud")
	weirtest.Says(t, refusal, "choose from debug")
	rig.Run(t, operator, 0, "adjust", "--log-level", "error", "--withdrawn")
	shown, _ := rig.Run(t, watcher, 0, "adjust", "--json")
	weirtest.Says(t, shown, `"log_level":"error","withdrawn":true`)
	if rig.Run(t, watcher, 1, "shutdown"); strings.Contains(r.Log(), `"right": "shutdown"`) {
		t.Error("a warning is logged at the level error")
	}
	_, err := kadm.NewClient(operator.Client()).ValidateAlterBrokerConfigs(r.Context(), []kadm.AlterConfig{{Name: "log.cleaner.threads", Value: new("1")}})
	r.Must(err)
	rig.Run(t, operator, 0, "restart") // a replica in the test's process runs on
	rig.Run(t, operator, 0, "shutdown")
	found, _ := rig.Run(t, r.Admin, 0, "audit", "search", "--user", "operator", "--kind", "changed", "--json")
	weirtest.Says(t, found, "log level to error", "withdrawn to true", "sent IncrementalAlterConfigs to the brokers", `"right":"restart"`, `"right":"shutdown"`)
}

func TestSessionsAreShownToTheirUsersAndToAuditorsAndCanBeEnded(t *testing.T) {
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	ann, bob, auditor := r.User("ann", "read,write stream:"+notes), r.User("bob"), r.User("auditor", "audit cluster")
	client := ann.Client(kgo.ConsumeTopics(notes))
	r.Produce(client, notes, "one")
	sessions := func(u *rig.User) []api.Session {
		all, err := u.Control().Sessions(r.Context())
		r.Must(err)
		return all
	}
	own := sessions(ann)
	if len(own) == 0 || own[0].User != "ann" || own[0].Via != "kafka" || len(sessions(bob)) > 0 || len(sessions(auditor)) == 0 {
		t.Fatalf("ann sees %v, bob %v, and the auditor %v", own, sessions(bob), sessions(auditor))
	}
	for user, want := range map[*rig.User]string{bob: "has no session", auditor: "denied alter"} {
		_, refusal := rig.Run(t, user, 1, "session", "end", own[0].ID)
		weirtest.Says(t, refusal, want)
	}
	rig.Run(t, r.Admin, 0, "session", "end", own[0].ID)
	r.AwaitLog("closed a connection", own[0].Peer, "session was ended")
	r.Produce(client, notes, "it logs in again")
	client.Close()
	weirtest.Eventually(t, "closed connections to leave the list", func() bool { return len(sessions(ann)) == 0 })
}

func TestAShellCompletesOnlyPlainNamesThatTheUserMayDiscover(t *testing.T) {
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	r.Stream("nothers", api.Settings{})
	r.User("a$(date)b")
	ann := r.User("ann", "read stream:"+notes, "discover user:*")
	t.Setenv("ANNS_PASSWORD", ann.Profile.Password.Reveal())
	ann.Profile.Password, ann.Profile.PasswordEnv = "", "ANNS_PASSWORD"
	for line, want := range map[string]string{"consume " + r.Name("no"): notes + "\n", "user show a": "admin\nann\n", "user create a": ""} {
		if offered, _ := rig.Run(t, ann, 0, append([]string{"__complete"}, strings.Fields(line)...)...); !strings.HasPrefix(offered, want+":") {
			t.Errorf("%s completes to %q", line, offered)
		}
	}
	t.Setenv("ANNS_PASSWORD", "")
	_, refusal := rig.Run(t, ann, 1, "stream", "list")
	weirtest.Says(t, refusal, `"password_env" names is empty`)
}

func TestTheConfigsInDeployLoad(t *testing.T) {
	for _, form := range []string{"standalone", "sidecar"} {
		if _, err := node.LoadConfig(filepath.Join(weirtest.Root(), "deploy", "kubernetes", form, "weir.yaml")); err != nil {
			t.Error(err)
		}
	}
}
