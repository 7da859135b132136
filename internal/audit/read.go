package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// clockSlack is how far the brokers' clock may be behind a replica's before a search
// by time misses entries.
const clockSlack = time.Hour

// errEnough ends a read early, and is not passed on.
var errEnough = errors.New("enough")

// A block is one record of the topic. It has no lines if it cannot be opened.
type block struct {
	offset int64
	lines  []*line
}

// reaches reports whether the block tells of anything at t or later.
func (b block) reaches(t time.Time) bool {
	for _, l := range b.lines {
		if !l.end().Before(t) {
			return true
		}
	}
	return false
}

// blocks visits the topic from an offset to its end, and passes over repeats.
func (c *Chain) blocks(ctx context.Context, from int64, visit func(block) error) error {
	var seen recent
	_, err := c.config.Topic.Read(ctx, from, func(e record.Entry) error {
		lines, err := openBlock(ctx, c.config.Keys, e.Value)
		switch {
		case err == nil && seen.again(lines[0].head().Hash):
			return nil
		case err != nil && !errors.Is(err, errUnreadable):
			return fmt.Errorf("cannot open offset %d of the audit log: %w", e.Offset, err)
		}
		return visit(block{e.Offset, lines})
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// startFor returns an offset before which nothing tells of since or later.
func (c *Chain) startFor(ctx context.Context, since time.Time) (int64, error) {
	start, _, err := c.config.Topic.Bounds(ctx)
	if err != nil || since.Unix() < int64(clockSlack.Seconds()) {
		return start, err
	}
	offset, err := c.config.Topic.OffsetAt(ctx, since.Add(-clockSlack))
	return max(start, offset), err
}

// recent remembers at least the last maxRecent blocks. A retry comes far sooner.
type recent struct{ newer, older map[Hash]bool }

const maxRecent = 1 << 16

func (r *recent) again(h Hash) bool {
	if r.newer[h] || r.older[h] {
		return true
	}
	if r.newer == nil || len(r.newer) == maxRecent {
		r.older, r.newer = r.newer, map[Hash]bool{}
	}
	r.newer[h] = true
	return false
}
