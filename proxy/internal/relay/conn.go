package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/wire"
)

// A Conn is one client's connection, and the link to a broker that belongs to it.
type Conn struct {
	// Priority is the handler's to set.
	Priority Priority
	// Abandon makes the connection give up its writes in flight as soon as the client
	// leaves. Otherwise it waits to learn what became of them.
	Abandon bool

	server   *Server
	socket   net.Conn
	peer     login.Peer
	peerName string
	node     int32  // the broker that the client means, or anyBroker
	address  string // or, for a connection in memory, the address that it dialled
	link     *Link
	handler  Handler
	software software

	logins
	loginBy    time.Time
	mutedUntil time.Time
	stalled    bool // the client has stopped reading
	owed       bool // a sound request has needed the broker
	answered   bool // and one such has been answered

	// ctx ends when the connection is cut off, and reading when it should take no new request.
	ctx, reading context.Context
	stopReading  context.CancelCauseFunc

	flights    chan *Flight
	inFlight   sync.WaitGroup
	flying     atomic.Int32
	responding sync.WaitGroup
	abandoned  atomic.Bool
	ahead      bytes.Buffer
}

// A Request is a client's request, and the memory held for it.
type Request struct {
	wire.RequestHeader
	Body kmsg.Request
	hold
	arrived time.Time
}

// These endings add no line to the log.
var (
	errLeft     = errors.New("the client left")
	errReported = fmt.Errorf("the login service has said why: %w", errLeft)
)

// Peer is the client's address.
func (c *Conn) Peer() string { return c.peerName }

// Software is the name of the client's library, if it has given one.
func (c *Conn) Software() string { return c.software.name }

// Mute makes the connection wait before it takes its next request, as a broker does
// with a client that it throttles.
func (c *Conn) Mute(d time.Duration) { c.mutedUntil = time.Now().Add(d) }

// Sleep waits, unless the connection is told to stop first.
func (c *Conn) Sleep(d time.Duration) error {
	if d > 0 && !sleep(c.reading, d) {
		return context.Cause(c.reading)
	}
	return nil
}

func (c *Conn) run() {
	s, socket := c.server, c.socket
	defer s.connections.Add(-1)
	var cutOff context.CancelFunc
	c.ctx, cutOff = context.WithCancel(s.stopped)
	defer cutOff()
	context.AfterFunc(c.ctx, func() { socket.Close() })
	c.reading, c.stopReading = context.WithCancelCause(s.draining)
	leaveDeadline := context.AfterFunc(c.reading, func() { socket.SetReadDeadline(longAgo) })

	err := guard(func() error {
		if err := c.accept(); err != nil {
			return err
		}
		for {
			if err := c.serveNext(); err != nil {
				return err
			}
		}
	})
	leaveDeadline()
	c.stopReading(err)
	c.land()
	c.closeLink()
	c.endConversation()
	c.leaveRoster()
	if c.handler != nil {
		c.handler.Close()
	}
	if err = context.Cause(c.reading); !errors.Is(err, errLeft) && !errors.Is(err, context.Canceled) {
		s.cfg.Log.Warn("closed a connection", zap.String("peer", c.Peer()), zap.String("user", c.user()), zap.String("cause", err.Error()))
	}
	c.hangUp(socket)
}

// hangUp closes the client's socket, of which raw is the part beneath TLS.
func (c *Conn) hangUp(raw net.Conn) {
	tcp, ok := raw.(*net.TCPConn)
	// An orderly close would queue behind all that a stalled client does not read. And franz-go
	// takes one before its first answer for a mistake in its settings, and gives up, where a broker
	// that is down should only make it try again.
	if ok && (c.stalled || !c.answered && (c.owed || c.server.draining.Err() != nil)) {
		_ = tcp.SetLinger(0) // a failure means that the client has gone
		tcp.Close()
		return
	}
	if ok && c.flights != nil {
		// Closing with requests unread resets the connection, which can destroy the last
		// acknowledgements on their way. The client would then write those records again.
		if secured, ok := c.socket.(*tls.Conn); ok {
			_ = secured.CloseWrite() // here and below, a failure means that the client has gone
		}
		_ = tcp.CloseWrite()
		tcp.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, tcp)
	}
	c.socket.Close()
}

// guard turns a panic into an error, so that a fault in one request costs one connection.
func guard(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a bug in Weir: %v\n%s", p, debug.Stack())
		}
	}()
	return work()
}

