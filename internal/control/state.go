package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/control/api"
)

func init() {
	route(map[string]handler{"GET /v1/state": func(c *caller, r *http.Request) (any, error) { return c.listAll(r.Context()) }})
}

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
			all.Topics, err = c.describeTopics(ctx, all.Streams)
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

// describeTopics takes two requests, however many streams there are.
func (s *Service) describeTopics(ctx context.Context, streams []api.Stream) (map[string]api.Topic, error) {
	var names []string
	for _, stream := range streams {
		names = append(names, stream.Name)
	}
	topics := map[string]api.Topic{}
	if len(names) == 0 {
		return topics, nil
	}
	listed, err := s.broker.ListTopics(ctx, names...)
	if err != nil {
		return nil, fmt.Errorf("cannot list the topics: %w", err)
	}
	described, err := s.broker.DescribeTopicConfigs(ctx, names...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the topics' settings: %w", err)
	}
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
		topics[resource.Name] = topic
	}
	return topics, nil
}
