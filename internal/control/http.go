package control

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/control/console"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

// maxLargeRequestBytes leaves room for a stream's schemas, and for a query's text and variables.
const maxLargeRequestBytes = 1 << 20

var largeRoutes = []string{"/v1/streams", "/v1/queries", "/v1/actions", "/v1/runs", "/v1/bundle/trial"}

const descriptionPath = "/v1/openapi.json"

// Description is the API in OpenAPI. A test writes it from the routes.
//
//go:embed openapi.json
var Description []byte

// Handler serves the API under /v1, to TLS connections only, and to anyone its description, the probes and the console's files.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			response, err := s.serve(handle, w, r)
			if lines, ok := response.(liner); ok && err == nil {
				s.stream(w, r, lines)
				return
			}
			s.answer(w, r, response, err)
		})
	}
	s.AddProbes(mux)
	console.AddTo(mux)
	mux.HandleFunc("GET "+descriptionPath, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, json.RawMessage(Description), nil) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.answer(w, r, nil, refuse(http.StatusNotFound, "the control API has no %.10s %.200q", r.Method, r.URL.EscapedPath()))
	})
	// A browser sends its client certificate whichever page asks it to.
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.answer(w, r, nil, refuse(http.StatusForbidden, "the control API takes no request from another site's page"))
	}))
	return sameOrigin.Handler(mux)
}

func (s *Service) serve(handle handler, w http.ResponseWriter, r *http.Request) (any, error) {
	if r.TLS == nil {
		return nil, refuse(http.StatusForbidden, "the control API is served over HTTPS only")
	}
	if err := s.serving(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)

	logIn := s.logIn
	if r.Header.Get(proofHeader) != "" {
		logIn = s.resumeVisit
	}
	session, err := logIn(r)
	if err != nil {
		return nil, err
	}
	if p := session.Principal; p.Job != nil || p.Login == record.ByWeirToken && !slices.Contains(tokenRoutes, r.Pattern) {
		const why = "a token is for using streams, and administers nothing"
		s.config.Events(record.Event{Kind: record.Denied, Reason: r.Pattern + ": " + why, Peer: r.RemoteAddr}.By(session.Principal))
		return nil, refuse(http.StatusForbidden, "denied: %s", why)
	}
	if err := readBody(w, r); err != nil {
		return nil, err
	}
	// The caller's last change may have gone through another replica.
	if err := s.config.Journal.Sync(ctx); err != nil {
		return nil, err
	}
	if err := session.Valid(); err != nil {
		return nil, refuse(http.StatusUnauthorized, "%v", err)
	}
	return handle.serve(&caller{Service: s, who: session.Principal, peer: r.RemoteAddr, valid: session.Valid, expires: session.Expires, session: session, header: w.Header()}, r)
}

func (s *Service) serving() error {
	if !s.config.Lease.Held() {
		return refuse(http.StatusServiceUnavailable, "this replica has lost its lease, and serves nothing until it renews it\nhint: check its connection to Kafka, or use another replica")
	}
	return nil
}

// logIn prefers an Authorization header to a certificate, and never falls back
// from one to the other.
func (s *Service) logIn(r *http.Request) (session *login.Session, err error) {
	peer := login.Peer{TLS: r.TLS}
	peer.Addr, _ = netip.ParseAddrPort(r.RemoteAddr) // peers without one share a throttle
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	user, password, basic := r.BasicAuth()
	switch {
	case basic:
		session, err = s.config.Logins.Password(r.Context(), peer, user, record.Secret(password))
	case strings.EqualFold(scheme, "Bearer"):
		session, err = s.config.Logins.Bearer(r.Context(), peer, record.Secret(token))
	case scheme == "":
		session, err = s.config.Logins.Certificate(peer)
	}
	switch {
	case errors.Is(err, login.ErrUnavailable):
		return nil, refuse(http.StatusServiceUnavailable, "%v", err)
	case err != nil:
		return nil, refuse(http.StatusUnauthorized, "%v", err)
	case session == nil:
		return nil, refuse(http.StatusUnauthorized, "the control API needs a login\nhint: send a password, a bearer token or a client certificate")
	}
	return session, nil
}

// readBody takes in the whole body, within the limits of size and time.
func readBody(w http.ResponseWriter, r *http.Request) error {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(bodyTimeout)) // not every ResponseWriter has deadlines
	limit := int64(maxRequestBytes)
	if slices.ContainsFunc(largeRoutes, func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) }) {
		limit = maxLargeRequestBytes
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", limit)
	} else if err != nil {
		return invalid("cannot read the request: %v", err)
	}
	_ = conn.SetReadDeadline(time.Time{}) // once past, it would cancel a slow change
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// decode reads exactly one JSON object, with no field that req lacks.
func decode(body io.Reader, req any) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(req)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// Its own message quotes the input, which may be part of a password.
		return invalid("the request is not valid JSON, at byte %d", syntax.Offset)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("the request's field %q has a value of the wrong type or size", mismatch.Field)
	} else if err != nil {
		return invalid("cannot read the request: %.200v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("the request goes on after its JSON object")
	}
	return nil
}

// stream cuts the connection off if the answer fails once it has begun.
func (s *Service) stream(w http.ResponseWriter, r *http.Request, lines liner) {
	w.Header().Set("Content-Type", "application/jsonl")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	out := &pacedWriter{w: w}
	switch err := lines.write(r.Context(), out); {
	case err == nil:
	case !out.begun:
		s.answer(w, r, nil, err)
	default:
		s.config.Events(record.Event{Kind: record.Fault, Reason: fmt.Sprintf("%s: %v", r.Pattern, err), Peer: r.RemoteAddr})
		panic(http.ErrAbortHandler)
	}
}

// A pacedWriter gives up on a client that has stopped reading.
type pacedWriter struct {
	w     http.ResponseWriter
	begun bool
}

func (p *pacedWriter) Write(b []byte) (int, error) {
	p.begun = true
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(requestTimeout)) // not every ResponseWriter has deadlines
	return p.w.Write(b)
}

func (p *pacedWriter) flush() error { return http.NewResponseController(p.w).Flush() }

func (s *Service) answer(w http.ResponseWriter, r *http.Request, response any, err error) {
	status := http.StatusOK
	if err != nil {
		refusal, meant := errors.AsType[*api.Error](err)
		if !meant {
			s.config.Events(record.Event{Kind: record.Fault, Reason: fmt.Sprintf("%s: %v", r.Pattern, err), Peer: r.RemoteAddr})
			refusal = refuse(http.StatusServiceUnavailable, "%v", err)
		}
		status, response = refusal.Status, refusal
	}
	if status == http.StatusUnauthorized && r.Header.Get("Sec-Fetch-Dest") != "empty" { // a script's request would open the browser's own dialog
		w.Header().Set("WWW-Authenticate", `Basic realm="weir", charset="UTF-8"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(response) // fails only if the client has gone
}
