package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weirproxy/weir/engine"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/sql"
)

const (
	maxQueries = 100_000 // of one user, whatever policy allows
	// alikeInShard is how many queries with one owner and the same inputs are put together, to share
	// their reading, before another shard is begun, to share the work.
	alikeInShard = 4
)

func (c *caller) createQuery(ctx context.Context, req api.CreateQuery) (api.QueryDetail, error) {
	if req.Engine != "" && req.KeepLate {
		return api.QueryDetail{}, invalid("only the bundled engine can keep late events\nhint: leave out --keep-late; they are counted all the same")
	}
	if req.Engine != "" && req.FromHistory {
		return api.QueryDetail{}, invalid("only the bundled engine can read history\nhint: leave out --from-history, or --engine")
	}
	if req.Engine != "" && req.Traces {
		return api.QueryDetail{}, invalid("only the bundled engine can pass trace headers on\nhint: leave out --traces, or --engine")
	}
	offload, err := offloadWith(catalog.Offload{}, req.Offload)
	if err != nil {
		return api.QueryDetail{}, err
	}
	return c.makeQuery(ctx, req, engine.Draft{
		Text: req.Text, Variables: settings(req.Variables), FromHistory: req.FromHistory, Engine: req.Engine, Parallelism: req.Parallelism, Offload: offload,
	})
}

// createSink makes the query that selects all of some content, from other queries' results.
func (c *caller) createSink(ctx context.Context, req api.CreateSink) (api.QueryDetail, error) {
	takes, err := sql.Schema(req.Takes)
	if err != nil {
		return api.QueryDetail{}, invalid("%v", err)
	}
	from := cmp.Or(req.From, "*")
	if err := catalog.CheckPattern(record.Stream.Named(from)); err != nil {
		return api.QueryDetail{}, invalid("%v", err)
	}
	if takes.Changes || takes.Time != "" {
		return api.QueryDetail{}, invalid("a sink takes fields, with no key or watermark: it passes each change on as it comes")
	}
	draft := engine.Draft{Text: fmt.Sprintf("SELECT * FROM `%s` [%s]", from, takes), Sink: true, Webhook: req.Webhook}
	return c.makeQuery(ctx, api.CreateQuery{Name: req.Name, FromNow: req.FromNow}, draft)
}

func (c *caller) makeQuery(ctx context.Context, req api.CreateQuery, draft engine.Draft) (none api.QueryDetail, err error) {
	if err := c.roomForQuery(c.state(), req.Name); err != nil {
		return none, err
	}
	p, err := c.config.Engine.Prepare(ctx, c.asReader(), draft)
	if err != nil {
		return none, fromEngine(err)
	} else if p.Plan.Explain {
		return api.QueryDetail{Plan: p.Explanation}, nil
	}
	return c.storeQuery(ctx, req, p, func(q *catalog.Query) error {
		q.Sink, q.Webhook, q.Action, q.FromHistory = draft.Sink, draft.Webhook, draft.Action, draft.FromHistory
		q.Traces = req.Traces
		q.Engine, q.SplitUnasked = draft.Engine, draft.Parallelism == 0 && p.Parallelism > 1
		return nil
	})
}

// storeQuery makes the query that has been prepared, with its streams. Shape says what kind it is.
func (c *caller) storeQuery(ctx context.Context, req api.CreateQuery, p *engine.Prepared, shape func(*catalog.Query) error) (none api.QueryDetail, err error) {
	q := &catalog.Query{Name: req.Name, ID: record.NewID(), Created: c.now(), Version: 1, Definition: p.Definition, Reads: p.Reads, Seeks: p.Seeks, Parallelism: p.Parallelism}
	if err := shape(q); err != nil {
		return none, err
	}
	if req.FromNow {
		if q.From, err = c.config.Engine.Ends(ctx, p); err != nil {
			return none, err
		}
	}
	fresh, err := c.planOutputs(c.state(), q, p, req.KeepLate)
	if err != nil {
		return none, err
	}
	decide := decision(func(state *catalog.State) ([]catalog.Change, error) {
		changes := c.logInto(state, q)
		_, err := c.labelAlerts(state, q, fresh...)
		if err := cmp.Or(c.roomForQuery(state, q.Name), err, c.checkAcyclic(ctx, state, q)); err != nil {
			return nil, err
		}
		for _, stream := range fresh {
			if state.Streams[stream.Name] != nil {
				return nil, conflict("the stream %q exists already", stream.Name)
			}
			changes = append(changes, catalog.Change{PutStream: stream})
		}
		q.Shard = chooseShard(state, q)
		return append(changes, catalog.Change{PutQuery: q}), nil
	})
	if _, err := decide.try(c.state()); err != nil {
		return none, err
	}
	state, err := c.withTopics(ctx, fresh, decide)
	if err != nil {
		return none, err
	}
	detail := c.queryDetail(ctx, state, q, p.Warnings...)
	detail.Plan = p.Explanation
	return detail, nil
}

func (c *caller) roomForQuery(state *catalog.State, name string) error {
	object := record.Query.Named(name)
	if err := catalog.CheckName(object); err != nil {
		return invalid("%v", err)
	}
	if err := c.need(record.Create, object); err != nil {
		return err
	}
	if state.Queries[name] != nil {
		return conflict("the query, sink or action %q exists already", name)
	}
	limits, err := c.config.Policy.Limits(c.who)
	if err != nil {
		return c.deny(record.Create, object, oneLine(err))
	}
	owned, limit := 0, min(cmp.Or(limits.Queries, maxQueries), maxQueries)
	for _, q := range state.Queries {
		if q.Owner.Name == c.who.Name {
			owned++
		}
	}
	if owned >= limit {
		return c.deny(record.Create, object, fmt.Sprintf("you own %d queries and sinks, which is the limit", owned))
	}
	return nil
}

