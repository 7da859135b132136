package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

// The settings of a topic that Weir depends on.
const (
	cleanupPolicy   = "cleanup.policy"
	maxMessageBytes = "max.message.bytes"
	compactionLag   = "min.compaction.lag.ms"
	retention       = "retention.ms"
)

func compacts(policy string) bool { return strings.Contains(policy, "compact") }

// number returns a numeric setting, or 0 if the broker does not give it.
func number(topic *kafka.Topic, key string) int64 {
	n, _ := strconv.ParseInt(topic.Configs[key], 10, 64)
	return n
}

// Carries reports whether topic is the stream's, and not a later one of its name.
// Where either id is unknown, the name has to do.
func Carries(topic *kafka.Topic, stream *catalog.Stream) bool {
	return topic.ID == stream.TopicID || topic.ID == record.ID{} || stream.TopicID == record.ID{}
}

// topic returns nil if the broker has none of that name.
func (s *Service) topic(ctx context.Context, name string) (*kafka.Topic, error) {
	topics, err := s.config.Cluster.Topics(ctx, name)
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	return &topics[0], nil
}

// topicOf returns the topic that carries a stream.
func (s *Service) topicOf(ctx context.Context, stream *catalog.Stream) (*kafka.Topic, error) {
	topic, err := s.topic(ctx, stream.Name)
	switch {
	case err != nil:
		return nil, err
	case topic == nil:
		return nil, conflict("the topic %q was deleted around Weir\nhint: \"weir stream drop %[1]s\" forgets its stream", stream.Name)
	case !Carries(topic, stream):
		return nil, conflict("the topic %q was made again around Weir\nhint: \"weir stream attach %[1]s --replace\" makes it a new stream", stream.Name)
	}
	return topic, nil
}

// awaitTopic is topicOf for a topic so new that some brokers may not know it.
func (s *Service) awaitTopic(ctx context.Context, stream *catalog.Stream) (*kafka.Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, topicTimeout)
	defer cancel()
	for {
		topic, err := s.topicOf(ctx, stream)
		if err == nil {
			return topic, nil
		}
		select {
		case <-time.After(topicPoll):
		case <-ctx.Done():
			return nil, fmt.Errorf("the broker did not describe the new topic %q: %w", stream.Name, ctx.Err())
		}
	}
}

