package control

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/control/review"
	"github.com/weirproxy/weir/internal/payload"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/progress"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	defaultTail = 50
	maxTail     = 1000
	tailDepth   = 20 // offsets of each partition that are looked at for one record, since some may be hidden
	tailTime    = 5 * time.Second
	tailFetch   = 1 << 20

	maxShownBytes   = 4 << 10 // of a key, a value, or all of a record's headers
	maxShownHeaders = 32
)

func init() { route(map[string]handler{"POST /v1/streams/{name}/tail": edit((*caller).tail)}) }

// A tailer gathers the answer to one request.
type tailer struct {
	*caller
	api.Tail
	read     pipeline.Read
	limit    int
	released int          // in bytes
	latest   []api.Record // of the partition at hand
	decoder  wire.Decoder
	outline  payload.Outline
	// keys and values are nil where there is nothing to decode.
	keys, values payload.Codec
}

func (c *caller) tail(ctx context.Context, name string, req api.AskTail) (api.Tail, error) {
	t, err := c.newTailer(name, req)
	if err != nil {
		return api.Tail{}, err
	}
	done, err := c.beginTail(ctx)
	if err != nil {
		return api.Tail{}, err
	}
	defer func() { done(t.released) }()
	t.read.Until = time.Now().Add(tailTime)
	if _, err := c.config.Pipeline.Sight(t.read.Caller, t.read.Stream, t.read.Through); req.As != "" && pipeline.CauseOf(err) == pipeline.Denied {
		t.Denied = err.Error()
		return t.Tail, nil
	} else if err != nil {
		return api.Tail{}, fromPipeline(err)
	}
	if t.Next, err = c.config.Cluster.Ends(ctx, t.read.Stream.Name); err != nil {
		return api.Tail{}, err
	}
	for partition, end := range t.Next {
		from := max(0, end-int64(t.limit*tailDepth))
		if partition < len(req.From) {
			from = min(max(from, req.From[partition]), end)
		}
		if t.Next[partition], err = t.gather(ctx, int32(partition), from, end); pipeline.CauseOf(err) == pipeline.Denied {
			return api.Tail{}, fromPipeline(err)
		} else if err != nil && len(t.Warnings) < maxNamed {
			t.Warnings = append(t.Warnings, oneLine(err))
		}
		t.merge()
	}
	return t.Tail, nil
}

func (c *caller) newTailer(name string, req api.AskTail) (t *tailer, err error) {
	state := c.state()
	if err := c.find(state, record.Discover, record.Stream.Named(name)); err != nil {
		return nil, err
	}
	if req.Limit < 0 || req.Limit > maxTail {
		return nil, invalid("the limit must be from 1 to %d records", maxTail)
	}
	stream := state.Streams[name]
	t = &tailer{caller: c, Tail: api.Tail{Records: []api.Record{}, Next: []int64{}}, limit: cmp.Or(req.Limit, defaultTail)}
	t.read = pipeline.Read{Caller: c.asReader(), Stream: state.Base(stream), Plain: true, Limit: tailFetch, FirstLimit: math.MaxInt32}
	switch {
	case t.read.Stream == nil:
		return nil, conflict("the stream that %q is a view of is gone", name)
	case t.read.Stream.EndToEnd:
		return nil, invalid("%q is sealed end to end, so the gateway cannot show its records\nhint: read it with \"weir consume\"", name)
	case stream.View != nil:
		t.read.Through = stream
	}
	if req.As != "" {
		if err := c.config.Pipeline.MayPreview(t.read.Caller, t.read.Stream, t.read.Through); err != nil {
			return nil, fromPipeline(err)
		}
		if t.read.Principal, err = c.sessionOf(state, req.As); err != nil {
			return nil, err
		}
		t.read.Previewer = c.who
	}
	t.keys, _ = c.config.Schemas.Key(t.read.Stream) // without a codec, the bytes are shown
	t.values, _ = c.config.Schemas.Value(t.read.Stream)
	return t, nil
}

