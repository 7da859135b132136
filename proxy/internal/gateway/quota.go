package gateway

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
	"github.com/weirproxy/weir/proxy/internal/relay"
)

// burst is how much unused allowance a pool may save up.
const burst = time.Second

// A pool is the allowance that a user's connections share, or a role's, on this replica.
type pool struct {
	name        string
	connections int // guarded by pools.mu

	mu                       sync.Mutex
	requests, produce, fetch meter
}

// A meter is the time at which all that has been used is paid for.
type meter struct{ paid time.Time }

// charge returns how long the user must now wait to be back within the rate.
func (m *meter) charge(amount int, perSecond float64, now time.Time) time.Duration {
	if perSecond <= 0 || m.paid.Before(now.Add(-burst)) {
		m.paid = now.Add(-burst)
	}
	if perSecond > 0 {
		m.paid = m.paid.Add(time.Duration(min(float64(amount)/perSecond, time.Hour.Seconds()) * float64(time.Second)))
	}
	return max(m.paid.Sub(now), 0)
}

// pools outlive their connections for as long as they are in debt, so that
// reconnecting earns nothing.
type pools struct {
	mu      sync.Mutex
	byName  map[string]*pool
	sweepAt int
}

func (ps *pools) join(name string, limit int) (*pool, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.byName) >= ps.sweepAt {
		ps.sweep()
	}
	p := ps.byName[name]
	if p == nil {
		p = &pool{name: name}
		ps.byName[name] = p
	}
	if limit > 0 && p.connections >= limit {
		return nil, fmt.Errorf("%s has the %d connections that policy allows", name, limit)
	}
	p.connections++
	return p, nil
}

func (ps *pools) leave(p *pool) {
	if p != nil {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		p.connections--
	}
}

func (ps *pools) sweep() {
	kept, now := map[string]*pool{}, time.Now()
	for name, p := range ps.byName {
		p.mu.Lock()
		if p.connections > 0 || p.requests.paid.After(now) || p.produce.paid.After(now) || p.fetch.paid.After(now) {
			kept[name] = p
		}
		p.mu.Unlock()
	}
	ps.byName, ps.sweepAt = kept, 2*len(kept)+1024
}

// Priority is a principal's place in the queue for memory.
func (g *Gateway) Priority(p *record.Principal) relay.Priority {
	limits, _ := g.cfg.Policy.Limits(p) // the lowest, if that fails; the first request reports it
	return priorityOf(limits)
}

func priorityOf(l policies.Limits) relay.Priority {
	return min(max(relay.Priority(l.Priority-1), relay.Low), relay.High)
}

// joinPool puts the session under the limits that policy gives it now.
func (x *exchange) joinPool() (err error) {
	if x.limits, err = x.cfg.Policy.Limits(x.caller.Principal); err != nil {
		return fmt.Errorf("cannot work out the user's limits: %w", err)
	}
	x.conn.Priority = priorityOf(x.limits)
	if x.pool != nil && x.pool.name == x.limits.Pool {
		return nil
	}
	x.pools.leave(x.pool)
	x.pool, err = x.pools.join(x.limits.Pool, x.limits.Connections)
	return err
}

// throttle charges the request, holds back the connection's next one, and returns for how long.
// Reading and writing are charged apart, so that a debt in one does not stall the other.
func (x *exchange) throttle(produced, fetched int) time.Duration {
	if x.limits.Requests <= 0 && x.limits.ProduceBytes <= 0 && x.limits.FetchBytes <= 0 {
		return 0
	}
	wait := x.charge(1, produced, fetched)
	x.conn.Mute(wait)
	return wait
}

// awaitTurn holds back a connection's first write or read while its pool is in debt.
// Muting alone would let a client through that opened a connection for each request.
func (x *exchange) awaitTurn() error {
	if x.hadTurn {
		return nil
	}
	x.hadTurn = x.request.Key == kmsg.Produce || isFetch(x.request.Key)
	return x.conn.Sleep(x.charge(0, 0, 0))
}

func (x *exchange) charge(requests, produced, fetched int) time.Duration {
	p, now := x.pool, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := p.requests.charge(requests, x.limits.Requests, now)
	switch {
	case x.request.Key == kmsg.Produce:
		wait = max(wait, p.produce.charge(produced, x.limits.ProduceBytes, now))
	case isFetch(x.request.Key):
		wait = max(wait, p.fetch.charge(fetched, x.limits.FetchBytes, now))
	}
	return wait
}

func isFetch(key kmsg.Key) bool { return key == kmsg.Fetch || key == kmsg.ShareFetch }

// tellThrottle says in the response how long the client is being held back, as a broker would.
func tellThrottle(resp kmsg.Response, wait time.Duration) {
	r, ok := resp.(interface {
		kmsg.ThrottleResponse
		kmsg.SetThrottleResponse
	})
	if ok && wait > 0 {
		byBroker, _ := r.Throttle()
		r.SetThrottle(max(byBroker, int32(min(wait.Milliseconds(), math.MaxInt32))))
	}
}
