package control

import (
	"context"
	"fmt"
	"maps"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// The methods in this file are for the Kafka front, which has authorized a
// client's request and seen the broker carry it out. They only record that.

// Created makes a new stream of a topic that p created, in place of a plain one that
// an earlier topic of that name left behind. If topicID is zero, the broker is asked.
func (s *Service) Created(ctx context.Context, p *record.Principal, name string, topicID record.ID, compacted bool) error {
	stream := s.newStream(name, p.Name, s.config.DefaultSeal)
	stream.TopicID, stream.Compacted = topicID, compacted
	begin(stream)

	topic, err := s.awaitTopic(ctx, stream)
	switch {
	case err == nil:
		// The broker's default may compact a topic whose creator did not ask for that.
		stream.TopicID, stream.Compacted = topic.ID, compacted || topic.Compacted
		err = s.fitUnlessChosen(ctx, nil, stream, topic)
	case topicID == record.ID{}:
		return err
	}
	if err != nil {
		// Left without a stream, the topic would be worse off than with a low limit.
		s.config.Events(record.Event{
			Kind: record.Fault, User: p.Name, Object: record.Stream.Named(name),
			Reason: fmt.Sprintf("cannot make room for sealed records in the new topic: %v", err),
		})
	}

	if err := s.advertise(ctx, stream, api.AdvertisementSettings{}); err != nil {
		return err
	}
	c := &caller{Service: s, who: p}
	_, err = c.change(ctx, func(state *catalog.State) ([]catalog.Change, error) {
		switch old := state.Streams[name]; {
		case old == nil:
		case old.TopicID == stream.TopicID && old.TopicID != record.ID{}:
			return nil, nil // a new id would orphan what has been sealed under the old
		case old.WasProtected:
			// That the topic is new is only the broker's word, which must not undo a stream's protection.
			return nil, conflict("a protected stream of that name is still in the catalog, and only \"weir stream attach --replace\" replaces it")
		}
		return append(c.register(state, p.Name), catalog.Change{PutStream: stream}), nil
	})
	return err
}

// Deleted drops the stream of a topic that p deleted, and not a later one of that name.
func (s *Service) Deleted(ctx context.Context, p *record.Principal, stream *catalog.Stream) error {
	_, err := s.commit(ctx, p.Name, forget(stream))
	return err
}

// Compacted notes that p changed a topic's cleanup.policy.
func (s *Service) Compacted(ctx context.Context, p *record.Principal, name string, compacted bool) error {
	state, err := s.commit(ctx, p.Name, func(state *catalog.State) ([]catalog.Change, error) {
		old := state.Streams[name]
		if old == nil || old.Compacted == compacted {
			return nil, nil
		}
		next := *old
		next.Compacted = compacted
		return []catalog.Change{{PutStream: &next}}, nil
	})
	if err != nil {
		return err
	}
	stream := state.Streams[name]
	if stream == nil || !needsLag(stream) {
		return nil
	}
	topic, err := s.topicOf(ctx, stream)
	if err != nil {
		return err
	}
	uncompacted := *stream
	uncompacted.Compacted = false
	return s.fitUnlessChosen(ctx, &uncompacted, stream, topic)
}

// fitUnlessChosen gives a topic Weir's defaults, except where a client set a value.
func (s *Service) fitUnlessChosen(ctx context.Context, old, next *catalog.Stream, topic *kafka.Topic) error {
	config := s.fitting(old, next, topic, api.Settings{})
	if len(config) == 0 {
		return nil
	}
	own, err := s.ownConfig(ctx, topic.Name)
	if err != nil {
		return err
	}
	maps.DeleteFunc(config, func(key, _ string) bool { return own[key] != "" })
	return s.setConfig(ctx, topic.Name, config)
}
