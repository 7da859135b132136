package gateway

import (
	"math"
	"slices"
	"time"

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
	if no == nil && slices.ContainsFunc(req.SubscribedTopicNames, func(name string) bool { return x.isView(named(name)) }) {
		no = unsharedView
	}
	return forwardUnless(no, x, req)
}

func (x *exchange) needShareGroup(group *string) *refusal {
	if group == nil {
		return &refusal{kerr.InvalidRequest, "the request names no group"}
	}
	return x.need(record.Use, record.Group.Named(*group))
}

// needShared refuses a view: the broker would hand out the records of its shadow, which has none.
func (x *exchange) needShared(topicID record.ID) *refusal {
	no := x.needStream(record.Read, topicRef{id: topicID})
	if no == nil && x.isView(topicRef{id: topicID}) {
		return unsharedView
	}
	return no
}

// shareFetch leaves hidden offsets among those acquired. A client acknowledges an
// acquired offset that has no record as a gap, so they are not delivered again.
func shareFetch(x *exchange, req *kmsg.ShareFetchRequest) (*kmsg.ShareFetchResponse, error) {
	if no := x.needShareGroup(req.GroupID); no != nil {
		return refuse[*kmsg.ShareFetchResponse](req, no), nil
	}
	req.MaxBytes, req.MaxWaitMillis = min(req.MaxBytes, maxFetchBytes), min(req.MaxWaitMillis, int32(maxFetchWait.Milliseconds()))
	denied := sift[kmsg.ShareFetchResponseTopic](&req.Topics, func(t *kmsg.ShareFetchRequestTopic) *refusal {
		return x.needShared(t.TopicID)
	})
	// The session's epoch must advance even if nothing is left, and the session may hold
	// partitions that the caller has since lost.
	req.ForgottenTopicsData = append(req.ForgottenTopicsData, x.lostShares...)
	x.lostShares = nil
	shares := x.followShares(req)
	own, asked := x.pauseStalled(req, shares), time.Now()
	resp, err := req.RequestWith(x.ctx, x)
	if err != nil {
		return nil, err
	}
	if !x.cfg.Serving() {
		return nil, errNoLease
	}
	x.state = x.cfg.Catalog()
	locked := time.Now().Add(time.Duration(resp.AcquisitionLockTimeoutMillis) * time.Millisecond / 2)
	for i := range resp.Topics {
		for j := range resp.Topics[i].Partitions {
			p := &resp.Topics[i].Partitions[j]
			x.releaseShare(sharedPartition{*req.GroupID, resp.Topics[i].TopicID, p.Partition}, p, shares, locked)
		}
	}
	if len(own) > 0 && resp.ErrorCode == 0 && !req.IsRenewAck {
		x.answerStalled(resp, own)
		// With nothing to wait for, the broker answers at once, and the client would spin.
		if wait := min(time.Duration(req.MaxWaitMillis)*time.Millisecond, probeEvery) - time.Since(asked); wait > 0 && recordBytes(resp) == 0 {
			if err := x.conn.Sleep(wait); err != nil {
				return nil, err
			}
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

func (x *exchange) answerStalled(resp *kmsg.ShareFetchResponse, own map[sharedPartition]stalled) {
	for at, s := range own {
		switch p := answerFor(resp, at); {
		case len(p.AcquiredRecords) > 0:
		case s.cause != nil:
			p.ErrorCode, p.ErrorMessage = refusedReadAs[pipeline.CauseOf(s.cause)].Code, kmsg.StringPtr(s.cause.Error())
		default:
			p.Records, p.AcquiredRecords = s.held.Records, slices.Clone(s.held.AcquiredRecords)
			x.releaseShare(at, p, s.holder, s.locked)
		}
	}
}

// releaseShare authorizes the response, which holds partitions that the request did not name.
func (x *exchange) releaseShare(at sharedPartition, p *kmsg.ShareFetchResponseTopicPartition, holder *shareSession, locked time.Time) {
	topicID, stored, acquired := at.topic, p.Records, p.AcquiredRecords
	p.Records, p.AcquiredRecords = []byte{}, nil
	if no := x.needShared(topicID); no != nil {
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
	if err != nil && pipeline.CauseOf(err) != pipeline.Invalid { // also a denial in mid-read, as for a level that this gateway lacks
		waiting := keep(slices.Clone(acquired), func(a *kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) bool {
			a.FirstOffset = max(a.FirstOffset, released.Next)
			return a.FirstOffset <= a.LastOffset
		})
		if len(waiting) > 0 {
			held := kmsg.ShareFetchResponseTopicPartition{Records: stored, AcquiredRecords: waiting}
			x.stalls.begin(at, &stall{held: held, holder: holder, locked: locked, cause: err})
		}
	}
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
	x.request.Keep(released.Buffer)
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
