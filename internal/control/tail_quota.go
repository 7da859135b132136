package control

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"
)

// A tail may hold a whole batch, decompressed, so few run at once.
const (
	maxTails        = 4 // on a replica; others wait
	maxTailsPerPool = 3 // running or waiting
)

// tails holds tails to their readers' quotas, apart from what those fetch as Kafka clients.
type tails struct {
	turns chan struct{}
	mu    sync.Mutex
	pools map[string]*tailPool
}

type tailPool struct {
	open int
	paid time.Time // when all that it has read is within its rate
}

// beginTail waits for a turn. Done takes the bytes that were released.
func (c *caller) beginTail(ctx context.Context) (done func(released int), _ error) {
	limits, err := c.config.Policy.Limits(c.who)
	if err != nil {
		return nil, err
	}
	pool, err := c.tails.enter(limits.Pool, c.config.Now())
	if err != nil {
		return nil, err
	}
	leave := func(released int) {
		c.tails.mu.Lock()
		defer c.tails.mu.Unlock()
		if pool.open--; limits.FetchBytes > 0 {
			pool.paid = pool.paid.Add(time.Duration(min(float64(released)/limits.FetchBytes, 1e9) * float64(time.Second)))
		}
	}
	select {
	case c.tails.turns <- struct{}{}:
		return func(released int) { <-c.tails.turns; leave(released) }, nil
	case <-ctx.Done():
		leave(0)
		return nil, ctx.Err()
	}
}

func (ts *tails) enter(name string, now time.Time) (*tailPool, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.pools, func(_ string, p *tailPool) bool { return p.open == 0 && !p.paid.After(now) })
	pool := ts.pools[name]
	switch {
	case pool == nil:
		pool = &tailPool{paid: now}
		ts.pools[name] = pool
	case pool.paid.Sub(now) > time.Second:
		return nil, refuse(http.StatusTooManyRequests, "you have read more than your quota allows\nhint: try again in %v", pool.paid.Sub(now).Round(time.Second))
	case pool.open == maxTailsPerPool:
		return nil, refuse(http.StatusTooManyRequests, "you are reading the latest records of %d streams already\nhint: try again in a moment", maxTailsPerPool)
	case pool.paid.Before(now):
		pool.paid = now
	}
	pool.open++
	return pool, nil
}
