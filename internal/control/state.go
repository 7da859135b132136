package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

const oldBlocksWait = 5 * time.Second

func init() { route(map[string]handler{"GET /v1/state": get((*caller).listAll)}) }

func (c *caller) listAll(ctx context.Context) (all api.State, err error) {
	for range maxAttempts {
		state := c.state()
		all = api.State{
			Revision: state.Revision, Caller: c.who.Name, LowestLevel: c.config.Policy.LabelName(""),
			Roles: c.listRoles(), Users: c.listUsers(), Streams: c.listStreams(), Views: c.listViews(),
			Grants: c.visibleGrants(state, func(catalog.Grant) bool { return true }),
		}
		if c.state() == state {
			all.Complete = isAllOf(state, all)
			all.Topics, err = c.describeTopics(ctx, state, all.Streams)
			return all, err
		}
	}
	return api.State{}, conflict("the catalog keeps changing while it is listed\nhint: run the command again")
}

func isAllOf(state *catalog.State, shown api.State) bool {
	grants := 0
	for _, held := range state.Grants {
		grants += len(held)
	}
	return len(shown.Roles) == len(state.Roles) && len(shown.Users) == len(state.Users) &&
		len(shown.Streams) == len(state.Streams) && len(shown.Grants) == grants
}

// describeTopics takes two requests, however many streams there are, and more only for those that were sealed by batch.
func (c *caller) describeTopics(ctx context.Context, state *catalog.State, streams []api.Stream) (map[string]api.Topic, error) {
	var names []string
	for _, stream := range streams {
		names = append(names, stream.Name)
	}
	topics := map[string]api.Topic{}
	if len(names) == 0 {
		return topics, nil
	}
	listed, err := c.broker.ListTopics(ctx, names...)
	if err != nil {
		return nil, fmt.Errorf("cannot list the topics: %w", err)
	}
	described, err := c.broker.DescribeTopicConfigs(ctx, names...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the topics' settings: %w", err)
	}
	// A partition that is away must not hold up an export, and altering the stream asks again.
	briefly, cancel := context.WithTimeout(ctx, oldBlocksWait)
	defer cancel()
	for _, resource := range described {
		if errors.Is(resource.Err, kerr.UnknownTopicOrPartition) {
			continue
		} else if resource.Err != nil {
			return nil, fmt.Errorf("cannot read the settings of the topic %q: %w", resource.Name, resource.Err)
		}
		topic := api.Topic{Partitions: int32(len(listed[resource.Name].Partitions)), Config: map[string]string{}}
		for _, config := range resource.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig && config.Value != nil {
				topic.Config[config.Key] = *config.Value
			}
		}
		if stream := state.Streams[resource.Name]; stream != nil && stream.WasBatched {
			empty, err := c.empty(briefly, resource.Name, int(topic.Partitions))
			topic.OldBlocks = err == nil && !empty
		}
		topics[resource.Name] = topic
	}
	return topics, nil
}
