package control

// A view has a shadow: an empty topic of its name, with as many partitions as its base.
// The broker assigns that topic's partitions to groups, and keeps their offsets.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// shadowMessageBytes lets no record in, even around Weir, and so tells a shadow from any topic in use.
const shadowMessageBytes = "1"

// castShadow takes over a shadow that an interrupted attempt, or another replica, has made.
func (s *Service) castShadow(ctx context.Context, name string, base *catalog.Stream) (*kafka.Topic, error) {
	original, err := s.topicOf(ctx, base)
	if err != nil {
		return nil, err
	}
	made, err := s.config.Cluster.CreateTopic(ctx, kafka.Topic{
		Name: name, Partitions: original.Partitions, Replication: original.Replication, Configs: map[string]string{maxMessageBytes: shadowMessageBytes},
	})
	if !errors.Is(err, kafka.ErrTopicExists) {
		return &made, fromBroker(err)
	}
	found, err := s.topic(ctx, name)
	if err != nil {
		return nil, err
	}
	if found != nil && found.Configs[maxMessageBytes] == shadowMessageBytes {
		ends, err := s.config.Cluster.Ends(ctx, name)
		if err != nil || !slices.ContainsFunc(ends, func(end int64) bool { return end > 0 }) {
			return found, err
		}
	}
	return nil, conflict("a topic named %q exists already, outside Weir\nhint: give the view another name", name)
}

// removeShadow deletes by id where the broker can, so that a replica which is behind
// cannot delete the shadow of a later view.
func (s *Service) removeShadow(ctx context.Context, view *catalog.Stream) error {
	shadow, err := s.topic(ctx, view.Name)
	if err != nil || shadow == nil || !Carries(shadow, view) {
		return err
	}
	if shadow.ID == (record.ID{}) {
		return fromBroker(s.config.Cluster.DeleteTopic(ctx, view.Name))
	}
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames, req.Topics = []string{view.Name}, []kmsg.DeleteTopicsRequestTopic{{TopicID: shadow.ID}}
	resp, err := req.RequestWith(ctx, s.config.Cluster.Client())
	if err == nil && len(resp.Topics) == 1 {
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	}
	if err != nil && !errors.Is(err, kerr.UnknownTopicID) && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fromBroker(fmt.Errorf("cannot delete the topic %q: %w", view.Name, err))
	}
	return nil
}

// Grown gives the views of a stream as many partitions as it has now.
func (s *Service) Grown(ctx context.Context, base *catalog.Stream, partitions int) error {
	var shadows []string
	views := s.state().ViewsOn(base)
	for _, view := range views {
		shadows = append(shadows, view.Name)
	}
	if len(shadows) == 0 {
		return nil
	}
	topics, err := s.config.Cluster.Topics(ctx, shadows...)
	shadows = shadows[:0]
	for _, t := range topics {
		if view := s.state().Streams[t.Name]; view != nil && Carries(&t, view) && t.Partitions < partitions {
			shadows = append(shadows, t.Name)
		}
	}
	if err != nil || len(shadows) == 0 {
		return err
	}
	grown, err := s.broker.UpdatePartitions(ctx, partitions, shadows...)
	for _, g := range grown {
		if !errors.Is(g.Err, kerr.InvalidPartitions) { // another replica was first
			err = errors.Join(err, g.Err)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot add partitions to the views of %q: %w", base.Name, err)
	}
	return nil
}
