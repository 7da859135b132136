package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/weirproxy/weir/internal/pipeline/replay"
)

func (a *admitter) checkFreshness(signed time.Time) error {
	switch age := a.cfg.Now().Sub(signed); {
	case age > a.cfg.Freshness:
		return refuse(Invalid, "it was signed %v ago, and only %v is allowed: it is a replay, or a clock is wrong", age.Round(time.Second), a.cfg.Freshness)
	case age < -a.cfg.ClockSkew:
		return refuse(Invalid, "it is dated %v ahead of the gateway's clock\nhint: synchronize the source's clock", (-age).Round(time.Second))
	}
	return nil
}

// claim takes the run's numbers. It reports false for a retry of what is stored already.
func (a *admitter) claim(ctx context.Context, r *replay.Run) (fresh bool, err error) {
	if err := a.recall(ctx, a.Stream, r); err != nil {
		return false, err
	}
	for searched := false; err == nil; {
		switch v := a.replays.Claim(&a.admission.ticket, r, searched); v.Answer {
		case replay.Fresh:
			return true, a.keepsWhole(a.admission.repeats)
		case replay.Stored:
			if !a.admission.repeats && a.taken == 0 {
				a.admission.repeats, a.admission.repeatOffset = true, v.Offset
			}
			return false, a.keepsWhole(a.taken > 0)
		case replay.Pending:
			err, searched = await(ctx, v.Settled), false
		case replay.Unknown:
			err, searched = a.settle(ctx, a.Stream, r, v.Lost), true
		case replay.Full:
			return false, errors.New("the source has too many sessions, or too many gaps in its numbering")
		default:
			return false, refuse(Invalid, "its run has been submitted before, so this is a replay")
		}
	}
	return false, err
}

// keepsWhole refuses to leave records out of an idempotent producer's batch. Such a
// producer repeats whole batches, so a part that is stored already is no retry.
func (a *admitter) keepsWhole(partlyStored bool) error {
	if partlyStored && a.batch.Producer.Idempotent() {
		return refuse(Invalid, "part of it has been submitted before, so this is a replay")
	}
	return nil
}

func await(ctx context.Context, settled <-chan struct{}) error {
	select {
	case <-settled:
		return nil
	case <-time.After(patience):
		return errors.New("the broker has not answered an earlier attempt at the same run")
	case <-ctx.Done():
		return ctx.Err()
	}
}
