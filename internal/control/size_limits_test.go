package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

// asAdmin is for calling a handler with no HTTP in between.
func (r *replica) asAdmin() *caller {
	return &caller{Service: r.Service, who: loggedInAs("admin"), valid: func() error { return nil }}
}

func TestARequestIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	r, ctx := start(t), t.Context()
	r.stream("quotes", api.Settings{})
	r.user("ann")
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, c := range []struct {
		at, past int
		want     string
		try      func(n int) error
	}{
		{1024, 1025, "to 1024 bytes", func(n int) error { return errOf(r.admin.SetPassword(ctx, "ann", api.SetPassword{Password: x(n)})) }},
		{16, 17, "at most 16 words", func(n int) error {
			return errOf(r.admin.FindStreams(ctx, api.FindStreams{Words: slices.Repeat([]string{"a"}, n-1), Tags: []string{"b"}}))
		}},
		{256, 257, "256 bytes each", func(n int) error { return errOf(r.admin.FindStreams(ctx, api.FindStreams{Words: []string{x(n)}})) }},
		{366, 367, "the grace period", func(n int) error {
			return errOf(r.admin.PlanDestruction(ctx, api.DestroyKeys{Subject: []byte("a"), Grace: fmt.Sprint(n, "d")}))
		}},
		{36_500, 36_501, "100 years", func(n int) error { return errOf(endOfLife(fmt.Sprint(n, "d"), time.Now())) }},
	} {
		if err := c.try(c.at); strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("at %d: %v", c.at, err)
		}
		refused(t, c.try(c.past), http.StatusBadRequest, c.want)
	}
	refused(t, errOf(r.admin.EnrolWith(ctx, "ann", api.Enrolment{Overlap: "8784h"})), http.StatusBadRequest, "cannot enrol the key")
	refused(t, errOf(r.admin.EnrolWith(ctx, "ann", api.Enrolment{Overlap: "8784h1s"})), http.StatusBadRequest, "the overlap cannot be")
	for _, name := range []string{"a/b", "a:b"} {
		refused(t, errOf(r.admin.CreateUser(ctx, api.CreateUser{Name: name, Password: password})), http.StatusBadRequest, "cannot have a password")
	}
	for _, passphrase := range []string{strings.Repeat("é", 11), x(1025)} {
		refused(t, errOf(r.admin.ExportKeys(ctx, api.ExportKeys{Passphrase: passphrase})), http.StatusBadRequest, "at least 12 characters, and at most 1024 bytes")
	}
	mentions(t, []string{fmt.Sprint(errOf(checkChain(nil, "ann", api.Enrolment{Certificates: make([][]byte, 9)}, time.Now())))}, "the limit is 8")
	for size, want := range map[int]int{1 << 20: http.StatusBadRequest, 1<<20 + 1: http.StatusRequestEntityTooLarge} {
		status, _ := r.send("POST", "/v1/streams", x(size), nil)
		equal(t, status, want)
	}
}

func TestPatternsOfViewsAreLimited(t *testing.T) {
	r, ctx := start(t), t.Context()
	var changes []catalog.Change
	for i := range 255 {
		changes = append(changes, catalog.Change{PutViewPattern: &catalog.ViewPattern{Name: fmt.Sprint("v", i, ".*"), On: "s.*", Owner: "admin"}})
	}
	must(r.commit(ctx, "admin", func(*catalog.State) ([]catalog.Change, error) { return changes, nil }))
	must(r.admin.CreateView(ctx, api.CreateView{Name: "last.*", On: "s.*", Selection: api.Selection{Where: "a = 1"}}))
	refused(t, errOf(r.admin.CreateView(ctx, api.CreateView{Name: "more.*", On: "s.*", Selection: api.Selection{Where: "a = 1"}})), http.StatusConflict, "256 patterns")
}

func TestAttachingMoreThan500TopicsSignsNoAdvertisement(t *testing.T) {
	r, ctx := start(t), t.Context()
	var topics []string
	for i := range 501 {
		topics = append(topics, fmt.Sprint("t", i))
	}
	must(r.broker.CreateTopics(ctx, 1, 1, nil, topics...))
	attached := must(r.admin.Attach(ctx, api.Attach{Pattern: "t*"}))
	mentions(t, attached.Warnings, "no advertisements")
	equal(t, len(attached.Attached), 501)
	equal(t, r.state().Streams["t0"].Advertisement, nil)
}

func TestOneChangeRemovesAtMostAThousandPassedGrants(t *testing.T) {
	r := start(t)
	r.passMany(1005, "g")
	must(r.admin.Revoke(t.Context(), rights("use group:* user:a")))
	if left := r.state().Grants[record.User.Named("b")]; len(left) < 5 || r.config.Policy.Allow(loggedInAs("b"), record.Use, left[0].Object).Allowed {
		t.Errorf("%d grants are left, or they still give something", len(left))
	}
	equal(t, len(forOneEntry(make([]catalog.Grant, 1005))), 1000)
}

