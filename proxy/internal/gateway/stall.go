package gateway

// A broker counts each record that it hands to a share group as an attempt at delivery,
// and drops the record after a few. So when records cannot be released for a reason that
// may pass, the group stalls on that partition: the gateway acquires nothing more from it,
// keeps the records that it has, and tries those again instead.

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	probeEvery   = 500 * time.Millisecond
	probeTimeout = 5 * time.Second
	// stallIdle ends a stall that nobody asks about, since the group may have been moved past its cause.
	stallIdle = time.Minute
	// Stalls keep maxStalledBytes of records in all. One that has none to try lasts blindStall.
	maxStalledBytes = 64 << 20
	blindStall      = 5 * time.Minute
)

type sharedPartition struct {
	group string
	topic record.ID
	index int32
}

type stall struct {
	held   kmsg.ShareFetchResponseTopicPartition // as stored, and what of it is acquired and not delivered
	holder *shareSession
	locked time.Time // until when the holder has time to process and acknowledge them
	began  time.Time
	cause  error

	probed, wanted time.Time // under the lock of stalls
}

type stalls struct {
	mu    sync.Mutex
	on    map[sharedPartition]*stall
	bytes int
}

// begin keeps an earlier stall: the records of this one come again when their locks run out.
func (s *stalls) begin(at sharedPartition, st *stall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, old := range s.on {
		if time.Since(old.wanted) > stallIdle {
			s.remove(other)
		}
	}
	if s.on[at] != nil {
		return
	}
	if s.on == nil {
		s.on = map[sharedPartition]*stall{}
	}
	if s.bytes+len(st.held.Records) > maxStalledBytes {
		st.held.Records, st.locked = nil, time.Time{}
	}
	now := time.Now()
	st.held.Records, st.began, st.probed, st.wanted = bytes.Clone(st.held.Records), now, now, now
	s.on[at], s.bytes = st, s.bytes+len(st.held.Records)
}

func (s *stalls) remove(at sharedPartition) {
	s.bytes -= len(s.on[at].held.Records)
	delete(s.on, at)
}

// find returns a partition's stall, if it has one, and whether it is this member's turn to try it.
func (s *stalls) find(at sharedPartition, by *shareSession) (st *stall, due bool, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st = s.on[at]; st == nil {
		return nil, false, nil
	}
	now := time.Now()
	if now.Sub(st.wanted) > stallIdle || st.held.Records == nil && now.Sub(st.began) > blindStall {
		s.remove(at)
		return nil, false, nil
	}
	st.wanted = now
	if due = st.held.Records != nil && now.Sub(st.probed) >= probeEvery && (st.holder == by || now.After(st.locked)); due {
		st.probed = now
	}
	return st, due, st.cause
}

func (s *stalls) end(at sharedPartition, st *stall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.on[at] == st {
		s.remove(at)
	}
}

// A shareSession follows a member's session at the broker.
type shareSession struct {
	// paused has each partition that the member fetches, and whether the broker was told to forget it.
	paused map[sharedPartition]bool
}

func (s *session) followShares(req *kmsg.ShareFetchRequest) *shareSession {
	m := member{group: *req.GroupID}
	if req.MemberID != nil {
		m.id = (*req.MemberID)[:min(len(*req.MemberID), maxName)]
	}
	shares := s.shares[m]
	if shares == nil {
		if s.shares == nil || len(s.shares) >= maxMembers {
			s.shares = map[member]*shareSession{}
		}
		shares = &shareSession{paused: map[sharedPartition]bool{}}
		s.shares[m] = shares
	}
	if req.ShareSessionEpoch <= newSession {
		clear(shares.paused)
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			if at := (sharedPartition{m.group, t.TopicID, p.Partition}); req.ShareSessionEpoch != noSession && len(shares.paused) < wire.MaxPartitions {
				shares.paused[at] = false
			}
		}
	}
	for _, t := range req.ForgottenTopicsData {
		for _, p := range t.Partitions {
			delete(shares.paused, sharedPartition{m.group, t.TopicID, p})
		}
	}
	return shares
}

