package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
)

var (
	errSlowLogin = fmt.Errorf("the client has not logged in within %v", loginTimeout)
	errEnded     = errors.New("its session was ended through the control API")
	errOtherUser = errors.New("a connection cannot change its user")
)

// logins is where a connection stands with logging in.
type logins struct {
	session      *login.Session
	inUse        bool // a request has been served under it, or under an earlier login
	rolesChosen  bool
	listed       record.ID // in the roster
	conversation login.Conversation
	bareTokens   bool // after SaslHandshake v0, tokens come without a request header
}

// Principal is who the client has proved to be, or nil if the server asks nobody.
func (c *Conn) Principal() *record.Principal {
	if c.session == nil {
		return nil
	}
	return c.session.Principal
}

func (c *Conn) user() string {
	if c.session == nil {
		return ""
	}
	return c.session.Principal.Name
}

func (c *Conn) asksLogin() bool { return c.server.cfg.Logins != nil && c.address == "" }

func (c *Conn) loggedIn() bool { return !c.asksLogin() || c.session != nil && c.conversation == nil }

// checkLogin runs before each request, so a login that has ended closes its
// connection between two of them.
func (c *Conn) checkLogin(r *Request) (err error) {
	switch {
	case !c.asksLogin():
		return nil
	case !c.loggedIn():
		return fmt.Errorf("the client sent %s before it had logged in", r.RequestHeader)
	case !c.session.Expires.IsZero() && time.Now().After(c.session.Expires):
		return errors.New("the login has expired, and the client did not renew it")
	}
	if !c.rolesChosen && r.ClientID != nil {
		session, err := c.server.cfg.Logins.Activate(c.session, *r.ClientID)
		if err != nil {
			return errReported
		}
		c.assume(session)
	}
	if !c.rolesChosen {
		c.leaveRoster()
		c.listed = c.server.cfg.Logins.Enter(c.session, login.ViaKafka, c.software.name, func() { c.stopReading(errEnded) })
	}
	c.inUse, c.rolesChosen = true, true
	return c.session.Valid()
}

func (c *Conn) leaveRoster() {
	if c.listed != (record.ID{}) {
		c.server.cfg.Logins.Leave(c.listed)
	}
}

// loginByCertificate leaves a client whose certificate stands for no user to log in by SASL.
func (c *Conn) loginByCertificate() {
	if !c.asksLogin() {
		return
	}
	if session, _ := c.server.cfg.Logins.Certificate(c.peer); session != nil { // the login service has reported why not
		c.assume(session)
	}
}

func (c *Conn) assume(session *login.Session) {
	c.session = session
	if priority := c.server.cfg.Priority; priority != nil {
		c.Priority = priority(session.Principal) // the first request may have to wait for the budget
	}
}

func (c *Conn) handshake(r *Request, req *kmsg.SASLHandshakeRequest) error {
	resp := req.ResponseKind().(*kmsg.SASLHandshakeResponse)
	if !c.asksLogin() || c.conversation != nil {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return c.refuse(r, resp, errors.New("the client began a login where none was expected"))
	}
	resp.SupportedMechanisms = c.server.cfg.Logins.Mechanisms(c.peer)
	conversation, err := c.server.cfg.Logins.Begin(req.Mechanism, c.peer)
	if err != nil {
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return c.refuse(r, resp, errReported)
	}
	if c.session != nil {
		c.loginBy = time.Now().Add(loginTimeout)
	}
	c.conversation, c.bareTokens = conversation, req.Version == 0
	return c.respond(r, resp)
}

func (c *Conn) authenticate(r *Request, req *kmsg.SASLAuthenticateRequest) error {
	resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	if c.conversation == nil {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return c.refuse(r, resp, errors.New("the client sent a SASL token before SaslHandshake"))
	}
	reply, err := c.step(req.SASLAuthBytes)
	if errors.Is(err, login.ErrUnavailable) {
		return errReported // clients give up on a failed login, and try again after a closed connection
	}
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, kmsg.StringPtr(err.Error())
		return c.refuse(r, resp, unlessReported(err))
	}
	resp.SASLAuthBytes = reply
	if c.conversation == nil && !c.session.Expires.IsZero() {
		resp.SessionLifetimeMillis = max(time.Until(c.session.Expires).Milliseconds(), 1)
	}
	return c.respond(r, resp)
}

func (c *Conn) stepBare(token []byte) error {
	reply, err := c.step(token)
	if err != nil {
		return unlessReported(err) // this form has no way to tell the client
	}
	return c.write(net.Buffers{kbin.AppendBytes(nil, reply)})
}

func (c *Conn) step(token []byte) ([]byte, error) {
	ctx, cancel := context.WithDeadline(c.reading, c.loginBy)
	defer cancel()
	reply, session, err := c.conversation.Step(ctx, token)
	if err != nil || session == nil {
		return reply, err
	}
	if c.inUse && session.Principal.Name != c.user() {
		return nil, errOtherUser
	}
	c.endConversation()
	c.assume(session)
	c.rolesChosen = false
	return reply, nil
}

// unlessReported keeps a failed step to one line in the log.
func unlessReported(err error) error {
	if errors.Is(err, errOtherUser) {
		return err
	}
	return errReported
}

func (c *Conn) endConversation() {
	if c.conversation != nil {
		c.conversation.Close()
	}
	c.conversation, c.bareTokens = nil, false
}

// refuse answers, and then ends the connection for the given cause.
func (c *Conn) refuse(r *Request, resp kmsg.Response, cause error) error {
	_ = c.respond(r, resp) // the cause matters more than whether the client heard it
	return cause
}