func (c *Conn) serveNext() error {
	if err := c.Sleep(time.Until(c.mutedUntil)); err != nil {
		return err
	}
	r := &Request{hold: c.newHold()}
	defer r.Release()
	frame, err := c.readFrame(&r.hold)
	if err != nil {
		if c.server.draining.Err() == nil {
			c.abandon()
		}
		return err
	}
	r.arrived = time.Now()
	c.server.received.Add(int64(len(frame)))
	if c.bareTokens {
		return c.stepBare(frame)
	}
	if r.RequestHeader, frame, err = wire.CutRequestHeader(frame); err != nil {
		return err
	}
	if r.Key != kmsg.Produce {
		if err := c.awaitFlights(); err != nil { // answers go out in the order of their requests
			return err
		}
	}
	if r.Key == kmsg.ApiVersions && r.Version > newestAPIVersions {
		return c.respond(r, unsupportedAPIVersions())
	}
	if err := c.permit(r, len(frame)); err != nil {
		return err
	}
	if r.Body, err = c.server.parse(r.RequestHeader, frame); err != nil {
		return err
	}
	switch body := r.Body.(type) {
	case *kmsg.ApiVersionsRequest:
		return c.apiVersions(r, body)
	case *kmsg.SASLHandshakeRequest:
		return c.handshake(r, body)
	case *kmsg.SASLAuthenticateRequest:
		return c.authenticate(r, body)
	}
	return c.serve(r)
}

// permit decides about a request from its header, before any of its body is parsed.
func (c *Conn) permit(r *Request, size int) error {
	oldest, newest, ok := c.versions(r.Key)
	switch {
	case !ok:
		return fmt.Errorf("%s is not an API that Weir serves", r.RequestHeader)
	case r.Version < oldest || r.Version > newest:
		return fmt.Errorf("%s is not supported: Weir serves versions %d to %d", r.RequestHeader, oldest, newest)
	case r.Key != kmsg.Produce && size > maxOtherRequest:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", r.RequestHeader, size, maxOtherRequest)
	case r.Key == kmsg.ApiVersions, r.Key == kmsg.SASLHandshake, r.Key == kmsg.SASLAuthenticate:
		return nil
	}
	return c.checkLogin(r)
}

func (c *Conn) serve(r *Request) error {
	c.owed = true
	if c.handler == nil {
		c.handler = c.server.cfg.Service.Open(c)
	}
	if err := c.connect(); err != nil {
		return err
	}
	switch r.Key {
	case kmsg.Produce:
		return c.produce(r)
	case kmsg.Fetch, kmsg.ShareFetch, kmsg.JoinGroup, kmsg.SyncGroup:
		// These wait long and are safe to repeat, so they do not hold up a drain.
		defer context.AfterFunc(c.server.draining, c.link.Close)()
	}
	resp, err := c.handler.Handle(c.ctx, r)
	if err != nil {
		return fmt.Errorf("%s: %w", r.RequestHeader, err)
	}
	if c.session != nil {
		if err := c.session.Valid(); err != nil { // the broker may have taken long
			return err
		}
	}
	return c.respond(r, resp)
}

func (c *Conn) respond(r *Request, resp kmsg.Response) error {
	if c.address == "" {
		err := wire.RewriteAddresses(resp, func(node int32, upstream wire.Address) (wire.Address, error) {
			if err := c.server.brokers.learn(node, upstream); err != nil {
				return wire.Address{}, err
			}
			return c.server.routes.advertise(node), nil
		})
		if err != nil {
			return err
		}
	}
	frame, err := wire.ResponseFrame(r.CorrelationID, resp)
	if err != nil {
		return err
	}
	c.answered = c.answered || ownAPI(int16(r.Key)) < 0
	r.Keep(frame.Buffer)
	parts := r.shrinkTo(frame.Parts)
	size := sizeOf(parts)
	if size > tlsRecord { // a slow client keeps the cork full too
		r.Count(corkRoom(min(size, chunk)))
	}
	c.server.sent.Add(int64(size))
	if answered := c.server.cfg.Answered; answered != nil {
		answered(r.Key, time.Since(r.arrived))
	}
	return c.write(parts)
}

func isTimeout(err error) bool {
	ne, ok := errors.AsType[net.Error](err)
	return ok && ne.Timeout()
}

func isHangup(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.ECONNRESET)
}
