package journal

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// Await returns once every replica, this one included, has settled at a revision,
// released its lease or lost it. The revision must be committed already.
func (l *Lease) Await(ctx context.Context, revision uint64) error {
	var last laggards
	for failures := 0; ctx.Err() == nil; {
		behind, err := l.peers.behind(ctx, revision)
		if err != nil && ctx.Err() == nil {
			return err
		}
		if err != nil {
			break
		}
		if last = behind; len(behind.names) == 0 {
			return nil
		}
		wait, cancel := context.WithDeadline(ctx, behind.lapse)
		if l.config.Log.Wait(wait, behind.next) != nil && wait.Err() == nil {
			failures++
			pause(wait, failures)
		}
		cancel()
	}
	return fmt.Errorf("catalog revision %d has not taken effect on every replica (waiting for: %s): %w", revision, strings.Join(last.names, ", "), ctx.Err())
}

// peers is what the lease log has said about each run of each replica.
type peers struct {
	log    record.Log
	mac    leaseMAC
	events record.Sink

	reading turn // guards the rest
	next    int64
	// Runs are kept apart, since two may share a name, and kept for good, so that
	// a replayed renewal is known for what it is.
	byHolder map[record.ID]peer
}

type peer struct {
	renewal
	// lapses is on this replica's clock. It counts from when the renewal was read,
	// which is later than its holder counts from.
	lapses time.Time
}

// laggards are the replicas that may still act on an earlier revision.
type laggards struct {
	names []string
	lapse time.Time // when the last of their leases ends, unless renewed
	next  int64     // where news of them will appear
}

func (p *peers) refresh(ctx context.Context) error {
	_, err := p.behind(ctx, 0)
	return err
}

func (p *peers) behind(ctx context.Context, revision uint64) (laggards, error) {
	if err := p.reading.take(ctx); err != nil {
		return laggards{}, err
	}
	defer p.reading.give()
	// Only a read that began after a lease ran out shows that it was not renewed.
	began := time.Now()
	next, err := p.log.Read(ctx, p.next, p.accept)
	if err != nil {
		return laggards{}, fmt.Errorf("cannot read the replicas' leases: %w", err)
	}
	p.next = next
	l := laggards{next: next}
	for _, peer := range p.byHolder {
		if peer.released || peer.settled >= revision || !began.Before(peer.lapses) {
			continue
		}
		l.names = append(l.names, peer.replica)
		if peer.lapses.After(l.lapse) {
			l.lapse = peer.lapses
		}
	}
	slices.Sort(l.names)
	return l, nil
}

func (p *peers) accept(e record.Entry) error {
	if body, ok := p.mac.verify(e.Value); ok {
		r, err := parseRenewal(body)
		if err != nil {
			return fmt.Errorf("the entry at offset %d: %w", e.Offset, err)
		}
		if r.sequence > p.byHolder[r.holder].sequence {
			// The extra twentieth allows for clocks that run at different rates.
			p.byHolder[r.holder] = peer{r, time.Now().Add(r.ttl + r.ttl/20)}
		}
	} else {
		p.events(record.Event{Kind: record.ForgedEntry, Reason: fmt.Sprintf("ignored offset %d of the lease log: no replica wrote it", e.Offset)})
	}
	p.next = e.Offset + 1
	return nil
}
