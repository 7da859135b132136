package control

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// maxAdvertised is how many new streams fit into one entry of the catalog with their advertisements.
const maxAdvertised = 500

// attach adopts, in one entry, the matching topics that the caller may attach.
func (c *caller) attach(ctx context.Context, req api.Attach) (api.Attached, error) {
	topics, err := c.matchingTopics(ctx, record.Stream.Named(req.Pattern))
	if err != nil {
		return api.Attached{}, err
	}
	var result api.Attached
	state, err := c.rehearseOrChange(ctx, req.DryRun, func(state *catalog.State) (changes []catalog.Change, err error) {
		result = api.Attached{Attached: []string{}, Skipped: []api.Skipped{}}
		owner := cmp.Or(req.Owner, c.who.Name)
		var obstacle error
		for _, topic := range topics {
			name, old := topic.Name, state.Streams[topic.Name]
			if old != nil && Carries(&topic, old) {
				result.Skipped = append(result.Skipped, api.Skipped{What: name, Why: "already attached"})
				continue
			}
			if topic.Configs[maxMessageBytes] == shadowMessageBytes {
				result.Skipped = append(result.Skipped, api.Skipped{What: name, Why: "it is what is left of a view, and takes no records"})
				continue
			}
			if err := c.mayAttach(record.Stream.Named(name), old, req); err != nil {
				result.Skipped, obstacle = append(result.Skipped, api.Skipped{What: name, Why: oneLine(err)}), cmp.Or(obstacle, err)
				continue
			}
			stream := c.newStream(name, owner, catalog.SealNone)
			stream.TopicID, stream.Compacted, stream.Observe = topic.ID, topic.Compacted, req.Observe
			begin(stream)
			changes = append(changes, catalog.Change{PutStream: stream})
			result.Attached = append(result.Attached, name)
		}
		if len(changes) == 0 {
			return nil, obstacle
		}
		if len(changes) <= maxAdvertised && !req.DryRun {
			for _, change := range changes {
				if err := c.advertise(ctx, change.PutStream, api.AdvertisementSettings{}); err != nil {
					return nil, err
				}
			}
		}
		return append(c.register(state, owner), changes...), nil
	})
	if err != nil {
		return api.Attached{}, err
	}
	if result.Outcome = outcome(state); len(result.Attached) > maxAdvertised {
		result.Warnings = []string{`so many streams get no advertisements at once; "weir stream alter NAME" signs one`}
	}
	return result, nil
}

// matchingTopics finds the topics that match and that the caller may know of.
func (c *caller) matchingTopics(ctx context.Context, pattern record.Object) ([]kafka.Topic, error) {
	if err := catalog.CheckPattern(pattern); err != nil {
		return nil, invalid("%v", err)
	}
	topics, err := c.config.Cluster.Topics(ctx)
	topics = slices.DeleteFunc(topics, func(t kafka.Topic) bool {
		o := record.Stream.Named(t.Name)
		return t.Internal || catalog.ReservedTopic(t.Name) || !covers(pattern, o) || !c.may(record.Discover, o)
	})
	if err != nil || len(topics) > 0 {
		return topics, err
	}
	if err := c.need(record.Attach, pattern); err != nil {
		return nil, err
	}
	return nil, refuse(http.StatusNotFound, "no topic matches %q\nhint: quote the pattern, so that the shell leaves its * alone", pattern.Name)
}

// mayAttach says why a topic cannot become a stream. old is the stream, if any,
// that an earlier topic of the same name carried.
func (c *caller) mayAttach(o record.Object, old *catalog.Stream, req api.Attach) error {
	if err := c.need(record.Attach, o); err != nil {
		return err
	}
	if req.Owner != "" && req.Owner != c.who.Name {
		if err := c.need(record.Grant, o); err != nil {
			return err
		}
	}
	switch {
	case old == nil:
		return nil
	case !req.Replace:
		return conflict("the topic %q was made again around Weir, and is not the one in the catalog\n"+
			"hint: --replace makes it a new stream, which has none of the old one's grants or keys", o.Name)
	}
	return c.need(record.Detach, o)
}

func (c *caller) detach(ctx context.Context, name string, req api.Detach) (api.Outcome, error) {
	var warnings []string
	state, err := c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		if err := c.find(state, record.Detach, record.Stream.Named(name)); err != nil {
			return nil, err
		}
		sealed, err := c.mayHoldEnvelopes(ctx, state.Streams[name])
		switch {
		case err != nil:
			return nil, err
		case sealed && !req.Force:
			return nil, conflict("cannot detach %q: it may hold sealed records, which nobody could read afterwards, even if it is attached again\n"+
				"hint: to stop sealing, run \"weir stream alter %[1]s --seal none\"; to give those records up, pass --force", name)
		case sealed:
			warnings = []string{"the sealed records in the topic can no longer be read through Weir"}
		}
		return []catalog.Change{{DropStream: name}}, nil
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return outcome(state, warnings...), nil
}

// mayHoldEnvelopes errs towards yes: during a switch, replicas write envelopes
// even inside an unprotected period, so the periods cannot rule them out.
func (s *Service) mayHoldEnvelopes(ctx context.Context, stream *catalog.Stream) (bool, error) {
	if !stream.WasProtected {
		return false, nil
	}
	if topic, err := s.topic(ctx, stream.Name); err != nil || topic == nil {
		return false, err
	}
	ends, err := s.config.Cluster.Ends(ctx, stream.Name)
	return slices.ContainsFunc(ends, func(end int64) bool { return end > 0 }), err
}
