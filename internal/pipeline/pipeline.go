// Package pipeline is the one way into a stream and the one way out of it.
//
// Admit, in admit.go, authorizes, verifies and seals a batch. Release, in
// release.go, opens, filters and masks one. Neither knows of sockets.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/pipeline/block"
	"github.com/weirproxy/weir/internal/pipeline/replay"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/keymgmt/seal"
	"github.com/weirproxy/weir/policies"
)

const (
	// Any number of batches may be decompressed to smallBatch bytes at once, and
	// only largeBatches of them beyond it, in each direction.
	smallBatch   = 1 << 20
	largeBatches = 2
	// A few compressed bytes can become many sealed ones. What all writes together have grown
	// by, until they are sent, is bounded to this many times the largest batch.
	growthBatches = 4

	// patience bounds the wait for a key, or for an earlier attempt at the same run.
	patience = 10 * time.Second
)

// Config is what a Pipeline stands on.
type Config struct {
	Catalog  func() *catalog.State
	Policy   *policies.Engine
	Keys     *keymgmt.Keyring
	Schemas  *schema.Resolver
	Sessions record.Log // where session headers are kept, for receipts
	Store    Store
	Sites    map[string]Site // by name
	Events   record.Sink
	Now      func() time.Time

	Freshness time.Duration // how long after it was signed a run may arrive
	ClockSkew time.Duration // how far a source's clock may run ahead
	MaxBatch  int           // in bytes, decompressed
}

// A Store reads streams as they are stored.
type Store interface {
	Partitions(ctx context.Context, topic string) (int, error)
	// Span returns a partition's first offset and its end, once all before the end is readable.
	Span(ctx context.Context, topic string, partition int32) (start, end int64, err error)
	Fetch(ctx context.Context, topic string, partition int32, offset int64) (batches []byte, err error)
}

// A Pipeline admits and releases batches. It is safe for concurrent use.
type Pipeline struct {
	cfg      Config
	jobs     Jobs
	started  time.Time
	replays  *replay.Guard
	sessions sessions
	searches searches
	labels   labelsInUse
	benches  sync.Pool

	storedSessions sessionIndex
	evidence       recalled[sessionRecord]
	wraps          recalled[wraps]
	selections     selections

	largeWrites, largeReads chan struct{}
	growth                  *semaphore.Weighted
}

// New returns a pipeline.
func New(cfg Config) *Pipeline {
	return &Pipeline{
		cfg:     cfg,
		started: cfg.Now(),
		replays: replay.New(cfg.Freshness, cfg.Now),
		benches: sync.Pool{New: func() any { return new(bench) }},

		largeWrites: make(chan struct{}, largeBatches),
		largeReads:  make(chan struct{}, largeBatches),
		growth:      semaphore.NewWeighted(growthBatches * int64(cfg.MaxBatch)),
	}
}

// A Caller is who asks, and from where.
type Caller struct {
	Principal *record.Principal
	Peer      string
	// Previewer, if it is set, is who really reads, to learn what Principal would see.
	Previewer *record.Principal
}

// waived says whether observing lets a denial through. It never widens a token.
func (c Caller) waived(right record.Right, stream *catalog.Stream) bool {
	return stream.Waives(right) && len(c.Principal.Scope) == 0
}

// A Cause classifies a Refusal.
type Cause uint8

// The causes. Only after a Fault can the same call succeed.
const (
	Denied   Cause = iota // by policy
	Corrupt               // damaged on the way
	TooLarge              // as sent, decompressed or sealed
	Invalid               // malformed, unsigned, forged, replayed, tampered with or planted
	Fault                 // something that Weir needs is away
)

// A Refusal is the only error that a Pipeline returns. Its message is fit for the caller.
type Refusal struct {
	Cause   Cause
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// CauseOf classifies any error; one that is not a Refusal is a Fault.
func CauseOf(err error) Cause {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Cause
	}
	return Fault
}

func refuse(cause Cause, format string, args ...any) error {
	return &Refusal{cause, fmt.Sprintf(format, args...)}
}

// Authorize asks policy for a right on a stream, and reports a denial. A stream
// that is only observed lets through what its readers and writers would be denied.
func (p *Pipeline) Authorize(c Caller, right record.Right, stream *catalog.Stream) error {
	if decision := p.cfg.Policy.Allow(c.Principal, right, record.Stream.Named(stream.Name)); !decision.Allowed {
		return p.deny(c, right, stream, decision.Reason)
	}
	return nil
}

func (p *Pipeline) deny(c Caller, right record.Right, stream *catalog.Stream, reason string) error {
	if c.waived(right, stream) {
		p.report(record.Event{Kind: record.WouldDeny, Right: right, Reason: reason}, c, stream)
		return nil
	}
	p.report(record.Event{Kind: record.Denied, Right: right, Reason: reason}, c, stream)
	return &Refusal{Denied, reason}
}

func (p *Pipeline) report(e record.Event, c Caller, stream *catalog.Stream) {
	e.Peer, e.Object = c.Peer, record.Stream.Named(stream.Name)
	switch {
	case c.Previewer == nil:
		p.cfg.Events(e.By(c.Principal))
	case e.Kind != record.Denied && e.Kind != record.WouldDeny: // nobody was
		e.Reason = strings.TrimSpace("in a preview " + e.Reason)
		p.cfg.Events(e.By(c.Previewer))
	}
}

// A bench is the memory in which one batch is worked on. Reusing it is what keeps
// records from costing allocations.
type bench struct {
	decoder  wire.Decoder
	verifier run.Verifier
	sealer   seal.Sealer
	opener   seal.Opener
	drafts   block.Writer
	blocks   block.Reader
	scratch  policies.Scratch
	scanner  payload.Scanner
	row      record.Row

	headers, application record.Headers
	source, proof        []byte
	verdicts             []verdict
	used                 []labelUse
	keys                 []*seal.Key
	attribution          attribution
	subjects             subjectReader
	aliases              *seal.Aliases
	aliasesOf            record.ID

	large bool          // its decoder has held a large batch
	turn  chan struct{} // where it holds a place for that
}

func (p *Pipeline) takeBench() *bench { return p.benches.Get().(*bench) }

func (p *Pipeline) returnBench(b *bench) {
	clear(b.keys) // a key that is dropped must not live on in the pool
	clear(b.used)
	b.drafts.Reset()
	b.blocks.Reset()
	if b.endTurn(); !b.large {
		p.benches.Put(b)
	}
}

func (b *bench) endTurn() {
	if b.turn != nil {
		<-b.turn
		b.turn = nil
	}
}

// inflate runs decode with a limit on the decompressed size, and makes it wait its
// turn if the batch proves large.
func (p *Pipeline) inflate(ctx context.Context, b *bench, turns chan struct{}, decode func(limit int) error) error {
	if !b.large {
		if err := decode(min(smallBatch, p.cfg.MaxBatch)); !errors.Is(err, wire.ErrTooLarge) {
			return classify(err)
		}
		select {
		case turns <- struct{}{}:
			b.large, b.turn = true, turns
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return classify(decode(p.cfg.MaxBatch))
}

func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, wire.ErrChecksum), errors.Is(err, wire.ErrPartial):
		return &Refusal{Corrupt, err.Error()}
	case errors.Is(err, wire.ErrTooLarge):
		return refuse(TooLarge, "%v\nhint: send smaller batches, or raise limits.batch", err)
	}
	return &Refusal{Invalid, err.Error()}
}
