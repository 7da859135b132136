package control

// Blocks and compaction must never meet. The catalog refuses a stream that has both;
// this file keeps the topic in step with that, and finds where it is not.

import (
	"context"
	"fmt"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/catalog"
)

func startsBatching(old, next *catalog.Stream) bool {
	return next.Seal == catalog.SealBatch && old.Seal != catalog.SealBatch
}

// checkAppendOnly refuses to put blocks into a topic that would be compacted even after
// config is made on it. The catalog does not know what was done at the broker.
func checkAppendOnly(topic *kafka.Topic, config map[string]string) error {
	if policy, stated := config[cleanupPolicy]; !topic.Compacted || stated && !compacts(policy) {
		return nil
	}
	return conflict("cannot seal %q by batch: its topic was made compacted around Weir\n"+
		"hint: add --compacted=false, or choose --seal record", topic.Name)
}

// forgetBlocks lets a stream that was sealed by batch become compacted, if none of its
// records is left. That holds only once no replica can still be storing a block.
func (c *caller) forgetBlocks(ctx context.Context, old, next *catalog.Stream) error {
	if !old.WasBatched || !next.WasBatched || !next.Compacted {
		return nil
	}
	if err := c.config.Lease.Await(ctx, c.state().Revision); err != nil {
		return fmt.Errorf("cannot tell whether %q holds blocks: %w\nhint: run the same command again", old.Name, err)
	}
	topic, err := c.topicOf(ctx, old)
	if err != nil {
		return err
	}
	empty, err := c.empty(ctx, old.Name, topic.Partitions)
	next.WasBatched = !empty
	return err
}

// compactionMisfit describes a topic that is compacted although it may hold blocks.
func compactionMisfit(stream *catalog.Stream) Misfit {
	problem := "the topic was made compacted around Weir, though it may hold records that were sealed by batch: " +
		"the broker's cleaner will lose their timestamps, and cannot remove any of them by its key"
	if stream.Seal == catalog.SealBatch {
		problem += "; every write is refused meanwhile"
	}
	return Misfit{problem, fmt.Sprintf(`undo that with "weir stream alter %s --compacted=false"`, stream.Name)}
}

// CompactedBlocks returns, by stream, the topics that are compacted although they may hold
// blocks. It takes two requests, and none if no stream may hold one.
func (s *Service) CompactedBlocks(ctx context.Context) (map[string]Misfit, error) {
	streams := s.state().Streams
	var batched []string
	for name, stream := range streams {
		if stream.EverBatched() {
			batched = append(batched, name)
		}
	}
	if len(batched) == 0 {
		return nil, nil
	}
	topics, err := s.config.Cluster.Topics(ctx, batched...)
	found := map[string]Misfit{}
	for _, topic := range topics {
		if stream := streams[topic.Name]; stream != nil && topic.Compacted && Carries(&topic, stream) {
			found[topic.Name] = compactionMisfit(stream)
		}
	}
	return found, err
}
