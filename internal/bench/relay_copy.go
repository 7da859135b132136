package bench

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
)

const relayBuffer = 256 << 10

// A leg is one of the two connections that the relay joins.
type leg struct {
	net.Conn
	beneath *gatherer // nil unless it is tuned, and has TLS
}

// secure lays TLS over a socket. side is tls.Server or tls.Client.
func secure(ctx context.Context, socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config, tuned bool) (leg, error) {
	if !tuned {
		return leg{Conn: side(socket, config)}, nil
	}
	const withFraming = relayBuffer + relayBuffer/64
	g := &gatherer{Conn: socket, in: bufio.NewReaderSize(socket, relayBuffer), gathered: make([]byte, 0, withFraming)}
	secured := side(g, config)
	return leg{secured, g}, secured.HandshakeContext(ctx)
}

// join copies both ways until either side ends.
func join(ctx context.Context, a, b leg) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var copying sync.WaitGroup
	for _, pair := range [][2]leg{{a, b}, {b, a}} {
		copying.Go(func() {
			defer cancel()
			for buffer := make([]byte, relayBuffer); ; {
				n, err := pair[1].readArrived(buffer)
				if n > 0 && pair[0].writeTogether(buffer[:n]) != nil || err != nil {
					return
				}
			}
		})
	}
	<-ctx.Done()
	a.Close()
	b.Close()
	copying.Wait()
}

// readArrived waits for some bytes, and then takes all that came with them.
func (l leg) readArrived(p []byte) (n int, err error) {
	if n, err = l.Read(p); l.beneath == nil {
		return n, err
	}
	l.beneath.hurried = true
	for more := 0; err == nil && n < len(p); n += more {
		more, err = l.Read(p[n:])
	}
	if l.beneath.hurried = false; errors.Is(err, os.ErrDeadlineExceeded) {
		return n, nil
	}
	return n, err
}

func (l leg) writeTogether(p []byte) error {
	if l.beneath == nil {
		_, err := l.Write(p)
		return err
	}
	l.beneath.hold()
	_, err := l.Write(p)
	return errors.Join(err, l.beneath.release())
}

// A gatherer lies beneath TLS, which by itself makes a system call for each record of 16 KiB.
// The gateway gathers what it writes; the tuned relay shows how much of its lead that is.
type gatherer struct {
	net.Conn
	in      *bufio.Reader
	hurried bool // a read is not to wait

	mu       sync.Mutex // TLS also writes when it reads or closes
	held     bool
	gathered []byte
}

func (g *gatherer) Read(p []byte) (int, error) {
	if g.hurried && g.in.Buffered() == 0 {
		return 0, os.ErrDeadlineExceeded // the one error that TLS can go on from
	}
	return g.in.Read(p)
}

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.held {
		return g.Conn.Write(p)
	}
	g.gathered = append(g.gathered, p...)
	return len(p), nil
}

func (g *gatherer) hold() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held, g.gathered = true, g.gathered[:0]
}

func (g *gatherer) release() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = false
	_, err := g.Conn.Write(g.gathered)
	return err
}
