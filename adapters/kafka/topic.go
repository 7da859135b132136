package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

var (
	// ErrNoTopic reports a topic, or a partition, that the cluster does not have.
	ErrNoTopic = errors.New("there is no such topic")
	// ErrTopicExists reports that a new topic's name is taken.
	ErrTopicExists = errors.New("the topic exists already")

	errNotYet = errors.New("the change has not reached every broker")
)

const cleanupPolicy = "cleanup.policy"

// A Topic is what the brokers know about a topic.
type Topic struct {
	Name                    string
	ID                      record.ID
	Partitions, Replication int
	Compacted               bool
	// Internal marks Kafka's own topics, not Weir's.
	Internal bool
	// Configs are the settings in force, defaults included. For CreateTopic they
	// are the settings that differ from the defaults.
	Configs map[string]string
}

// Topics describes the named topics, or all, in order of name. A name that no
// topic has is left out. The answer is never cached.
func (c *Cluster) Topics(ctx context.Context, names ...string) ([]Topic, error) {
	var topics []Topic
	err := c.retry(ctx, func() (err error) {
		topics, err = describe(ctx, c.client, slices.Compact(slices.Sorted(slices.Values(names)))...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot describe topics: %w", err)
	}
	return topics, nil
}

func describe(ctx context.Context, broker kmsg.Requestor, names ...string) ([]Topic, error) {
	meta, err := metadata(ctx, broker, names...)
	if err != nil {
		return nil, err
	}
	byName := map[string]Topic{}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, t := range meta.Topics {
		if absent(t.ErrorCode) || t.Topic == nil {
			continue
		}
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, fmt.Errorf("%q: %w", *t.Topic, err)
		}
		topic := Topic{Name: *t.Topic, ID: t.TopicID, Partitions: len(t.Partitions), Internal: t.IsInternal, Configs: map[string]string{}}
		if len(t.Partitions) > 0 {
			topic.Replication = len(t.Partitions[0].Replicas)
		}
		byName[topic.Name] = topic
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name})
	}
	if len(byName) == 0 {
		return nil, nil
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	if len(resp.Resources) != len(byName) {
		return nil, errNoAnswer
	}
	topics := make([]Topic, 0, len(byName))
	for _, r := range resp.Resources {
		topic, asked := byName[r.ResourceName]
		if !asked {
			return nil, errNoAnswer
		}
		// A topic that was just made or deleted fails here, and is asked about again.
		if err := refusal(r.ErrorCode, r.ErrorMessage); err != nil {
			return nil, fmt.Errorf("%q: %w", r.ResourceName, err)
		}
		for _, config := range r.Configs {
			if config.Value != nil {
				topic.Configs[config.Name] = *config.Value
			}
		}
		topic.Compacted = strings.Contains(topic.Configs[cleanupPolicy], "compact")
		topics = append(topics, topic)
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics, nil
}

// CreateTopic creates t, and describes it once every partition has a leader. Zero
// partitions or replication stands for the brokers' default.
func (c *Cluster) CreateTopic(ctx context.Context, t Topic) (Topic, error) {
	name := t.Name
	err := c.create(ctx, t)
	if err == nil {
		t, err = c.awaitTopic(ctx, name)
	}
	if err != nil {
		return Topic{}, fmt.Errorf("cannot create the topic %q: %w", name, err)
	}
	return t, nil
}

func (c *Cluster) create(ctx context.Context, t Topic) error {
	if t.Partitions < 0 || t.Partitions > math.MaxInt32 {
		return kerr.InvalidPartitions
	}
	if t.Replication < 0 || t.Replication > math.MaxInt16 {
		return kerr.InvalidReplicationFactor
	}
	topic := kmsg.CreateTopicsRequestTopic{
		Topic:             t.Name,
		NumPartitions:     cmp.Or(int32(t.Partitions), -1),
		ReplicationFactor: cmp.Or(int16(t.Replication), -1),
	}
	configs := map[string]string{}
	if t.Compacted {
		configs[cleanupPolicy] = "compact"
	}
	maps.Copy(configs, t.Configs)
	for name, value := range configs {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics, req.TimeoutMillis = []kmsg.CreateTopicsRequestTopic{topic}, millis(patience)
	resp, err := req.RequestWith(ctx, c.client)
	switch {
	case err != nil:
		return err
	case len(resp.Topics) != 1:
		return errNoAnswer
	case resp.Topics[0].ErrorCode == kerr.TopicAlreadyExists.Code:
		return ErrTopicExists
	}
	return refusal(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}

// awaitTopic describes a topic that is known to exist, once it has leaders.
func (c *Cluster) awaitTopic(ctx context.Context, name string) (Topic, error) {
	c.propagate(ctx, name, func(seen []Topic) bool { return len(seen) == 1 })
	var topics []Topic
	err := c.retry(ctx, func() error {
		l, err := c.locate(ctx, name)
		if errors.Is(err, ErrNoTopic) {
			return errNotYet
		} else if err != nil {
			return err
		}
		if slices.ContainsFunc(l.leaders, func(l leader) bool { return l.broker < 0 }) {
			return kerr.LeaderNotAvailable
		}
		if topics, err = describe(ctx, c.client, name); err == nil && len(topics) != 1 {
			return errNotYet
		}
		return err
	})
	if err != nil {
		return Topic{}, err
	}
	return topics[0], nil
}

// DeleteTopic deletes a topic with all of its records.
func (c *Cluster) DeleteTopic(ctx context.Context, name string) error {
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames, req.Topics = []string{name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}
	req.TimeoutMillis = millis(patience)
	resp, err := req.RequestWith(ctx, c.client)
	switch {
	case err != nil:
	case len(resp.Topics) != 1:
		err = errNoAnswer
	case absent(resp.Topics[0].ErrorCode):
		err = ErrNoTopic
	default:
		err = refusal(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
	}
	if err != nil {
		return fmt.Errorf("cannot delete the topic %q: %w", name, err)
	}
	c.forget(name)
	c.propagate(ctx, name, func(seen []Topic) bool { return len(seen) == 0 })
	return nil
}

// SetConfig changes the given settings of a topic, and leaves its others alone.
func (c *Cluster) SetConfig(ctx context.Context, topic string, configs map[string]string) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
	for name, value := range configs {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value})
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = append(req.Resources, resource)
	resp, err := req.RequestWith(ctx, c.client)
	switch {
	case err != nil:
	case len(resp.Resources) != 1:
		err = errNoAnswer
	case absent(resp.Resources[0].ErrorCode):
		err = ErrNoTopic
	default:
		err = refusal(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	}
	if err != nil {
		return fmt.Errorf("cannot configure the topic %q: %w", topic, err)
	}
	c.propagate(ctx, topic, func(seen []Topic) bool {
		for name, value := range configs {
			if len(seen) == 1 && seen[0].Configs[name] != value {
				return false
			}
		}
		return true
	})
	return nil
}

// propagate gives every broker a moment to hear of a change that the controller
// has made, so that the caller's next question finds it whichever broker answers.
// The change stands regardless, so a broker that is down or slow is no error.
func (c *Cluster) propagate(ctx context.Context, topic string, arrived func(seen []Topic) bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, broker := range c.client.DiscoveredBrokers() {
		_ = c.retry(ctx, func() error {
			seen, err := describe(ctx, broker, topic)
			if kerr.IsRetriable(err) || err == nil && !arrived(seen) {
				return errNotYet
			}
			return nil
		})
	}
}
