package protocol

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

func TestAGroupsRequestPastALimitIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Brokers: fake(t, kfake.NumBrokers(1)).ListenAddrs()})
	c := connect(t, r.Nobody("alice").Granted("use group:*", "use transaction:*", "create,discover stream:*").Endpoint())
	long, name := strings.Repeat("x", 1025), strings.Repeat("t", 200)
	var topics []kmsg.TopicInfo
	for i := range 4097 {
		topics = append(topics, kmsg.TopicInfo{Topic: fmt.Sprint("changelog-", i)})
	}
	topology := &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{StateChangelogTopics: topics}}}
	for _, step := range []struct {
		req   kmsg.Request
		want  *kerr.Error
		words string
	}{
		{&kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: long}, kerr.GroupAuthorizationFailed, "the name is too long"},
		{&kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: long}, kerr.InvalidRequest, "member id is too long"},
		{&kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &long}, kerr.TransactionalIDAuthorizationFailed, ""},
		{
			&kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", SubscribedTopicRegex: new("a.*"), SubscribedTopicNames: slices.Repeat([]string{name}, 330)},
			kerr.InvalidRequest, "at most 64 KiB",
		},
		{&kmsg.StreamsGroupHeartbeatRequest{Group: "g", Topology: topology}, kerr.InvalidRequest, "4,096 new internal topics"},
	} {
		answer, err := json.Marshal(c.ask(step.req))
		check(t, err)
		weirtest.Says(t, string(answer), fmt.Sprintf(`"ErrorCode":%d,`, step.want.Code), step.words)
	}
}

// The broker makes a member's id out of the client's, and has to be able to send it.
func TestTheLongestClientIDJoinsAGroupAndALongerOneReachesNoBroker(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Brokers: fake(t, kfake.NumBrokers(1)).ListenAddrs()})
	e := r.Nobody("alice").Granted("use group:*").Endpoint()
	join := &kmsg.JoinGroupRequest{
		Version: 5, Group: "g", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 10_000,
		ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "one"}},
	}
	refused, taken := connect(t, e), connect(t, e)
	refused.clientID, taken.clientID = strings.Repeat("x", math.MaxInt16), strings.Repeat("x", wire.MaxText)
	refused.send(join)
	refused.awaitClose()
	refused.wantCause(r.Replica, "text of 32767 bytes")
	if answer := taken.ask(join).(*kmsg.JoinGroupResponse); len(answer.MemberID) <= wire.MaxText {
		t.Errorf("got %v and a member's id of %d bytes", kerr.ErrorForCode(answer.ErrorCode), len(answer.MemberID))
	}
}

func TestDenialsPastAHundredInOneRequestAreOnlyCounted(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	req := &kmsg.DeleteGroupsRequest{Version: 2}
	for i := range 130 {
		req.Groups = append(req.Groups, fmt.Sprint("theirs-", i))
	}
	connect(t, r.Nobody("alice").Endpoint()).ask(req)
	r.AwaitLog("and 30 more in the same request")
	if logged := strings.Count(r.Log(), "group:theirs-"); logged != 100 {
		t.Errorf("%d denials are in the log", logged)
	}
}

func TestBatchesPastWhatOneRequestMayBecomeAreRefused(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Brokers: fake(t, kfake.NumBrokers(1)).ListenAddrs()})
	notes := r.Stream("notes", api.Settings{Partitions: 20, Seal: "batch"})
	req := produce(notes, -1)
	batch := wire.AppendProduced(nil, wire.NoProducer, wire.Zstd, []record.Record{{Value: make([]byte, 5<<20)}})
	req.Topics[0].Partitions = nil
	for i := range int32(20) {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: batch})
	}
	c := connect(t, atLeader(t, r, r.Nobody("alice").Granted("write stream:"+notes), notes))
	for _, p := range c.ask(req).(*kmsg.ProduceResponse).Topics[0].Partitions {
		if want := map[bool]int16{true: kerr.MessageTooLarge.Code}[p.Partition == 19]; p.ErrorCode != want {
			t.Errorf("the batch that ends at %d MiB got %v", 5*(p.Partition+1), kerr.ErrorForCode(p.ErrorCode))
		}
	}
}

func TestAFetchWaitsAtMostAMinuteWhateverItAsksFor(t *testing.T) {
	t.Parallel()
	cluster := fake(t, kfake.NumBrokers(1))
	r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs()})
	notes := r.Stream("notes", api.Settings{})
	const minBytes = 777 // marks the client's fetch among the gateway's own
	waits := make(chan int32, 10)
	cluster.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if req := req.(*kmsg.FetchRequest); req.MinBytes == minBytes && req.MaxWaitMillis > 0 {
			waits <- req.MaxWaitMillis
			return nil, net.ErrClosed, true
		}
		return nil, nil, false
	})
	req := fetch(notes, 0)
	req.MinBytes, req.MaxWaitMillis = minBytes, 600_000
	connect(t, atLeader(t, r, r.Nobody("alice").Granted("read stream:"+notes), notes)).send(req)
	if wait := <-waits; wait > 60_000 {
		t.Errorf("the broker is asked to wait %d ms", wait)
	}
}

func TestAShareFetchHoldsAtMost64MiBOfAPartition(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Brokers: fake(t, kfake.NumBrokers(1)).ListenAddrs()})
	notes, group := r.Stream("notes", api.Settings{Seal: "batch"}), r.Name("sharers")
	alice := r.User("alice", "read,write stream:"+notes, "use group:"+group)
	c, write := connect(t, atLeader(t, r, alice, notes)), produce(notes, -1)
	write.Topics[0].Partitions[0].Records = wire.AppendProduced(nil, wire.NoProducer, wire.Zstd, []record.Record{{Value: make([]byte, 5<<20)}})
	for range 14 {
		check(t, kerr.ErrorForCode(stored(c.ask(write)).ErrorCode))
	}
	r.ShareFromTheBeginning(group)
	fetches := alice.Client(kgo.ShareGroup(group), kgo.ConsumeTopics(notes)).PollFetches(r.Context())
	if check(t, fetches.Err()); fetches.NumRecords() != 12 {
		t.Errorf("the first response has %d records of 5 MiB", fetches.NumRecords())
	}
}
