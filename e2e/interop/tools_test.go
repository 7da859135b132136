package interop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A shell runs Kafka's tools as one user.
type shell struct {
	t    *testing.T
	user *rig.User
}

// tool runs a command line whose words hold no spaces, and returns what it printed.
func (s shell) tool(format string, args ...any) output {
	s.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	login := []string{"--bootstrap-server", s.user.Profile.Bootstrap, "--command-config", s.user.JavaConfig()}
	p := start(s.t, weirtest.KafkaTool(s.t, words[0], append(login, words[1:]...)...))
	text := p.finish()
	if complaints := p.errors.String(); strings.Contains(complaints, "ERROR") || strings.Contains(complaints, "Exception") {
		s.t.Errorf("%s complains:\n%s", words[0], complaints)
	}
	return output{s.t, text}
}

type output struct {
	t    *testing.T
	text string
}

// has checks for a regular expression, in which a space stands for any white space.
func (o output) has(format string, args ...any) output {
	o.t.Helper()
	if pattern := fmt.Sprintf(format, args...); !regexp.MustCompile(strings.ReplaceAll(pattern, " ", `\s+`)).MatchString(o.text) {
		o.t.Errorf("the output lacks %q:\n%.3000s", pattern, o.text)
	}
	return o
}

func TestKafkasToolsManageTopicsAndConfigs(t *testing.T) {
	t.Parallel()
	r := onKafka(t, rig.Options{})
	r.Stream("secret", api.Settings{})
	alice, topic := shell{t, r.User("alice", "create stream:"+r.Name("alice-*"))}, r.Name("alice-notes")

	alice.tool("topics --create --topic %s --partitions 2 --config retention.ms=86400000", topic).has("Created topic %s", topic)
	if stream, err := alice.user.Control().Stream(r.Context(), topic); err != nil || stream.Owner != "alice" || stream.Seal != "record" {
		t.Errorf("the new stream is %+v (%v), want it sealed and alice's", stream, err)
	}
	alice.tool("topics --list").has(`^%s\n$`, topic)
	alice.tool("topics --alter --topic %s --partitions 3", topic)
	alice.tool("topics --describe --topic %s", topic).has(`PartitionCount: 3 .*retention.ms=86400000`).has(`Partition: 2 Leader: \d`)
	alice.tool("configs --alter --topic %s --add-config retention.ms=3600000", topic).has("Completed updating config for topic %s", topic)
	alice.tool("configs --describe --topic %s", topic).has("retention.ms=3600000 sensitive=false")

	admin := shell{t, r.Admin}
	admin.tool("log-dirs --describe --topic-list %s", topic).has(`"partition":"%s-2"`, topic)
	brokers := admin.tool("configs --describe --all --entity-type brokers").has("num.partitions=1")
	for _, address := range r.Brokers.Seeds {
		if strings.Contains(brokers.text, address) {
			t.Errorf("the brokers' configs show the address %s", address)
		}
	}

	alice.tool("topics --delete --topic %s", topic)
	if _, err := r.Admin.Control().Stream(r.Context(), topic); err == nil {
		t.Error("the deleted topic is still a stream")
	}
}

func TestKafkasToolsProduceConsumeAndManageGroups(t *testing.T) {
	t.Parallel()
	r := onKafka(t, rig.Options{})
	topic, group := r.Stream("notes", api.Settings{}), r.Name("group")
	alice := shell{t, r.User("alice", "read,write stream:"+topic, "drop group:"+group)}

	alice.tool("verifiable-producer --topic %s --max-messages 100 --acks -1", topic).has(`"sent":100,"acked":100`)
	consumed := alice.tool("verifiable-consumer --topic %s --group-id %s --max-messages 100 --verbose", topic, group).has(`"offset":100}\],"success":true`)
	if got := matches(`"name":"record_data".*"value":"(\d+)"`, consumed.text); !slices.Equal(got, numbered("%d", 0, 100)) {
		t.Errorf("the verifiable consumer read %q", got)
	}
	alice.tool("producer-perf-test --topic %s --num-records 20000 --record-size 500 --throughput -1", topic).has(`(?m)^20000 records sent`)
	alice.tool("consumer-perf-test --topic %s --group %s --num-records 20100 --timeout 60000", topic, r.Name("perf")).has(`, 9\.5369, [\d.]+, 20100, `)
	alice.tool("get-offsets --topic %s", topic).has(`^%s:0:20100\n$`, topic)

	alice.tool("consumer-groups --list").has(`^(%s(group|perf)\n){2}$`, r.Name(""))
	alice.tool("consumer-groups --describe --group %s", group).has("%s %s 0 100 20100 20000", group, topic)
	alice.tool("consumer-groups --reset-offsets --to-offset 40 --execute --group %s --topic %s", group, topic).has("%s %s 0 40", group, topic)
	if got := alice.user.Read(topic, 1, kgo.ConsumerGroup(group))[0]; got.Offset != 40 || string(got.Value) != "40" {
		t.Errorf("after the reset, the group reads %q at offset %d", got.Value, got.Offset)
	}
	alice.tool("consumer-groups --delete --group %s", group).has("was successful")

	transactional := alice.user.Client(kgo.TransactionalID(r.Name("open")))
	r.Must(transactional.BeginTransaction())
	r.Produce(transactional, topic, "pending")
	alice.tool("transactions list").has(`^TransactionalId .*\n%s \d+ \d+ Ongoing\s*$`, r.Name("open"))
	alice.tool("transactions describe --transactional-id %s", r.Name("open")).has(`Ongoing .* %s-0`, topic)
	r.Must(transactional.EndTransaction(r.Context(), kgo.TryAbort))
}
