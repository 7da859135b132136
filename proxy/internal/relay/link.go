package relay

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weirproxy/weir/internal/wire"
)

var (
	ownClientID = kmsg.StringPtr("weir")
	errHungUp   = errors.New("the other end hung up")
)

// A Link is one connection to a broker. One goroutine may send while another receives.
type Link struct {
	address  string
	socket   net.Conn
	raw      net.Conn
	input    *bufio.Reader
	versions *kmsg.ApiVersionsResponse
	sent     int32
	lastUsed atomic.Int64 // Unix nanoseconds
	renewBy  time.Time    // when the broker's login runs short, if it does
	unwatch  func() bool
}

// DialLink connects to one broker, and logs in if the endpoint says how.
func DialLink(ctx context.Context, e wire.Endpoint, address string) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", address, err)
	}
	l := &Link{address: address, socket: raw, raw: raw}
	if e.TLS != nil {
		cfg := e.TLS.Clone()
		if cfg.ServerName == "" {
			cfg.ServerName, _, _ = net.SplitHostPort(address)
		}
		l.socket = tls.Client(&cork{Conn: raw}, cfg)
	}
	l.input = bufio.NewReaderSize(l.socket, linkBuffer)
	if err = l.askVersions(ctx); err == nil && e.SASL != nil {
		err = l.logIn(ctx, e.SASL)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close may be called at any time, and more than once.
func (l *Link) Close() { l.raw.Close() }

// Request implements kmsg.Requestor, for Weir's own requests, in the newest version
// that the broker speaks.
func (l *Link) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, l.Close)()
	l.Newest(req)
	return l.call(ctx, ownClientID, req, nil)
}

// Newest sets req to the newest version that the broker speaks.
func (l *Link) Newest(req kmsg.Request) {
	if l.versions == nil {
		return
	}
	for _, k := range l.versions.ApiKeys {
		if k.ApiKey == req.Key() {
			req.SetVersion(min(k.MaxVersion, req.MaxVersion()))
		}
	}
}

func (l *Link) askVersions(ctx context.Context) error {
	req := kmsg.NewPtrApiVersionsRequest()
	client, _ := ctx.Value(softwareKey{}).(software)
	req.Version = 3 // brokers from 2.4 on
	req.ClientSoftwareName, req.ClientSoftwareVersion = cmp.Or(client.name, "weir"), cmp.Or(client.version, "1")
	resp, err := req.RequestWith(ctx, l)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	l.versions = resp
	return err
}

// Handshake chooses a SASL mechanism, whose tokens then go through Exchange.
func (l *Link) Handshake(ctx context.Context, mechanism string) error {
	resp, err := (&kmsg.SASLHandshakeRequest{Mechanism: mechanism}).RequestWith(ctx, l)
	if err == nil && resp.ErrorCode != 0 {
		err = fmt.Errorf("%s does not take %s logins; it offers %q", l.address, mechanism, resp.SupportedMechanisms)
	}
	return err
}

// Exchange sends one SASL token and returns the reply. Wrong credentials give
// kerr.SaslAuthenticationFailed.
func (l *Link) Exchange(ctx context.Context, token []byte) ([]byte, error) {
	resp, err := (&kmsg.SASLAuthenticateRequest{SASLAuthBytes: token}).RequestWith(ctx, l)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, fmt.Errorf("cannot log in to %s: %w", l.address, err)
	}
	if resp.SessionLifetimeMillis > 0 {
		l.renewBy = time.Now().Add(time.Duration(resp.SessionLifetimeMillis) * time.Millisecond * 3 / 4)
	}
	return resp.SASLAuthBytes, nil
}

func (l *Link) logIn(ctx context.Context, mechanism sasl.Mechanism) error {
	if err := l.Handshake(ctx, mechanism.Name()); err != nil {
		return err
	}
	session, token, err := mechanism.Authenticate(ctx, l.address)
	for done := false; err == nil && (!done || len(token) > 0); {
		if token, err = l.Exchange(ctx, token); err != nil || done {
			break
		}
		done, token, err = session.Challenge(token)
	}
	return err
}

func (l *Link) expiring() bool { return !l.renewBy.IsZero() && time.Now().After(l.renewBy) }

// stale reports whether an idle link should be replaced before its next request. On
// its own connection the client would have seen the broker hang up.
func (l *Link) stale() bool {
	if time.Since(time.Unix(0, l.lastUsed.Load())) < probeAfter {
		return false
	}
	l.socket.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := l.input.Peek(1)
	return !isTimeout(err)
}

func (l *Link) call(ctx context.Context, clientID *string, req kmsg.Request, h *hold) (kmsg.Response, error) {
	correlation, err := l.send(clientID, req)
	if err != nil {
		return nil, err
	}
	return l.receive(ctx, correlation, req, h)
}

func (l *Link) send(clientID *string, req kmsg.Request) (correlation int32, err error) {
	l.sent++
	frame, err := wire.RequestFrame(l.sent, clientID, req)
	if err != nil {
		return 0, err
	}
	defer wire.Return(frame.Buffer)
	now := time.Now()
	l.lastUsed.Store(now.UnixNano())
	l.socket.SetWriteDeadline(now.Add(answerTimeout))
	if err := writeTogether(l.socket, frame.Parts); err != nil {
		return 0, l.fail(err)
	}
	return l.sent, nil
}

// receive reads the next answer into h, or into memory of its own if h is nil.
func (l *Link) receive(ctx context.Context, correlation int32, req kmsg.Request, h *hold) (kmsg.Response, error) {
	l.socket.SetReadDeadline(time.Now().Add(answerTimeout + allowed(req)))
	var prefix [4]byte
	if _, err := io.ReadFull(l.input, prefix[:]); err != nil {
		return nil, l.fail(err)
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size > maxResponse {
		return nil, l.fail(fmt.Errorf("it answers in %s", guessProtocol(prefix[:], fmt.Sprintf("a frame of %d bytes, or in another protocol", size))))
	}
	var (
		frame []byte
		err   error
	)
	if h == nil {
		frame = make([]byte, size)
	} else if frame, err = h.borrow(ctx, int(size)); err != nil {
		return nil, l.fail(err)
	}
	if _, err := io.ReadFull(l.input, frame); err != nil {
		return nil, l.fail(err)
	}
	resp, err := wire.ParseResponse(frame, correlation, req)
	if err != nil {
		return nil, l.fail(err)
	}
	return resp, nil
}

// fail closes the link, since it may have stopped in the middle of a frame.
func (l *Link) fail(err error) error {
	l.Close()
	if isHangup(err) {
		err = errHungUp
	}
	return fmt.Errorf("lost the connection to %s: %w", l.address, err)
}

// allowed is how long a request lets the broker take.
func allowed(req kmsg.Request) time.Duration {
	var millis int32
	switch r := req.(type) {
	case *kmsg.FetchRequest:
		millis = r.MaxWaitMillis
	case *kmsg.ShareFetchRequest:
		millis = r.MaxWaitMillis
	case *kmsg.JoinGroupRequest:
		millis = max(r.RebalanceTimeoutMillis, r.SessionTimeoutMillis)
	case *kmsg.SyncGroupRequest:
		return syncTimeout
	case kmsg.TimeoutRequest:
		millis = r.Timeout()
	}
	return time.Duration(max(millis, 0)) * time.Millisecond
}
