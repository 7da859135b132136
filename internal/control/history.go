package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/progress"
)

const defaultSpan = time.Hour

func init() {
	route(map[string]handler{
		"GET /v1/histories":                list((*caller).listHistories),
		"POST /v1/histories":               post((*caller).addHistory),
		"GET /v1/histories/{name}":         named((*caller).showHistory),
		"PATCH /v1/histories/{name}":       edit((*caller).alterHistory),
		"DELETE /v1/histories/{name}":      named((*caller).dropHistory),
		"POST /v1/histories/{name}/sync":   edit((*caller).syncHistory),
		"POST /v1/histories/{name}/purge":  edit((*caller).purgeHistory),
		"POST /v1/histories/{name}/verify": edit((*caller).verifyHistory),
	})
}

func (c *caller) listHistories() []api.History {
	state, listed := c.state(), []api.History{}
	for _, name := range names(state, record.Stream) {
		if stream := state.Streams[name]; stream.History != nil && c.may(record.Discover, record.Stream.Named(name)) {
			listed = append(listed, c.describeHistory(stream))
		}
	}
	return listed
}

func (c *caller) findHistory(state *catalog.State, right record.Right, name string) (*catalog.Stream, error) {
	if err := c.find(state, right, record.Stream.Named(name)); err != nil {
		return nil, err
	}
	if state.Streams[name].History == nil {
		return nil, refuse(http.StatusNotFound, "%q has no history\nhint: \"weir history add %[1]s\" begins one", name)
	}
	return state.Streams[name], nil
}

func (c *caller) showHistory(ctx context.Context, name string) (api.HistoryDetail, error) {
	state := c.state()
	stream, err := c.findHistory(state, record.Discover, name)
	if err != nil {
		return api.HistoryDetail{}, err
	}
	return c.historyDetail(ctx, state, stream), nil
}

func (c *caller) addHistory(ctx context.Context, req api.AddHistory) (api.HistoryDetail, error) {
	var next catalog.Stream
	state, err := c.change(ctx, func(state *catalog.State) (_ []catalog.Change, err error) {
		if err := c.find(state, record.Alter, record.Stream.Named(req.Stream)); err != nil {
			return nil, err
		}
		if next = *state.Streams[req.Stream]; next.History != nil {
			return nil, conflict("%q has a history already\nhint: \"weir history alter\" changes it", req.Stream)
		}
		next.History = &catalog.History{ID: record.NewID(), Span: defaultSpan}
		if next.History.Time, err = c.config.Engine.TimeOfHistory(ctx, c.asReader(), state.Streams[req.Stream], req.Time); err != nil {
			return nil, fromEngine(err)
		}
		return []catalog.Change{{PutStream: &next}}, c.settleHistory(&next, req.HistorySettings)
	})
	if err != nil {
		return api.HistoryDetail{}, err
	}
	return c.historyDetail(ctx, state, &next, c.historyWarnings(ctx, &next)...), nil
}

func (c *caller) settleHistory(stream *catalog.Stream, req api.HistorySettings) (err error) {
	h := stream.History
	if req.Retain == "forever" {
		h.Retain = 0
	} else if req.Retain != "" {
		if h.Retain, err = calendar.Span(req.Retain); err != nil || h.Retain <= 0 {
			return invalid("%.40q is not a retention\nhint: write one such as 36h, 90d or forever; months go in days", req.Retain)
		}
	}
	if req.Span != "" {
		if h.Span, err = calendar.Span(req.Span); err != nil {
			return invalid("%.40q is not a span\nhint: write one such as 10m or 1h", req.Span)
		}
	}
	if req.Groups != nil {
		h.Groups = req.Groups
	}
	timeField := catalog.FoldField(c.config.Engine.NameOfTime(stream))
	for _, fields := range h.Groups {
		if h.Time != "" && slices.ContainsFunc(fields, func(field string) bool { return catalog.FoldField(field) == timeField }) {
			return invalid("%q is the history's time, which every query needs, and so cannot be in a group", timeField)
		}
	}
	return nil
}

