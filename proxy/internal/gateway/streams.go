package gateway

// In the Streams protocol of KIP-1071 the broker creates an application's internal
// topics, as Weir. The gateway checks that the caller could have created them, and makes
// them the caller's streams once they exist.

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

const (
	missingInternalTopics = 3 // the status with which the broker begins to create them

	maxExpected   = 4096 // new internal topics of one topology
	creationTries = 50
	creationPause = 100 * time.Millisecond
)

func streamsGroupHeartbeat(x *exchange, req *kmsg.StreamsGroupHeartbeatRequest) (*kmsg.StreamsGroupHeartbeatResponse, error) {
	no := x.needMember(member{req.Group, req.MemberID})
	if no == nil && req.Topology != nil {
		var err error
		if no, err = x.checkTopology(req); err != nil {
			return nil, err
		}
	}
	if no != nil {
		return refuse[*kmsg.StreamsGroupHeartbeatResponse](req, no), nil
	}
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	sub := x.members[member{req.Group, req.MemberID}]
	if sub == nil || len(sub.expected) == 0 {
		return resp, nil
	}
	// A topic that is being created is waited for, since the member may never be heard from again.
	creating := slices.ContainsFunc(resp.Status, func(s kmsg.StreamsGroupHeartbeatResponseStatus) bool { return s.StatusCode == missingInternalTopics })
	for tries := creationTries; ; tries-- {
		if err := x.adoptExpected(sub.expected); err != nil || !creating || tries == 0 || len(sub.expected) == 0 {
			return resp, err
		}
		select {
		case <-time.After(creationPause):
		case <-x.ctx.Done():
			return nil, x.ctx.Err()
		}
	}
}

func (x *exchange) checkTopology(req *kmsg.StreamsGroupHeartbeatRequest) (*refusal, error) {
	expected := map[string]bool{}
	for i := range req.Topology.Subtopologies {
		sub := &req.Topology.Subtopologies[i]
		if len(sub.SourceTopicRegex) > 0 {
			return &refusal{kerr.InvalidRequest, "the broker would match a source's regular expression against hidden topics"}, nil
		}
		if no := x.needNames(slices.Concat(sub.SourceTopics, sub.RepartitionSinkTopics)); no != nil {
			return no, nil
		}
		for _, topics := range [][]kmsg.TopicInfo{sub.StateChangelogTopics, sub.RepartitionSourceTopics} {
			for j := range topics {
				if no := x.checkInternalTopic(&topics[j], expected); no != nil {
					return no, nil
				}
			}
		}
	}
	if len(expected) > maxExpected {
		return &refusal{kerr.InvalidRequest, "the topology needs more than 4,096 new internal topics"}, nil
	}
	m := member{req.Group, req.MemberID}
	var earlier map[string]bool
	if sub := x.members[m]; sub != nil {
		earlier = sub.expected
	}
	// One that exists already is not this application's doing, and is left for an admin to attach.
	existing, err := x.topicIDs(expected)
	if err == nil {
		maps.DeleteFunc(expected, func(name string, _ bool) bool {
			_, exists := existing[name]
			_, awaited := earlier[name]
			return exists && !awaited
		})
		x.remember(m, &subscription{expected: expected})
	}
	return nil, err
}

func (x *exchange) checkInternalTopic(t *kmsg.TopicInfo, expected map[string]bool) *refusal {
	setting := func(name string) int {
		return slices.IndexFunc(t.Configs, func(c kmsg.TopicInfoConfig) bool { return c.Key == name })
	}
	if x.cfg.SealsNewStreams && setting(maxMessageBytes) < 0 { // for every member, since their topologies must be equal
		t.Configs = append(t.Configs, kmsg.TopicInfoConfig{Key: maxMessageBytes, Value: headroom})
	}
	if x.state.Streams[t.Topic] != nil {
		return x.need(record.Discover, record.Stream.Named(t.Topic))
	}
	expected[t.Topic] = setting(cleanupPolicy) >= 0 && compacts(&t.Configs[setting(cleanupPolicy)].Value)
	return x.needCreate(t.Topic)
}

func (x *exchange) adoptExpected(expected map[string]bool) error {
	created, err := x.topicIDs(expected)
	for name, id := range created {
		if err := x.cfg.Streams.Created(x.ctx, x.caller.Principal, name, id, expected[name]); err != nil {
			x.uncatalogued(name, "created", `"weir stream attach"`, err)
			continue
		}
		delete(expected, name)
	}
	return err
}

// topicIDs returns those of the topics that the broker has.
func (x *exchange) topicIDs(topics map[string]bool) (map[string]record.ID, error) {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	x.conn.Newest(req)
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	ids := map[string]record.ID{}
	for _, t := range resp.Topics {
		if name := refOf(t.Topic, t.TopicID).name; t.TopicID != (record.ID{}) {
			if _, asked := topics[name]; asked {
				ids[name] = t.TopicID
			}
		}
	}
	return ids, nil
}

// streamsGroupDescribe denies a group whose topology names a hidden topic, as Kafka does:
// a topology with parts left out would mislead.
func streamsGroupDescribe(x *exchange, req *kmsg.StreamsGroupDescribeRequest) (*kmsg.StreamsGroupDescribeResponse, error) {
	resp, err := forwardSome(x, req, &req.Groups,
		func(r *kmsg.StreamsGroupDescribeResponse) *[]kmsg.StreamsGroupDescribeResponseGroup { return &r.Groups }, x.onGroups(record.Discover))
	if err != nil {
		return nil, err
	}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		x.restate(&g.AuthorizedOperations, req.IncludeAuthorizedOperations, record.Group.Named(g.Group))
		if x.needNames(topicsOf(g)) != nil {
			*g = answer[kmsg.StreamsGroupDescribeResponseGroup](g.Group,
				&refusal{kerr.TopicAuthorizationFailed, "the group uses topics that this user may not discover"})
		}
	}
	return resp, nil
}

func topicsOf(g *kmsg.StreamsGroupDescribeResponseGroup) (topics []string) {
	if g.Topology != nil {
		for _, sub := range g.Topology.Subtopologies {
			topics = slices.Concat(topics, sub.SourceTopics, sub.RepartitionSinkTopics)
			for _, t := range slices.Concat(sub.StateChangelogTopics, sub.RepartitionSourceTopics) {
				topics = append(topics, t.Topic)
			}
		}
	}
	if g.TopologyDescription == nil {
		return topics
	}
	var nodes []kmsg.TopologyDescriptionNode
	for _, sub := range g.TopologyDescription.Subtopologies {
		nodes = append(nodes, sub.Nodes...)
	}
	for _, store := range g.TopologyDescription.GlobalStores {
		nodes = append(nodes, store.Source, store.Processor)
	}
	for _, n := range nodes {
		if topics = append(topics, n.SourceTopics...); n.SinkTopic != nil {
			topics = append(topics, *n.SinkTopic)
		}
	}
	return topics
}
