package sources

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/weirproxy/weir/adapters/source"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A publisher sends rounds of numbered records, and waits for each round. The first
// is more than a window keeps exactly. Four awkward records follow the last.
type publisher func(s *site, bootstrap string)

var rounds = []int{2500, 30, 30, 30, 30, 30, 30, 30}

func published() map[string]int {
	want := map[string]int{`"twice" "" update`: 2, `"gone" null delete`: 1, `null "keyless" insert`: 1}
	next := 0
	for _, size := range rounds {
		for end := next + size; next < end; next++ {
			want[fmt.Sprintf(`"k%d" "v%d" insert`, next, next)] = 1
		}
	}
	return want
}

func quoted(b []byte) string {
	if b == nil {
		return "null"
	}
	return strconv.Quote(string(b))
}

func TestEverySignersRetriesAreStoredOnceAndNeverTakenForReplays(t *testing.T) {
	t.Parallel()
	publishers := map[string]publisher{"kafka-go": withKafkaGo}
	classpath := javaClasspath(t.TempDir())
	for _, idempotent := range []bool{true, false} {
		kind := fmt.Sprint(",idempotent=", idempotent)
		publishers["java"+kind] = withJava(classpath, idempotent)
		publishers["confluent-kafka"+kind] = withPython("confluent-kafka", idempotent)
		publishers["kafka-python"+kind] = withPython("kafka-python", idempotent)
	}
	for name, publish := range publishers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			_, id := s.Leader(s.quotes, 0)
			front := newLossy(t, s.quotes, id, answerLost, 0, 0, requestLost, 0, 0, answerLost)
			back := newLossy(t, s.quotes, id, 0, answerLost, 0, 0, 0, requestLost)
			replica := s.AddReplica(func(c *node.Config) {
				c.Gateway.Plaintext = true
				c.Upstream.Brokers = []string{back.before(s.Brokers.Seeds[0]).String()}
			})
			publish(s, front.before(replica.Bootstrap).String())
			if left := front.lossesLeft() + back.lossesLeft(); left > 0 {
				t.Errorf("%d of the planned losses did not happen", left)
			}

			want, got, partitions := published(), map[string]int{}, map[int32]bool{}
			for _, r := range s.everything() {
				got[fmt.Sprint(quoted(r.Key), " ", quoted(r.Value), " ", rig.Header(r, "weir-op"))]++
				partitions[r.Partition] = true
				if rig.Header(r, "weir-source") != "exchange" || rig.Header(r, "trace") != "1" {
					t.Fatalf("%q has the headers %q", r.Key, r.Headers)
				}
			}
			for record, times := range want {
				if got[record] != times {
					t.Fatalf("%s is stored %d times, want %d", record, got[record], times)
				}
			}
			if !maps.Equal(got, want) || len(partitions) != 3 {
				t.Errorf("%d distinct records in %d partitions, want %d in 3", len(got), len(partitions), len(want))
			}
		})
	}
}

func roundsAsArguments() []string { return strings.Fields(strings.Trim(fmt.Sprint(rounds), "[]")) }

func withPython(client string, idempotent bool) publisher {
	return func(s *site, bootstrap string) {
		cmd := weirtest.Python(s.t, append([]string{"testdata/publish.py", client, fmt.Sprint(idempotent), s.quotes}, roundsAsArguments()...)...)
		p := s.exchange.Profile
		cmd.Env = append(cmd.Env, "BOOTSTRAP="+bootstrap, "SOURCE="+p.User, "PASSWORD="+p.Password.Reveal(), "SOURCE_KEY="+p.SourceKey)
		succeeds(s.t, cmd)
	}
}

// javaClasspath compiles the signer and the publisher into dir, when it is first needed.
func javaClasspath(dir string) func(*testing.T) string {
	var mu sync.Mutex
	done := false
	return func(t *testing.T) string {
		classpath := strings.Join([]string{dir, weirtest.Fetched(t, "java/target/lib") + "/*", weirtest.KafkaClasspath(t)}, string(filepath.ListSeparator))
		mu.Lock()
		defer mu.Unlock()
		if !done {
			files, _ := filepath.Glob(weirtest.Adapters("java/src/main/java/io/github/weirproxy/source/*.java"))
			flags := []string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path", "-Werror", "-proc:none", "-encoding", "UTF-8", "-cp", classpath, "-d", dir, "testdata/Publish.java"}
			succeeds(t, exec.Command(weirtest.Need(t, "javac"), append(flags, files...)...))
			done = true
		}
		return classpath
	}
}

func withJava(classpath func(*testing.T) string, idempotent bool) publisher {
	return func(s *site, bootstrap string) {
		config := s.exchange.JavaConfig(
			"bootstrap.servers="+bootstrap, "security.protocol=SASL_PLAINTEXT", fmt.Sprint("enable.idempotence=", idempotent),
			"interceptor.classes=io.github.weirproxy.source.SigningInterceptor,Publish$Tracing",
			"key.serializer=io.github.weirproxy.source.SigningSerializer",
			"value.serializer=io.github.weirproxy.source.SigningSerializer",
			"weir.key.serializer=org.apache.kafka.common.serialization.StringSerializer",
			"weir.value.serializer=org.apache.kafka.common.serialization.StringSerializer",
			"weir.source=exchange", "weir.source.key.location="+s.exchange.Profile.SourceKey)
		args := []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath(s.t), "Publish", config, s.quotes}
		succeeds(s.t, exec.CommandContext(s.Context(), "java", append(args, roundsAsArguments()...)...))
	}
}

func withKafkaGo(s *site, bootstrap string) {
	mechanism, err := scram.Mechanism(scram.SHA256, "exchange", s.exchange.Profile.Password.Reveal())
	s.Must(err)
	network := &kafka.Transport{SASL: mechanism}
	defer network.CloseIdleConnections()
	w := &kafka.Writer{
		Addr: kafka.TCP(bootstrap), Topic: s.quotes, Balancer: &kafka.Hash{}, RequiredAcks: kafka.RequireAll,
		BatchTimeout: time.Millisecond, MaxAttempts: 100, Transport: source.NewTransport("exchange", s.exchange.Key, network),
	}
	defer w.Close()
	trace, next := []kafka.Header{{Key: "trace", Value: []byte("1")}}, 0
	for _, size := range rounds {
		var messages []kafka.Message
		for ; len(messages) < size; next++ {
			messages = append(messages, kafka.Message{Key: fmt.Append(nil, "k", next), Value: fmt.Append(nil, "v", next), Headers: trace})
		}
		s.Must(w.WriteMessages(s.Context(), messages...))
	}
	twice := kafka.Message{Key: []byte("twice"), Value: []byte{}, Headers: []kafka.Header{source.Op("update"), trace[0]}}
	s.Must(w.WriteMessages(s.Context(), twice, twice, kafka.Message{Key: []byte("gone"), Headers: trace}, kafka.Message{Value: []byte("keyless"), Headers: trace}))
}
