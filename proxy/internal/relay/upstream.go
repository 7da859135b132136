package relay

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// connect makes sure of a link to the broker. With writes in flight it must stay the same one.
func (c *Conn) connect() (err error) {
	if c.link != nil && (c.link.expiring() || c.brokerMoved()) {
		if err := c.awaitFlights(); err != nil {
			return err
		}
		c.closeLink()
	}
	if c.link != nil && c.flying.Load() == 0 && c.link.stale() {
		c.closeLink()
	}
	if c.link != nil {
		return nil
	}
	ctx := context.WithValue(c.ctx, softwareKey{}, c.software)
	err = c.patiently(func() (err error) {
		if c.address != "" {
			c.link, err = c.server.brokers.dialAddress(ctx, c.address)
		} else {
			c.link, err = c.server.brokers.dial(ctx, c.node)
		}
		return err
	})
	if err == nil {
		c.link.unwatch = context.AfterFunc(c.ctx, c.link.Close)
	}
	return err
}

// patiently tries again while the fault is the network's. A refused login or certificate is not.
func (c *Conn) patiently(reach func() error) error {
	for deadline := time.Now().Add(c.server.cfg.Patience); ; {
		err := reach()
		_, unreachable := errors.AsType[net.Error](err)
		if !unreachable && !errors.Is(err, errHungUp) || !time.Now().Before(deadline) || !sleep(c.reading, redialEvery) {
			return err
		}
	}
}

// brokerMoved is Weir's to notice: the address that the client knows has not changed.
func (c *Conn) brokerMoved() bool {
	return c.address == "" && c.node != anyBroker && c.server.brokers.address(c.node) != c.link.address
}

func (c *Conn) closeLink() {
	if c.link == nil {
		return
	}
	if c.link.unwatch != nil {
		c.link.unwatch()
	}
	c.link.Close()
	c.link = nil
}

// Call sends a request to the connection's broker on behalf of r, and waits for the
// answer, whose byte slices last as long as r's.
func (c *Conn) Call(ctx context.Context, r *Request, req kmsg.Request) (kmsg.Response, error) {
	r.priority = c.Priority
	return c.link.call(ctx, r.ClientID, req, &r.hold)
}

// Newest sets a request of Weir's own to the newest version that the broker speaks.
func (c *Conn) Newest(req kmsg.Request) { c.link.Newest(req) }

// Dial opens a further link, to another broker.
func (c *Conn) Dial(ctx context.Context, node int32) (*Link, error) {
	return c.server.brokers.dial(ctx, node)
}
