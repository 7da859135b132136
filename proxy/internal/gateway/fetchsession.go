package gateway

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

// A fetchSession lets a client send, and be sent, only what has changed (KIP-227). The
// gateway keeps it with the connection, so no user can reach another's, and every
// partition in it is authorized on every fetch. After reconnecting, a client starts a new one.
type fetchSession struct {
	id, epoch  int32
	byID       bool // whether its requests name topics by id
	partitions []*wanted
	index      map[partitionRef]*wanted
}

// wanted is a partition that the client is fetching.
type wanted struct {
	partitionRef
	asked kmsg.FetchRequestTopicPartition
	told  *marks // what the client last heard of it
}

type marks struct{ highWatermark, lastStable, logStart int64 }

const (
	newSession = 0
	noSession  = -1

	// maxFailing is how many partitions that answer with an error a session may hold. So
	// it is only as large as what its user can really read, and a small request is cheap.
	maxFailing = 256
)

// list returns all the partitions that a request stands for.
func (s *fetchSession) list(req *kmsg.FetchRequest) ([]*wanted, *refusal) {
	switch {
	case req.SessionEpoch == noSession:
		if req.SessionID == s.id {
			*s = fetchSession{}
		}
		return new(fetchSession).update(req)
	case req.SessionEpoch == newSession:
		*s = fetchSession{id: rand.Int32N(math.MaxInt32) + 1, byID: req.Version >= firstFetchByID}
	case req.SessionID != s.id || s.id == 0:
		return nil, &refusal{code: kerr.FetchSessionIDNotFound}
	case s.byID != (req.Version >= firstFetchByID):
		return nil, &refusal{code: kerr.FetchSessionTopicIDError}
	case req.SessionEpoch != s.epoch:
		return nil, &refusal{code: kerr.InvalidFetchSessionEpoch}
	}
	s.epoch = s.epoch%math.MaxInt32 + 1
	return s.update(req)
}

func (s *fetchSession) update(req *kmsg.FetchRequest) ([]*wanted, *refusal) {
	if s.index == nil {
		s.index = map[partitionRef]*wanted{}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			ref := partitionRef{topicRef{t.Topic, t.TopicID}, p.Partition}
			if s.index[ref] == nil {
				s.index[ref] = &wanted{partitionRef: ref}
				s.partitions = append(s.partitions, s.index[ref])
			}
			s.index[ref].asked = p
		}
		if len(s.index) > wire.MaxPartitions || len(t.Topic) > maxName {
			*s = fetchSession{}
			return nil, &refusal{code: kerr.InvalidRequest}
		}
	}
	if len(req.ForgottenTopics) > 0 {
		for _, t := range req.ForgottenTopics {
			for _, p := range t.Partitions {
				delete(s.index, partitionRef{topicRef{t.Topic, t.TopicID}, p})
			}
		}
		s.partitions = slices.DeleteFunc(s.partitions, func(w *wanted) bool { return s.index[w.partitionRef] == nil })
	}
	return s.partitions, nil
}

// answer fills in the response: within a session, only the partitions that have news.
func (s *fetchSession) answer(req *kmsg.FetchRequest, resp *kmsg.FetchResponse, cursors []cursor) {
	if resp.ErrorCode != 0 {
		*s = fetchSession{}
		return
	}
	var waiting, served []*wanted
	failing := 0
	for i := range cursors {
		c, a := &cursors[i], &cursors[i].answer
		if len(a.RecordBatches) > 0 {
			served = append(served, c.wanted)
		} else {
			waiting = append(waiting, c.wanted)
		}
		if a.ErrorCode != 0 || !c.answered {
			failing++
		}
		now := marks{a.HighWatermark, a.LastStableOffset, a.LogStartOffset}
		if !c.answered || c.told != nil && *c.told == now && len(a.RecordBatches) == 0 && a.ErrorCode == 0 && a.PreferredReadReplica < 0 {
			continue
		}
		if c.told = &now; a.ErrorCode != 0 {
			c.told = nil
		}
		if n := len(resp.Topics); n == 0 || (topicRef{resp.Topics[n-1].Topic, resp.Topics[n-1].TopicID}) != c.topicRef {
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: c.name, TopicID: c.id})
		}
		t := &resp.Topics[len(resp.Topics)-1]
		t.Partitions = append(t.Partitions, *a)
	}
	switch {
	case req.SessionEpoch == noSession:
	case failing > maxFailing: // the client goes on with full requests, as when a broker's cache is full
		*s = fetchSession{}
	default:
		// Those just served go last, so that a busy partition cannot starve the others.
		resp.SessionID, s.partitions = s.id, slices.Concat(waiting, served)
	}
}
