package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *consumer) groupOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(c.Group),
		kgo.ConsumeTopics(c.Topic),
		// A cooperative balancer assigns in steps, and an empty first step would look like the end.
		kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			if len(assigned[c.Topic]) == 0 {
				c.places.settle()
			}
		}),
		kgo.AdjustFetchOffsetsFn(c.resume),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, _ map[string][]int32) {
			_ = c.commit(ctx, client) // at worst, the next member repeats some records
			c.places.revokeAll()
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { c.places.revokeAll() }),
	}
}

// resume starts each assigned partition at the group's commit, if it has one.
func (c *consumer) resume(_ context.Context, committed map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for partition, offset := range committed[c.Topic] {
		next := offset.EpochOffset().Offset
		if next < 0 {
			next = c.places.get(partition).next
		}
		c.places.assign(partition, next)
	}
	c.places.settle()
	return c.startAt(c.places.positions()), nil
}

// commit tells the group how far its partitions have been delivered.
func (c *consumer) commit(ctx context.Context, client *kgo.Client) error {
	offsets := map[int32]kgo.EpochOffset{}
	for partition, next := range c.places.positions() {
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: next}
	}
	if len(offsets) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var failed error
	client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{c.Topic: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if failed = err; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					failed = cmp.Or(failed, kerr.ErrorForCode(partition.ErrorCode))
				}
			}
		})
	if failed != nil {
		return fmt.Errorf("group %q did not take note of what was printed, and will get it again: %w", c.Group, explain(failed, ""))
	}
	return nil
}

// passing reports whether a group's error is one that joining again will mend.
func passing(err error) bool {
	code, ok := errors.AsType[*kerr.Error](err)
	return !ok || code.Retriable || code == kerr.UnknownMemberID || code == kerr.IllegalGeneration || code == kerr.RebalanceInProgress
}
