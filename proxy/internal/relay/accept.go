package relay

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// accept learns who the client is and which broker it means, before its first request.
func (c *Conn) accept() error {
	cfg := &c.server.cfg
	if tcp, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		c.comesFrom(netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port()))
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
			c.comesFrom(client)
		}
	}
	if cfg.Listen.TLS == nil {
		return nil
	}
	secured := tls.Server(&cork{Conn: c.socket}, cfg.Listen.TLS)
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

func (c *Conn) comesFrom(addr netip.AddrPort) { c.peer.Addr, c.peerName = addr, addr.String() }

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
