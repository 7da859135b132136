package journal

import (
	"context"
	"fmt"
	"time"
)

const destructionPoll = 250 * time.Millisecond

// NoteDestructions calls NoteKeys after each destruction that the catalog does not cover
// yet, until ctx ends. One that falls due has no command to do so, and its writer may
// crash, so every replica looks.
func (j *Journal) NoteDestructions(ctx context.Context) {
	for failures := 0; ; {
		select {
		case <-time.After(destructionPoll):
		case <-ctx.Done():
			return
		}
		if !j.config.Keys.DestroyedSince(j.latest.Load().keys) {
			continue
		}
		if _, err := j.NoteKeys(ctx, ""); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			failures++
			reportFault(j.config.Events, failures, fmt.Errorf("cannot put a destruction in force on every replica: %w", err))
			pause(ctx, failures)
		}
	}
}
