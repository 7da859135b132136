package fetch

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// startPair returns two partitions that have the same leader.
func startPair(t *testing.T) (f *fixture, a, b int32) {
	f = start(t, rig.Options{}, api.Settings{Partitions: 4})
	led := map[int]int32{}
	for b = range 4 {
		leader, _ := f.Leader(f.topic, b)
		if a, ok := led[leader]; ok {
			f.send(f.producer, a, f.records("v", 0))
			f.send(f.producer, b, f.records("v", 0))
			return f, a, b
		}
		led[leader] = b
	}
	t.Fatal("no broker leads two of four partitions")
	return nil, 0, 0
}

// A session is a client's side of a fetch session.
type session struct {
	*line
	id, epoch int32
}

func (s *session) next(req *kmsg.FetchRequest) *kmsg.FetchResponse {
	s.t.Helper()
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	resp := s.do(req)
	s.Must(kerr.ErrorForCode(resp.ErrorCode))
	s.id, s.epoch = resp.SessionID, s.epoch+1
	return resp
}

func (s *session) expectNews(req *kmsg.FetchRequest, want map[int32][]int64) {
	s.t.Helper()
	got := map[int32][]int64{}
	for _, a := range answers(s.next(req)) {
		got[a.Partition] = s.offsets(a)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || s.id == 0 {
		s.t.Errorf("fetch %d of session %d got %v, want %v", s.epoch, s.id, got, want)
	}
}

// byName keeps a client to the versions of Fetch that name their topics.
func byName() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	return kgo.MaxVersions(versions)
}

func TestASessionSendsOnlyWhatIsNewAndNothingThatWasForgotten(t *testing.T) {
	for name, option := range map[string]kgo.Opt{"by name": byName(), "by id": kgo.ClientID("by-id")} {
		t.Run(name, func(t *testing.T) {
			f, a, b := startPair(t)
			s := session{line: f.dial(f.basic, a, option)}
			s.expectNews(s.request(map[int32]int64{a: 0, b: 0}), map[int32][]int64{a: {0}, b: {0}})
			s.expectNews(s.request(map[int32]int64{a: 1, b: 1}), nil)

			f.send(f.producer, b, f.records("hv", 0))
			s.expectNews(s.request(nil), map[int32][]int64{b: {2}})

			f.send(f.producer, a, f.records("v", 0))
			forget := s.request(nil)
			forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: f.topic, TopicID: s.topicID, Partitions: []int32{b}}}
			s.expectNews(forget, map[int32][]int64{a: {1}})
			s.expectNews(s.request(map[int32]int64{a: 2}), nil)
			s.expectNews(s.request(map[int32]int64{b: 1}), map[int32][]int64{b: {2}})
		})
	}
}

func TestASessionIsOfNoUseToAnotherUserOrOutOfTurn(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("hv")
	s := session{line: f.dial(f.owner, 0)}
	s.next(s.from(0))
	for _, try := range []struct {
		line  *line
		epoch int32
		want  *kerr.Error
	}{{f.dial(f.basic, 0), s.epoch, kerr.FetchSessionIDNotFound}, {s.line, s.epoch + 1, kerr.InvalidFetchSessionEpoch}} {
		req := s.request(nil)
		req.SessionID, req.SessionEpoch = s.id, try.epoch
		if resp := try.line.do(req); resp.ErrorCode != try.want.Code || len(resp.Topics) > 0 {
			t.Errorf("got %v and %d topics, want %v", kerr.ErrorForCode(resp.ErrorCode), len(resp.Topics), try.want)
		}
	}
	closing := s.request(nil)
	closing.SessionID = s.id
	f.dial(f.basic, 0).do(closing)
	s.expectNews(s.request(nil), map[int32][]int64{0: {0, 1}})
}

