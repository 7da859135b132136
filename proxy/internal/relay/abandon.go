package relay

import (
	"io"
	"sync"
	"time"
)

// abandon gives up the writes in flight of a client that will not hear of them, if the handler wants that.
func (c *Conn) abandon() {
	if c.Abandon && c.link != nil {
		c.abandoned.Store(true)
		c.link.Close()
	}
}

// watching runs wait, which waits for the broker, and meanwhile notices if the client
// leaves. The end of a connection comes behind all that was sent, so that is read ahead.
func (c *Conn) watching(wait func()) {
	if !c.Abandon || c.flying.Load() == 0 {
		wait()
		return
	}
	var watcher sync.WaitGroup
	c.socket.SetReadDeadline(time.Time{})
	watcher.Go(func() {
		if _, err := io.CopyN(&c.ahead, c.socket, int64(maxReadAhead-c.ahead.Len())); err != nil && !isTimeout(err) {
			c.stopReading(errLeft)
			c.abandon()
		}
	})
	wait()
	c.socket.SetReadDeadline(longAgo)
	watcher.Wait()
}

// input is what the client has sent, starting with what was read ahead.
func (c *Conn) input() io.Reader {
	if c.ahead.Len() == 0 {
		return c.socket
	}
	return io.MultiReader(&c.ahead, c.socket)
}
