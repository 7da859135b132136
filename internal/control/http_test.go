package control

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
)

// send makes a request as the admin, then lets edit spoil it.
func (r *replica) send(method, path, body string, edit func(*http.Request)) (status int, answer string) {
	req := must(http.NewRequestWithContext(r.t.Context(), method, r.server.URL+path, strings.NewReader(body)))
	req.SetBasicAuth("admin", password)
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	if edit != nil {
		edit(req)
	}
	res, err := r.server.Client().Do(req)
	check(err)
	defer res.Body.Close()
	return res.StatusCode, string(must(io.ReadAll(res.Body)))
}

func header(name, value string) func(*http.Request) {
	return func(req *http.Request) { req.Header.Set(name, value) }
}

func TestBadRequestsGetAJSONErrorAndChangeNothing(t *testing.T) {
	r := start(t)
	const good = `{"name":"x"}`
	for _, c := range []struct {
		method, body string
		edit         func(*http.Request)
		status       int
		want         string
	}{
		{"POST", good, header("Authorization", ""), 401, "needs a login"},
		{"POST", good, header("Authorization", "Bearer nonsense"), 401, ""},
		{"POST", good, header("Authorization", "Basic !"), 401, "needs a login"},
		{"POST", good, func(req *http.Request) { req.SetBasicAuth("admin", "wrong") }, 401, "invalid credentials"},
		{"POST", good, header("Content-Type", "text/plain"), 415, "application/json"},
		{"PUT", good, nil, 404, "has no PUT"},
		{"POST", `{"name":"x","inherit":[]}`, nil, 400, `unknown field "inherit"`},
		{"POST", `{"name":5}`, nil, 400, `field "name"`},
		{"POST", good + good, nil, 400, "goes on after"},
		{"POST", `{"name":x}`, nil, 400, "at byte 9"},
		{"POST", ``, nil, 400, "EOF"},
		{"POST", `null`, nil, 400, "it is empty"},
		{"POST", strings.Repeat(" ", maxRequestBytes) + good, nil, 413, "over the limit"},
	} {
		status, answer := r.send(c.method, "/v1/roles", c.body, c.edit)
		var refusal api.Error
		if err := json.Unmarshal([]byte(answer), &refusal); err != nil || status != c.status || !strings.Contains(refusal.Message, c.want) {
			t.Errorf("got %d %s, want %d %q", status, answer, c.status, c.want)
		}
	}
	equal(t, r.state().Revision, 1)
}

func TestPasswordIsRefusedWithoutTLS(t *testing.T) {
	r := start(t)
	req, res := httptest.NewRequest("GET", "/v1/users", nil), httptest.NewRecorder()
	req.SetBasicAuth("admin", password)
	r.Handler().ServeHTTP(res, req)
	equal(t, res.Code, http.StatusForbidden)
}

func TestNoResponseHoldsCredentials(t *testing.T) {
	r := start(t)
	_, created := r.send("POST", "/v1/users", `{"name":"bob","password":"`+password+`"}`, nil)
	_, shown := r.send("GET", "/v1/users/bob", "", nil)
	_, listed := r.send("GET", "/v1/users", "", nil)
	equal(t, created, `{"name":"bob","roles":[],"has_password":true,"revision":2}`+"\n")
	equal(t, shown, created)
	equal(t, listed, `[{"name":"admin","roles":["admin"],"has_password":true},{"name":"bob","roles":[],"has_password":true}]`+"\n")
}

func TestReplicaWithoutALeaseIsUnhealthyAndServesNothing(t *testing.T) {
	r := start(t)
	status, _ := r.send("GET", "/healthz", "", header("Authorization", ""))
	equal(t, status, http.StatusOK)
	r.release()
	status, _ = r.send("GET", "/healthz", "", header("Authorization", ""))
	equal(t, status, http.StatusServiceUnavailable)
	refused(t, errOf(r.admin.Users(t.Context())), 503, "lost its lease")
}

func FuzzOnlyValidJSONIsDecoded(f *testing.F) {
	f.Add(`{"name":"a","config":{"k":"v"},"compacted":true}`)
	f.Add(`{"name":"a"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if decode(strings.NewReader(body), new(api.CreateStream)) == nil && !json.Valid([]byte(body)) {
			t.Errorf("accepted %q", body)
		}
	})
}
