package gateway

// The consumer protocol of KIP-848 has the broker match a subscription's regular
// expression, and the broker would match it against every topic that Weir can see. So the
// gateway matches it against the caller's view, and subscribes the member by name.
//
// A member states its expression once, and may then reconnect to any replica. So the
// broker keeps it too, disguised as one that matches no topic.

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

const (
	maxMembers     = 8 // remembered per connection; a client has one
	maxPattern     = 8 << 10
	maxPatternCost = 16 << 10 // see cost
	maxBesideIt    = 64 << 10 // bytes of names in a subscription that has a pattern too

	// disguise comes before an expression in hex. No topic's name has a colon.
	disguise = "weir:"
)

type member struct{ group, id string }

// A subscription is what a member has told the gateway. Heartbeats carry only changes.
type subscription struct {
	pattern *regexp.Regexp
	names   []string          // kept only beside a pattern
	sent    [sha256.Size]byte // the digest of the names that the broker has

	expected map[string]bool // Streams: internal topics that the broker is to create, and whether compacted
}

func (s *session) remember(m member, sub *subscription) {
	if s.members == nil || len(s.members) >= maxMembers && s.members[m] == nil {
		s.members = map[member]*subscription{}
	}
	s.members[m] = sub
}

func (x *exchange) needMember(m member) *refusal {
	no := x.need(record.Use, record.Group.Named(m.group))
	if no == nil && len(m.id) > maxName {
		return &refusal{kerr.InvalidRequest, "the member id is too long"}
	}
	return no
}

func consumerGroupHeartbeat(x *exchange, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	m := member{req.Group, req.MemberID}
	no := x.needMember(m)
	if no == nil {
		no = x.needNames(req.SubscribedTopicNames)
	}
	if no == nil && req.Version > 0 { // version 0 has no expressions
		var err error
		if no, err = x.subscribe(m, req); err != nil {
			return nil, err
		}
	}
	if no != nil {
		return refuse[*kmsg.ConsumerGroupHeartbeatResponse](req, no), nil
	}
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	if resp.ErrorCode != 0 || req.MemberEpoch < 0 { // only the broker knows what holds now
		delete(x.members, m)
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

// subscribe rewrites a heartbeat so that the broker has the member's subscription by name.
func (x *exchange) subscribe(m member, req *kmsg.ConsumerGroupHeartbeatRequest) (no *refusal, err error) {
	sub, expression := x.members[m], req.SubscribedTopicRegex
	delete(x.members, m) // until the change is accepted
	switch {
	case req.MemberEpoch <= 0: // it joins or leaves
		sub = &subscription{}
	case sub == nil, sub.pattern == nil && expression != nil && req.SubscribedTopicNames == nil:
		if sub, no, err = x.recall(m); sub == nil {
			return no, err
		}
	}
	if expression != nil {
		if no := sub.setPattern(*expression); no != nil {
			return no, nil
		}
		if *expression != "" {
			*expression = disguise + hex.EncodeToString([]byte(*expression))
		}
	}
	if req.SubscribedTopicNames != nil {
		sub.names = req.SubscribedTopicNames
	}
	if stated := req.SubscribedTopicNames != nil || expression != nil; stated || sub.pattern != nil {
		if names := x.resolve(sub); stated || digestOf(names) != sub.sent {
			req.SubscribedTopicNames, sub.sent = names, digestOf(names)
		}
	}
	if sub.pattern == nil {
		sub.names = nil
	} else if len(strings.Join(sub.names, ",")) > maxBesideIt {
		return &refusal{kerr.InvalidRequest, "a subscription with an expression may name at most 64 KiB of topics too"}, nil
	}
	x.remember(m, sub)
	return nil, nil
}

func digestOf(names []string) [sha256.Size]byte {
	return sha256.Sum256([]byte(strings.Join(names, ",")))
}

// recall asks the broker about a member that this connection has not heard from.
func (x *exchange) recall(m member) (*subscription, *refusal, error) {
	req := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group}}
	x.conn.Newest(req)
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, nil, err
	}
	sub := &subscription{} // if the broker has no such member, it says so to the heartbeat
	for _, g := range resp.Groups {
		if code := kerr.TypedErrorForCode(g.ErrorCode); code != nil && code.Retriable {
			return nil, &refusal{code: code}, nil
		}
		for i := range g.Members {
			if known := &g.Members[i]; known.MemberID == m.id {
				sub.restore(known)
			}
		}
	}
	return sub, nil, nil
}

func (sub *subscription) restore(m *kmsg.ConsumerGroupDescribeResponseGroupMember) {
	if m.SubscribedTopicRegex != nil { // the embedded broker lists it among the names itself
		m.SubscribedTopics = append(m.SubscribedTopics, *m.SubscribedTopicRegex)
	}
	for _, name := range m.SubscribedTopics {
		digits, disguised := strings.CutPrefix(name, disguise)
		if expression, err := hex.DecodeString(digits); disguised && err == nil {
			sub.setPattern(string(expression))
		} else if name != "" {
			sub.names = append(sub.names, name)
		}
	}
	slices.Sort(sub.names)
	sub.sent = digestOf(sub.names)
	sub.names = slices.DeleteFunc(sub.names, func(name string) bool { return sub.pattern != nil && sub.pattern.MatchString(name) })
}

func (sub *subscription) setPattern(expression string) *refusal {
	sub.pattern = nil
	if expression == "" {
		return nil
	}
	invalid := &refusal{kerr.InvalidRegularExpression, "the subscription is not an RE2 expression, or is longer than 8 KiB, or repeats too much"}
	if len(expression) > maxPattern {
		return invalid
	}
	// Alone first, so that it cannot close the group around it.
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil || cost(tree) > maxPatternCost {
		return invalid
	}
	if sub.pattern, err = regexp.Compile("^(?:" + expression + ")$"); err != nil {
		return invalid
	}
	return nil
}

// cost counts an expression's operators and characters, with repetitions written out.
func cost(tree *syntax.Regexp) int {
	n := 1 + len(tree.Rune)
	for _, sub := range tree.Sub {
		n += cost(sub)
	}
	return min(n*max(tree.Min, tree.Max, 1), maxPatternCost+1)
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
