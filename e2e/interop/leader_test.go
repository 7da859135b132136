package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestNoClientDialsABrokerWhenALeaderMoves(t *testing.T) {
	withBothClients(t, rig.Options{}, func(t *testing.T, s stage) {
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
			s.moveLeader(t, notes, brokers.NodeIDs())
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

// moveLeader hands partition 0 to the next broker, around Weir.
func (s stage) moveLeader(t *testing.T, topic string, brokers []int32) {
	leader, _ := s.Leader(topic, 0)
	at := slices.Index(brokers, int32(leader)) + 1
	replicas := slices.Concat(brokers[at:], brokers[:at])
	if s.fake != nil {
		s.Must(s.fake.MoveTopicPartition(topic, 0, replicas[0]))
		return
	}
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
