package worker

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A queue is a listener whose connections are in memory.
type queue struct {
	net.Listener
	waiting chan net.Conn
}

func (q queue) Accept() (net.Conn, error) {
	if conn, ok := <-q.waiting; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (q queue) Close() error { close(q.waiting); return nil }

func TestAWorkerGives256HandshakesAtATimeTenSecondsEach(t *testing.T) {
	credentials := newCredentials(t)
	synctest.Test(t, func(t *testing.T) {
		listener := queue{waiting: make(chan net.Conn, 257)}
		for range cap(listener.waiting) {
			silent, _ := net.Pipe()
			listener.waiting <- silent
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var ended atomic.Int32
		go func() { _ = Serve(ctx, listener, credentials, func(string, error) { ended.Add(1) }) }()
		for _, step := range []struct {
			wait  time.Duration
			ended int32
		}{{9 * time.Second, 0}, {time.Second, 256}, {10 * time.Second, 257}} {
			time.Sleep(step.wait)
			if synctest.Wait(); ended.Load() != step.ended {
				t.Errorf("%d have ended, not %d", ended.Load(), step.ended)
			}
		}
	})
}