func (c *caller) sessionOf(state *catalog.State, text string) (*record.Principal, error) {
	holder, err := record.ParseObject(text)
	if err != nil || holder.Kind != record.User && holder.Kind != record.Role {
		return nil, invalid("cannot preview as %.300q\nhint: write role:NAME or user:NAME", text)
	}
	if mentioned, _ := c.config.Policy.Mentioned(); !state.Has(holder) && !slices.Contains(mentioned, holder) {
		return nil, c.absent(state, holder)
	}
	return review.SessionOf(holder), nil
}

// gather reads some of one partition, and returns the offset that it reached.
func (t *tailer) gather(ctx context.Context, partition int32, next, end int64) (int64, error) {
	for next < end {
		if time.Until(t.read.Until) < 0 {
			return next, fmt.Errorf("partition %d was not read to its end within %v", partition, tailTime)
		}
		f := &wire.Fetch{Topic: t.read.Stream.Name, TopicID: t.read.Stream.TopicID, Partition: partition, Offset: next, Limit: tailFetch}
		switch t.config.Cluster.FetchCommitted(ctx, []*wire.Fetch{f}); {
		case f.Err == nil && len(f.Batches) == 0 && f.Start > next: // retention has taken those before
			next = f.Start
			continue
		case f.Err != nil || len(f.Batches) == 0:
			return next, f.Err
		}
		read := t.read
		read.Partition, read.From, read.Batches, read.Aborted = partition, f.Start, f.Batches, f.Aborted
		released, halt := t.config.Pipeline.Release(ctx, read)
		err := t.take(partition, released.Batches, f.Start)
		t.released += len(released.Batches)
		if released.Buffer != nil {
			wire.Return(released.Buffer)
		}
		if err = cmp.Or(halt, err); err != nil || released.Next <= next {
			return max(next, released.Next), err
		}
		next = released.Next
	}
	return next, nil
}

// take adds released records, and keeps the latest.
func (t *tailer) take(partition int32, batches []byte, from int64) (err error) {
	for len(batches) > 0 {
		var batch wire.Batch
		if batch, batches, err = wire.CutBatch(batches); err != nil {
			return err
		}
		if batch.Control() {
			continue
		}
		records, err := t.decoder.Decode(&batch, math.MaxInt32)
		if err != nil {
			return err
		}
		for _, r := range records[max(0, len(records)-t.limit):] {
			if r.Offset >= from {
				t.latest = append(t.latest, t.describe(partition, &r))
			}
		}
	}
	t.latest = slices.Delete(t.latest, 0, max(0, len(t.latest)-t.limit))
	return nil
}

// merge keeps the latest of both lists. It goes by time, which writers choose, only between partitions.
func (t *tailer) merge() {
	kept := make([]api.Record, min(len(t.Records)+len(t.latest), t.limit))
	for i := range slices.Backward(kept) {
		from := &t.latest
		if len(t.latest) == 0 || len(t.Records) > 0 && t.Records[len(t.Records)-1].Time.After(t.latest[len(t.latest)-1].Time) {
			from = &t.Records
		}
		kept[i], *from = (*from)[len(*from)-1], (*from)[:len(*from)-1]
	}
	t.Records, t.latest = kept, nil
}

func (t *tailer) describe(partition int32, r *record.Record) api.Record {
	described := api.Record{Partition: partition, Offset: r.Offset, Time: progress.Time(r.Timestamp), Key: t.show(t.keys, r.Key), Value: t.show(t.values, r.Value)}
	for name, value := range r.Headers.All() {
		if len(described.Headers) == maxShownHeaders {
			break
		}
		described.Headers = append(described.Headers, api.Header{Name: shown(name, maxShownBytes/maxShownHeaders), Value: shown(value, maxShownBytes/maxShownHeaders)})
	}
	return described
}

func (t *tailer) show(codec payload.Codec, b []byte) *string {
	if b == nil {
		return nil
	}
	if codec != nil && t.outline.Parse(codec, b) == nil && !t.outline.TextOnly {
		b = t.outline.JSON(&t.outline.Nodes[1])
	}
	return new(shown(b, maxShownBytes))
}

func shown(b []byte, limit int) string {
	kept := b[:min(len(b), limit)]
	text := strings.ToValidUTF8(string(kept), "") // the cut may fall within a character
	if !utf8.Valid(b) {
		text = "base64:" + base64.StdEncoding.EncodeToString(kept)
	}
	if len(kept) < len(b) {
		text += "…"
	}
	return text
}
