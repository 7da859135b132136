package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// AwaitVacancy returns once every lease in a log is released or has run out, and fails as
// soon as one is renewed. It is for those who have no keys yet, so it takes entries at
// their word: a forged one can only hold it up.
func AwaitVacancy(ctx context.Context, log record.Log) error {
	last := map[record.ID]renewal{}
	next, err := readRenewals(ctx, log, 0, func(r renewal) error {
		if r.sequence > last[r.holder].sequence {
			last[r.holder] = r
		}
		return nil
	})
	var longest time.Duration
	for _, r := range last {
		if !r.released {
			longest = max(longest, min(r.ttl, maxTTL))
		}
	}
	watch, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	for failures := 0; err == nil && watch.Err() == nil; {
		if log.Wait(watch, next) != nil {
			failures++
			pause(watch, failures)
		}
		next, err = readRenewals(ctx, log, next, func(r renewal) error {
			if r.released || r.sequence <= last[r.holder].sequence {
				return nil
			}
			return fmt.Errorf("the replica %q is running\nhint: stop every replica first", r.replica)
		})
	}
	return errors.Join(err, ctx.Err())
}

func readRenewals(ctx context.Context, log record.Log, from int64, visit func(renewal) error) (next int64, err error) {
	return log.Read(ctx, from, func(e record.Entry) error {
		body, ok := bytes.CutPrefix(e.Value[:max(len(e.Value)-sha256.Size, 0)], []byte(leaseMagic))
		if r, err := parseRenewal(body); ok && err == nil {
			return visit(r)
		}
		return nil
	})
}
