// Package journal stores the catalog in a log that all replicas share and nobody
// trusts, and keeps the leases by which replicas know of each other.
//
// Each entry is signed and sealed, and names its predecessor's hash. Kafka has no
// compare-and-set, so the first valid successor wins. docs/formats-state.md
// specifies the bytes.
package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	firstRetry = 10 * time.Millisecond
	lastRetry  = 500 * time.Millisecond
)

// A Config says where a Journal is kept.
type Config struct {
	Log  record.Log
	Keys *keymgmt.Keyring
	// HeadFile, if set, remembers the newest entry, so that a log which has been
	// rolled back is refused.
	HeadFile string
	// Anchors remember it too, where a new replica finds it.
	Anchors []keymgmt.Anchor
	// Committed, if set, is called for each change that this replica has made.
	Committed func(actor string, before *catalog.State, changes []catalog.Change)
	Events    record.Sink      // may be nil
	Now       func() time.Time // the default is time.Now
}

// A Journal is one replica's view of the catalog. Its methods may be called concurrently.
type Journal struct {
	config     Config
	latest     atomic.Pointer[view]
	committing turn
	anchored   atomic.Uint64 // one more than the revision in the anchors

	reading turn // guards the rest
	next    int64
	live    bool   // the replay is over
	saved   uint64 // the revision in the head file
	halted  error
}

// A view is the catalog at one revision, with the entries that led to it.
type view struct {
	state    *catalog.State
	chain    []hash       // by revision; that of revision 0 is zero
	keys     keymgmt.Mark // the last one noted
	replaced chan struct{}
}

func (v *view) head() head { return head{v.state.Revision, v.chain[v.state.Revision]} }

// A haltError is a signed entry that this replica can neither apply nor pass over.
type haltError struct{ error }

func (e haltError) Unwrap() error { return e.error }

// Open replays the log.
func Open(ctx context.Context, c Config) (*Journal, error) {
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Events == nil {
		c.Events = func(record.Event) {}
	}
	j := &Journal{config: c, committing: newTurn(), reading: newTurn()}
	j.latest.Store(&view{state: catalog.Empty(), chain: make([]hash, 1), replaced: make(chan struct{})})

	remembered, err := readHead(c.HeadFile)
	if err != nil {
		return nil, err
	}
	anchored, err := j.readAnchors(ctx) // first, since the log is never behind them
	if err != nil {
		return nil, err
	}
	if err := j.Sync(ctx); err != nil {
		return nil, err
	}
	v := j.latest.Load()
	if err := checkIn(v.chain, append([]memory{{remembered, "this replica", c.HeadFile}}, anchored...)); err != nil {
		return nil, err
	}
	if err := v.head().write(c.HeadFile); err != nil {
		return nil, err
	}
	j.live, j.saved = true, v.state.Revision
	return j, nil
}

// State returns the newest catalog that this replica has read.
func (j *Journal) State() *catalog.State { return j.latest.Load().state }

// Changed returns a channel that is closed when State next changes. To miss no
// change, call it before State.
func (j *Journal) Changed() <-chan struct{} { return j.latest.Load().replaced }

// Follow applies other replicas' entries as they arrive, and returns nil when ctx
// ends. It rides out faults. An error means that the gateway must stop, because it
// can no longer know the catalog.
func (j *Journal) Follow(ctx context.Context) error {
	var anchoring sync.WaitGroup
	defer anchoring.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	anchoring.Go(func() { j.keepAnchored(ctx) })
	for failures := 0; ; {
		next, err := j.sync(ctx)
		if err == nil {
			err = j.config.Log.Wait(ctx, next)
		}
		if _, halt := errors.AsType[haltError](err); halt {
			return err
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			failures = 0
		default:
			failures++
			reportFault(j.config.Events, failures, err)
			pause(ctx, failures)
		}
	}
}

// Sync applies every entry that the log held when the call began.
func (j *Journal) Sync(ctx context.Context) error {
	_, err := j.sync(ctx)
	return err
}

func (j *Journal) sync(ctx context.Context) (next int64, err error) {
	if err = j.reading.take(ctx); err == nil {
		defer j.reading.give()
		if err = j.halted; err == nil {
			err = j.read(ctx)
		}
		if _, halt := errors.AsType[haltError](err); halt {
			j.halted = err
		}
		next = j.next
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read the catalog: %w", err)
	}
	return next, nil
}

