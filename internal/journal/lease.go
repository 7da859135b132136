package journal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

const (
	defaultTTL = 10 * time.Second
	minTTL     = 10 * time.Millisecond
	maxTTL     = time.Hour
	// settlePoll is how often Settled is asked while it lags behind the catalog.
	settlePoll = 10 * time.Millisecond
	// releaseTimeout bounds how long a dead broker delays a shutdown.
	releaseTimeout = 2 * time.Second
)

// A LeaseConfig describes one replica's lease.
type LeaseConfig struct {
	Log     record.Log // compacted
	Keys    *keymgmt.Keyring
	Journal *Journal
	// Replica names this replica in at most 255 bytes. It should be its own, and
	// last across restarts: the log keeps an entry for every name.
	Replica string
	TTL     time.Duration // the default is 10 seconds
	// Settled returns the oldest catalog revision under which any write that is
	// still in flight on this replica was admitted, or with none in flight, the
	// revision under which the next one would be. Nil means that there are no writes.
	Settled func() uint64
	Events  record.Sink // may be nil
}

// A Lease is a replica's licence to serve. While it holds, the other replicas
// know of this one, and wait for it before they rely on a change to the catalog.
type Lease struct {
	config LeaseConfig
	mac    leaseMAC
	origin time.Time
	until  atomic.Int64 // as a time.Duration since origin
	peers  *peers

	// These belong to Acquire, and then to Keep.
	own      renewal // the last one sent
	sent     time.Time
	unsynced bool // the journal could not be read after the last renewal
}

// Acquire takes out a lease, and brings the journal up to date. Keep must follow.
func Acquire(ctx context.Context, c LeaseConfig) (*Lease, error) {
	c.TTL = cmp.Or(c.TTL, defaultTTL).Truncate(time.Millisecond)
	if c.TTL < minTTL || c.TTL > maxTTL {
		return nil, fmt.Errorf("a lease must last between %v and %v, not %v", minTTL, maxTTL, c.TTL)
	}
	if c.Replica == "" || len(c.Replica) > math.MaxUint8 {
		return nil, fmt.Errorf("a replica's name must have 1 to 255 bytes, not %d", len(c.Replica))
	}
	if c.Events == nil {
		c.Events = func(record.Event) {}
	}
	l := &Lease{
		config: c, mac: newLeaseMAC(c.Keys), origin: time.Now(),
		own: renewal{replica: c.Replica, holder: record.NewID(), ttl: c.TTL},
	}
	l.peers = &peers{log: c.Log, mac: l.mac, events: c.Events, reading: newTurn(), byHolder: map[record.ID]peer{}}
	// Reading now starts the clock on the leases of replicas that are long dead.
	if err := l.peers.refresh(ctx); err != nil {
		return nil, err
	}
	if err := l.renew(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// Held reports whether the replica may serve.
func (l *Lease) Held() bool { return time.Since(l.origin) < time.Duration(l.until.Load()) }

// Keep renews the lease until ctx ends, and then releases it. Others take a release
// to mean that no write is in flight here, so ctx must outlast the last one.
func (l *Lease) Keep(ctx context.Context) {
	defer l.release(ctx)
	for failures := 0; l.awaitRenewal(ctx, failures); {
		attempt, cancel := context.WithTimeout(ctx, l.config.TTL/2)
		err := l.renew(attempt)
		if err == nil {
			// A failure here is Await's to report. Reading as we go spares it a
			// wait for a replica that died in the meantime.
			_ = l.peers.refresh(attempt)
		}
		cancel()
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		failures++
		if !l.Held() {
			err = fmt.Errorf("this replica serves nothing until it has its lease again: %w", err)
		}
		reportFault(l.config.Events, failures, err)
	}
}

// awaitRenewal returns true when a renewal is due or has news, and false when ctx ends.
func (l *Lease) awaitRenewal(ctx context.Context, failures int) bool {
	if failures > 0 {
		select {
		case <-time.After(min(backoff(failures), l.config.TTL/4)):
		case <-ctx.Done():
		}
		return ctx.Err() == nil
	}
	for ctx.Err() == nil {
		changed := l.config.Journal.Changed()
		wait := l.config.TTL/4 - time.Since(l.sent)
		if wait <= 0 || l.settled() > l.own.settled {
			return true
		}
		if l.own.settled < l.config.Journal.State().Revision {
			wait = min(wait, settlePoll)
		}
		select {
		case <-time.After(wait):
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (l *Lease) settled() uint64 {
	revision := l.config.Journal.State().Revision
	if l.config.Settled == nil {
		return revision
	}
	return min(revision, l.config.Settled())
}

// renew appends a renewal and then reads the catalog. So for every change, either
// its author finds this renewal and waits, or this replica finds the change.
func (l *Lease) renew(ctx context.Context) error {
	// A replica that cannot read the catalog must let its lease lapse, or the
	// others would wait for it for ever.
	if l.unsynced {
		if err := l.config.Journal.Sync(ctx); err != nil {
			return fmt.Errorf("cannot renew the lease: %w", err)
		}
	}
	l.sent = time.Now()
	err := l.send(ctx)
	if err == nil {
		err = l.config.Journal.Sync(ctx)
		l.unsynced = err != nil
	}
	if err != nil {
		return fmt.Errorf("cannot renew the lease: %w", err)
	}
	l.until.Store(int64(l.sent.Sub(l.origin) + l.config.TTL))
	return nil
}

func (l *Lease) send(ctx context.Context) error {
	l.own.sequence++
	l.own.settled = l.settled()
	_, err := l.config.Log.Append(ctx, []byte(l.own.replica), l.own.encode(l.mac))
	return err
}

func (l *Lease) release(ctx context.Context) {
	l.until.Store(0)
	l.own.released = true
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	if err := l.send(ctx); err != nil {
		l.config.Events(record.Event{Kind: record.Fault, Reason: fmt.Sprintf("cannot release the lease, which will lapse by itself: %v", err)})
	}
}