func TestARevocationReachesAnOpenSessionByItsNextAnswer(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("v")
	s := session{line: f.dial(f.basic, 0)}
	s.next(s.from(1))

	// Whether or not this fetch is already waiting at the broker, it must not get the record.
	waiting, answered := s.request(nil), make(chan *kmsg.FetchResponse, 1)
	waiting.SessionID, waiting.SessionEpoch, waiting.MaxWaitMillis = s.id, s.epoch, 20_000
	go func() {
		resp, _ := waiting.RequestWith(t.Context(), s.broker)
		answered <- resp
	}()
	f.Revoke("user:basic", "read stream:"+f.topic)
	f.write("v")
	s.epoch++
	for _, resp := range []*kmsg.FetchResponse{<-answered, s.next(s.request(nil))} {
		if resp == nil || only(resp).ErrorCode != kerr.TopicAuthorizationFailed.Code || len(only(resp).RecordBatches) > 0 {
			t.Fatalf("got %+v", resp)
		}
	}
	f.Grant("user:basic", "read stream:"+f.topic)
	s.expectNews(s.request(nil), map[int32][]int64{0: {1}})
}

func TestARevocationReachesASessionAtAnotherReplicaWithinASecond(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("v")
	s := session{line: f.dial(f.basic.At(f.AddReplica()), 0)}
	s.next(s.from(0))
	f.Revoke("user:basic", "read stream:"+f.topic)
	for revoked := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		asked := time.Since(revoked)
		if only(s.next(s.request(nil))).ErrorCode == kerr.TopicAuthorizationFailed.Code {
			return
		} else if asked > time.Second {
			t.Fatalf("a fetch sent %v after the revocation was served", asked)
		}
	}
}

func TestASessionDoesNotKeepAPileOfRefusedPartitions(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	s := session{line: f.dial(f.Nobody("outsider"), 0, byName())}
	add := func(first int32) *kmsg.FetchResponse {
		offsets := map[int32]int64{}
		for i := range int32(200) {
			offsets[first+i] = 0
		}
		return s.next(s.request(offsets))
	}
	if add(0); s.id == 0 {
		t.Error("a few refusals ended the session")
	}
	if resp := add(200); s.id != 0 || len(answers(resp)) != 400 {
		t.Errorf("session %d goes on, and %d of 400 partitions were answered", s.id, len(answers(resp)))
	}
}

type keysSent []kmsg.Key

func (k *keysSent) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	*k = append(*k, kmsg.Key(key))
}

func TestAFreshReplicaResolvesATopicIDWithoutBeingAskedForMetadata(t *testing.T) {
	f := start(t, rig.Options{}, api.Settings{})
	f.write("vhv")
	outsider := f.Nobody("outsider")
	leader, id := f.Leader(f.topic, 0)
	replica := f.AddReplica()
	cluster, err := kmsg.NewPtrDescribeClusterRequest().RequestWith(f.Context(), f.basic.At(replica).Client().SeedBrokers()[0])
	f.Must(err)
	broker := cluster.Brokers[slices.IndexFunc(cluster.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return int(b.NodeID) == leader })]

	fetch := func(u *rig.User, id [16]byte) answer {
		var sent keysSent
		client := u.Client(kgo.SeedBrokers(net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))), kgo.WithHooks(&sent), kgo.DisableClientMetrics())
		l := line{f, client.SeedBrokers()[0], id}
		resp := l.do(l.from(0))
		if client.Close(); resp.Version < 13 || slices.Contains(sent, kmsg.Metadata) {
			t.Fatalf("the client sent %v, with Fetch in version %d", sent, resp.Version)
		}
		return only(resp)
	}
	got := fetch(f.basic, id)
	f.expect("basic", f.offsets(got), 0, 2)
	if bytes.Count(got.RecordBatches, []byte(`{"show":true`)) != 2 {
		t.Errorf("basic got %q", got.RecordBatches)
	}
	if a := fetch(outsider, id); a.ErrorCode == 0 || len(a.RecordBatches) > 0 {
		t.Errorf("the outsider got %+v", a)
	}
	if a := fetch(f.basic, [16]byte{1}); a.ErrorCode != kerr.UnknownTopicID.Code {
		t.Errorf("an unknown id got %+v", a)
	}
}