// ownConfig returns the settings made on the topic itself.
func (s *Service) ownConfig(ctx context.Context, name string) (map[string]string, error) {
	described, err := s.broker.DescribeTopicConfigs(ctx, name)
	own := map[string]string{}
	for _, resource := range described {
		err = errors.Join(err, resource.Err)
		for _, config := range resource.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig && config.Value != nil {
				own[config.Key] = *config.Value
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings of the topic %q: %w", name, err)
	}
	return own, nil
}

func (s *Service) createTopic(ctx context.Context, stream *catalog.Stream, req api.CreateStream) (*kafka.Topic, error) {
	config := map[string]string{}
	if stream.Seal == catalog.SealBatch {
		config[cleanupPolicy] = "delete" // whatever the brokers' default is
	}
	maps.Copy(config, req.Config)
	topic, err := s.config.Cluster.CreateTopic(ctx, kafka.Topic{
		Name: stream.Name, Partitions: int(req.Partitions), Replication: int(req.Replication),
		Compacted: stream.Compacted, Configs: config,
	})
	if errors.Is(err, kafka.ErrTopicExists) {
		return nil, conflict("the topic %q exists already, outside Weir\nhint: adopt it with \"weir stream attach %[1]s --owner USER\"", stream.Name)
	}
	return &topic, fromBroker(err)
}

// fitting returns the settings to make on a topic so that it suits next: those
// that the user chose, and Weir's defaults for what next is and old was not. A
// default never lowers a value. old is nil for a new stream.
func (s *Service) fitting(old, next *catalog.Stream, topic *kafka.Topic, req api.Settings) map[string]string {
	if old == nil {
		old = &catalog.Stream{Seal: catalog.SealNone}
	}
	config := map[string]string{}
	grows := next.Protected() && !old.Protected() || next.Seal != catalog.SealNone && old.Seal == catalog.SealNone
	if grows && number(topic, maxMessageBytes) < catalog.SealedMessageBytes {
		config[maxMessageBytes] = strconv.Itoa(catalog.SealedMessageBytes)
	}
	if needsLag(next) && !needsLag(old) && number(topic, compactionLag) <= s.config.Freshness.Milliseconds() {
		config[compactionLag] = strconv.FormatInt(2*s.config.Freshness.Milliseconds(), 10)
	}
	if startsBatching(old, next) && topic.Configs[cleanupPolicy] == "delete" {
		config[cleanupPolicy] = "delete" // so that a change of the brokers' default passes it by
	}
	if req.Compacted != nil && *req.Compacted && !topic.Compacted {
		config[cleanupPolicy] = "compact"
	} else if req.Compacted != nil && !*req.Compacted && topic.Compacted {
		config[cleanupPolicy] = "delete"
	}
	maps.Copy(config, req.Config)
	return config
}

// needsLag reports whether compaction could remove the records from which the
// replay window is rebuilt after a restart.
func needsLag(stream *catalog.Stream) bool { return stream.RequireSignatures && stream.Compacted }

// A Misfit is a setting of a topic that does not suit its stream.
type Misfit struct{ Problem, Remedy string }

// Misfits compares a stream with its topic.
func Misfits(stream *catalog.Stream, topic *kafka.Topic, freshness time.Duration) (misfits []Misfit) {
	if stream.View != nil {
		return nil
	}
	tooShort := func(key string) {
		if ms := number(topic, key); topic.Configs[key] != "" && ms >= 0 && ms <= freshness.Milliseconds() {
			misfits = append(misfits, Misfit{
				fmt.Sprintf("%s is %d, within the %v for which a signed run is fresh, so a replay may be accepted after a restart", key, ms, freshness),
				fmt.Sprintf(`raise it with "weir stream alter %s --config %s=%d"`, stream.Name, key, 2*freshness.Milliseconds()),
			})
		}
	}
	if stream.RequireSignatures && (!topic.Compacted || strings.Contains(topic.Configs[cleanupPolicy], "delete")) {
		tooShort(retention)
	}
	if needsLag(stream) {
		tooShort(compactionLag)
	}
	if topic.Compacted && stream.EverBatched() {
		misfits = append(misfits, compactionMisfit(stream))
	} else if topic.Compacted != stream.Compacted {
		misfits = append(misfits, Misfit{
			fmt.Sprintf("the topic's %s is not what the catalog says", cleanupPolicy),
			fmt.Sprintf(`settle it with "weir stream alter %s --compacted=%t"`, stream.Name, topic.Compacted),
		})
	}
	return misfits
}

func (s *Service) misfits(stream *catalog.Stream, topic *kafka.Topic) (warnings []string) {
	for _, m := range Misfits(stream, topic, s.config.Freshness) {
		warnings = append(warnings, m.Problem+"; "+m.Remedy)
	}
	return warnings
}

func (s *Service) setConfig(ctx context.Context, name string, config map[string]string) error {
	if len(config) == 0 {
		return nil
	}
	return fromBroker(s.config.Cluster.SetConfig(ctx, name, config))
}

// reshape makes settings on a topic, and grows it to a number of partitions unless that is 0.
func (s *Service) reshape(ctx context.Context, topic *kafka.Topic, partitions int, config map[string]string) error {
	stream := s.state().Streams[topic.Name]
	if stream != nil && stream.View != nil && (partitions != 0 || len(config) > 0) {
		return invalid("%q is a view, and has the partitions and settings of its stream\nhint: alter %q", stream.Name, stream.View.On)
	}
	if partitions != 0 && partitions < topic.Partitions {
		return invalid("%q has %d partitions, and Kafka cannot remove any", topic.Name, topic.Partitions)
	}
	if err := s.setConfig(ctx, topic.Name, config); err != nil || partitions <= topic.Partitions {
		return err
	}
	grown, err := s.broker.UpdatePartitions(ctx, partitions, topic.Name)
	if err == nil {
		err = grown.Error()
	}
	if err != nil {
		return fromBroker(fmt.Errorf("cannot add partitions to %q: %w", topic.Name, err))
	}
	if stream == nil {
		return nil
	}
	return s.Grown(ctx, stream, partitions)
}

// fromBroker tells the broker's refusal of a request from a fault.
func fromBroker(err error) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok && !code.Retriable {
		return invalid("%v", err)
	}
	return err
}
