package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline/block"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const (
	// surveyTime bounds the reading of topics for one plan.
	surveyTime     = 45 * time.Second
	maxSurveyBatch = 64 << 20
)

// surveyLosses finds the records that are sealed under some keys, and the groups that
// have yet to read them. It looks only at the key ids on the outside of envelopes.
func (c *caller) surveyLosses(ctx context.Context, keys map[record.ID][]seal.KeyID) (api.DestructionPlan, error) {
	plan := api.DestructionPlan{Losses: []api.Loss{}}
	groups, err := c.broker.ListGroups(ctx)
	if err != nil {
		return plan, fmt.Errorf("cannot list the groups: %w", err)
	}
	offsets := c.broker.FetchManyOffsets(ctx, groups.Groups()...)
	owners, deadline, hidden := ownersIn(c.state()), time.Now().Add(surveyTime), 0
	for _, id := range slices.SortedFunc(maps.Keys(keys), func(a, b record.ID) int { return cmp.Compare(owners[a], owners[b]) }) {
		plan.Keys += len(keys[id])
		if id == (record.ID{}) {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("this includes %s of Weir's own logs; the audit entries, archived policies and sources' sessions sealed so stay unreadable", plural.Of(len(keys[id]), "key")))
			continue
		}
		stream := owners[id]
		if stream == "" || !c.may(record.Discover, record.Stream.Named(stream)) && !c.may(record.Destroy, record.Stream.Named(stream)) {
			hidden++
			continue
		}
		losses, err := c.surveyStream(ctx, stream, keys[id], deadline)
		if err != nil {
			return plan, err
		}
		if kept := c.state().Streams[stream]; kept != nil && kept.History != nil {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%q has a history, in which every event that was sealed under these keys becomes unreadable too", stream))
		}
		for _, loss := range losses {
			var unseen int
			loss.Behind, unseen = c.groupsBehind(offsets, loss)
			plan.Losses, plan.Warnings = append(plan.Losses, loss), append(plan.Warnings, describeLoss(loss, unseen))
		}
	}
	if hidden > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the records of %s, dropped or not for you to discover, are not counted", plural.Of(hidden, "stream")))
	} else if len(plan.Warnings) == 0 {
		plan.Warnings = append(plan.Warnings, "the brokers hold no record under these keys, but backups and mirrors may")
	}
	for _, o := range offsets {
		if o.Err != nil {
			plan.Warnings = append(plan.Warnings, "the brokers did not say how far some groups have read")
			break
		}
	}
	return plan, nil
}

func (c *caller) surveyStream(ctx context.Context, stream string, keys []seal.KeyID, deadline time.Time) (losses []api.Loss, err error) {
	doomed := map[seal.KeyID]bool{}
	for _, id := range keys {
		doomed[id] = true
	}
	partitions, err := c.config.Cluster.Partitions(ctx, stream)
	for p := 0; p < partitions && err == nil; p++ {
		loss := api.Loss{Stream: stream, Partition: int32(p)}
		if err = c.surveyPartition(ctx, &loss, doomed, deadline); loss.Records > 0 || loss.Unfinished {
			losses = append(losses, loss)
		}
	}
	return losses, err
}

func (c *caller) surveyPartition(ctx context.Context, loss *api.Loss, doomed map[seal.KeyID]bool, deadline time.Time) error {
	start, end, err := c.config.Cluster.Span(ctx, loss.Stream, loss.Partition)
	if err != nil {
		return err
	}
	var decoder keyDecoder
	for next := start; next < end; {
		if loss.Records == 0 {
			loss.From = next
		}
		before := next
		if time.Now().Before(deadline) {
			stored, err := c.config.Cluster.Fetch(ctx, loss.Stream, loss.Partition, next)
			if err != nil {
				return err
			} else if len(stored) == 0 {
				return nil // the rest was compacted away
			}
			next = countLosses(loss, doomed, &decoder, stored, next)
		}
		if next == before {
			loss.Unfinished, loss.Resumes = true, end
			break
		}
	}
	return nil
}

// countLosses returns the offset after the batches. One that is damaged is lost already.
func countLosses(loss *api.Loss, doomed map[seal.KeyID]bool, decoder *keyDecoder, stored []byte, from int64) (next int64) {
	for next = from; ; {
		batch, rest, err := wire.CutBatch(stored)
		if stored = rest; errors.Is(err, wire.ErrOldFormat) {
			next = max(next, batch.BaseOffset+1)
			continue
		} else if err != nil {
			return next
		}
		next = max(next, batch.NextOffset())
		for offset, key := range decoder.keys(&batch) {
			if offset >= from && doomed[key] {
				if loss.Records++; loss.Records == 1 {
					loss.From = offset
				}
				loss.Resumes = offset + 1
			}
		}
	}
}

type keyDecoder struct {
	wire.Decoder
	blocks block.Reader
}

// keys yields the offset of each sealed record in a batch, and the key that it names.
func (d *keyDecoder) keys(batch *wire.Batch) iter.Seq2[int64, seal.KeyID] {
	return func(yield func(int64, seal.KeyID) bool) {
		records, _ := d.Decode(batch, maxSurveyBatch)
		if unpacked, err := d.blocks.Unpack(&batch.Header, records, math.MaxInt32); err == nil {
			records = unpacked
		}
		for i := range records {
			var e seal.Envelope
			r := &records[i]
			if b := d.blocks.At(r.Offset); b != nil {
				e.Key = b.Key()
			} else if !e.Find(r) {
				continue
			}
			if !yield(r.Offset, e.Key) {
				return
			}
		}
	}
}

// groupsBehind counts a group that has offsets on the stream, but none on this partition.
func (c *caller) groupsBehind(offsets kadm.FetchOffsetsResponses, loss api.Loss) (shown []string, hidden int) {
	for group, o := range offsets {
		read := o.Fetched[loss.Stream]
		switch {
		case len(read) == 0 || read[loss.Partition].At >= loss.Resumes:
		case c.may(record.Discover, record.Group.Named(group)):
			shown = append(shown, group)
		default:
			hidden++
		}
	}
	slices.Sort(shown)
	return shown, hidden
}

func describeLoss(loss api.Loss, hidden int) string {
	text := fmt.Sprintf("%q, partition %d: %s from offset %d will become unreadable; readable data resumes at offset %d",
		loss.Stream, loss.Partition, plural.Of(loss.Records, "record"), loss.From, loss.Resumes)
	if loss.Unfinished {
		text = fmt.Sprintf("%q, partition %d, could not be read to its end in time: at least %s will become unreadable; readable data resumes at offset %d at the latest",
			loss.Stream, loss.Partition, plural.Of(loss.Records, "record"), loss.Resumes)
	}
	if len(loss.Behind)+hidden == 0 {
		return text
	}
	var quoted []string
	for _, group := range loss.Behind {
		quoted = append(quoted, strconv.Quote(group))
	}
	return text + "; groups that have not read that far: " + enumerate(quoted, hidden)
}
