package views

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A member joins a group, reads n values of a topic, commits them and leaves.
type member func(m *market, group, topic string, n int) []string

func franzGo(options ...kgo.Opt) member {
	return func(m *market, group, topic string, n int) []string {
		c := m.premium.Client(append([]kgo.Opt{kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.DisableAutoCommit()}, options...)...)
		defer c.Close()
		records := m.poll(c, n)
		m.Must(c.CommitRecords(m.Context(), records...))
		return rig.Values(records)
	}
}

func kafkaGo(m *market, group, topic string, n int) (values []string) {
	login, err := scram.Mechanism(scram.SHA256, m.premium.Name, m.premium.Profile.Password.Reveal())
	m.Must(err)
	r := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{m.Bootstrap}, GroupID: group, Topic: topic, MaxWait: 800 * time.Millisecond,
		Dialer: &kafka.Dialer{TLS: m.premium.Endpoint().TLS, SASLMechanism: login},
	})
	defer r.Close()
	for ctx := m.Context(); len(values) < n; {
		message, err := r.ReadMessage(ctx)
		m.Must(err)
		values = append(values, string(message.Value))
	}
	return values
}

func kcat(m *market, group, topic string, n int) []string {
	return m.lines(m.premium.Kcat("-G", group, "-X", "auto.offset.reset=earliest", "-q", "-c", strconv.Itoa(n), topic))
}

func java(protocol string) member {
	return func(m *market, group, topic string, n int) []string {
		if !m.OnKafka() {
			weirtest.Slow(m.t)
		}
		return m.lines(weirtest.KafkaTool(m.t, "console-consumer", "--bootstrap-server", m.Bootstrap,
			"--command-config", m.premium.JavaConfig("group.protocol="+protocol), "--group", group, "--topic", topic,
			"--from-beginning", "--max-messages", strconv.Itoa(n), "--timeout-ms", "90000"))
	}
}

func (m *market) lines(cmd *exec.Cmd) []string {
	m.t.Helper()
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		m.t.Fatalf("%s: %v\n%s", cmd.Args[0], err, exit.Stderr)
	}
	m.Must(err)
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

func TestEachClientReadsAViewInAGroupWithOffsetsOfItsOwn(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]member{
		"franz-go": franzGo(), "franz-go by name": franzGo(byName), "franz-go, new protocol": franzGo(kgo.ServerSideBalancer()),
		"kafka-go": kafkaGo, "kcat": kcat, "Java": java("classic"), "Java, new protocol": java("consumer"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMarket(t, api.Settings{Partitions: 2})
			dear, group := m.dear(), m.Name("g")
			m.publish(0, 1, 150, 2)
			m.publish(1, 3, 4)
			m.publish(1, 160)
			same(t, sorted(read(m, group, dear, 2)), quotes(150, 160))

			m.publish(0, 5, 170, 6)
			same(t, read(m, group, dear, 1), quotes(170))
			committed, err := kadm.NewClient(m.premium.Client()).FetchOffsets(m.Context(), group)
			m.Must(err)
			if len(committed) != 1 || committed[dear][0].At < 5 || committed[dear][1].At != 3 {
				t.Errorf("the group has committed %+v", committed)
			}
		})
	}
}

func TestCommandCreatesShowsAltersAndDropsAView(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	m.publish(0, 50, 150, 250)
	dear := m.Name("x.dear")
	weir := func(u *rig.User, args ...string) string { return strings.Join(m.lines(u.Weir(args...)), "\n") }
	has := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("the output lacks %q:\n%s", part, text)
			}
		}
	}

	out, err := m.exchange.Weir("view", "create", dear, "--on", m.quotes, "--where", "price >> 100").CombinedOutput()
	if err == nil {
		t.Error("a malformed condition was taken")
	}
	has(string(out), "column 8", "\n  price >> 100\n         ^\n")

	weir(m.exchange, "view", "create", dear, "--on", m.quotes, "--where", "price > 100", "--select", "price", "--description", "Dear quotes", "--tag", "desk=equity")
	same(t, m.lines(m.premium.Weir("consume", dear, "--from-beginning", "--until-end")), []string{`{"price":150}`, `{"price":250}`})
	has(weir(m.premium, "view", "list"), dear, "where price > 100; select price")
	has(weir(m.premium, "stream", "find", "DEAR", "--tag", "desk=eq*"), dear, "verified", "Dear quotes")

	weir(m.exchange, "view", "alter", dear, "--select", "", "--match", "price=2*")
	has(weir(m.premium, "view", "show", dear), "price > 100", "price=2*", "Dear quotes")
	same(t, m.lines(m.premium.Weir("consume", dear, "--from-beginning", "--until-end")), quotes(250))

	weir(m.exchange, "view", "drop", dear)
	same(t, []string{weir(m.premium, "view", "list", "--json")}, []string{"[]"})
	same(t, rig.Values(m.premium.Read(m.quotes, 3)), quotes(50, 150, 250))
}
