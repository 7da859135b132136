package gateway

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

// consumerID is the replica id of whoever is not one. A replica is shown what is not committed yet.
const consumerID = -1

func listOffsets(x *exchange, req *kmsg.ListOffsetsRequest) (*kmsg.ListOffsetsResponse, error) {
	req.ReplicaID = consumerID
	return forwardToBases(x, req, &req.Topics,
		func(r *kmsg.ListOffsetsResponse) *[]kmsg.ListOffsetsResponseTopic { return &r.Topics },
		func(t *kmsg.ListOffsetsRequestTopic) *refusal { return x.needLog(t.Topic) },
		func(t *kmsg.ListOffsetsRequestTopic) *string { return &t.Topic },
		func(t *kmsg.ListOffsetsResponseTopic) *string { return &t.Topic })
}

func offsetForLeaderEpoch(x *exchange, req *kmsg.OffsetForLeaderEpochRequest) (*kmsg.OffsetForLeaderEpochResponse, error) {
	req.ReplicaID = consumerID
	return forwardToBases(x, req, &req.Topics,
		func(r *kmsg.OffsetForLeaderEpochResponse) *[]kmsg.OffsetForLeaderEpochResponseTopic { return &r.Topics },
		func(t *kmsg.OffsetForLeaderEpochRequestTopic) *refusal { return x.needLog(t.Topic) },
		func(t *kmsg.OffsetForLeaderEpochRequestTopic) *string { return &t.Topic },
		func(t *kmsg.OffsetForLeaderEpochResponseTopic) *string { return &t.Topic })
}

// needReadUnless is the check for each topic of a request that may be refused whole.
func (x *exchange) needReadUnless(whole *refusal, t topicRef) *refusal {
	if whole != nil {
		return whole
	}
	return x.needStream(record.Read, t)
}

func offsetCommit(x *exchange, req *kmsg.OffsetCommitRequest) (*kmsg.OffsetCommitResponse, error) {
	whole := x.need(record.Use, record.Group.Named(req.Group))
	if whole != nil && len(req.Topics) == 0 {
		return refuse[*kmsg.OffsetCommitResponse](req, whole), nil
	}
	return forwardSome(x, req, &req.Topics,
		func(r *kmsg.OffsetCommitResponse) *[]kmsg.OffsetCommitResponseTopic { return &r.Topics },
		func(t *kmsg.OffsetCommitRequestTopic) *refusal {
			return x.needReadUnless(whole, topicRef{t.Topic, t.TopicID})
		})
}

func offsetDelete(x *exchange, req *kmsg.OffsetDeleteRequest) (*kmsg.OffsetDeleteResponse, error) {
	if no := x.need(record.Drop, record.Group.Named(req.Group)); no != nil {
		return refuse[*kmsg.OffsetDeleteResponse](req, no), nil
	}
	return forwardSome(x, req, &req.Topics,
		func(r *kmsg.OffsetDeleteResponse) *[]kmsg.OffsetDeleteResponseTopic { return &r.Topics },
		func(t *kmsg.OffsetDeleteRequestTopic) *refusal { return x.needStream(record.Read, named(t.Topic)) })
}

// needCommitted is for reading a group's offsets. A topic that does not exist has none,
// and that is no error.
func (x *exchange) needCommitted(t topicRef) *refusal {
	if t.byID() {
		return x.needStream(record.Discover, t)
	}
	return x.need(record.Discover, record.Stream.Named(t.name))
}

func offsetFetch(x *exchange, req *kmsg.OffsetFetchRequest) (*kmsg.OffsetFetchResponse, error) {
	if req.Version < 8 {
		return offsetFetchOfOneGroup(x, req)
	}
	denied, all := map[string][]kmsg.OffsetFetchResponseGroupTopic{}, map[string]bool{}
	resp, err := forwardSome(x, req, &req.Groups,
		func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseGroup { return &r.Groups },
		func(g *kmsg.OffsetFetchRequestGroup) *refusal {
			if no := x.need(record.Discover, record.Group.Named(g.Group)); no != nil {
				return no
			}
			all[g.Group] = all[g.Group] || g.Topics == nil
			denied[g.Group] = sift[kmsg.OffsetFetchResponseGroupTopic](&g.Topics, func(t *kmsg.OffsetFetchRequestGroupTopic) *refusal {
				return x.needCommitted(topicRef{t.Topic, t.TopicID})
			})
			return nil
		})
	if err != nil {
		return nil, err
	}
	for i := range resp.Groups {
		g := &resp.Groups[i]
		g.Topics = keep(g.Topics, func(t *kmsg.OffsetFetchResponseGroupTopic) bool {
			return x.sees(topicRef{t.Topic, t.TopicID}) || !all[g.Group] && x.may(record.Discover, record.Stream.Named(t.Topic))
		})
		g.Topics = append(g.Topics, denied[g.Group]...)
	}
	return resp, nil
}

func offsetFetchOfOneGroup(x *exchange, req *kmsg.OffsetFetchRequest) (*kmsg.OffsetFetchResponse, error) {
	whole, all := x.need(record.Discover, record.Group.Named(req.Group)), req.Topics == nil
	if whole != nil && (req.Version >= 2 || len(req.Topics) == 0) {
		return refuse[*kmsg.OffsetFetchResponse](req, whole), nil
	}
	resp, err := forwardSome(x, req, &req.Topics,
		func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseTopic { return &r.Topics },
		func(t *kmsg.OffsetFetchRequestTopic) *refusal { return cmp.Or(whole, x.needCommitted(named(t.Topic))) })
	if err == nil && all {
		resp.Topics = keep(resp.Topics, func(t *kmsg.OffsetFetchResponseTopic) bool { return x.sees(named(t.Topic)) })
	}
	return resp, err
}
