package relay

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
)

// accept learns who the client is and which broker it means, before its first request.
func (c *Conn) accept() error {
	cfg := &c.server.cfg
	if tcp, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		c.peer.Addr = netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
	}
	if c.server.connections.Add(1) > int64(cfg.Limits.Connections) {
		return fmt.Errorf("there are %d connections already; limits.connections sets how many", cfg.Limits.Connections)
	}
	c.loginBy = time.Now().Add(loginTimeout)
	if c.address != "" {
		return nil
	}
	if err := c.readUntil(time.Now().Add(cfg.Limits.Stall)); err != nil {
		return err
	}
	if slices.ContainsFunc(cfg.Listen.ProxyFrom, func(p netip.Prefix) bool { return p.Contains(c.peer.Addr.Addr()) }) {
		client, err := readProxyHeader(c.socket)
		if err != nil {
			return leftOr(err, "a balancer must begin with a PROXY header: %w")
		}
		if client.IsValid() {
			c.peer.Addr = client
		}
	}
	if cfg.Listen.TLS == nil {
		return nil
	}
	secured := tls.Server(c.socket, cfg.Listen.TLS)
	secured.SetWriteDeadline(c.loginBy)
	if err := secured.Handshake(); err != nil {
		if header, ok := errors.AsType[tls.RecordHeaderError](err); ok {
			return fmt.Errorf("the client speaks %s, and this port needs TLS", guessProtocol(header.RecordHeader[:4], "plaintext"))
		}
		return leftOr(err, "the TLS handshake failed: %w")
	}
	state := secured.ConnectionState()
	c.socket, c.peer.TLS = secured, &state
	c.node = c.server.routes.named(state.ServerName, c.node)
	c.loginByCertificate()
	return nil
}

// readUntil sets the read deadline, unless the connection has been told to stop reading.
// The order matters: the other way round, this could undo the deadline that stops it.
func (c *Conn) readUntil(deadline time.Time) error {
	c.socket.SetReadDeadline(deadline)
	return context.Cause(c.reading)
}

func (c *Conn) readFrame(h *hold) ([]byte, error) {
	limits := &c.server.cfg.Limits
	limit, deadline := limits.Request, time.Now().Add(limits.Idle)
	if !c.loggedIn() {
		limit, deadline = maxLoginFrame, c.loginBy
	}
	if err := c.readUntil(deadline); err != nil {
		return nil, err
	}
	var prefix [4]byte
	if _, err := io.ReadFull(c.socket, prefix[:]); err != nil {
		switch {
		case isTimeout(err) && c.loggedIn():
			return nil, errLeft // idle, as a broker would close it
		case isTimeout(err):
			return nil, fmt.Errorf("the client has not logged in within %v", loginTimeout)
		}
		return nil, leftOr(err, "cannot read a request: %w")
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size > int64(limit) {
		if protocol := guessProtocol(prefix[:], ""); protocol != "" {
			return nil, fmt.Errorf("the client speaks %s where Kafka's protocol is expected", protocol)
		}
		return nil, fmt.Errorf("a request of %d bytes is past the limit of %d", size, limit)
	}
	frame, err := h.borrow(c.reading, int(size))
	for rest := frame; err == nil && len(rest) > 0; rest = rest[min(len(rest), chunk):] {
		if err = c.readUntil(time.Now().Add(limits.Stall)); err != nil {
			break
		}
		if _, err = io.ReadFull(c.socket, rest[:min(len(rest), chunk)]); err != nil {
			err = fmt.Errorf("the client sent only part of a request of %d bytes: %w", size, err)
		}
	}
	return frame, err
}

func guessProtocol(start []byte, otherwise string) string {
	switch string(start) {
	case "GET ", "POST", "PUT ", "HEAD", "OPTI", "CONN", "DELE", "PATC", "PRI ":
		return "HTTP"
	case "PROX", "\r\n\r\n":
		return "the PROXY protocol, from an address not in gateway.proxy_protocol_from"
	}
	if start[0] == 0x16 && start[1] == 0x03 {
		return "TLS"
	}
	return otherwise
}

func leftOr(err error, format string) error {
	if isHangup(err) {
		return errLeft
	}
	return fmt.Errorf(format, err)
}
