package gateway

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

func shareGroupHeartbeat(x *exchange, req *kmsg.ShareGroupHeartbeatRequest) (kmsg.Response, error) {
	no := x.need(record.Use, record.Group.Named(req.GroupID))
	if no == nil {
		no = x.needNames(req.SubscribedTopicNames)
	}
	return forwardUnless(no, x, req)
}

func (x *exchange) needShareGroup(group *string) *refusal {
	if group == nil {
		return &refusal{kerr.InvalidRequest, "the request names no group"}
	}
	return x.need(record.Use, record.Group.Named(*group))
}

// shareFetch leaves hidden offsets among those acquired. A client acknowledges an
// acquired offset that has no record as a gap, so they are not delivered again.
func shareFetch(x *exchange, req *kmsg.ShareFetchRequest) (*kmsg.ShareFetchResponse, error) {
	if no := x.needShareGroup(req.GroupID); no != nil {
		return refuse[*kmsg.ShareFetchResponse](req, no), nil
	}
	req.MaxBytes, req.MaxWaitMillis = min(req.MaxBytes, maxFetchBytes), min(req.MaxWaitMillis, int32(maxFetchWait.Milliseconds()))
	denied := sift[kmsg.ShareFetchResponseTopic](&req.Topics, func(t *kmsg.ShareFetchRequestTopic) *refusal {
		return x.needStream(record.Read, topicRef{id: t.TopicID})
	})
	// The session's epoch must advance even if nothing is left, and the session may hold
	// partitions that the caller has since lost.
	req.ForgottenTopicsData = append(req.ForgottenTopicsData, x.lostShares...)
	x.lostShares = nil
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	if !x.cfg.Serving() {
		return nil, errNoLease
	}
	x.state = x.cfg.Catalog()
	for i := range resp.Topics {
		for j := range resp.Topics[i].Partitions {
			x.releaseShare(resp.Topics[i].TopicID, &resp.Topics[i].Partitions[j])
		}
	}
	for _, t := range denied {
		for j := range t.Partitions {
			t.Partitions[j].AcknowledgeErrorCode, t.Partitions[j].Records = t.Partitions[j].ErrorCode, []byte{}
		}
	}
	resp.Topics = append(resp.Topics, denied...)
	return resp, nil
}

// releaseShare authorizes the response, which holds partitions that the request did not name.
func (x *exchange) releaseShare(topicID record.ID, p *kmsg.ShareFetchResponseTopicPartition) {
	stored, acquired := p.Records, p.AcquiredRecords
	p.Records, p.AcquiredRecords = []byte{}, nil
	if no := x.needStream(record.Read, topicRef{id: topicID}); no != nil {
		p.ErrorCode, p.ErrorMessage = no.code.Code, nil
		x.lostShares = append(x.lostShares, kmsg.ShareFetchRequestForgottenTopicsData{TopicID: topicID, Partitions: []int32{p.Partition}})
		return
	}
	if len(acquired) == 0 {
		return
	}
	released, err := x.cfg.Pipeline.Release(x.ctx, pipeline.Read{
		Caller: x.caller, Stream: x.lookUp(topicRef{id: topicID}), Partition: p.Partition,
		From: acquired[0].FirstOffset, Batches: stored, Limit: maxShareBytes, FirstLimit: math.MaxInt,
	})
	// What was not reached is no gap. It stays locked, and comes again when its lock runs out.
	p.AcquiredRecords = keep(acquired, func(a *kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) bool {
		if err != nil || released.Full {
			a.LastOffset = min(a.LastOffset, released.Next-1)
		}
		return a.FirstOffset <= a.LastOffset
	})
	if n := len(p.AcquiredRecords); n > 0 && len(released.Batches) == 0 {
		// With no batch at all, franz-go suspects the broker and hands the offsets back.
		h := wire.Header{BaseOffset: p.AcquiredRecords[n-1].LastOffset, LeaderEpoch: released.Last.LeaderEpoch, MaxTimestamp: -1, Producer: wire.NoProducer}
		released.Batches = wire.AppendMarker(released.Batches, h, wire.Marker{Commit: true})
	}
	x.request.Keep(released.Batches)
	if len(released.Batches) > 0 {
		p.Records = released.Batches
	}
	if err != nil && len(p.AcquiredRecords) == 0 {
		p.ErrorCode, p.ErrorMessage = refusedReadAs[pipeline.CauseOf(err)].Code, kmsg.StringPtr(err.Error())
	}
}

// maxShareBytes is generous, because acquired records that are not sent cost a delivery attempt.
const maxShareBytes = 8 * maxFetchBytes

