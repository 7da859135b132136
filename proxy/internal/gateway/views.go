package gateway

// A view's topic at the broker, its shadow, is empty. It is there for what the broker does
// by name: assigning partitions to groups, and keeping their offsets. All that is asked
// about the log itself is answered from the view's base.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
)

// growthTimeout bounds what adding partitions to views adds to a client's request.
const growthTimeout = 5 * time.Second

var (
	readOnlyView = &refusal{kerr.InvalidTopicException, `the topic is a view, which can only be read; change its stream, or use "weir view"`}
	unsharedView = &refusal{kerr.InvalidRequest, "a share group cannot read a view; use a consumer group, or read the view's stream"}
)

// changesTopic reports whether a right is one that no Kafka request may use on a view.
func changesTopic(right record.Right) bool { return right != record.Discover && right != record.Read }

func (x *exchange) isView(t topicRef) bool {
	stream := x.lookUp(t)
	return stream != nil && stream.View != nil
}

// needLog is for a topic's offsets and settings. Those of a view are its base's to tell.
func (x *exchange) needLog(name string) *refusal {
	if no := x.needStream(record.Discover, named(name)); no != nil || !x.isView(named(name)) {
		return no
	}
	return x.need(record.Discover, record.Stream.Named(x.state.Streams[name].View.On))
}

// forwardToBases is forwardSome for questions about logs. topicOf and answered return where
// a topic's name stands, or nil. A request can name a topic only once, so each further
// view of one base is asked about in a further request.
func forwardToBases[Resp kmsg.Response, Item, Answer any](
	x *exchange, req typedRequest[Resp], items *[]Item, answers func(Resp) *[]Answer, check func(*Item) *refusal,
	topicOf func(*Item) *string, answered func(*Answer) *string,
) (resp Resp, err error) {
	if !slices.ContainsFunc(*items, func(item Item) bool { name := topicOf(&item); return name != nil && x.isView(named(*name)) }) {
		return forwardSome(x, req, items, answers, check)
	}
	all := sift[Answer](items, check)
	var (
		requests [][]Item
		turn     = map[string]int{}      // the request that a name is asked about in
		askedFor = map[string][]string{} // by base, the name that it stands for in each request
	)
	for _, item := range *items {
		n := 0
		if name := topicOf(&item); name != nil {
			base := x.state.Base(x.state.Streams[*name]).Name
			if _, placed := turn[*name]; !placed {
				turn[*name], askedFor[base] = len(askedFor[base]), append(askedFor[base], *name)
			}
			n, *name = turn[*name], base
		}
		if n == len(requests) {
			requests = append(requests, nil)
		}
		requests[n] = append(requests[n], item)
	}
	resp = req.ResponseKind().(Resp)
	for n := range requests {
		*items = requests[n]
		if resp, err = req.RequestWith(x.ctx, x); err != nil {
			return resp, err
		}
		for _, a := range *answers(resp) {
			if name := answered(&a); name != nil && n < len(askedFor[*name]) {
				*name = askedFor[*name][n]
			}
			all = append(all, a)
		}
	}
	*answers(resp) = all
	return resp, nil
}

// describeBases returns, by name, what the broker says of the bases of those topics that
// are views. It asks only about the ones that are not among known.
func (x *exchange) describeBases(topics []topicRef, known []kmsg.MetadataResponseTopic) (map[string]*kmsg.MetadataResponseTopic, error) {
	bases := map[string]*kmsg.MetadataResponseTopic{}
	for _, t := range topics {
		if x.isView(t) && x.sees(t) {
			bases[x.lookUp(t).View.On] = nil
		}
	}
	if len(bases) == 0 {
		return bases, nil
	}
	note := func(described []kmsg.MetadataResponseTopic) {
		for _, t := range described {
			ref := refOf(t.Topic, t.TopicID)
			if _, wanted := bases[ref.name]; wanted && x.isSameTopic(ref) {
				bases[ref.name] = &t
			}
		}
	}
	note(known)
	ask := &kmsg.MetadataRequest{}
	for name, described := range bases {
		if described == nil {
			ask.Topics = append(ask.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	if len(ask.Topics) == 0 {
		return bases, nil
	}
	x.conn.Newest(ask)
	resp, err := ask.RequestWith(x.ctx, x)
	if err == nil {
		note(resp.Topics)
	}
	return bases, err
}

// leadViews gives each view the leaders and epochs of its base.
func (x *exchange) leadViews(topics []kmsg.MetadataResponseTopic) error {
	var views []topicRef
	for i := range topics {
		if ref := refOf(topics[i].Topic, topics[i].TopicID); x.isView(ref) {
			views = append(views, ref)
		}
	}
	bases, err := x.describeBases(views, topics)
	if err != nil || len(bases) == 0 {
		return err
	}
	grown := map[string]bool{}
	for i := range topics {
		t := &topics[i]
		ref := refOf(t.Topic, t.TopicID)
		if t.ErrorCode != 0 || !x.isView(ref) || !x.sees(ref) {
			continue
		}
		on, shadowed := x.lookUp(ref).View.On, len(t.Partitions)
		if bases[on] == nil {
			t.ErrorCode, t.Partitions = kerr.UnknownTopicOrPartition.Code, nil
			continue
		}
		t.ErrorCode, t.Partitions = bases[on].ErrorCode, slices.Clone(bases[on].Partitions)
		if len(t.Partitions) <= shadowed {
			continue
		}
		// The base gained partitions around Weir. No group can commit on one that the shadow lacks.
		if _, tried := grown[on]; !tried {
			grown[on] = x.growViews(x.state.Streams[on], len(t.Partitions))
		}
		t.Partitions = keep(t.Partitions, func(p *kmsg.MetadataResponseTopicPartition) bool { return grown[on] || int(p.Partition) < shadowed })
	}
	return nil
}

// leadDescribedViews is leadViews for DescribeTopicPartitions.
func (x *exchange) leadDescribedViews(topics []kmsg.DescribeTopicPartitionsResponseTopic) error {
	refs := make([]topicRef, len(topics))
	for i, t := range topics {
		refs[i] = refOf(t.Topic, t.TopicID)
	}
	bases, err := x.describeBases(refs, nil)
	for i := range topics {
		t := &topics[i]
		if err != nil || !x.isView(refs[i]) {
			continue
		}
		led := map[int32]kmsg.MetadataResponseTopicPartition{}
		if base := bases[x.lookUp(refs[i]).View.On]; base != nil {
			for _, p := range base.Partitions {
				led[p.Partition] = p
			}
		}
		t.Partitions = keep(t.Partitions, func(p *kmsg.DescribeTopicPartitionsResponseTopicPartition) bool {
			from, ok := led[p.Partition]
			p.ErrorCode, p.LeaderID, p.LeaderEpoch = from.ErrorCode, from.Leader, from.LeaderEpoch
			p.Replicas, p.ISR, p.OfflineReplicas = from.Replicas, from.ISR, from.OfflineReplicas
			p.EligibleLeaderReplicas, p.LastKnownELR = []int32{}, []int32{}
			return ok
		})
	}
	return err
}

func (x *exchange) growViews(base *catalog.Stream, partitions int) (grown bool) {
	ctx, cancel := context.WithTimeout(x.ctx, growthTimeout)
	defer cancel()
	err := x.cfg.Streams.Grown(ctx, base, partitions)
	if err != nil {
		reason := fmt.Sprintf("its views lack its new partitions until a later attempt succeeds: %v", err)
		x.cfg.Events(record.Event{Kind: record.Fault, Object: record.Stream.Named(base.Name), Reason: reason})
	}
	return err == nil
}
