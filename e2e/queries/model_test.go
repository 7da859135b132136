package queries

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const perDay = 96

// A plant is a lab with two sensors, which each follow the day around a level of their own.
type plant struct {
	*lab
	name   string
	ann    *rig.User
	levels map[string]float64
	steps  int
	random *rand.Rand
}

func newPlant(t *testing.T, options ...rig.Options) *plant {
	p := &plant{lab: newLab(t, options...), levels: map[string]float64{"boiler": 80, "cellar": 10}, random: rand.New(rand.NewPCG(4, 4))}
	p.name = p.stream("readings", "sensor STRING, ts TIMESTAMP, celsius DOUBLE IN Celsius", api.Settings{Partitions: 2})
	p.ann = p.analyst("ann", p.name).Granted("create model:" + p.Name("ann.*"))
	rig.Run(t, p.source, 0, "history", "add", p.name, "--time", "ts")
	return p
}

// pass sends some steps of readings. In the last, the cellar is off by so much.
func (p *plant) pass(steps int, off float64) {
	var records []*kgo.Record
	for end := p.steps + steps; p.steps < end; p.steps++ {
		for i, sensor := range []string{"boiler", "cellar"} {
			celsius := p.levels[sensor] + 3*math.Sin(2*math.Pi*float64(p.steps)/perDay) + math.Round(p.random.Float64()*4)/10
			if sensor == "cellar" && p.steps == end-1 {
				celsius += off
			}
			records = append(records, &kgo.Record{Partition: int32(i), Value: fmt.Appendf(nil, `{"sensor":%q,"ts":%d,"celsius":%.2f}`,
				sensor, march.Add(time.Duration(p.steps)*24*time.Hour/perDay).UnixMilli(), celsius)})
		}
	}
	p.sendRecords(p.name, records...)
}

func (p *plant) deploy(flags ...string) *query {
	q := &query{p.lab, p.Name("ann.heat"), p.ann}
	rig.Run(p.t, p.ann, 0, append([]string{"model", "create", q.name, "--on", p.name, "--value", "celsius", "--by", "sensor", "--threshold", "0.9"}, flags...)...)
	rig.Run(p.t, p.ann, 0, "model", "deploy", q.name)
	return q
}

type alert struct {
	Kind, Model, Object, Stream, Detector string
	Version, Partition, Offset, Learned   int
	Seen, Expected, Low, High             float64
	LearnedFrom                           string `json:"learned_from"`
}

func (q *query) alerts(events int) (all []alert) {
	q.t.Helper()
	q.awaitEvents(events)
	for _, r := range q.records() {
		all = append(all, decode[alert](q.t, r.Value))
	}
	return all
}

