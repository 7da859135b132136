package relay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Flight is a write that a Handler has prepared.
type Flight struct {
	// Forward goes to the broker, unless it is nil.
	Forward *kmsg.ProduceRequest
	// Sent is called once Forward's records are no longer needed.
	Sent func()
	// Land is called exactly once, in order, and returns the client's answer, or nil if it
	// is to get none. It is given nil if nothing was forwarded or the answer was lost.
	Land func(*kmsg.ProduceResponse) (kmsg.Response, error)
	// Undelivered, if it is set, is called if the client did not get the answer that Land
	// returned, and before its connection is closed.
	Undelivered func()
	// Last, if it is set, is why no later request may be taken from this connection.
	Last error

	request     *Request
	link        *Link
	correlation int32
	unsent      error
}

func (c *Conn) produce(r *Request) error {
	f, err := c.handler.Produce(c.ctx, r)
	if err != nil {
		return fmt.Errorf("%s: %w", r.RequestHeader, err)
	}
	f.request, f.link = &Request{RequestHeader: r.RequestHeader, hold: c.newHold(), arrived: r.arrived}, c.link
	f.request.answering = true
	if f.Forward != nil {
		c.watching(func() { f.correlation, f.unsent = c.link.send(r.ClientID, f.Forward) })
	}
	f.Sent()
	r.Release()

	if c.flights == nil {
		c.flights = make(chan *Flight, maxInFlight)
		c.responding.Go(c.answerFlights)
	}
	c.inFlight.Add(1)
	c.flying.Add(1)
	select {
	case c.flights <- f:
	default:
		c.watching(func() { c.flights <- f })
	}
	return cmp.Or(f.unsent, f.Last)
}

// awaitFlights fails if a write went unanswered, since no later request may be answered then.
func (c *Conn) awaitFlights() error {
	c.watching(c.inFlight.Wait)
	return context.Cause(c.reading)
}

// answerFlights runs beside the reader, which meanwhile prepares the next write.
// After a failure the client gets no more answers, but every flight still lands.
func (c *Conn) answerFlights() {
	answering := true
	for f := range c.flights {
		if err := guard(func() error { return c.answer(f, answering) }); err != nil && answering {
			answering = false
			c.stopReading(err)
		}
		f.request.Release()
		c.flying.Add(-1)
		c.inFlight.Done()
	}
}

func (c *Conn) answer(f *Flight, answering bool) error {
	var (
		answer kmsg.Response
		lost   = f.unsent
	)
	if f.Forward != nil && f.Forward.Acks != 0 && lost == nil {
		answer, lost = f.link.receive(c.ctx, f.correlation, f.Forward, &f.request.hold)
	}
	produced, _ := answer.(*kmsg.ProduceResponse)
	resp, err := f.Land(produced)
	if err = cmp.Or(lost, err); resp == nil {
		return err
	}
	if answering = answering && err == nil && !c.abandoned.Load(); answering {
		err = c.respond(f.request, resp)
	}
	if (!answering || err != nil) && f.Undelivered != nil {
		f.Undelivered()
	}
	return err
}

// land waits until every flight has landed.
func (c *Conn) land() {
	if c.flights == nil {
		return
	}
	close(c.flights)
	c.responding.Wait()
}
