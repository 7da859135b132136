package relay

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

// longAgo, as a deadline, interrupts a read.
var longAgo = time.Unix(1, 0)

// readUntil sets the read deadline, unless the connection has been told to stop reading.
// The order matters: the other way round, this could undo the deadline that stops it.
func (c *Conn) readUntil(deadline time.Time) error {
	c.socket.SetReadDeadline(deadline)
	return context.Cause(c.reading)
}

// newHold keeps strangers to a budget of their own, so that they take nothing from users.
func (c *Conn) newHold() hold {
	if !c.loggedIn() {
		return hold{budget: c.server.strangers}
	}
	return hold{budget: c.server.budget, user: c.user(), priority: c.Priority}
}

func (c *Conn) readFrame(h *hold) ([]byte, error) {
	size, err := c.readSize()
	if err != nil {
		return nil, err
	}
	ctx := c.reading
	if !c.loggedIn() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, c.loginBy, errSlowLogin)
		defer cancel()
	}
	frame, err := h.borrow(ctx, size)
	for rest := frame; err == nil && len(rest) > 0; rest = rest[min(len(rest), chunk):] {
		if err = c.readPart(rest[:min(len(rest), chunk)]); err != nil {
			err = fmt.Errorf("the client sent only part of a request of %d bytes: %w", size, err)
		}
	}
	h.answering = true
	return frame, err
}

func (c *Conn) readPart(part []byte) error {
	if err := c.readUntil(time.Now().Add(c.server.cfg.Limits.Stall)); err != nil {
		return err
	}
	_, err := io.ReadFull(c.input(), part)
	return err
}

// readSize waits for the next request.
func (c *Conn) readSize() (int, error) {
	limit, deadline := c.server.cfg.Limits.Request, time.Now().Add(c.server.cfg.Limits.Idle)
	if !c.loggedIn() {
		limit, deadline = maxLoginFrame, c.loginBy
	}
	if err := c.readUntil(deadline); err != nil {
		return 0, err
	}
	var prefix [4]byte
	n, err := io.ReadAtLeast(c.input(), prefix[:], 1)
	switch {
	case isTimeout(err) && c.loggedIn():
		return 0, errLeft // idle, as a broker would close it
	case isTimeout(err):
		return 0, errSlowLogin
	case err != nil:
		return 0, leftOr(err, "cannot read a request: %w")
	case n < len(prefix):
		if err := c.readPart(prefix[n:]); err != nil {
			return 0, fmt.Errorf("the client sent only part of a request's length: %w", err)
		}
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size <= int64(limit) {
		return int(size), nil
	}
	if protocol := guessProtocol(prefix[:], ""); protocol != "" {
		return 0, fmt.Errorf("the client speaks %s where Kafka's protocol is expected", protocol)
	}
	if !c.loggedIn() {
		return 0, fmt.Errorf("a request of %d bytes is past the limit of %d before a login", size, limit)
	}
	return 0, fmt.Errorf("a request of %d bytes is past the limit of %d; limits.request sets it", size, limit)
}

// parse takes large requests one at a time. An item of one byte can take a hundred
// once it is parsed, and only then are the items counted.
func (s *Server) parse(h wire.RequestHeader, frame []byte) (kmsg.Request, error) {
	if h.Key != kmsg.Produce && len(frame) > smallHold { // those of a write are counted beforehand
		s.parsing.Lock()
		defer s.parsing.Unlock()
	}
	return wire.ParseRequest(h, frame)
}
