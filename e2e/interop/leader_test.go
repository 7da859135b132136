package interop

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestNoClientDialsABrokerWhenALeaderMoves(t *testing.T) {
	var options rig.Options
	move := stage.moveLeader
	if os.Getenv("WEIR_TEST_BROKERS") == "" {
		fake := movableCluster(t)
		options.Brokers = fake.ListenAddrs()
		move = func(s stage, _ *testing.T, topic string, to []int32) {
			s.Must(fake.MoveTopicPartition(topic, 0, to[0]))
		}
	}
	withBothClients(t, options, func(t *testing.T, s stage) {
		notes := s.Stream("notes", api.Settings{})
		alice := s.User("alice", "read,write stream:"+notes)
		brokers, err := kadm.NewClient(alice.Client()).ListBrokers(s.Context())
		s.Must(err)
		if len(brokers) < 2 {
			t.Skip("a leader needs a second broker to move to")
		}
		c := s.join(alice, subscription{protocol: "classic", topics: []string{notes}})

		var sent []string
		exchange := func() {
			values := numbered("note %d", len(sent), len(sent)+200)
			c.send(notes, values...)
			sent = append(sent, values...)
			awaitRows(t, c, rowsOf(notes, sent))
		}
		exchange()
		for range brokers {
			leader, _ := s.Leader(notes, 0)
			ids := brokers.NodeIDs()
			next := slices.Index(ids, int32(leader)) + 1
			move(s, t, notes, slices.Concat(ids[next:], ids[:next]))
			exchange()
		}

		dialled := c.dialled()
		for _, address := range s.Brokers.Seeds {
			if slices.Contains(dialled, address) {
				t.Errorf("the client dialled the broker at %s", address)
			}
		}
		if ports := slices.Compact(slices.Sorted(slices.Values(dialled))); len(ports) != len(brokers)+1 {
			t.Errorf("the client dialled %q, want the gateway's bootstrap port and its port for each of %d brokers", ports, len(brokers))
		}
		if java, ok := c.(javaClient); ok {
			hinted := strings.Join(matches(`\[(\w+) clientId=.*updating leader information`, java.errors.String()), " ")
			if !strings.Contains(hinted, "Producer") || !strings.Contains(hinted, "Consumer") {
				t.Errorf("leader hints were taken by %q, want both the producer and the consumer", hinted)
			}
		}
	})
}

// movableCluster is the embedded broker's kind. Asked about an epoch in which nothing is
// written yet, that would claim to have lost the log, so here it says that it lost nothing.
func movableCluster(t *testing.T) *kfake.Cluster {
	fake := kfake.MustCluster(kfake.NumBrokers(3))
	t.Cleanup(fake.Close)
	fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		asked, resp := req.(*kmsg.OffsetForLeaderEpochRequest).Topics[0], req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: asked.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{
			{LeaderEpoch: asked.Partitions[0].LeaderEpoch, EndOffset: math.MaxInt64},
		}}}
		return resp, nil, true
	})
	return fake
}

// moveLeader hands partition 0 to the first of the replicas, around Weir.
func (s stage) moveLeader(t *testing.T, topic string, replicas []int32) {
	admin := kadm.NewClient(s.Direct())
	moved, err := admin.AlterPartitionAssignments(s.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	s.Must(err)
	s.Must(moved.Error())
	weirtest.Eventually(t, "the leader to move", func() bool {
		_, err := admin.ElectLeaders(s.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
		s.Must(err)
		leader, _ := s.Leader(topic, 0)
		return int32(leader) == replicas[0]
	})
}
