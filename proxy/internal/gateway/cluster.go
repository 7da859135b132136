package gateway

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

func (x *exchange) needAdjust() *refusal { return x.need(record.Adjust, record.TheCluster) }

// auditAdjustment records the request, since the brokers know only the gateway's name. Its values may be secrets.
func (x *exchange) auditAdjustment() {
	if api := x.request.Key.Name(); !x.adjusts && !strings.HasPrefix(api, "Describe") {
		x.adjusts = true
		x.cfg.Events(record.Event{Kind: record.Changed, Right: record.Adjust, Object: record.TheCluster, Reason: "sent " + api + " to the brokers", Peer: x.caller.Peer}.By(x.caller.Principal))
	}
}

func describeLogDirs(x *exchange, req *kmsg.DescribeLogDirsRequest) (*kmsg.DescribeLogDirsResponse, error) {
	if no := x.need(record.Discover, record.TheCluster); no != nil {
		return refuse[*kmsg.DescribeLogDirsResponse](req, no), nil
	}
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	for i := range resp.Dirs {
		resp.Dirs[i].Topics = keep(resp.Dirs[i].Topics, func(t *kmsg.DescribeLogDirsResponseDirTopic) bool { return x.sees(named(t.Topic)) })
	}
	return resp, nil
}

func alterReplicaLogDirs(x *exchange, req *kmsg.AlterReplicaLogDirsRequest) (resp *kmsg.AlterReplicaLogDirsResponse, err error) {
	whole := x.needAdjust()
	var denied []kmsg.AlterReplicaLogDirsResponseTopic
	for i := range req.Dirs {
		denied = append(denied, sift[kmsg.AlterReplicaLogDirsResponseTopic](&req.Dirs[i].Topics, func(t *kmsg.AlterReplicaLogDirsRequestDirTopic) *refusal {
			if whole != nil {
				return whole
			}
			return x.needStream(record.Discover, named(t.Topic))
		})...)
	}
	if resp = req.ResponseKind().(*kmsg.AlterReplicaLogDirsResponse); whole == nil {
		if resp, err = req.RequestWith(x.ctx, x); err != nil {
			return nil, err
		}
	}
	resp.Topics = append(resp.Topics, denied...)
	return resp, nil
}

func electLeaders(x *exchange, req *kmsg.ElectLeadersRequest) (*kmsg.ElectLeadersResponse, error) {
	if no := x.needAdjust(); no != nil {
		resp := refuse[*kmsg.ElectLeadersResponse](req, no)
		resp.Topics = sift[kmsg.ElectLeadersResponseTopic](&req.Topics, func(*kmsg.ElectLeadersRequestTopic) *refusal { return no })
		return resp, nil
	}
	all := req.Topics == nil
	resp, err := forwardSome(x, req, &req.Topics,
		func(r *kmsg.ElectLeadersResponse) *[]kmsg.ElectLeadersResponseTopic { return &r.Topics },
		func(t *kmsg.ElectLeadersRequestTopic) *refusal { return x.needStream(record.Discover, named(t.Topic)) })
	if err == nil && all {
		resp.Topics = keep(resp.Topics, func(t *kmsg.ElectLeadersResponseTopic) bool { return x.sees(named(t.Topic)) })
	}
	return resp, err
}

func alterPartitionAssignments(x *exchange, req *kmsg.AlterPartitionAssignmentsRequest) (*kmsg.AlterPartitionAssignmentsResponse, error) {
	if no := x.needAdjust(); no != nil {
		return refuse[*kmsg.AlterPartitionAssignmentsResponse](req, no), nil
	}
	return forwardSome(x, req, &req.Topics,
		func(r *kmsg.AlterPartitionAssignmentsResponse) *[]kmsg.AlterPartitionAssignmentsResponseTopic {
			return &r.Topics
		},
		func(t *kmsg.AlterPartitionAssignmentsRequestTopic) *refusal {
			return x.needStream(record.Discover, named(t.Topic))
		})
}

func listPartitionReassignments(x *exchange, req *kmsg.ListPartitionReassignmentsRequest) (*kmsg.ListPartitionReassignmentsResponse, error) {
	if no := x.need(record.Discover, record.TheCluster); no != nil {
		return refuse[*kmsg.ListPartitionReassignmentsResponse](req, no), nil
	}
	resp, err := req.RequestWith(x.ctx, x)
	if err == nil {
		resp.Topics = keep(resp.Topics, func(t *kmsg.ListPartitionReassignmentsResponseTopic) bool { return x.sees(named(t.Topic)) })
	}
	return resp, err
}

// The four responses below have no error code of their own, only one for each item.

func alterClientQuotas(x *exchange, req *kmsg.AlterClientQuotasRequest) (*kmsg.AlterClientQuotasResponse, error) {
	no := x.needAdjust()
	if no == nil {
		return req.RequestWith(x.ctx, x)
	}
	resp := refuse[*kmsg.AlterClientQuotasResponse](req, no)
	for _, entry := range req.Entries {
		denied := answer[kmsg.AlterClientQuotasResponseEntry](entry, no)
		for _, e := range entry.Entity {
			denied.Entity = append(denied.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: e.Type, Name: e.Name})
		}
		resp.Entries = append(resp.Entries, denied)
	}
	return resp, nil
}

func createACLs(x *exchange, req *kmsg.CreateACLsRequest) (*kmsg.CreateACLsResponse, error) {
	no := x.needAdjust()
	if no == nil {
		return req.RequestWith(x.ctx, x)
	}
	resp := refuse[*kmsg.CreateACLsResponse](req, no)
	resp.Results = slices.Repeat([]kmsg.CreateACLsResponseResult{answer[kmsg.CreateACLsResponseResult]("", no)}, len(req.Creations))
	return resp, nil
}

func deleteACLs(x *exchange, req *kmsg.DeleteACLsRequest) (*kmsg.DeleteACLsResponse, error) {
	no := x.needAdjust()
	if no == nil {
		return req.RequestWith(x.ctx, x)
	}
	resp := refuse[*kmsg.DeleteACLsResponse](req, no)
	resp.Results = slices.Repeat([]kmsg.DeleteACLsResponseResult{answer[kmsg.DeleteACLsResponseResult]("", no)}, len(req.Filters))
	return resp, nil
}

func alterUserSCRAMCredentials(x *exchange, req *kmsg.AlterUserSCRAMCredentialsRequest) (*kmsg.AlterUserSCRAMCredentialsResponse, error) {
	no := x.needAdjust()
	if no == nil {
		return req.RequestWith(x.ctx, x)
	}
	resp := refuse[*kmsg.AlterUserSCRAMCredentialsResponse](req, no)
	for _, d := range req.Deletions {
		resp.Results = append(resp.Results, answer[kmsg.AlterUserSCRAMCredentialsResponseResult](d.Name, no))
	}
	for _, u := range req.Upsertions {
		resp.Results = append(resp.Results, answer[kmsg.AlterUserSCRAMCredentialsResponseResult](u.Name, no))
	}
	return resp, nil
}
