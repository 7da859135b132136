package relay

import (
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/wire"
)

// tlsRecord is the most that TLS puts in one record, and so in one write of its own.
const tlsRecord = 16 << 10

// write gives the client Limits.Stall for each chunk of a frame.
func (c *Conn) write(parts net.Buffers) error {
	for len(parts) > 0 {
		var next net.Buffers
		next, parts = cutChunk(parts)
		c.socket.SetWriteDeadline(time.Now().Add(c.server.cfg.Limits.Stall))
		switch err := writeTogether(c.socket, next); {
		case isTimeout(err):
			c.stalled = true
			return fmt.Errorf("the client has not read its answer for %v", c.server.cfg.Limits.Stall)
		case err != nil:
			return errLeft
		}
	}
	return nil
}

func cutChunk(parts net.Buffers) (first, rest net.Buffers) {
	room := chunk
	for i, part := range parts {
		if len(part) > room {
			first = parts[:i:i]
			first = append(first, part[:room])
			parts[i] = part[room:]
			return first, parts[i:]
		}
		if room -= len(part); room == 0 {
			return parts[:i+1], parts[i+1:]
		}
	}
	return parts, nil
}

// writeTogether writes parts in as few system calls as it can. Each call costs the kernel
// about as much as encrypting a TLS record does.
func writeTogether(socket net.Conn, parts net.Buffers) error {
	size := sizeOf(parts)
	secured, ok := socket.(*tls.Conn)
	if !ok || len(parts) == 1 && size <= tlsRecord {
		_, err := parts.WriteTo(socket)
		return err
	}
	beneath := secured.NetConn().(*cork)
	beneath.hold(min(size, chunk))
	_, err := parts.WriteTo(secured)
	if flushErr := beneath.release(); err == nil {
		err = flushErr
	}
	return err
}

// A cork lies beneath TLS, and gathers its records while it is held.
type cork struct {
	net.Conn
	mu       sync.Mutex // TLS also writes when it reads or closes
	gathered []byte     // borrowed; nil unless the cork is held
}

func (c *cork) hold(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = wire.Borrow(corkRoom(size))
}

// corkRoom allows for TLS's own bytes.
func corkRoom(size int) int { return wire.Room(size + size/64 + 512) }

func (c *cork) release() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.flush()
	wire.Return(c.gathered)
	c.gathered = nil
	return err
}

func (c *cork) flush() (err error) {
	if len(c.gathered) > 0 {
		_, err = c.Conn.Write(c.gathered)
		c.gathered = c.gathered[:0]
	}
	return err
}

func (c *cork) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(p) > cap(c.gathered)-len(c.gathered) {
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	if len(p) > cap(c.gathered) {
		return c.Conn.Write(p)
	}
	c.gathered = append(c.gathered, p...)
	return len(p), nil
}
