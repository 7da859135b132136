package control

import (
	"context"
	"errors"
	"time"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
)

func init() { route(map[string]handler{"POST /v1/streams/{name}/reseal": edit((*caller).reseal)}) }

const (
	resealTurn = 10 * time.Second // of work for one request
	// pauseLimit ends a pause whose replica has died. It outlasts any append, and not a
	// producer's default delivery timeout.
	pauseLimit = time.Minute
)

// A resealing is the work on one stream that a replica keeps between requests.
type resealing struct {
	stream     *catalog.Stream
	partitions int32
	partition  int32
	resealer   *pipeline.Resealer
	result     api.Resealed
}

func (c *caller) reseal(ctx context.Context, name string, _ struct{}) (api.Resealed, error) {
	state := c.state()
	if err := c.find(state, record.Alter, record.Stream.Named(name)); err != nil {
		return api.Resealed{}, err
	}
	stream := state.Streams[name]
	topic, err := c.topicOf(ctx, stream)
	switch {
	case err != nil:
		return api.Resealed{}, err
	case stream.Seal == catalog.SealNone || stream.Switching() || stream.View != nil || stream.Mirror != nil:
		return api.Resealed{}, invalid("%q does not seal new records yet\nhint: run \"weir stream alter %[1]s --seal record\" first", name)
	case stream.EverBatched():
		return api.Resealed{}, invalid("%q is or was sealed by batch, and so cannot be compacted; a sealed copy would replace nothing\n"+
			"hint: its plaintext leaves the broker with retention", name)
	case !stream.Compacted || !topic.Compacted:
		return api.Resealed{}, invalid("%q is not compacted, so a sealed copy would replace nothing\nhint: its plaintext leaves the broker with retention", name)
	}
	// Whoever takes the job owns it, and it is put back only after a good turn.
	job := &resealing{stream: stream, partitions: int32(topic.Partitions)}
	if kept := c.resealing.Swap(nil); kept != nil && unpaused(kept.stream).Equal(unpaused(stream)) {
		job = kept
	}
	for began := c.config.Now(); job.partition < job.partitions; {
		if c.config.Now().Sub(began) > resealTurn {
			c.resealing.Store(job)
			return job.result, nil
		}
		if err := c.resealSome(ctx, job); err != nil {
			return api.Resealed{}, fromPipeline(err)
		}
	}
	job.result.Done = true
	c.config.Events(record.Event{
		Kind: record.Changed, Right: record.Alter, Object: record.Stream.Named(name), Peer: c.peer, Count: int(job.result.Resealed), Reason: "resealed its plaintext",
	}.By(c.who))
	return job.result, nil
}

func (c *caller) resealSome(ctx context.Context, job *resealing) (err error) {
	if job.resealer == nil {
		job.resealer, err = c.config.Pipeline.Resealer(ctx, job.stream, job.partition)
		return err
	}
	portion, err := job.resealer.Next(ctx)
	if err == nil && len(portion.Records) > 0 {
		err = c.appendPortion(ctx, job, &portion)
	}
	if r := job.resealer; err == nil && r.Done() {
		if job.result.Left += r.Left; job.result.Why == "" && r.Why != nil {
			job.result.Why = oneLine(r.Why)
		}
		job.partition, job.resealer = job.partition+1, nil
	}
	return err
}

// appendPortion holds writes off meanwhile. The append's transaction alone would protect
// compaction, but readers of uncommitted records would see a stale copy that was aborted.
func (c *caller) appendPortion(ctx context.Context, job *resealing, portion *pipeline.Portion) (err error) {
	// Most of the catching up needs no pause.
	if _, err := job.resealer.Current(ctx, portion); err != nil || len(portion.Records) == 0 {
		return err
	}
	until := c.now().Add(pauseLimit)
	if err := c.pause(ctx, job.stream, time.Time{}, until); err != nil {
		return err
	}
	defer func() {
		resuming, cancel := context.WithTimeout(context.WithoutCancel(ctx), topicTimeout)
		defer cancel()
		err = errors.Join(err, c.pause(resuming, job.stream, until, time.Time{}))
	}()
	ctx, cancel := context.WithTimeout(ctx, pauseLimit*3/4)
	defer cancel()
	if err := c.config.Lease.Await(ctx, c.state().Revision); err != nil {
		return err
	}
	transaction := record.InternalPrefix + "reseal_" + job.stream.ID.String()
	for attempt := 1; ; attempt++ {
		end, err := job.resealer.Current(ctx, portion)
		if err == nil && len(portion.Records) > 0 {
			err = c.config.Cluster.AppendAt(ctx, transaction, job.stream.Name, job.partition, end, portion.Records)
		}
		if err == nil {
			job.result.Resealed += int64(len(portion.Records))
		}
		if !errors.Is(err, kafka.ErrOvertaken) || attempt == maxAttempts { // perhaps by another transaction's marker
			return err
		}
	}
}

// pause moves the end of a stream's pause from one time to another; zero is no pause.
func (c *caller) pause(ctx context.Context, stream *catalog.Stream, from, to time.Time) error {
	_, err := c.commit(ctx, c.who.Name, func(state *catalog.State) ([]catalog.Change, error) {
		now := state.Streams[stream.Name]
		switch resuming := to.IsZero(); {
		case resuming && (now == nil || !now.PausedUntil.Equal(from)):
			return nil, nil
		case resuming:
		case now == nil || !unpaused(now).Equal(unpaused(stream)):
			return nil, errOvertaken
		case now.PausedUntil.After(c.now()):
			return nil, conflict("%q is being resealed already\nhint: run the command again in %v", stream.Name, pauseLimit)
		}
		next := *now
		next.PausedUntil = to
		return []catalog.Change{{PutStream: &next}}, nil
	})
	return err
}

func unpaused(stream *catalog.Stream) *catalog.Stream {
	copied := *stream
	copied.PausedUntil = time.Time{}
	return &copied
}
