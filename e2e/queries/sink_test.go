package queries

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record/progress"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestASinkTakesEveryFittingResultThatItsOwnerMayRead(t *testing.T) {
	l := newLab(t)
	in := l.stream("in", "room STRING, value DOUBLE IN Celsius, PRIMARY KEY (@key)")
	ann, bob := l.analyst("ann", in), l.analyst("bob", in)
	sink := &query{l, l.Name("ann.sink"), ann}
	rig.Run(t, ann, 0, "sink", "create", sink.name, "--takes", "[room: String, value: Number IN Fahrenheit]")
	high := l.create(ann, "ann.high", "SELECT room, MAX(value) AS value FROM {in} GROUP BY room")
	l.create(ann, "ann.count", "SELECT room, COUNT(*) AS n FROM {in} GROUP BY room")
	bobs := l.create(bob, "bob.half", "SELECT room, value / 2 AS value IN Celsius FROM {in}")

	l.sendRecords(in, &kgo.Record{Key: []byte("1"), Value: []byte(`{"room":"hall","value":100}`)})
	bobs.awaitEvents(1)
	sink.awaitEvents(1)
	annsRow, bobsRow := fmt.Sprintf(`{"room":"hall","value":212,"stream":%q}`, high.name), fmt.Sprintf(`{"room":"hall","value":122,"stream":%q}`, bobs.name)
	l.equal(sink.table(), annsRow)
	rig.Run(t, bob, 0, "grant", "read", "stream:"+bobs.name, "--to", "user:"+ann.Name)
	sink.awaitEvents(2)
	l.equal(sink.table(), bobsRow, annsRow)
	l.sendRecords(in, &kgo.Record{Key: []byte("1")})
	sink.awaitEvents(4)
	l.equal(sink.table())

	for _, text := range []string{"SELECT * FROM {ann.sink}", "SELECT * FROM {ann.sink.errors} [error: String]"} {
		_, err := l.final(ann, text)
		l.refused(err, "is a sink's")
	}
	_, err := ann.Control().CreateSink(l.Context(), api.CreateSink{Name: l.Name("ann.raw"), Takes: "[room: String]", From: in})
	l.refused(err, "takes the results of queries")
	listed, _ := rig.Run(t, ann, 0, "sink", "list")
	weirtest.Says(t, listed, sink.name, "running")
}

type hook struct {
	*httptest.Server
	status atomic.Int32

	mu    sync.Mutex
	calls int
	ids   []string // of every try
	taken []string
}

func newHook(t *testing.T) *hook {
	h := new(hook)
	h.status.Store(http.StatusOK)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var call struct {
			Results []struct {
				ID    string
				Value json.RawMessage
			}
		}
		status := int(h.status.Load())
		if r.URL.Path != "/hook" || json.Unmarshal(body, &call) != nil {
			t.Errorf("%s got %s", r.URL.Path, body)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, result := range call.Results {
			if h.ids = append(h.ids, result.ID); status == http.StatusOK {
				h.taken = append(h.taken, string(result.Value))
			}
		}
		h.calls++
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(h.Close)
	return h
}

func TestTraceHeadersFollowAnEventIntoTheResultsThatAreMadeOfItAlone(t *testing.T) {
	const parent, state = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "acme=1"
	bodies := make(chan string, 3)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer webhook.Close()
	l := newLab(t, rig.Options{Configure: func(c *node.Config) { c.Queries.WebhookHosts = []string{webhook.URL} }, Policy: `package weir
		masks contains {"field": "who", "kind": "redact"} if input.principal.name == "ann"`})
	in := l.stream("in", "n BIGINT, who STRING", api.Settings{Signatures: api.Required})
	ann := l.analyst("ann", in)
	traces := func(req *api.CreateQuery) { req.Traces = true }
	each, sum := l.create(ann, "ann.each", "SELECT n FROM {in}", traces), l.create(ann, "ann.sum", "SELECT SUM(n) AS total FROM {in}", traces)
	unasked := l.create(ann, "ann.unasked", "SELECT n AS m FROM {in}")
	rig.Run(t, ann, 0, "sink", "create", l.Name("ann.hook"), "--takes", "[n: BIGINT]", "--webhook", webhook.URL)
	l.producer = l.source.Signing()
	event := func() *kgo.Record { return with(&kgo.Record{Value: []byte(`{"n":1,"who":"x"}`)}, "tracestate", state) }
	l.sendRecords(in, with(with(event(), "traceparent", parent), "other", "x"), with(event(), "traceparent", "not one"))

	each.awaitEvents(2)
	sum.awaitEvents(2)
	trace := func(r *kgo.Record) string { return rig.Header(r, "traceparent") + rig.Header(r, "tracestate") }
	results := each.records()
	l.equal([]string{trace(ann.Read(in, 1)[0]), trace(results[0]), rig.Header(results[0], "other"), trace(results[1]), trace(l.Stored(each.name, 1)[0])}, parent+state, parent+state, "", "", "")
	if l.OnKafka() && results[0].Attrs.TimestampType() != 1 {
		t.Error("a result is stamped by the replica's clock, and not the broker's")
	}
	unasked.awaitEvents(2)
	for _, r := range append(sum.records(), unasked.records()...) {
		l.equal([]string{trace(r)}, "")
	}
	l.next(bodies, fmt.Sprintf(`"trace":{"traceparent":%q,"tracestate":%q}`, parent, state))
}

func TestAWebhookGoesOnlyToAListedHostAndLosesNothingWhileItFails(t *testing.T) {
	listed, other := newHook(t), newHook(t)
	l := newLab(t, rig.Options{Configure: func(c *node.Config) { c.Queries.WebhookHosts = []string{listed.URL} }})
	in := l.stream("in", "n BIGINT")
	ann := l.analyst("ann", in)
	req := api.CreateSink{Name: l.Name("ann.hook"), Takes: "[n: BIGINT]"}
	for address, want := range map[string]string{other.URL + "/hook": "may not go to", listed.URL + "@" + other.Listener.Addr().String(): "no login", "file:///hook": "must look like"} {
		req.Webhook = address
		_, err := ann.Control().CreateSink(l.Context(), req)
		l.refused(err, want)
	}
	req.Webhook = listed.URL + "/hook"
	_, err := l.User("bob", "execute operator:filter", "create query:*").Control().CreateSink(l.Context(), req)
	l.refused(err, "operator:webhook")
	_, err = ann.Control().CreateSink(l.Context(), req)
	l.Must(err)

	sink, q := &query{l, req.Name, ann}, l.create(ann, "ann.q", "SELECT n FROM {in}")
	var want, values []string
	for n := range 10_000 {
		values, want = append(values, fmt.Sprintf(`{"n":%d}`, n)), append(want, fmt.Sprintf(`{"n":%d,"stream":%q}`, n, q.name))
	}
	listed.status.Store(http.StatusTemporaryRedirect)
	l.send(in, values...)
	sink.awaitState(progress.Waiting, "status 307")
	q.awaitEvents(len(values))
	listed.status.Store(http.StatusOK)
	if s := sink.awaitEvents(len(values)); s.Results != int64(len(values)) {
		t.Errorf("the status is %+v", s)
	}
	listed.mu.Lock()
	defer listed.mu.Unlock()
	l.equal(listed.taken, want...)
	if ids := slices.Compact(slices.Sorted(slices.Values(listed.ids))); len(ids) != len(want) || len(listed.ids) == len(want) || listed.calls > len(want)/100 || other.calls > 0 {
		t.Errorf("%d tries in %d calls had %d ids, and the other host had %d calls", len(listed.ids), listed.calls, len(ids), other.calls)
	}
}
