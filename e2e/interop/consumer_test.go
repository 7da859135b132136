package interop

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestConsumerProtocolReadsNamedStreamsAcrossAReconnect(t *testing.T) {
	withBothClients(t, rig.Options{}, func(t *testing.T, s stage) {
		a, b := s.Stream("a", api.Settings{}), s.Stream("b", api.Settings{})
		c := s.join(s.User("alice", "read,write stream:"+s.Name("*")), subscription{protocol: "consumer", topics: []string{a, b}})
		values := numbered("note %d", 0, 20)
		c.send(a, values[:10]...)
		c.send(b, values[:10]...)
		awaitRows(t, c, slices.Concat(rowsOf(a, values[:10]), rowsOf(b, values[:10])))
		member := s.onlyMember(t, a, b)

		s.Stop()
		s.Must(s.Start())
		c.send(a, values[10:]...)
		c.send(b, values[10:]...)
		awaitRows(t, c, slices.Concat(rowsOf(a, values), rowsOf(b, values)))
		if now := s.onlyMember(t, a, b); now.MemberID != member.MemberID || now.MemberEpoch != member.MemberEpoch {
			t.Errorf("the reconnect turned the member %+v into %+v", member, now)
		}
	})
}

func TestConsumerProtocolMatchesAPatternAgainstTheUsersViewAlone(t *testing.T) {
	withBothClients(t, rig.Options{}, func(t *testing.T, s stage) {
		writer := s.User("writer", "write stream:"+s.Name("*")).Client()
		stream := func(name string) string {
			topic := s.Stream(name, api.Settings{})
			s.Produce(writer, topic, "in "+topic)
			return topic
		}
		first := stream("log.open.1")
		secret := stream("log.secret.1")
		stream("other")
		alice := s.User("alice", "read stream:"+s.Name("log.open.*"), "read stream:"+s.Name("other"))
		c := s.join(alice, subscription{protocol: "consumer", pattern: s.Name(`log\..*`)})
		expect := func(topics ...string) {
			t.Helper()
			var want []row
			for _, topic := range topics {
				want = append(want, row{topic, 0, "in " + topic})
			}
			c.await("the assignment of "+strings.Join(topics, ","), func() bool { return c.assigned() == strings.Join(topics, ",") })
			awaitRows(t, c, want)
			s.onlyMember(t, topics...)
		}
		expect(first)

		stream("log.secret.2")
		second := stream("log.open.2")
		expect(first, second)

		// A gateway that has just started has never heard of the pattern.
		s.Stop()
		s.Must(s.Start())
		third := stream("log.open.3")
		expect(first, second, third)

		s.Grant("user:alice", "read stream:"+secret)
		expect(first, second, third, secret)
	})
}

// onlyMember checks at the broker that the group is of the newer protocol, and what it subscribes to.
func (s stage) onlyMember(t *testing.T, topics ...string) kadm.ConsumerGroupMember {
	t.Helper()
	groups, err := kadm.NewClient(s.Direct()).DescribeConsumerGroups(s.Context(), s.group())
	s.Must(err)
	group := groups[s.group()]
	if s.Must(group.Err); len(group.Members) != 1 {
		t.Fatalf("the group's members are %+v", group.Members)
	}
	m := group.Members[0]
	names := slices.DeleteFunc(m.SubscribedTopics, func(name string) bool { return !strings.HasPrefix(name, s.Name("")) })
	if slices.Sort(names); !slices.Equal(names, topics) {
		t.Fatalf("the broker has the member %+v, want it subscribed to %q alone", m, topics)
	}
	// The embedded broker does not name the topics that it assigns.
	if assigned := slices.Sorted(maps.Keys(m.TargetAssignment)); s.OnKafka() && !slices.Equal(assigned, topics) {
		t.Fatalf("the broker assigns %q, want %q", assigned, topics)
	}
	return m
}
