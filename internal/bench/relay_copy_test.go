package bench

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weirproxy/weir/internal/login"
)

// A countingConn counts the writes that would be system calls.
type countingConn struct {
	net.Conn
	writes atomic.Int32
}

func (c *countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestTheTunedRelayMovesManyTLSRecordsInOneWrite(t *testing.T) {
	config, trust := relayConfig(t)
	front, err := login.ServerTLS(config.Gateway.TLS, nil)
	check(t, err)
	trust.ServerName, front.SessionTicketsDisabled = "localhost", true
	near, far := net.Pipe()
	defer near.Close()
	socket := &countingConn{Conn: near}
	var sender, receiver leg
	var both errgroup.Group
	both.Go(func() (err error) { receiver, err = secure(t.Context(), far, tls.Server, front, true); return err })
	sender, err = secure(t.Context(), socket, tls.Client, trust, true)
	check(t, errors.Join(err, both.Wait()))

	sent, got := bytes.Join(newSample(1000).values[:200], nil), make([]byte, relayBuffer)
	for range 2 { // a read that found no more does not spoil the next
		socket.writes.Store(0)
		both.Go(func() error { return sender.writeTogether(sent) })
		n, err := receiver.readArrived(got)
		if check(t, err); !bytes.Equal(got[:n], sent) {
			t.Fatalf("one read took %d of the %d bytes that had arrived", n, len(sent))
		}
		if check(t, both.Wait()); socket.writes.Load() != 1 {
			t.Errorf("it took %d writes", socket.writes.Load())
		}
	}
}
