package gateway

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

func (x *exchange) onGroups(right record.Right) func(group *string) *refusal {
	return func(group *string) *refusal { return x.need(right, record.Group.Named(*group)) }
}

func listGroups(x *exchange, req *kmsg.ListGroupsRequest) (*kmsg.ListGroupsResponse, error) {
	resp, err := req.RequestWith(x.ctx, x)
	if err == nil {
		resp.Groups = keep(resp.Groups, func(g *kmsg.ListGroupsResponseGroup) bool { return x.may(record.Discover, record.Group.Named(g.Group)) })
	}
	return resp, err
}

func deleteGroups(x *exchange, req *kmsg.DeleteGroupsRequest) (*kmsg.DeleteGroupsResponse, error) {
	return forwardSome(x, req, &req.Groups,
		func(r *kmsg.DeleteGroupsResponse) *[]kmsg.DeleteGroupsResponseGroup { return &r.Groups }, x.onGroups(record.Drop))
}

func describeGroups(x *exchange, req *kmsg.DescribeGroupsRequest) (*kmsg.DescribeGroupsResponse, error) {
	resp, err := forwardSome(x, req, &req.Groups,
		func(r *kmsg.DescribeGroupsResponse) *[]kmsg.DescribeGroupsResponseGroup { return &r.Groups }, x.onGroups(record.Discover))
	if err != nil {
		return nil, err
	}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		x.restate(&g.AuthorizedOperations, req.IncludeAuthorizedOperations, record.Group.Named(g.Group))
		mayJoin := x.may(record.Use, record.Group.Named(g.Group))
		for j := range g.Members {
			m := &g.Members[j]
			if g.ProtocolType == "consumer" {
				m.ProtocolMetadata, m.MemberAssignment = x.seenSubscription(m.ProtocolMetadata, mayJoin), x.seenAssignment(m.MemberAssignment, mayJoin)
			} else if !mayJoin { // bytes that Weir cannot read may hold any name
				m.ProtocolMetadata, m.MemberAssignment = nil, nil
			}
		}
	}
	return resp, nil
}

// seenSubscription takes hidden topics out of a classic member's subscription. Assignors
// keep topic names in the user data, so that is only for those who could join and see it anyway.
func (x *exchange) seenSubscription(encoded []byte, mayJoin bool) []byte {
	var s kmsg.ConsumerMemberMetadata
	if s.ReadFrom(encoded) != nil {
		return nil
	}
	count := len(s.Topics) + len(s.OwnedPartitions)
	s.Topics = x.seenNames(s.Topics)
	s.OwnedPartitions = keep(s.OwnedPartitions, func(t *kmsg.ConsumerMemberMetadataOwnedPartition) bool { return x.sees(named(t.Topic)) })
	if mayJoin && count == len(s.Topics)+len(s.OwnedPartitions) {
		return encoded
	}
	s.UserData = nil
	return s.AppendTo(nil)
}

func (x *exchange) seenAssignment(encoded []byte, mayJoin bool) []byte {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(encoded) != nil {
		return nil
	}
	count := len(a.Topics)
	a.Topics = keep(a.Topics, func(t *kmsg.ConsumerMemberAssignmentTopic) bool { return x.sees(named(t.Topic)) })
	if mayJoin && count == len(a.Topics) {
		return encoded
	}
	a.UserData = nil
	return a.AppendTo(nil)
}
