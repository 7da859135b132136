package queries

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record/progress"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestAResultOver4MiBGoesToTheErrorStream(t *testing.T) {
	l := newLab(t)
	in := l.stream("in", "n INT")
	q := l.create(l.analyst("ann", in), "ann.q", "SELECT s AS a, s AS b, s AS c, s AS d FROM (SELECT REPEAT('x', n) AS s FROM {in})")
	l.send(in, `{"n":1048576}`, `{"n":1048560}`)
	if s := q.awaitEvents(2); s.Errors != 1 || s.Results != 1 || s.State != progress.Running {
		t.Fatalf("the status is %+v", s)
	}
	weirtest.Says(t, string(l.committed(q.owner, q.name+".errors", 1)[0].Value), "more than 4 MiB", `"offset":0`)
}

func TestAnErrorQuotesNoRowOrValueOver64KiB(t *testing.T) {
	l := newLab(t)
	in := l.stream("in", "s STRING")
	q := l.create(l.analyst("ann", in), "ann.q", "SELECT CAST(s AS INT) AS n FROM {in}")
	sized := func(bytes int) string { return `{"s":"` + strings.Repeat("x", bytes-len(`{"s":""}`)) + `"}` }
	l.send(in, sized(64<<10), sized(64<<10+1))
	for i, r := range l.committed(q.owner, q.name+".errors", 2) {
		if got, want := decode[struct{ Row, Value any }](t, r.Value), i == 0; (got.Row != nil) != want || (got.Value != nil) != want {
			t.Errorf("error %d is %.200s", i, r.Value)
		}
	}
}

func TestAQueryPastMaxStateIsStopped(t *testing.T) {
	l := newLab(t, rig.Options{Configure: func(c *node.Config) { c.Queries.MaxState = 1 << 20 }})
	in := l.stream("in", "n INT")
	q := l.create(l.analyst("ann", in), "ann.q", "SELECT COUNT(DISTINCT REPEAT('x', n)) AS n FROM {in}")
	l.send(in, `{"n":400000}`)
	q.awaitEvents(1)
	l.send(in, `{"n":400001}`, `{"n":400002}`)
	q.awaitState(progress.Stopped, "queries.max_state")
}

func TestParallelismPastItsEnginesLimitIsRefused(t *testing.T) {
	l := newJobLab(t, "")
	ann := l.analyst("ann", l.stream("in", "n BIGINT", toCloud))
	for _, engine := range []string{"", "flink"} {
		req := api.CreateQuery{Name: l.Name("ann.q"), Text: l.sql("EXPLAIN SELECT n FROM {in}"), Engine: engine, Parallelism: 16}
		_, err := ann.Control().CreateQuery(l.Context(), req)
		l.Must(err)
		req.Parallelism++
		_, err = ann.Control().CreateQuery(l.Context(), req)
		l.refused(err, "parallelism", "from 1 to 16")
	}
}

func TestContentIsInferredFromAThousandEventsOfEightPartitions(t *testing.T) {
	l := newLab(t)
	in := l.stream("in", "", api.Settings{Partitions: 9})
	var records []*kgo.Record
	for partition := range int32(9) {
		for offset := range 1001 {
			r := &kgo.Record{Partition: partition, Value: []byte(`{"n":1}`)}
			if records = append(records, r); partition == 8 || offset == 1000 {
				r.Value = []byte(`{"unseen":1}`)
			}
		}
	}
	l.sendRecords(in, records...)
	inferred, err := l.analyst("ann", in).Control().Infer(l.Context(), in)
	if l.Must(err); inferred.Events != 8000 || strings.Contains(inferred.Content, "unseen") {
		t.Errorf("got %+v", inferred)
	}
}