// read applies what it can, even if the log then fails.
func (j *Journal) read(ctx context.Context) error {
	var won []*content
	chain := j.latest.Load().chain
	next, err := j.config.Log.Read(ctx, j.next, func(e record.Entry) error {
		c, sum, err := j.successor(ctx, e, chain)
		if err != nil {
			return fmt.Errorf("the entry at offset %d: %w", e.Offset, err)
		}
		if c != nil {
			won, chain = append(won, c), append(chain, sum)
		}
		j.next = e.Offset + 1
		return nil
	})
	if err == nil {
		j.next = next
	}
	if err := j.publish(won, chain); err != nil {
		return haltError{err}
	}
	j.saveHead()
	return err
}

// successor opens e if it continues the chain, and returns nil if it is to be passed over.
func (j *Journal) successor(ctx context.Context, e record.Entry, chain []hash) (*content, hash, error) {
	body, err := verify(j.config.Keys, e.Value)
	if errors.Is(err, keymgmt.ErrUnknownSigner) {
		// A new signing key is in the key log before it signs anything.
		if err := j.config.Keys.Refresh(ctx); err != nil {
			return nil, hash{}, err
		}
		body, err = verify(j.config.Keys, e.Value)
	}
	if err != nil {
		j.reportForged(e, err.Error())
		return nil, hash{}, nil
	}
	signed, err := parseEntry(body)
	if err != nil {
		return nil, hash{}, haltError{err}
	}
	switch wanted := uint64(len(chain)); {
	case signed.revision < wanted:
		return nil, hash{}, nil // it lost a race, or is a repeat
	case signed.revision > wanted:
		// Going on without the missing entries could undo a revocation.
		return nil, hash{}, haltError{fmt.Errorf("it is revision %d, but revision %d is missing or damaged\nhint: restore the catalog's topic from a backup", signed.revision, wanted)}
	case signed.previous != chain[wanted-1]:
		j.reportForged(e, "it continues another history")
		return nil, hash{}, nil
	}
	key, err := j.config.Keys.LookupPurpose(ctx, purpose, signed.envelope.Key)
	switch {
	case errors.Is(err, seal.ErrNewer):
		return nil, hash{}, haltError{err}
	case errors.Is(err, keymgmt.ErrUnknownKey):
		return nil, hash{}, fmt.Errorf("%w\nhint: the topic of key headers has lost entries; restore it, or its keys with \"weir keys import\"", err)
	case err != nil:
		return nil, hash{}, err
	}
	c, err := signed.open(key)
	if err != nil {
		return nil, hash{}, haltError{err}
	}
	if err := j.config.Keys.Reach(ctx, c.Keys); err != nil {
		return nil, hash{}, err
	}
	return c, hashOf(body), nil
}

func (j *Journal) reportForged(e record.Entry, why string) {
	j.config.Events(record.Event{Kind: record.ForgedEntry, Reason: fmt.Sprintf("ignored offset %d of the catalog's log: %s", e.Offset, why)})
}

func (j *Journal) publish(won []*content, chain []hash) error {
	if len(won) == 0 {
		return nil
	}
	old := j.latest.Load()
	revisions, keys := make([][]catalog.Change, len(won)), old.keys
	for i, c := range won {
		revisions[i], keys = c.Changes, cmp.Or(c.Keys, keys)
	}
	state, err := old.state.Replay(revisions)
	if err != nil {
		return err
	}
	j.latest.Store(&view{state, chain, keys, make(chan struct{})})
	close(old.replaced)
	if j.live {
		revision := old.state.Revision
		for _, c := range won {
			revision++
			j.config.Events(record.Event{
				Kind: record.Changed, User: c.Actor, Revision: revision,
				Reason: fmt.Sprintf("catalog revision %d: %s", revision, summarize(c.Changes)),
			})
		}
	}
	return nil
}

// saveHead only reports a failure, because a full disk must not hold up a
// revocation. The next read tries again.
func (j *Journal) saveHead() {
	h := j.latest.Load().head()
	if !j.live || h.revision == j.saved {
		return
	}
	if err := h.write(j.config.HeadFile); err != nil {
		j.config.Events(record.Event{Kind: record.Fault, Reason: err.Error()})
		return
	}
	j.saved = h.revision
}

// reportFault reports the 1st, 2nd, 4th, 8th … failure in a row.
func reportFault(events record.Sink, failures int, err error) {
	if failures&(failures-1) == 0 {
		events(record.Event{Kind: record.Fault, Reason: err.Error()})
	}
}

func backoff(failures int) time.Duration {
	d := min(firstRetry<<min(failures, 10), lastRetry)
	return d/2 + rand.N(d/2)
}

// pause backs off, until ctx ends at the latest.
func pause(ctx context.Context, failures int) {
	select {
	case <-time.After(backoff(failures)):
	case <-ctx.Done():
	}
}

// A turn is a lock that is held across calls to the log, so that waiting for it
// must end with the waiter's context.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) give() { <-t }
