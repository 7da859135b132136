// Package audit keeps what happened in a log that shows any edit.
//
// A [Gatherer] takes events from the hot path, and merges them in bounded memory. A
// [Chain] takes entries from it, gives each the hash of the one before, seals them in
// blocks, and appends those to a topic that all replicas share and nobody trusts. Now
// and then it signs a checkpoint, which also vouches for the other replicas' chains,
// so that none of them can lose its end, or vanish, unnoticed.
//
// docs/formats-state.md specifies the bytes.
package audit

import (
	"context"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

const (
	purpose = "audit"       // of the keys that seal blocks
	domain  = "audit-entry" // of signatures

	maxBlock      = 512 << 10 // of a block's lines; one line may take it further
	maxLine       = 16 << 20  // an export's last line lists every chain before its start
	headsPerEntry = 1000

	stepTimeout  = 10 * time.Second // for one round of storing
	closeTimeout = 3 * time.Second
)

// A Topic is a log that can also be searched by time and lose its oldest entries.
type Topic interface {
	record.Log
	// Bounds returns the offset of the first entry, and that after the last.
	Bounds(ctx context.Context) (start, end int64, err error)
	// OffsetAt returns an offset before which nothing was appended at t or later.
	OffsetAt(ctx context.Context, t time.Time) (int64, error)
	DeleteBefore(ctx context.Context, offset int64) error
}

// A History visits, in order, the wanted revisions of the catalog.
type History func(ctx context.Context,
	visit func(actor string, at time.Time, before *catalog.State, changes []catalog.Change) error, wanted func(revision uint64) bool) error

// A Config says where a Chain is kept, and what goes in it.
type Config struct {
	Topic    Topic
	Keys     *keymgmt.Keyring
	Gatherer *Gatherer
	// InForce names the policy bundle and the catalog's revision. Every event calls it.
	InForce func() (bundle string, revision uint64)
	// History, if set, supplies the changes whose replica died before it had audited them.
	History History
	// Replica says, in the chain's first entry, who writes it.
	Replica string
	// MemoryFile, if set, carries the chain's end to the next run.
	MemoryFile string
	// Flush is how often entries are stored, and Checkpoint how often they are signed.
	Flush, Checkpoint time.Duration
	// Tap, if it is set, hears of entries once they have their place. It must not block, or change them.
	Tap    func([]*Entry)
	Events record.Sink // for faults; may be nil
}

// A Verifier checks the gateway's signatures.
type Verifier interface {
	Verify(domain string, message, signature []byte) error
}
