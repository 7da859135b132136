package control

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
)

// A browser asks a replica's handler directly, so that a test can move the replica's clock between requests.
type browser struct {
	handler       http.Handler
	cookie, proof string
}

func (b *browser) ask(route string, edits ...func(*http.Request)) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	r, answer := httptest.NewRequest(method, "https://weir.example"+path, strings.NewReader("{}")), httptest.NewRecorder()
	r.Header = http.Header{"Cookie": {b.cookie}, proofHeader: {b.proof}, "Content-Type": {"application/json"}, "Sec-Fetch-Site": {"same-origin"}}
	for _, edit := range edits {
		edit(r)
	}
	b.handler.ServeHTTP(answer, r)
	return answer
}

func (r *replica) visit(user string) *browser {
	b := &browser{handler: r.Handler()}
	answer := b.ask("POST /v1/visits", func(r *http.Request) { r.SetBasicAuth(user, password) })
	var visit api.Visit
	check(json.Unmarshal(answer.Body.Bytes(), &visit))
	b.cookie, _, _ = strings.Cut(answer.Header().Get("Set-Cookie"), ";")
	b.proof = visit.Proof
	return b
}

func (b *browser) gets(t *testing.T, route string, status int, edits ...func(*http.Request)) {
	t.Helper()
	if answer := b.ask(route, edits...); answer.Code != status {
		t.Errorf("%s got %d, and not %d: %s", route, answer.Code, status, answer.Body)
	}
}

func TestAVisitTakesBothOfItsSecretsAndChangesNothing(t *testing.T) {
	r := start(t)
	b, other := r.visit("admin"), r.visit("admin")
	b.gets(t, "GET /v1/streams", http.StatusOK)
	for _, wrong := range []browser{{b.handler, b.cookie, ""}, {b.handler, "", b.proof}, {b.handler, b.cookie, other.proof}} {
		wrong.gets(t, "GET /v1/streams", http.StatusUnauthorized)
	}
	for _, route := range []string{"POST /v1/grant", "POST /v1/tokens", "PUT /v1/users/admin/password", "POST /v1/keys/export", "POST /v1/shutdown", "POST /v1/visits"} {
		b.gets(t, route, http.StatusForbidden)
	}
	b.gets(t, "POST /v1/explain", http.StatusForbidden, func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") })
}

func TestAVisitEndsWhenItIsIdleOrOldOrItsPasswordChanges(t *testing.T) {
	r := start(t)
	now := time.Now()
	r.config.Now = func() time.Time { return now }
	idle, busy := r.visit("admin"), r.visit("admin")
	for range visitLasts/(visitIdle/2) - 1 {
		now = now.Add(visitIdle / 2)
		busy.gets(t, "GET /v1/self", http.StatusOK)
	}
	idle.gets(t, "GET /v1/self", http.StatusUnauthorized)
	now = now.Add(visitIdle / 2)
	busy.gets(t, "GET /v1/self", http.StatusUnauthorized)

	ann := r.user("ann")
	b := r.visit("ann")
	b.gets(t, "GET /v1/self", http.StatusOK)
	must(ann.SetPassword(t.Context(), "ann", api.SetPassword{Password: "another long password"}))
	b.gets(t, "GET /v1/self", http.StatusUnauthorized)
}

func TestVisitsAreLimitedForEachUserAndInAll(t *testing.T) {
	r := start(t)
	r.user("ann")
	first, second := r.visit("admin"), r.visit("admin")
	for range maxVisitsPerUser - 1 {
		r.visit("admin")
	}
	first.gets(t, "GET /v1/self", http.StatusUnauthorized)
	second.gets(t, "GET /v1/self", http.StatusOK)
	if sessions := must(r.admin.Sessions(t.Context())); len(sessions) != maxVisitsPerUser {
		t.Errorf("there are %d sessions", len(sessions))
	}
	_, value, _ := strings.Cut(second.cookie, "=")
	for i := 0; len(r.visits.open) < maxVisits; i++ {
		r.visits.open[keyOf("filler", fmt.Sprint(i))] = r.visits.open[keyOf(value, second.proof)]
	}
	(&browser{handler: r.Handler()}).gets(t, "POST /v1/visits", http.StatusTooManyRequests, func(r *http.Request) { r.SetBasicAuth("ann", password) })
}