func TestAModelLearnsFromHistoryAndThenAlerts(t *testing.T) {
	p := newPlant(t, rig.Options{Process: true})
	p.pass(5*perDay, 30) // this one is in the past, and so no alert
	p.pass(9*perDay, 0)
	p.sync(p.name)
	p.expire(p.name)
	q := p.deploy()
	q.awaitEvents(2 * p.steps)
	p.Kill()
	p.Must(p.Start())

	p.pass(10, 70) // which is usual for the boiler
	alerts := q.alerts(2 * p.steps)
	if len(alerts) != 1 {
		t.Fatalf("the alerts are %+v", alerts)
	}
	a := alerts[0]
	if a.Kind != "anomaly" || a.Model != q.name || a.Version != 1 || a.Object != "cellar" || a.Stream != p.name || a.Partition != 1 || a.Offset != p.steps-1 ||
		a.Learned != p.steps-1 || a.LearnedFrom != "2026-03-01 00:00:00.000" || a.Seen < 80 || math.Abs(a.Expected-12) > 1 || a.Low > a.Expected || a.High < a.Expected || a.High > 20 {
		t.Errorf("the alert is %+v", a)
	}

	// The simulator finds the same, and the one in the past too.
	out, _ := rig.Run(t, p.ann, 0, "simulate", "--model", q.name, "--history", "--json")
	weirtest.Says(t, out, fmt.Sprintf(`"offset":%d,`, a.Offset), fmt.Sprintf(`"offset":%d,`, 5*perDay-1))

	// Relearning repeats no alert, and misses none of those that come meanwhile.
	p.pass(2*perDay, 0)
	since := march.Add(15 * 24 * time.Hour)
	p.pass(1, 50) // within what it has seen, unless that is forgotten
	q.awaitEvents(2 * p.steps)
	before := len(q.records())
	read := 2 * p.steps
	rig.Run(t, p.ann, 0, "model", "relearn", q.name, "--object", "cellar", "--since", since.Format(time.RFC3339))
	p.pass(2*perDay, -60)
	alerts = q.alerts(read + 2*p.steps)
	if last := alerts[len(alerts)-1]; len(alerts) != before+1 || last.Offset != p.steps-1 || last.LearnedFrom != "2026-03-16 00:00:00.000" {
		t.Errorf("after relearning, the alerts are %+v", alerts)
	}

	// Another version takes over at a definite place, and the first can come back.
	rig.Run(t, p.ann, 0, "model", "alter", q.name, "--kind", "seasonal", "--where", "sensor = 'cellar'")
	out, _ = rig.Run(t, p.ann, 0, "model", "show", q.name)
	weirtest.Says(t, out, "version 2", "version 1, as "+q.name)
	read += 2 * p.steps
	rig.Run(t, p.ann, 0, "model", "deploy", q.name)
	p.pass(2*perDay, 900)
	alerts = q.alerts(read + 2*p.steps)
	if last := alerts[len(alerts)-1]; len(alerts) != before+2 || last.Version != 2 {
		t.Errorf("under the second version, the alerts are %+v", alerts)
	}
	out, _ = rig.Run(t, p.ann, 0, "model", "deploy", q.name, "--version", "1")
	weirtest.Says(t, out, "version 1")
	_, complaint := rig.Run(t, p.ann, 1, "model", "drop", q.name)
	weirtest.Says(t, complaint, "is deployed")
}