// historyWarnings tells of the ways in which Kafka may lose an event before its block is due.
func (c *caller) historyWarnings(ctx context.Context, stream *catalog.Stream) (warnings []string) {
	if stream.Compacted {
		warnings = append(warnings, "the topic is compacted, so a change that is replaced within the span may be missed; min.compaction.lag.ms prevents that")
	}
	configs, _ := c.broker.DescribeTopicConfigs(ctx, stream.Name) // it is only for a warning
	retention := ""
	for _, topic := range configs {
		if i := slices.IndexFunc(topic.Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" }); i >= 0 {
			retention = topic.Configs[i].MaybeValue()
		}
	}
	if ms, err := strconv.ParseInt(retention, 10, 64); err == nil && ms >= 0 && ms < 2*stream.History.Span.Milliseconds() {
		warnings = append(warnings, fmt.Sprintf("the topic keeps events for %v, and they may wait %v for their block; choose a shorter --span",
			time.Duration(ms)*time.Millisecond, stream.History.Span))
	}
	return warnings
}

// editHistory stores what edit makes of a copy.
func (c *caller) editHistory(ctx context.Context, right record.Right, name string, edit func(*catalog.Stream) error) (*catalog.State, *catalog.Stream, error) {
	var next catalog.Stream
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		stream, err := c.findHistory(state, right, name)
		if err != nil {
			return nil, err
		}
		next = *stream
		next.History = new(*stream.History)
		return []catalog.Change{{PutStream: &next}}, edit(&next)
	})
	return state, &next, err
}

func (c *caller) alterHistory(ctx context.Context, name string, req api.HistorySettings) (api.HistoryDetail, error) {
	state, stream, err := c.editHistory(ctx, record.Alter, name, func(stream *catalog.Stream) error {
		was := stream.History.Retain
		if err := c.settleHistory(stream, req); err != nil {
			return err
		}
		if is := stream.History.Retain; is > 0 && (was == 0 || is < was) {
			return c.need(record.Purge, record.Stream.Named(name))
		}
		return nil
	})
	if err != nil {
		return api.HistoryDetail{}, err
	}
	return c.historyDetail(ctx, state, stream, c.historyWarnings(ctx, stream)...), nil
}

func (c *caller) purgeHistory(ctx context.Context, name string, req api.PurgeHistory) (api.HistoryDetail, error) {
	if req.Before.IsZero() || req.Before.After(c.config.Now().Add(time.Minute)) {
		return api.HistoryDetail{}, invalid("give a time in the past, before which events are deleted\nhint: \"weir history drop\" deletes them all")
	}
	state, stream, err := c.editHistory(ctx, record.Purge, name, func(stream *catalog.Stream) error {
		if req.Before.After(stream.History.PurgedBefore) {
			stream.History.PurgedBefore = req.Before.UTC().Truncate(time.Millisecond)
		}
		return nil
	})
	if err != nil {
		return api.HistoryDetail{}, err
	}
	kept, err := c.config.Engine.History().Of(ctx, stream)
	if err == nil {
		err = kept.Prune(ctx)
	}
	return c.historyDetail(ctx, state, stream, undeleted(err)...), nil
}

func undeleted(err error) []string {
	if err == nil {
		return nil
	}
	return []string{"nobody can read the events any more, and this replica keeps trying to delete their files: " + oneLine(err)}
}