func shareAcknowledge(x *exchange, req *kmsg.ShareAcknowledgeRequest) (*kmsg.ShareAcknowledgeResponse, error) {
	if no := x.needShareGroup(req.GroupID); no != nil {
		return refuse[*kmsg.ShareAcknowledgeResponse](req, no), nil
	}
	denied := sift[kmsg.ShareAcknowledgeResponseTopic](&req.Topics, func(t *kmsg.ShareAcknowledgeRequestTopic) *refusal {
		return x.needStream(record.Read, topicRef{id: t.TopicID})
	})
	resp, err := req.RequestWith(x.ctx, x)
	if err == nil {
		resp.Topics = append(resp.Topics, denied...)
	}
	return resp, err
}

func shareGroupDescribe(x *exchange, req *kmsg.ShareGroupDescribeRequest) (*kmsg.ShareGroupDescribeResponse, error) {
	resp, err := forwardSome(x, req, &req.GroupIDs,
		func(r *kmsg.ShareGroupDescribeResponse) *[]kmsg.ShareGroupDescribeResponseGroup { return &r.Groups }, x.onGroups(record.Discover))
	if err != nil {
		return nil, err
	}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		x.restate(&g.AuthorizedOperations, req.IncludeAuthorizedOperations, record.Group.Named(g.GroupID))
		for j := range g.Members {
			m := &g.Members[j]
			m.SubscribedTopicNames = x.seenNames(m.SubscribedTopicNames)
			m.Assignment.TopicPartitions = keep(m.Assignment.TopicPartitions, func(t *kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition) bool {
				return x.sees(topicRef{t.Topic, t.TopicID})
			})
		}
	}
	return resp, nil
}

func describeShareGroupOffsets(x *exchange, req *kmsg.DescribeShareGroupOffsetsRequest) (*kmsg.DescribeShareGroupOffsetsResponse, error) {
	denied := map[string][]kmsg.DescribeShareGroupOffsetsResponseGroupTopic{}
	resp, err := forwardSome(x, req, &req.Groups,
		func(r *kmsg.DescribeShareGroupOffsetsResponse) *[]kmsg.DescribeShareGroupOffsetsResponseGroup {
			return &r.Groups
		},
		func(g *kmsg.DescribeShareGroupOffsetsRequestGroup) *refusal {
			if no := x.need(record.Discover, record.Group.Named(g.GroupID)); no != nil {
				return no
			}
			denied[g.GroupID] = sift[kmsg.DescribeShareGroupOffsetsResponseGroupTopic](&g.Topics, func(t *kmsg.DescribeShareGroupOffsetsRequestGroupTopic) *refusal {
				return x.needStream(record.Discover, named(t.Topic))
			})
			return nil
		})
	if err != nil {
		return nil, err
	}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		g.Topics = keep(g.Topics, func(t *kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool { return x.sees(named(t.Topic)) })
		g.Topics = append(g.Topics, denied[g.GroupID]...)
	}
	return resp, nil
}

func alterShareGroupOffsets(x *exchange, req *kmsg.AlterShareGroupOffsetsRequest) (*kmsg.AlterShareGroupOffsetsResponse, error) {
	if no := x.need(record.Use, record.Group.Named(req.GroupID)); no != nil {
		return refuse[*kmsg.AlterShareGroupOffsetsResponse](req, no), nil
	}
	return forwardSome(x, req, &req.Topics,
		func(r *kmsg.AlterShareGroupOffsetsResponse) *[]kmsg.AlterShareGroupOffsetsResponseTopic {
			return &r.Topics
		},
		func(t *kmsg.AlterShareGroupOffsetsRequestTopic) *refusal {
			return x.needStream(record.Read, named(t.Topic))
		})
}

func deleteShareGroupOffsets(x *exchange, req *kmsg.DeleteShareGroupOffsetsRequest) (*kmsg.DeleteShareGroupOffsetsResponse, error) {
	if no := x.need(record.Drop, record.Group.Named(req.GroupID)); no != nil {
		return refuse[*kmsg.DeleteShareGroupOffsetsResponse](req, no), nil
	}
	return forwardSome(x, req, &req.Topics,
		func(r *kmsg.DeleteShareGroupOffsetsResponse) *[]kmsg.DeleteShareGroupOffsetsResponseTopic {
			return &r.Topics
		},
		func(t *kmsg.DeleteShareGroupOffsetsRequestTopic) *refusal {
			return x.needStream(record.Read, named(t.Topic))
		})
}