func TestAWebhooksCallHasAtMost500ResultsOrAboutOneMiB(t *testing.T) {
	var (
		mu            sync.Mutex
		most, largest int
	)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var call struct{ Results []json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&call)
		mu.Lock()
		defer mu.Unlock()
		most, largest = max(most, len(call.Results)), max(largest, int(r.ContentLength))
	}))
	t.Cleanup(server.Close)
	l := newLab(t, rig.Options{Configure: func(c *node.Config) { c.Queries.WebhookHosts = []string{server.URL} }})
	in := l.stream("in", "n INT")
	q := l.create(l.analyst("ann", in), "ann.q", "SELECT REPEAT('x', n) AS s FROM {in}")
	l.send(in, slices.Concat(slices.Repeat([]string{`{"n":1}`}, 1100), slices.Repeat([]string{`{"n":100000}`}, 40))...)
	q.awaitEvents(1140)
	sink := &query{l, l.Name("ann.hook"), q.owner}
	_, err := q.owner.Control().CreateSink(l.Context(), api.CreateSink{Name: sink.name, Takes: "[s: STRING]", Webhook: server.URL})
	l.Must(err)
	sink.awaitEvents(1140)
	mu.Lock()
	defer mu.Unlock()
	if most > 500 || largest > 1<<20+101_000 {
		t.Errorf("the calls had up to %d results, and up to %d bytes", most, largest)
	}
}

func TestADeedThatIsTooLargeGoesToTheErrorStream(t *testing.T) {
	url, options := receiver(t, func(string, deed) int { return http.StatusOK })
	l := newLab(t, options)
	in := l.stream("in", "k INT, p INT")
	q := l.act(l.analyst("ann", in), "ann.call", "SELECT REPEAT('k', k) AS key, REPEAT('p', p) AS pad FROM {in}", "--webhook", url)
	pad := 256<<10 - len(`{"key":"k","pad":""}`)
	l.send(in, `{"k":1025,"p":0}`, fmt.Sprintf(`{"k":1,"p":%d}`, pad+1), `{"k":1024,"p":0}`, fmt.Sprintf(`{"k":1,"p":%d}`, pad))
	q.outcomesAre(strings.Repeat("k", 1024)+" done", "k done")
	for _, said := range rig.Values(l.committed(q.owner, q.name+".errors", 2)) {
		weirtest.Says(t, said, "at most 256 KiB, and its object 1024 bytes")
	}
}

func TestAnActionChangesTheCatalogByAHundredDeedsASecond(t *testing.T) {
	l := newLab(t)
	in := l.stream("in", "room STRING")
	ann := l.analyst("ann", in)
	target := l.create(ann, "ann.hot", "DECLARE :limit INT; SELECT :limit[room] AS n FROM {in}")
	var rooms []string
	for i := range 101 {
		rooms = append(rooms, fmt.Sprintf(`{"room":"r%d"}`, i))
	}
	l.send(in, rooms...)
	q := l.act(ann, "ann.set", "SELECT room AS key, 1 AS value FROM {in}", "--set", target.name+":limit", "--from-beginning")
	q.deeds(101)
	records := q.records()
	at := func(i int) time.Time { return decode[struct{ TS time.Time }](t, records[i].Value).TS }
	if pause := at(100).Sub(at(0)); pause < time.Second-time.Millisecond { // the times are whole milliseconds
		t.Errorf("the 101st deed came %v after the first", pause)
	}
}

func TestAModelKeepsItsLast64Versions(t *testing.T) {
	l := newLab(t)
	in, name := l.stream("in", "v DOUBLE"), l.Name("ann.m")
	c := l.analyst("ann", in).Granted("create model:" + name).Control()
	detail, err := c.CreateModel(l.Context(), api.CreateModel{Name: name, ModelSettings: api.ModelSettings{Stream: &in, Value: new("v")}})
	for i := 0; i < 64 && err == nil; i++ {
		detail, err = c.AlterModel(l.Context(), name, api.ModelSettings{Threshold: new(float64(i+1) / 100)})
	}
	if l.Must(err); len(detail.Versions) != 64 {
		t.Errorf("it has %d versions", len(detail.Versions))
	}
	_, err = c.DeployModel(l.Context(), name, api.DeployModel{Version: 1})
	l.refused(err, "the versions 2 to 65")
	_, err = c.DeployModel(l.Context(), name, api.DeployModel{Version: 2})
	l.Must(err)
}

func TestAPatternTooLargeToWriteOutStopsItsQueryAsItStarts(t *testing.T) {
	l := newLab(t)
	ann := l.analyst("ann", l.stream("in", "n INT, ts TIMESTAMP, WATERMARK FOR ts AS ts"))
	text := "SELECT * FROM {in} MATCH_RECOGNIZE (ORDER BY ts MEASURES A.n AS n PATTERN (%s))"
	q := l.create(ann, "ann.q", text, func(req *api.CreateQuery) { req.Text = fmt.Sprintf(req.Text, "(A{1000}){66}") })
	q.awaitState(progress.Stopped, "too large once its quantifiers are written out")
}
