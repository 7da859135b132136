package interop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A client is an application that consumes all the time, and produces when it is told to.
type client interface {
	send(topic string, values ...string)
	await(what string, cond func() bool)
	rows() []row
	assigned() string  // topics, sorted, with commas between
	dialled() []string // every host:port that it has tried
}

// A subscription says how a client consumes. It has topics or a pattern.
type subscription struct {
	protocol string // classic, consumer (KIP-848) or share
	topics   []string
	pattern  string
}

// A stage is where a test with a client takes place.
type stage struct {
	*rig.Rig
	join func(*rig.User, subscription) client
}

func (s stage) group() string { return s.Name("group") }

// withBothClients runs a test with franz-go on either broker, and with Java on Apache Kafka.
func withBothClients(t *testing.T, options rig.Options, test func(*testing.T, stage)) {
	t.Parallel()
	t.Run("Java", func(t *testing.T) {
		t.Parallel()
		s := stage{Rig: onKafka(t, options)}
		s.join = func(u *rig.User, sub subscription) client { return startJava(t, u, s.group(), sub) }
		test(t, s)
	})
	t.Run("franz-go", func(t *testing.T) {
		t.Parallel()
		s := stage{Rig: rig.Start(t, options)}
		s.join = func(u *rig.User, sub subscription) client { return startFranz(t, u, s.group(), sub) }
		test(t, s)
	})
}

func awaitRows(t *testing.T, c client, want []row) {
	t.Helper()
	c.await(fmt.Sprint(len(want), " rows"), func() bool { return len(c.rows()) >= len(want) })
	sameRows(t, c.rows(), want)
}

func rowsOf(topic string, values []string) (rows []row) {
	for offset, value := range values {
		rows = append(rows, row{topic, int64(offset), value})
	}
	return rows
}

// classes is the folder that Client.java is compiled into, once.
var classes string

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(classes) // only tidiness depends on it
}

var compiled struct {
	sync.Once
	err error
}

type javaClient struct{ *program }

func startJava(t *testing.T, u *rig.User, group string, sub subscription, settings ...string) javaClient {
	t.Helper()
	kafka, javac := weirtest.KafkaClasspath(t), weirtest.Need(t, "javac")
	compiled.Do(func() {
		if classes, compiled.err = os.MkdirTemp("", "weir-interop"); compiled.err != nil {
			return
		}
		out, err := exec.Command(javac, "-Xlint:all,-path", "-Werror", "-proc:none", "-cp", kafka, "-d", classes, "testdata/Client.java").CombinedOutput()
		if err != nil {
			compiled.err = fmt.Errorf("javac: %w\n%s", err, out)
		}
	})
	if compiled.err != nil {
		t.Fatal(compiled.err)
	}
	by, what := "names", strings.Join(sub.topics, ",")
	if settings = append(settings, "group.id="+group); sub.protocol == "share" {
		by = "share"
	} else {
		settings = append(settings, "group.protocol="+sub.protocol, "auto.offset.reset=earliest")
	}
	if sub.pattern != "" {
		by, what = "pattern", sub.pattern
	}
	return javaClient{start(t, exec.CommandContext(t.Context(), "java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx256m",
		"-cp", classes+":testdata:"+kafka, "Client", u.JavaConfig(settings...), by, what))}
}

func (j javaClient) send(topic string, values ...string) {
	for _, value := range values {
		if _, err := fmt.Fprintln(j.in, topic, value); err != nil {
			j.t.Fatal(err)
		}
	}
}

func matches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func (j javaClient) rows() []row {
	return parseRows(j.t, strings.Join(matches(`(Offset:.*\n)`, j.out.String()), ""))
}

func (j javaClient) assigned() string {
	all := matches(`assigned (.*)\n`, "assigned \n"+j.out.String())
	return all[len(all)-1]
}

func (j javaClient) dialled() []string {
	return matches(`Initiating connection to node (\S+) `, j.errors.String())
}

type franzClient struct {
	t      *testing.T
	client *kgo.Client
	log    transcript

	mu        sync.Mutex
	read      []row
	topics    map[string]bool
	addresses []string
}

func startFranz(t *testing.T, u *rig.User, group string, sub subscription) *franzClient {
	f := &franzClient{t: t, topics: map[string]bool{}}
	options := []kgo.Opt{kgo.WithHooks(f), kgo.WithLogger(kgo.BasicLogger(&f.log, kgo.LogLevelWarn, nil)), kgo.ConsumeTopics(sub.topics...)}
	if sub.pattern != "" {
		options = append(options, kgo.ConsumeTopics(sub.pattern), kgo.ConsumeRegex())
	}
	if sub.protocol == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	if sub.protocol == "share" {
		options = append(options, kgo.ShareGroup(group))
	} else {
		options = append(options, kgo.ConsumerGroup(group), kgo.OnPartitionsAssigned(f.gain), kgo.OnPartitionsRevoked(f.lose), kgo.OnPartitionsLost(f.lose))
	}
	f.client = u.Client(options...)
	var polling sync.WaitGroup
	polling.Go(f.poll)
	t.Cleanup(polling.Wait)
	return f
}

func (f *franzClient) poll() {
	for ctx := f.t.Context(); ctx.Err() == nil; {
		fetches := f.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			f.t.Log("franz-go:", err)
			if _, refused := errors.AsType[*kerr.Error](err); refused {
				f.t.Fail()
			}
		}
		f.mu.Lock()
		for _, r := range fetches.Records() {
			f.read = append(f.read, row{r.Topic, r.Offset, string(r.Value)})
		}
		f.mu.Unlock()
	}
}

func (f *franzClient) gain(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for topic := range partitions {
		f.topics[topic] = true
	}
}

// lose commits, as the callback that it replaces does.
func (f *franzClient) lose(ctx context.Context, c *kgo.Client, partitions map[string][]int32) {
	_ = c.CommitUncommittedOffsets(ctx) // a failure shows as repeated rows
	f.mu.Lock()
	defer f.mu.Unlock()
	for topic := range partitions {
		delete(f.topics, topic)
	}
}

func (f *franzClient) OnBrokerConnect(b kgo.BrokerMetadata, _ time.Duration, _ net.Conn, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.addresses = append(f.addresses, net.JoinHostPort(b.Host, fmt.Sprint(b.Port)))
}

func (f *franzClient) send(topic string, values ...string) {
	for _, value := range values {
		f.client.Produce(f.t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}, nil) // a failure shows as a missing row
	}
}

func (f *franzClient) await(what string, cond func() bool) {
	f.t.Helper()
	weirtest.Eventually(f.t, what, cond)
}

func (f *franzClient) rows() []row {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.read)
}

func (f *franzClient) assigned() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(f.topics)), ",")
}

func (f *franzClient) dialled() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.addresses)
}