func TestAModelThatNoLongerFitsSaysSoAndRelearns(t *testing.T) {
	p := newPlant(t)
	p.pass(7*perDay, 0)
	q := p.deploy("--on-drift", "relearn")
	p.levels["boiler"] = 120
	p.pass(6*perDay, 0)
	p.levels["boiler"] = 80 // which the first model took for normal
	p.pass(1, 0)
	alerts := q.alerts(2 * p.steps)
	drift := slices.IndexFunc(alerts, func(a alert) bool { return a.Kind == "drift" })
	last := alerts[len(alerts)-1]
	if drift < 0 || alerts[drift].Object != "boiler" || last.Offset != p.steps-1 || last.Learned != last.Offset-alerts[drift].Offset-1 || last.Expected < 115 {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestModelsAreOwnedAndLabelled(t *testing.T) {
	p := newPlant(t)
	name, bob, payroll := p.Name("ann.heat"), p.analyst("bob"), p.stream("payroll", "n BIGINT")
	create := []string{"model", "create", name, "--on", p.name, "--value", "celsius"}
	says := func(u *rig.User, status int, part string, args ...string) {
		t.Helper()
		out, complaint := rig.Run(t, u, status, args...)
		weirtest.Says(t, out+complaint, part)
	}
	says(bob, 1, "denied create", create...)
	says(p.ann, 1, "above your clearance", append(create, "--label", "secret")...)
	says(p.ann.Granted("read stream:"+payroll), 1, "only at the event", append(create, "--where", p.sql("celsius IN (SELECT n FROM {payroll})"))...)
	says(p.ann, 1, "its condition", append(create, "--where", "TRUE) SELECT 1 --")...)
	rig.Run(t, p.Admin, 0, "user", "alter", p.ann.Name, "--clearance", "secret")
	says(p.ann, 0, "secret", append(create, "--label", "secret", "--where", "celsius <> 451")...)

	deploy := []string{"model", "deploy", name, "--as", p.Name("bob.heat")}
	says(bob, 1, "there is no model", "model", "show", name)
	rig.Run(t, p.ann, 0, "grant", "read", "model:"+name, "--to", "user:"+bob.Name)
	if out, _ := rig.Run(t, bob, 0, "model", "show", name); strings.Contains(out, "451") {
		t.Errorf("a reader below its label is shown %s", out)
	}
	says(bob, 1, "denied execute", deploy...)
	rig.Run(t, p.ann, 0, "grant", "execute", "model:"+name, "--to", "user:"+bob.Name)
	says(bob, 1, "clearance", deploy...)
	rig.Run(t, p.Admin, 0, "user", "alter", bob.Name, "--clearance", "secret")
	says(bob, 1, "there is no stream", deploy...) // it runs with the rights of who deploys it
	says(bob.Granted("read stream:"+p.name), 0, "deploys", deploy...)
	says(bob, 0, "secret", "stream", "show", p.Name("bob.heat"))
	says(bob, 1, "denied alter", "model", "alter", name, "--season", "week")
}

func TestTheSimulatorReplaysHistoryAndStoresNothing(t *testing.T) {
	p := newPlant(t)
	p.pass(6*perDay, 40)
	p.sync(p.name)
	p.expire(p.name)
	dir, out := t.TempDir(), p.stream("out", "")
	action := p.Name("ann.shout")
	rig.Run(t, p.ann.Granted("insert stream:"+out), 0, "action", "create", action, p.sql("SELECT sensor AS key, ts FROM {readings} WHERE sensor = 'cellar' AND celsius > 40"), "--publish", out)
	rows, notes := rig.Run(t, p.ann, 0, "simulate", "--query", action, "--history", "--keep", filepath.Join(dir, "kept.json"), "--json")
	weirtest.Says(t, rows+notes, `{"key":"cellar"`, "disarmed")
	rig.Run(t, p.ann, 0, "simulate", "--check", filepath.Join(dir, "kept.json"))
	if stored, _ := rig.Run(t, p.source, 0, "consume", out, "--from-beginning", "--until-end"); stored != "" {
		t.Errorf("the action has published %s", stored)
	}

	for name, rules := range map[string]string{"old": "", "new": `restricted := true` + "\n" + `visible if input.record.value.celsius < 40`} {
		p.Must(os.Mkdir(filepath.Join(dir, name), 0o700))
		p.Must(os.WriteFile(filepath.Join(dir, name, "rules.rego"), []byte("package weir\npermit := true\n"+rules), 0o600))
	}
	_, notes = rig.Run(t, p.ann, 0, "simulate", "--policy", filepath.Join(dir, "new"), "--against", filepath.Join(dir, "old"),
		"--user", "bob", "--stream", p.name, "--history", "--since", "2026-03-06")
	weirtest.Says(t, notes, fmt.Sprintf("%d results in both, %d only in", perDay-1, perDay+1))
}

func TestRaisingAModelsLabelReachesItsDeployments(t *testing.T) {
	p := newPlant(t)
	rig.Run(t, p.Admin, 0, "user", "alter", p.ann.Name, "--clearance", "secret")
	p.pass(7*perDay, 0)
	q := p.deploy()
	rig.Run(t, p.ann, 0, "model", "alter", q.name, "--label", "secret")
	p.pass(1, 70)
	q.alerts(2 * p.steps)
	_, err := p.final(p.analyst("low", q.name), "SELECT expected FROM {ann.heat}")
	p.refused(err, "clearance")
}

func TestASimulatedReaderNeedsTheStreamsClearance(t *testing.T) {
	l := newLab(t)
	in, dir := l.stream("in", "n BIGINT"), t.TempDir()
	rig.Run(t, l.Admin, 0, "stream", "alter", in, "--label", "secret")
	file := filepath.Join(t.TempDir(), "in.jsonl")
	l.Must(errors.Join(os.WriteFile(filepath.Join(dir, "own.rego"), []byte("package weir\n"), 0o600), os.WriteFile(file, []byte(`{"n":1}`), 0o600)))
	out, _ := rig.Run(t, l.Admin, 0, "simulate", "--policy", dir, "--user", l.analyst("bob", in).Name, "--stream", in, "--live", file)
	weirtest.Says(t, out, "hidden")
}
