package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member is the only one of its group, so no rebalance has to wait.
type member struct {
	id         string
	generation int32
	topic      string
}

// findCoordinators has a new broker create the topics of its coordinators.
func (s *side) findCoordinators() {
	for kind := range int8(2) {
		s.send(&kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: s.prefix, CoordinatorKeys: []string{s.prefix}})
	}
}

func (s *side) group() (string, member) {
	group := s.prefix + pick(s, "g", "h")
	m, joined := s.members[group]
	switch {
	case s.rarely():
		m.generation += 7
	case !joined:
		m.generation = -1
	}
	return group, m
}

func (s *side) useGroup() {
	group, m := s.group()
	t, partition := s.partition()
	switch choice := s.IntN(9); {
	case choice < 3:
		s.join(group, m, t)
	case choice == 3:
		ask(s, &kmsg.HeartbeatRequest{Group: group, MemberID: m.id, Generation: m.generation})
	case choice == 4:
		ask(s, &kmsg.LeaveGroupRequest{Group: group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}})
		delete(s.members, group)
	case choice == 5:
		ask(s, &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	case choice == 6:
		ask(s, &kmsg.FindCoordinatorRequest{CoordinatorKey: group, CoordinatorKeys: []string{group}})
	case choice == 7 && s.versions.HasKey(kmsg.OffsetDelete.Int16()):
		ask(s, &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{
			Topic: t.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}},
		}}})
	case m.id == "" || s.topics[m.topic] != nil:
		ask(s, &kmsg.DescribeGroupsRequest{Groups: []string{group}})
	}
}

func (s *side) join(group string, m member, t *topic) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{t.name}}
	req := &kmsg.JoinGroupRequest{
		Group: group, MemberID: m.id, SessionTimeoutMillis: 290_000, RebalanceTimeoutMillis: timeout, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	if s.rarely() {
		req.SessionTimeoutMillis = 1
	}
	joined := ask(s, req)
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		req.MemberID = joined.MemberID
		joined = ask(s, req)
	}
	if joined.ErrorCode != 0 {
		return
	}
	s.members[group] = member{joined.MemberID, joined.Generation, t.name}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: t.name, Partitions: []int32{0}}}}
	ask(s, &kmsg.SyncGroupRequest{
		Group: group, MemberID: joined.MemberID, Generation: joined.Generation, ProtocolType: &req.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	})
}

func (s *side) committable() (*topic, int32) {
	if s.onKafka {
		return s.partition()
	}
	return s.existingPartition() // the embedded broker takes offsets for any topic
}

func (s *side) commitOffsets() {
	group, m := s.group()
	t, partition := s.committable()
	p := kmsg.NewOffsetCommitRequestTopicPartition()
	p.Partition, p.Offset, p.Metadata = partition, s.offset(t, partition), pick(s, nil, new(""), new("note"))
	ask(s, &kmsg.OffsetCommitRequest{
		Group: group, MemberID: m.id, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{p}}},
	})
}

func (s *side) commitInTransaction() {
	group, m := s.group()
	t, partition := s.committable()
	p := s.producer(1 + s.IntN(2))
	if s.version(kmsg.TxnOffsetCommit) < 5 {
		ask(s, &kmsg.AddOffsetsToTxnRequest{TransactionalID: *p.transaction, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group})
	}
	ask(s, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: *p.transaction, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group, MemberID: m.id, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{
			Partition: partition, Offset: s.offset(t, partition), LeaderEpoch: -1,
		}}}},
	})
}

func (s *side) fetchOffsets() {
	group, _ := s.group()
	req := &kmsg.OffsetFetchRequest{Group: group, RequireStable: s.IntN(2) == 0, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if t, partition := s.partition(); s.IntN(2) == 0 { // or else all
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: []int32{partition}}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{partition}}}
	}
	ask(s, req)
}