func TestLookingForPassedGrantsToRemoveEndsAfterTwoSeconds(t *testing.T) {
	r := start(t)
	r.passMany(100, "g")
	r.release()
	synctest.Test(t, func(t *testing.T) {
		slowly := func() time.Time { time.Sleep(100 * time.Millisecond); return time.Now() }
		r.config.Now = slowly
		r.config.Policy = must(policies.Load(t.Context(), policies.Config{Dir: r.bundle, Catalog: r.state, Now: slowly}))
		lapsed, _ := r.asAdmin().cascade(r.state(), []catalog.Change{{Revoke: &r.state().Grants[record.User.Named("a")][0]}})
		if len(lapsed) == 0 || len(lapsed) > 21 {
			t.Errorf("%d of 100 were found, at 10 a second", len(lapsed))
		}
	})
}

func TestObservationsPastTheirLimitsAreOnlyCounted(t *testing.T) {
	var o Observations
	note := func(user, group string) {
		o.Note(record.Event{Kind: record.WouldDeny, User: user, Right: record.Use, Object: record.Group.Named(group)})
	}
	note("a", strings.Repeat("g", 512))
	equal(t, []int{len(o.tally), o.missed}, []int{0, 1})
	for i := range 50_001 {
		note(fmt.Sprint(i), "g")
	}
	equal(t, []int{len(o.tally), o.missed}, []int{50_000, 2})
}

func TestASurveyThatIsOutOfTimeGivesBounds(t *testing.T) {
	r := start(t)
	r.rawTopic("orders", 1)
	r.produce("orders", 0, 3)
	equal(t, must(r.asAdmin().surveyStream(t.Context(), "orders", nil, time.Now().Add(surveyTime))), nil)
	equal(t, must(r.asAdmin().surveyStream(t.Context(), "orders", nil, time.Now())), []api.Loss{{Stream: "orders", Unfinished: true, Resumes: 3}})
}

func TestATailThatIsOutOfTimeSaysSoAndShowsAtMost32Headers(t *testing.T) {
	r := start(t)
	r.stream("quotes", api.Settings{})
	tailer := must(r.asAdmin().newTailer("quotes", api.AskTail{}))
	tailer.read.Until = time.Now().Add(-time.Millisecond)
	mentions(t, []string{fmt.Sprint(errOf(tailer.gather(t.Context(), 0, 0, 1)))}, "not read to its end within 5s")

	var many record.Record
	for range 33 {
		many.Headers.Add("h", bytes.Repeat([]byte("x"), 129))
	}
	equal(t, tailer.describe(0, &many).Headers, slices.Repeat([]api.Header{{Name: "h", Value: strings.Repeat("x", 128) + "…"}}, 32))
}

func TestABandKeepsItsLast2000Points(t *testing.T) {
	var band api.Band
	check(addPoints(&band, []byte(`{"row":{"value":1}}`+"\n"+strings.Repeat(`{"row":{"value":2}}`+"\n", 2000))))
	equal(t, len(band.Points), 2000)
	equal(t, band.Points[0], band.Points[1999])
}

func TestATrialThatTakesOverAMinuteIsRefused(t *testing.T) {
	r := start(t)
	r.release()
	synctest.Test(t, func(t *testing.T) {
		slowly := func() time.Time { time.Sleep(61 * time.Second); return time.Now() }
		r.config.Policy = must(policies.Load(t.Context(), policies.Config{Dir: r.bundle, Catalog: r.state, Now: slowly}))
		refused(t, errOf(r.asAdmin().tryBundle(t.Context(), api.TryBundle{Files: map[string]string{"a.rego": "package weir"}})), http.StatusBadRequest, "took over 1m0s")
	})
}

// A deadlineRecorder passes a deadline on to its request's body.
type deadlineRecorder struct {
	*httptest.ResponseRecorder
	body net.Conn
}

func (d deadlineRecorder) SetReadDeadline(at time.Time) error { return d.body.SetReadDeadline(at) }

func TestABodyThatDoesNotArriveInTenSecondsIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, _ := net.Pipe()
		start := time.Now()
		refused(t, readBody(deadlineRecorder{httptest.NewRecorder(), body}, httptest.NewRequest("POST", "/v1/roles", body)), http.StatusBadRequest, "timeout")
		equal(t, time.Since(start), 10*time.Second)
	})
}

func TestACallIsCancelledAfterTwoMinutes(t *testing.T) {
	r := start(t)
	endless := asked(func(_ *caller, req *http.Request) (api.Outcome, error) {
		<-req.Context().Done()
		return api.Outcome{}, req.Context().Err()
	})
	synctest.Test(t, func(t *testing.T) {
		req, start := httptest.NewRequest("GET", "https://weir.invalid/v1/self", nil), time.Now()
		req.SetBasicAuth("admin", password)
		if _, err := r.serve(endless, httptest.NewRecorder(), req); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 2*time.Minute {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
