package gateway

// A request to the broker can name a partition only once, yet a client may read one partition
// as a stream and through several views. Those that stand at the same offset, as all do at the
// end of the log, share one answer. The others are asked for in further passes.

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/record"
)

const maxPasses = 16

// A turn is a cursor's place in one round.
type turn struct {
	due     bool    // it has not been asked for yet
	sharer  *cursor // the next that takes the same answer
	behind  *cursor // the one that was asked for in its place
	fetched marks
}

// round asks the broker about every cursor, and reports whether to do so again before answering.
func (r *read) round() (again bool, err error) {
	for i := range r.cursors {
		r.cursors[i].turn = turn{due: r.cursors[i].stream != nil}
	}
	var moved, news bool
	for pass, size := 1, 0; ; pass++ {
		ask, asked, last := r.ask()
		if len(asked) == 0 {
			return false, nil
		}
		if !last || moved || news {
			ask.MaxWaitMillis, ask.MinBytes = 0, 0
		}
		fetched, err := ask.RequestWith(r.ctx, r.exchange)
		if err != nil {
			return false, err
		}
		if !r.cfg.Serving() { // the wait may have been long
			return false, errNoLease
		}
		r.state = r.cfg.Catalog()
		r.economize()
		r.resp.ErrorCode, r.resp.ThrottleMillis = fetched.ErrorCode, fetched.ThrottleMillis
		r.noteBrokers(fetched.Brokers)

		for _, t := range fetched.Topics {
			for i := range t.Partitions {
				p := &t.Partitions[i]
				c := asked[partitionRef{topicRef{t.Topic, t.TopicID}, p.Partition}]
				if c == nil || c.stream == nil {
					return false, errors.New("the broker answered for a partition that was not asked for")
				}
				if ask.Version != r.req.Version {
					p.ErrorCode = inTermsOfNames(p.ErrorCode)
				}
				size, c.fetched = size+len(p.RecordBatches), marks{p.HighWatermark, p.LastStableOffset, p.LogStartOffset}
				for ; c != nil; c = c.sharer {
					before := c.offset
					r.release(c, p)
					moved = moved || c.offset != before
					news = news || len(c.answer.RecordBatches) > 0 || c.answer.ErrorCode != 0 || c.answer.PreferredReadReplica >= 0
				}
			}
		}
		if last || pass == maxPasses || size >= maxFetchBytes || fetched.ErrorCode != 0 {
			r.postpone()
			return moved && !news && r.resp.ThrottleMillis == 0 && time.Now().Before(r.deadline), nil
		}
	}
}

func (r *read) noteBrokers(brokers []kmsg.FetchResponseBroker) {
	for _, b := range brokers {
		if !slices.ContainsFunc(r.resp.Brokers, func(known kmsg.FetchResponseBroker) bool { return known.NodeID == b.NodeID }) {
			r.resp.Brokers = append(r.resp.Brokers, b)
		}
	}
}

// ask builds the broker's request from checked fields alone. It has no session, since
// those belong to the broker and not to a connection, and is never a replica's.
func (r *read) ask() (ask *kmsg.FetchRequest, asked map[partitionRef]*cursor, last bool) {
	ask, asked, last = kmsg.NewPtrFetchRequest(), make(map[partitionRef]*cursor, len(r.cursors)), true
	ask.Version, ask.IsolationLevel, ask.Rack = r.req.Version, r.req.IsolationLevel, r.req.Rack
	ask.ReplicaID, ask.SessionEpoch = consumerID, noSession
	ask.MaxWaitMillis = int32(max((time.Until(r.deadline) + time.Millisecond - 1).Milliseconds(), 0))
	if ask.Version < firstFetchByID && r.identified() {
		r.raise(ask, firstFetchByID)
	}
	least, most := swelling(math.Inf(1)), swelling(0)
	for i := range r.cursors {
		c := &r.cursors[i]
		if !c.due {
			continue
		}
		ref := partitionRef{named(c.base.Name), c.index}
		if ask.Version >= firstFetchByID {
			ref.topicRef = topicRef{id: c.base.TopicID}
		}
		switch first := asked[ref]; {
		case first == nil:
			if n := len(ask.Topics); n == 0 || (topicRef{ask.Topics[n-1].Topic, ask.Topics[n-1].TopicID}) != ref.topicRef {
				ask.Topics = append(ask.Topics, kmsg.FetchRequestTopic{Topic: ref.name, TopicID: ref.id})
			}
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset = c.index, c.offset
			p.CurrentLeaderEpoch, p.PartitionMaxBytes = c.asked.CurrentLeaderEpoch, r.swellings[c.base.ID].stored(c.asked.PartitionMaxBytes)
			least, most = min(least, r.swellings[c.base.ID]), max(most, r.swellings[c.base.ID])
			t := &ask.Topics[len(ask.Topics)-1]
			t.Partitions, asked[ref], c.due = append(t.Partitions, p), c, false
		case first.offset == c.offset && first.asked.CurrentLeaderEpoch == c.asked.CurrentLeaderEpoch:
			c.sharer, first.sharer, c.due = first.sharer, c, false
		default:
			c.behind, last = first, false
		}
	}
	ask.MaxBytes = least.stored(int32(r.room()))
	ask.MinBytes = min(most.stored(r.req.MinBytes), ask.MaxBytes) // or a lowered limit could never reach it
	return ask, asked, last
}

// identified reports whether the catalog has the id of every topic that is to be read.
func (r *read) identified() bool {
	for i := range r.cursors {
		if c := &r.cursors[i]; c.due && c.base.TopicID == (record.ID{}) {
			return false
		}
	}
	return true
}

// postpone gives the cursors that had no turn an empty answer, which puts them first in the session's next fetch.
func (r *read) postpone() {
	for i := range r.cursors {
		if c := &r.cursors[i]; c.due {
			seen := c.behind.fetched
			c.answer, c.answered = kmsg.NewFetchResponseTopicPartition(), true
			c.answer.Partition, c.answer.RecordBatches = c.index, []byte{}
			c.answer.HighWatermark, c.answer.LastStableOffset, c.answer.LogStartOffset = seen.highWatermark, seen.lastStable, seen.logStart
		}
	}
}