// A stalled partition is answered by the gateway: with the cause, or else with the records that were held.
type stalled struct {
	*stall
	cause error
}

// pauseStalled edits a request so that it acquires nothing where the group is stalled.
// Its acknowledgements all stay.
func (x *exchange) pauseStalled(req *kmsg.ShareFetchRequest, shares *shareSession) (own map[sharedPartition]stalled) {
	for at, paused := range shares.paused {
		st, due, cause := x.stalls.find(at, shares)
		if due && !req.IsRenewAck {
			if cause = x.probe(at, st); cause == nil {
				x.stalls.end(at, st)
			}
		}
		if st == nil || cause == nil && (st.holder != shares || time.Now().After(st.locked)) {
			if paused && !req.IsRenewAck {
				resume(req, at)
				shares.paused[at] = false
			}
			continue
		}
		if own == nil {
			own = map[sharedPartition]stalled{}
		}
		own[at], shares.paused[at] = stalled{st, cause}, true
		if cause == nil {
			req.MaxWaitMillis = 0
		}
		if !paused {
			pause(req, at)
		}
	}
	return own
}

// probe releases nothing, and returns nil once the records no longer wait for anything.
func (x *exchange) probe(at sharedPartition, st *stall) error {
	stream := x.lookUp(topicRef{id: at.topic})
	if stream == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(x.ctx, probeTimeout)
	defer cancel()
	released, err := x.cfg.Pipeline.Release(ctx, pipeline.Read{
		Caller: x.caller, Stream: stream, Partition: at.index, From: st.held.AcquiredRecords[0].FirstOffset, Batches: st.held.Records,
	})
	wire.Return(released.Buffer)
	if err != nil && pipeline.CauseOf(err) == pipeline.Invalid {
		return nil
	}
	return err
}

func pause(req *kmsg.ShareFetchRequest, at sharedPartition) {
	if req.ShareSessionEpoch != newSession {
		req.ForgottenTopicsData = append(req.ForgottenTopicsData, kmsg.ShareFetchRequestForgottenTopicsData{TopicID: at.topic, Partitions: []int32{at.index}})
		return
	}
	req.Topics = keep(req.Topics, func(t *kmsg.ShareFetchRequestTopic) bool {
		t.Partitions = keep(t.Partitions, func(p *kmsg.ShareFetchRequestTopicPartition) bool {
			return t.TopicID != at.topic || p.Partition != at.index
		})
		return len(t.Partitions) > 0
	})
}

func resume(req *kmsg.ShareFetchRequest, at sharedPartition) {
	i := slices.IndexFunc(req.Topics, func(t kmsg.ShareFetchRequestTopic) bool { return t.TopicID == at.topic })
	if i < 0 {
		i, req.Topics = len(req.Topics), append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: at.topic})
	}
	req.Topics[i].Partitions = append(req.Topics[i].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: at.index})
}

// answerFor finds a partition in a response, or adds it.
func answerFor(resp *kmsg.ShareFetchResponse, at sharedPartition) *kmsg.ShareFetchResponseTopicPartition {
	i := slices.IndexFunc(resp.Topics, func(t kmsg.ShareFetchResponseTopic) bool { return t.TopicID == at.topic })
	if i < 0 {
		i, resp.Topics = len(resp.Topics), append(resp.Topics, kmsg.ShareFetchResponseTopic{TopicID: at.topic})
	}
	t := &resp.Topics[i]
	j := slices.IndexFunc(t.Partitions, func(p kmsg.ShareFetchResponseTopicPartition) bool { return p.Partition == at.index })
	if j < 0 {
		p := kmsg.NewShareFetchResponseTopicPartition()
		p.Partition, p.Records, p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = at.index, []byte{}, -1, -1
		j, t.Partitions = len(t.Partitions), append(t.Partitions, p)
	}
	return &t.Partitions[j]
}
