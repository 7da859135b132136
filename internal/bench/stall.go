package bench

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

const (
	stalledFetch   = 8 << 20
	stalledFetches = 4 // sent one behind the other
)

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// stallingDialer is for one consumer, which logs in and asks for records as any other does,
// but never reads them. It calls stalled when that has come about, and hangs until released ends.
func stallingDialer(released context.Context, config *tls.Config, stalled func()) dialer {
	stalled = sync.OnceFunc(stalled)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &stallingConn{Conn: conn, released: released, stalled: stalled}, nil
	}
}

type stallingConn struct {
	net.Conn
	released context.Context
	stalled  func()
	fetched  atomic.Bool
}

// Write relies on franz-go's writing each request whole.
func (c *stallingConn) Write(frame []byte) (n int, err error) {
	if header, _, err := wire.CutRequestHeader(frame[min(4, len(frame)):]); err != nil || header.Key != kmsg.Fetch {
		return c.Conn.Write(frame)
	}
	c.fetched.Store(true)
	for i := 0; i < stalledFetches && err == nil; i++ {
		n, err = c.Conn.Write(frame)
	}
	if err == nil {
		c.stalled()
	}
	return n, err
}

func (c *stallingConn) Read(p []byte) (int, error) {
	if !c.fetched.Load() {
		return c.Conn.Read(p)
	}
	<-c.released.Done()
	return 0, net.ErrClosed
}