// logInto has a query run under the caller's login, and returns the change that lists the caller if it needs one.
func (c *caller) logInto(state *catalog.State, q *catalog.Query) []catalog.Change {
	changes, user := c.register(state, c.who.Name), state.Users[c.who.Name]
	if user == nil {
		user = changes[0].PutUser
	}
	q.Owner, q.OwnerID, q.LoggedIn = c.who.Identity, user.ID, c.config.Now().UTC()
	// This login stands, so it came after the last compromise, whatever the replicas' clocks say.
	if !q.LoggedIn.After(user.Compromised) {
		q.LoggedIn = user.Compromised.Add(time.Nanosecond)
	}
	return changes
}

func chooseShard(state *catalog.State, q *catalog.Query) int {
	var all, alike [catalog.Shards]int
	for _, other := range state.Queries {
		for part := range other.Parts() {
			all[(other.Shard+part)%catalog.Shards]++
		}
		if other.Owner.Name == q.Owner.Name && slices.Equal(other.Reads, q.Reads) && other.Parts() == q.Parts() {
			if alike[other.Shard]++; q.Offload.Worker != "" && other.Offload == q.Offload {
				return other.Shard // so that an event is encrypted once for them all
			}
		}
	}
	if shard := slices.IndexFunc(alike[:], func(n int) bool { return n > 0 && n < alikeInShard }); shard >= 0 {
		return shard
	}
	return slices.Index(all[:], slices.Min(all[:]))
}

// planOutputs gives a query its streams, and returns those that do not exist yet.
func (c *caller) planOutputs(state *catalog.State, q *catalog.Query, p *engine.Prepared, keepLate bool) (fresh []*catalog.Stream, err error) {
	name := cmp.Or(p.Plan.Into, q.Name)
	if name != q.Name && state.Streams[name] == nil {
		if err := c.need(record.Create, record.Query.Named(name)); err != nil {
			return nil, err
		}
	}
	output := func(name string, kind catalog.Derivation, results, shareable bool) (catalog.Output, error) {
		stream := state.Streams[name]
		switch {
		case stream == nil:
			stream = c.newStream(name, c.who.Name, catalog.SealRecord)
			stream.Derived, fresh = kind, append(fresh, stream)
			if begin(stream); results {
				// A result's key is made of its values, which the broker must not see.
				stream.Content, stream.Compacted, stream.SealKeys = p.Content.String(), p.Content.Changes, true
			}
		case stream.Owner != c.who.Name || stream.Derived != kind || !shareable:
			if err := c.need(record.Create, record.Query.Named(cmp.Or(p.Plan.Into, q.Name))); err != nil {
				return catalog.Output{}, err
			}
			return catalog.Output{}, conflict("the stream %q exists already\n"+
				"hint: choose another name; INSERT INTO adds to the results of your own queries, if their rows do not change", name)
		case kind == catalog.Results && stream.Content != p.Content.String():
			return catalog.Output{}, conflict("%q holds rows of (%s), and this query gives (%s)", name, stream.Content, p.Content)
		}
		return catalog.Output{Name: name, ID: stream.ID}, nil
	}
	switch {
	case q.Action != nil:
		q.Results, err = output(name, catalog.Deeds, true, false)
	case q.Webhook != "":
	case q.Sink:
		q.Results, err = output(name, catalog.Sunk, true, false)
	default:
		q.Results, err = output(name, catalog.Results, true, p.Plan.Into != "" && !p.Content.Changes)
	}
	rejected := catalog.Rejected
	if q.Sink {
		rejected = catalog.Sunk
	}
	if err == nil {
		q.Errors, err = output(name+".errors", rejected, false, !q.Sink && q.Deploys == nil)
	}
	if err == nil && keepLate {
		q.Late, err = output(name+".late", rejected, false, true)
	}
	return fresh, err
}

// withTopics makes the topics of new streams and then the change, or else takes them away again.
func (c *caller) withTopics(ctx context.Context, streams []*catalog.Stream, decide decision) (state *catalog.State, err error) {
	if err := c.config.Engine.KeepTopics(ctx); err != nil {
		return nil, err
	}
	var made []string
	for _, stream := range streams {
		// By a replica's own clock, were it wrong, the brokers would refuse results or let them expire early.
		config := map[string]string{maxMessageBytes: strconv.Itoa(catalog.SealedMessageBytes), cleanupPolicy: "delete", "message.timestamp.type": "LogAppendTime"}
		if stream.Compacted {
			config[cleanupPolicy] = "compact"
		}
		topic, failed := c.createTopic(ctx, stream, api.CreateStream{Settings: api.Settings{Partitions: 1, Config: config}})
		if err = failed; err != nil {
			break
		}
		stream.TopicID, made = topic.ID, append(made, stream.Name)
	}
	if err == nil {
		// After any error but a refusal the change may have been stored, so its topics must stay.
		state, err = c.change(ctx, decide)
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Status >= http.StatusInternalServerError {
			return state, err
		}
	}
	for _, name := range made {
		_ = c.config.Cluster.DeleteTopic(ctx, name) // one that is left is named when it is next in the way
	}
	return nil, err
}
