package gateway

// The consumer protocol of KIP-848 has the broker match a subscription's regular
// expression, and the broker would match it against every topic that Weir can see. So the
// gateway matches it against the caller's view, and subscribes the member by name.

import (
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

const (
	maxMembers = 1024 // per connection
	maxPattern = 8 << 10
)

type member struct{ group, id string }

// A subscription is what a member has told the gateway. Heartbeats carry only changes.
type subscription struct {
	names   []string
	pattern *regexp.Regexp
	sent    []string // the names that the broker has

	expected map[string]bool // Streams: internal topics that the broker is to create, and whether compacted
}

// subscriptionOf reports false if this connection has not heard from the member before.
func (s *session) subscriptionOf(m member) (*subscription, bool) {
	if sub := s.members[m]; sub != nil {
		return sub, true
	}
	if s.members == nil || len(s.members) >= maxMembers {
		s.members = map[member]*subscription{}
	}
	s.members[m] = &subscription{}
	return s.members[m], false
}

func consumerGroupHeartbeat(x *exchange, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	no := x.need(record.Use, record.Group.Named(req.Group))
	if no == nil {
		no = x.subscribe(req)
	}
	if no != nil {
		return refuse[*kmsg.ConsumerGroupHeartbeatResponse](req, no), nil
	}
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	if sub := x.members[member{req.Group, req.MemberID}]; sub != nil && resp.ErrorCode != 0 {
		sub.sent = nil
	}
	if a := resp.Assignment; a != nil {
		a.Topics = keep(a.Topics, func(t *kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) bool { return x.maySeeAssigned(t.TopicID) })
	}
	return resp, nil
}

// maySeeAssigned keeps a topic that the catalog does not have yet: the broker names an
// assignment only once, and the member subscribed to nothing but names that it may discover.
func (x *exchange) maySeeAssigned(id record.ID) bool {
	return x.lookUp(topicRef{id: id}) == nil || x.sees(topicRef{id: id})
}

func (x *exchange) subscribe(req *kmsg.ConsumerGroupHeartbeatRequest) *refusal {
	if no := x.needNames(req.SubscribedTopicNames); no != nil {
		return no
	}
	if req.Version == 0 { // it has no expressions
		return nil
	}
	if len(req.MemberID) > maxName {
		return &refusal{kerr.InvalidRequest, "the member id is too long"}
	}
	sub, known := x.subscriptionOf(member{req.Group, req.MemberID})
	if !known && req.MemberEpoch > 0 && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil {
		// The member has reconnected, and may have an expression. After an error it says everything again.
		return &refusal{code: kerr.CoordinatorLoadInProgress}
	}
	if req.SubscribedTopicNames != nil {
		sub.names = req.SubscribedTopicNames
	}
	changed := req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil
	if req.SubscribedTopicRegex != nil {
		if no := sub.setPattern(*req.SubscribedTopicRegex); no != nil {
			return no
		}
	}
	req.SubscribedTopicRegex = nil
	if !changed && sub.pattern == nil {
		return nil
	}
	if names := x.resolve(sub); changed || sub.sent == nil || !slices.Equal(names, sub.sent) {
		req.SubscribedTopicNames, sub.sent = names, names
	}
	return nil
}

func (sub *subscription) setPattern(expression string) *refusal {
	sub.pattern = nil
	if expression == "" {
		return nil
	}
	_, err := regexp.Compile(expression) // alone first, so that it cannot close the group around it
	if err == nil && len(expression) <= maxPattern {
		sub.pattern, err = regexp.Compile("^(?:" + expression + ")$")
	}
	if err != nil || sub.pattern == nil {
		return &refusal{kerr.InvalidRegularExpression, "the subscription is not an RE2 expression of at most 8 KiB"}
	}
	return nil
}

func (x *exchange) resolve(sub *subscription) []string {
	names := append([]string{}, sub.names...)
	if sub.pattern != nil {
		for name := range x.state.Streams {
			if sub.pattern.MatchString(name) && x.sees(named(name)) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func consumerGroupDescribe(x *exchange, req *kmsg.ConsumerGroupDescribeRequest) (*kmsg.ConsumerGroupDescribeResponse, error) {
	resp, err := forwardSome(x, req, &req.Groups,
		func(r *kmsg.ConsumerGroupDescribeResponse) *[]kmsg.ConsumerGroupDescribeResponseGroup {
			return &r.Groups
		}, x.onGroups(record.Discover))
	if err != nil {
		return nil, err
	}
	seen := func(t *kmsg.AssignmentTopicPartition) bool { return x.sees(topicRef{t.Topic, t.TopicID}) }
	for i := range resp.Groups {
		g := &resp.Groups[i]
		x.restate(&g.AuthorizedOperations, req.IncludeAuthorizedOperations, record.Group.Named(g.Group))
		for j := range g.Members {
			m := &g.Members[j]
			m.SubscribedTopics, m.SubscribedTopicRegex = x.seenNames(m.SubscribedTopics), nil
			m.Assignment.TopicPartitions = keep(m.Assignment.TopicPartitions, seen)
			m.TargetAssignment.TopicPartitions = keep(m.TargetAssignment.TopicPartitions, seen)
		}
	}
	return resp, nil
}
