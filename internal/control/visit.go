package control

// A visit is a login to the console. It takes two secrets: a cookie, which no script can read, and
// a proof, which only the console's origin has. The cookie alone would let another site's page
// act for the user, and would reach every other port of the gateway's host.

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

const (
	proofHeader = "Weir-Proof"

	visitLasts       = 8 * time.Hour
	visitIdle        = 30 * time.Minute
	maxVisitsPerUser = 16 // then the oldest ends
	maxVisits        = 4096
)

// consoleRoutes are all that a visit may use, so that a stolen one cannot make itself a password, a token or a grant.
var consoleRoutes = []string{
	"GET /v1/self", "GET /v1/sessions", "DELETE /v1/sessions/{name}",
	"GET /v1/streams", "GET /v1/streams/{name}", "GET /v1/views", "GET /v1/traffic", "POST /v1/streams/{name}/tail",
	"GET /v1/users", "GET /v1/roles", "POST /v1/explain", "POST /v1/who-can",
	"GET /v1/bundle", "GET /v1/bundle/sources", "POST /v1/bundle/trial", "POST /v1/audit/search", "GET /v1/keys",
	"GET /v1/queries", "GET /v1/queries/{name}", "GET /v1/queries/{name}/boxes", "POST /v1/queries/{name}/band",
}

func init() { route(map[string]handler{"POST /v1/visits": asked((*caller).beginVisit)}) }

type visits struct {
	mu   sync.Mutex
	open map[visitKey]*visit
}

// A visitKey is a hash of both secrets, so that looking one up takes a time that tells nothing of them.
type visitKey [sha256.Size]byte

func keyOf(cookie, proof string) visitKey { return sha256.Sum256([]byte(cookie + " " + proof)) }

type visit struct {
	session     *login.Session
	id          record.ID
	began, used time.Time
	ended       atomic.Bool
}

func (v *visit) isOver(now time.Time) bool {
	return v.ended.Load() || now.Sub(v.used) >= visitIdle || !now.Before(v.session.Expires) || v.session.Valid() != nil
}

// cookieName differs by port, since a browser keeps one set of cookies for a host.
func cookieName(r *http.Request) string {
	host := sha256.Sum256([]byte(r.Host))
	return fmt.Sprintf("__Host-weir-%x", host[:4])
}

func (c *caller) beginVisit(r *http.Request) (api.Visit, error) {
	now, logins := c.config.Now(), c.config.Logins
	c.visits.mu.Lock()
	defer c.visits.mu.Unlock()
	c.visits.sweep(logins, now)
	if err := c.visits.makeRoom(c.who.Name); err != nil {
		return api.Visit{}, refuse(http.StatusTooManyRequests, "%v", err)
	}
	v := &visit{session: c.session.Until(now.Add(visitLasts)), began: now, used: now}
	v.id = logins.Enter(v.session, login.ViaConsole, r.UserAgent(), func() { v.ended.Store(true) })
	cookie, proof := rand.Text(), rand.Text()
	if c.visits.open == nil {
		c.visits.open = map[visitKey]*visit{}
	}
	c.visits.open[keyOf(cookie, proof)] = v
	c.header.Set("Set-Cookie", (&http.Cookie{Name: cookieName(r), Value: cookie, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode}).String())
	return api.Visit{Session: v.id.String(), Proof: proof}, nil
}

func (vs *visits) makeRoom(user string) error {
	var own []*visit
	for _, v := range vs.open {
		if v.session.Principal.Name == user {
			own = append(own, v)
		}
	}
	if len(own) >= maxVisitsPerUser {
		slices.MinFunc(own, func(a, b *visit) int { return a.began.Compare(b.began) }).ended.Store(true)
	} else if len(vs.open) >= maxVisits {
		return errors.New("this replica has as many logins to its console as it takes\nhint: try again later, or use another replica")
	}
	return nil
}

// sweep needs the lock.
func (vs *visits) sweep(logins *login.Service, now time.Time) {
	for key, v := range vs.open {
		if v.isOver(now) {
			logins.Leave(v.id)
			delete(vs.open, key)
		}
	}
}

// resumeVisit is logIn for a request that has a proof.
func (s *Service) resumeVisit(r *http.Request) (*login.Session, error) {
	now := s.config.Now()
	s.visits.mu.Lock()
	defer s.visits.mu.Unlock()
	var v *visit
	if cookie, err := r.Cookie(cookieName(r)); err == nil {
		v = s.visits.open[keyOf(cookie.Value, r.Header.Get(proofHeader))]
	}
	switch {
	case v == nil || v.isOver(now):
		return nil, refuse(http.StatusUnauthorized, "this login to the console has ended, or was made at another replica\nhint: log in again")
	case !slices.Contains(consoleRoutes, r.Pattern):
		const why = "a login to the console is only for what the console does"
		s.config.Events(record.Event{Kind: record.Denied, Reason: r.Pattern + ": " + why, Peer: r.RemoteAddr}.By(v.session.Principal))
		return nil, refuse(http.StatusForbidden, "denied: %s", why)
	}
	v.used = now
	return v.session, nil
}
