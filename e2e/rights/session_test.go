package rights

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A session is an open fetch session on partition 0, which names its partition only once.
type session struct {
	*rig.Rig
	broker    *kgo.Broker
	first     []kmsg.FetchRequestTopic
	id, epoch int32
}

func openSession(r *rig.Rig, u *rig.User, topic string) *session {
	leader, id := r.Leader(topic, 0)
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1 << 20
	return &session{Rig: r, broker: u.Client().Broker(leader), first: []kmsg.FetchRequestTopic{{
		Topic: topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{partition},
	}}}
}

// served fetches from offset 0, and reports whether records came, or else a denial.
func (s *session) served() bool {
	req := kmsg.NewPtrFetchRequest()
	req.SessionID, req.SessionEpoch, req.MaxBytes = s.id, s.epoch, 1<<20
	if s.id == 0 {
		req.Topics = s.first
	}
	resp, err := req.RequestWith(s.Context(), s.broker)
	s.Must(err)
	s.Must(kerr.ErrorForCode(resp.ErrorCode))
	s.id, s.epoch = resp.SessionID, s.epoch+1
	answer := resp.Topics[0].Partitions[0]
	if answer.ErrorCode != kerr.TopicAuthorizationFailed.Code {
		s.Must(kerr.ErrorForCode(answer.ErrorCode))
	}
	return len(answer.RecordBatches) > 0
}

func (s *session) await(served bool) {
	for s.served() != served {
		time.Sleep(5 * time.Millisecond)
	}
}

// stopsBy fails if a fetch that was sent after the deadline is served.
func (s *session) stopsBy(t *testing.T, deadline time.Time) {
	t.Helper()
	for sent := time.Now(); s.served(); sent = time.Now() {
		if sent.After(deadline) {
			t.Fatalf("a fetch was served %v after the deadline", sent.Sub(deadline))
		}
		time.Sleep(5 * time.Millisecond)
	}
	if s.id == 0 {
		t.Error("there was no fetch session")
	}
}

// A pair is two replicas and a stream with one record.
type pair struct {
	*rig.Rig
	replicas []*rig.Replica
	topic    string
	writer   *kgo.Client
}

func startPair(t *testing.T) *pair {
	t.Parallel()
	p := &pair{Rig: rig.Start(t)}
	p.replicas, p.topic = []*rig.Replica{p.Replica, p.AddReplica()}, p.Stream("notes", api.Settings{})
	p.writer = p.User("writer", "write stream:"+p.topic).Client()
	p.Produce(p.writer, p.topic, "before")
	return p
}

func (p *pair) grant(by *rig.User, to string, terms api.Terms) {
	_, err := by.Control().Grant(p.Context(), api.Rights{Rights: []string{"read"}, Object: "stream:" + p.topic, Holder: to, Terms: terms})
	p.Must(err)
}

// connect opens a fetch session and a consumer at each replica. The function that it
// returns checks that all of them are stopped by a deadline.
func (p *pair) connect(t *testing.T, u *rig.User) (stopBy func(time.Time)) {
	var sessions []*session
	var consumers []*kgo.Client
	for _, replica := range p.replicas {
		s := openSession(p.Rig, u.At(replica), p.topic)
		s.await(true)
		consumer := u.At(replica).Client(kgo.ConsumeTopics(p.topic))
		_, err := p.Poll(consumer, 1)
		p.Must(err)
		sessions, consumers = append(sessions, s), append(consumers, consumer)
	}
	return func(deadline time.Time) {
		t.Helper()
		for _, s := range sessions {
			s.stopsBy(t, deadline)
		}
		p.Produce(p.writer, p.topic, "after")
		for _, consumer := range consumers {
			if records, err := p.Poll(consumer, 1); len(records) > 0 || !errors.Is(err, kerr.TopicAuthorizationFailed) {
				t.Errorf("a consumer got %q, %v", rig.Values(records), err)
			}
		}
	}
}

func TestARevocationStopsThoseItWasPassedToOnEveryReplicaWithinASecond(t *testing.T) {
	p := startPair(t)
	passer, reader := p.Nobody("passer"), p.Nobody("reader")
	p.grant(p.Admin, "user:passer", api.Terms{Passable: true})
	p.grant(passer, "user:reader", api.Terms{})
	stopBy := p.connect(t, reader)
	p.Revoke("user:passer", "read stream:"+p.topic)
	stopBy(time.Now().Add(time.Second))
}

func TestAnExpiryStopsOpenConsumersOnEveryReplicaAtItsMoment(t *testing.T) {
	p := startPair(t)
	stopBy := p.connect(t, p.User("reader", "read stream:"+p.topic))
	expires := time.Now().Add(3 * time.Second).Truncate(time.Second)
	p.grant(p.Admin, "user:reader", api.Terms{Expires: expires})
	if stopBy(expires.Add(time.Second)); time.Now().Before(expires) {
		t.Error("they were stopped early")
	}
}

func TestANewExclusionStopsASessionThatHasBothRolesAndALoginMustThenChoose(t *testing.T) {
	p := startPair(t)
	ctx, admin, reader := p.Context(), p.Admin.Control(), p.Nobody("reader")
	for _, role := range []string{"maker", "checker"} {
		_, err := admin.CreateRole(ctx, api.Role{Name: role})
		p.Must(err)
	}
	_, err := admin.AlterUser(ctx, "reader", api.AlterUser{AddRoles: []string{"maker", "checker"}})
	p.Must(err)
	p.grant(p.Admin, "role:checker", api.Terms{})
	s := openSession(p.Rig, reader, p.topic)
	s.await(true)

	_, err = admin.AlterRole(ctx, "maker", api.AlterRole{AddExcludes: []string{"checker"}})
	p.Must(err)
	req := kmsg.NewPtrFetchRequest()
	req.SessionEpoch, req.Topics, req.MaxBytes = -1, s.first, 1<<20
	if resp, err := req.RequestWith(ctx, s.broker); err == nil && len(resp.Topics[0].Partitions[0].RecordBatches) > 0 {
		t.Error("the open connection was served")
	}
	if _, err := reader.Control().Streams(ctx); err == nil || !strings.Contains(err.Error(), "may not be active together") {
		t.Errorf("a login with both roles: got %v", err)
	}
	reader.Profile.User = "reader/checker"
	reader.Read(p.topic, 1)
}

// R1
func TestAnIdempotentProducerNeedsOnlyARightOnOneTopic(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	topic := r.Stream("notes", api.Settings{})
	plain, timed, reader := r.Nobody("plain").Granted("insert stream:"+topic), r.Nobody("timed"), r.Nobody("reader").Granted("read stream:"+topic)
	_, err := r.Admin.Control().Grant(r.Context(), api.Rights{
		Rights: []string{"insert"}, Object: "stream:" + topic, Holder: "user:timed", Terms: api.Terms{Expires: time.Now().Add(time.Hour)},
	})
	r.Must(err)
	for _, u := range []*rig.User{plain, timed} {
		r.Produce(u.Client(), topic, u.Name)
	}
	for _, record := range reader.Read(topic, 2) {
		if record.ProducerID < 0 {
			t.Errorf("%s was not written idempotently", record.Value)
		}
	}
	resp, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(r.Context(), reader.Client())
	if r.Must(err); resp.ErrorCode != kerr.ClusterAuthorizationFailed.Code {
		t.Errorf("a reader got %v", kerr.ErrorForCode(resp.ErrorCode))
	}
}
