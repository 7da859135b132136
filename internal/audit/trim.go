package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/record/plural"
)

// ErrDamaged reports a log that was not trimmed, since that could destroy the evidence.
var ErrDamaged = errors.New("the audit log does not verify, and trimming could hide that")

// Trim deletes the oldest blocks, up to the first that reaches before, and returns how
// many entries they held. It first stores where each chain then stood, so that Verify can
// tell this from a broker's deletion.
func (c *Chain) Trim(ctx context.Context, user string, before time.Time, evenIfDamaged bool) (entries uint64, err error) {
	var heads []Head
	cut, found := int64(0), false
	var whole *verifier
	report, err := c.verify(ctx, func(v *verifier, b block) {
		if whole = v; found {
			return
		}
		if found = b.reaches(before); found {
			cut, heads, entries = b.offset, sortedHeads(v.reached()), v.report.Entries
		} else {
			cut = b.offset + 1
		}
	})
	problems := len(report.Problems) + report.Unlisted
	switch {
	case err != nil:
		return 0, err
	case problems > 0 && !evenIfDamaged:
		return 0, ErrDamaged
	case !found && whole != nil:
		heads, entries = sortedHeads(whole.reached()), report.Entries
	}
	if len(heads) == 0 {
		return 0, nil
	}
	reason := fmt.Sprintf("the entries before %s, at offsets below %d; the log had %s", before.UTC().Format(time.RFC3339), cut, plural.Of(problems, "problem"))
	err = c.locked(ctx, func() error {
		for part := range slices.Chunk(heads, headsPerEntry) {
			e := c.own(Trimmed, reason, part)
			e.User, e.Count = user, int64(entries)
			c.link(e)
		}
		return c.checkpoint(ctx)
	})
	if err != nil {
		return 0, err
	}
	return entries, c.config.Topic.DeleteBefore(ctx, cut)
}