func (c *caller) dropHistory(ctx context.Context, name string) (api.Outcome, error) {
	var id record.ID
	state, _, err := c.editHistory(ctx, record.Purge, name, func(stream *catalog.Stream) error {
		id, stream.History = stream.History.ID, nil
		return nil
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome(state, undeleted(c.config.Engine.History().Delete(ctx, id))...), nil
}

// atLength makes an answer that may take longer than a request's limit.
func atLength[Response any](work func(context.Context) (Response, error)) jsonLines[Response] {
	return func(ctx context.Context, w io.Writer) error {
		answer, err := work(ctx)
		if err != nil {
			return refuse(http.StatusServiceUnavailable, "%v", err)
		}
		return json.NewEncoder(w).Encode(answer)
	}
}

func (c *caller) syncHistory(_ context.Context, name string, _ struct{}) (jsonLines[api.HistoryDetail], error) {
	stream, err := c.findHistory(c.state(), record.Alter, name)
	return atLength(func(ctx context.Context) (api.HistoryDetail, error) {
		kept, err := c.config.Engine.History().Of(ctx, stream)
		if err == nil {
			err = kept.Sync(ctx)
		}
		return c.historyDetail(ctx, c.state(), stream), err
	}), err
}

func (c *caller) verifyHistory(_ context.Context, name string, req api.VerifyHistory) (jsonLines[api.VerifiedHistory], error) {
	stream, err := c.findHistory(c.state(), record.Alter, name)
	if err == nil && req.Forget {
		err = c.need(record.Purge, record.Stream.Named(name))
	}
	return atLength(func(ctx context.Context) (api.VerifiedHistory, error) {
		kept, err := c.config.Engine.History().Of(ctx, stream)
		if err != nil {
			return api.VerifiedHistory{}, err
		}
		found, err := kept.Verify(ctx, req.Forget)
		verified := api.VerifiedHistory{Segments: found.Segments, Rebuilt: found.Rebuilt}
		for _, lost := range found.Lost {
			if verified.Lost = append(verified.Lost, api.Offsets(lost)); req.Forget {
				c.config.Events(record.Event{
					Kind: record.Changed, Right: record.Purge, Object: record.Stream.Named(name), Range: lost, Reason: "gave up damaged blocks of its history", Peer: c.peer,
				}.By(c.who))
			}
		}
		return verified, err
	}), err
}

func (c *caller) describeHistory(stream *catalog.Stream) api.History {
	h := stream.History
	described := api.History{Stream: stream.Name, Time: c.config.Engine.NameOfTime(stream), Span: spanText(h.Span), Groups: h.Groups, PurgedBefore: h.PurgedBefore}
	if h.Retain > 0 {
		described.Retain = spanText(h.Retain)
	}
	return described
}

// spanText writes a duration as it would be given.
func spanText(d time.Duration) string {
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute}} {
		if d%unit.size == 0 {
			return fmt.Sprint(int64(d/unit.size), unit.name)
		}
	}
	return d.String()
}

func (c *caller) historyDetail(ctx context.Context, state *catalog.State, stream *catalog.Stream, warnings ...string) api.HistoryDetail {
	detail := api.HistoryDetail{History: c.describeHistory(stream), Outcome: outcome(state, warnings...)}
	if !c.may(record.Alter, record.Stream.Named(stream.Name)) { // counts and times tell of rows that a reader's filter hides
		return detail
	}
	kept, err := c.config.Engine.History().Of(ctx, stream)
	if err != nil {
		detail.Stopped = err.Error()
		return detail
	}
	if err := kept.Problem(); err != nil {
		detail.Stopped = err.Error()
	}
	for _, s := range kept.Segments() {
		detail.Next = append(detail.Next, make([]int64, max(int(s.Partition)+1-len(detail.Next), 0))...)
		if detail.Next[s.Partition] = s.To; s.Lost {
			detail.Lost = append(detail.Lost, api.Offsets{Partition: s.Partition, From: s.From, To: s.To})
		}
		for _, cluster := range s.Clusters {
			label, err := c.config.Policy.Join(cluster.Label, stream.Label)
			cleared, unknown := c.config.Policy.ReadsAt(c.who, stream.Name, label)
			if !cleared || errors.Join(err, unknown) != nil {
				continue
			}
			for _, b := range cluster.Blocks {
				detail.Clusters = tally(detail.Clusters, api.Cluster{
					Label: c.config.Policy.LabelName(label), Group: b.Group, Blocks: 1, Events: int64(cluster.Events), Bytes: int64(b.Bytes),
					First: progress.Time(cluster.Times[0]), Last: progress.Time(cluster.Times[1]),
				})
			}
		}
	}
	return detail
}

// tally adds a block to the sums, which stay in order.
func tally(sums []api.Cluster, block api.Cluster) []api.Cluster {
	i, found := slices.BinarySearchFunc(sums, block, func(a, b api.Cluster) int {
		return cmp.Or(strings.Compare(a.Label, b.Label), strings.Compare(a.Group, b.Group))
	})
	if !found {
		return slices.Insert(sums, i, block)
	}
	sum := &sums[i]
	sum.Blocks, sum.Events, sum.Bytes = sum.Blocks+1, sum.Events+block.Events, sum.Bytes+block.Bytes
	if block.First.Before(sum.First) {
		sum.First = block.First
	}
	if block.Last.After(sum.Last) {
		sum.Last = block.Last
	}
	return sums
}
