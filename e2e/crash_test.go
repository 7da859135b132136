package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/source"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt/run"
)

// writer returns a kafka-go Writer that signs. Wrap sits between the signer and the network.
func writer(t *testing.T, u *rig.User, topic string, wrap func(kafka.RoundTripper) kafka.RoundTripper) *kafka.Writer {
	login, err := scram.Mechanism(scram.SHA256, u.Name, u.Profile.Password.Reveal())
	if err != nil {
		t.Fatal(err)
	}
	key, err := source.LoadKey(u.Profile.SourceKey, "")
	if err != nil {
		t.Fatal(err)
	}
	network := &kafka.Transport{TLS: u.Endpoint().TLS, SASL: login, MetadataTTL: 200 * time.Millisecond}
	w := &kafka.Writer{
		Addr: kafka.TCP(u.Profile.Bootstrap), Topic: topic, RequiredAcks: kafka.RequireAll, BatchTimeout: time.Millisecond,
		MaxAttempts: 1000, WriteBackoffMin: 20 * time.Millisecond, WriteBackoffMax: 100 * time.Millisecond,
		Transport: source.NewTransport(u.Name, key, wrap(network)),
	}
	t.Cleanup(func() {
		w.Close()
		network.CloseIdleConnections()
	})
	return w
}

type losesAnswers struct {
	kafka.RoundTripper
	left atomic.Int32
}

func (l *losesAnswers) RoundTrip(ctx context.Context, addr net.Addr, req kafka.Request) (kafka.Response, error) {
	resp, err := l.RoundTripper.RoundTrip(ctx, addr, req)
	if _, ok := req.(*produce.Request); ok && err == nil && l.left.Add(-1) >= 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return resp, err
}

// everything reads a stream to its end.
func everything(r *rig.Rig, u *rig.User, topic string) []*kgo.Record {
	ends, err := kadm.NewClient(r.Direct()).ListEndOffsets(r.Context(), topic)
	r.Must(err)
	count := 0
	ends.Each(func(end kadm.ListedOffset) { count += int(end.Offset) })
	return u.Read(topic, count)
}

func TestAKafkaGoRetryIsStoredOnceAndEqualMessagesAreNot(t *testing.T) {
	r := rig.Start(t)
	quotes := r.Stream("quotes", api.Settings{Signatures: api.Required})
	exchange := r.User("exchange", "read,write stream:"+quotes)
	network := &losesAnswers{}
	w := writer(t, exchange, quotes, func(next kafka.RoundTripper) kafka.RoundTripper { network.RoundTripper = next; return network })
	for _, lost := range []int32{2, 0} {
		network.left.Store(lost)
		r.Must(w.WriteMessages(r.Context(), kafka.Message{Key: []byte{}, Value: []byte("same"), Headers: []kafka.Header{source.Op("update")}}))
	}
	r.Must(w.WriteMessages(r.Context(), kafka.Message{Key: []byte("gone")}))

	var got []string
	for _, rec := range everything(r, exchange, quotes) {
		got = append(got, fmt.Sprintf("%#v %q %s", rec.Key, rec.Value, rig.Header(rec, "weir-op")))
	}
	if want := `[[]byte{} "same" update []byte{} "same" update []byte{0x67, 0x6f, 0x6e, 0x65} "" delete]`; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A load is several kinds of producer, each writing its own numbered values until it is stopped.
type load struct {
	running  sync.WaitGroup
	stopping atomic.Bool
	mu       sync.Mutex
	acked    map[string]int // how many each producer has had acknowledged
}

func (l *load) add(producer string, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acked[producer] += n
}

func (l *load) start(t *testing.T, producer string, write func(values []string) error) {
	l.add(producer, 0)
	l.running.Go(func() {
		for next := 0; !l.stopping.Load(); next += 50 {
			values := make([]string, 50)
			for i := range values {
				values[i] = fmt.Sprint(producer, " ", next+i)
			}
			if err := write(values); err != nil {
				t.Errorf("%s: %v", producer, err)
				l.stopping.Store(true)
				return
			}
			l.add(producer, len(values))
		}
	})
}

// awaitProgress waits until every producer has got further.
func (l *load) awaitProgress(t *testing.T) {
	snapshot := func(producer string) int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.acked[producer]
	}
	for _, producer := range []string{"idempotent", "unsigned", "plain", "kafka-go"} {
		before := snapshot(producer)
		weirtest.Eventually(t, producer+" to go on", func() bool { return snapshot(producer) > before+200 || l.stopping.Load() })
	}
}

func TestAfterKill9EveryAcknowledgedRecordIsReadOnceAndAReplayIsRefused(t *testing.T) {
	r := rig.Start(t, rig.Options{Process: true})
	quotes := r.Stream("quotes", api.Settings{Partitions: 3})
	exchange := r.User("exchange", "read,write stream:"+quotes)
	captured, _ := rig.Signed(t, run.NewSigner("exchange", exchange.Key, time.Now), quotes, rig.Records("captured 0"))
	r.Must(kerr.ErrorForCode(r.Send(exchange.Client(), quotes, 0, captured).ErrorCode))

	l := &load{acked: map[string]int{"captured": 1}}
	defer l.running.Wait()
	defer l.stopping.Store(true)
	options := []kgo.Opt{
		kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.UnknownTopicRetries(-1), kgo.AlwaysRetryEOF(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}
	for name, c := range map[string]*kgo.Client{
		"idempotent": exchange.Signing(options...),
		"unsigned":   exchange.Client(options...),
		"plain":      exchange.Signing(append(options, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(5))...),
	} {
		ctx := r.Context()
		l.start(t, name, func(values []string) error {
			records := make([]*kgo.Record, len(values))
			for i, v := range values {
				records[i] = &kgo.Record{Topic: quotes, Value: []byte(v)}
			}
			return c.ProduceSync(ctx, records...).FirstErr()
		})
	}
	w, ctx := writer(t, exchange, quotes, func(next kafka.RoundTripper) kafka.RoundTripper { return retriesAnyBreak{next} }), r.Context()
	l.start(t, "kafka-go", func(values []string) error {
		messages := make([]kafka.Message, len(values))
		for i, v := range values {
			messages[i].Value = []byte(v)
		}
		return w.WriteMessages(ctx, messages...)
	})
	stopKcat := startKcat(t, exchange, quotes, l)

	for range 3 {
		l.awaitProgress(t)
		r.Kill()
		r.Must(r.Start())
	}
	l.awaitProgress(t)
	l.stopping.Store(true)
	l.running.Wait()
	stopKcat()

	answer := r.Send(exchange.Client(), quotes, 0, captured)
	if answer.ErrorCode != kerr.InvalidRecord.Code || !strings.Contains(*answer.ErrorMessage, "replay") {
		t.Errorf("the replay got %v", kerr.ErrorForCode(answer.ErrorCode))
	}
	times := map[string]int{}
	for _, value := range rig.Values(everything(r, exchange, quotes)) {
		times[value]++
	}
	for producer, count := range l.acked {
		for i := range count {
			if value := fmt.Sprint(producer, " ", i); times[value] != 1 {
				t.Fatalf("%q was acknowledged, and is read %d times", value, times[value])
			}
		}
	}
	t.Logf("acknowledged: %v", l.acked)
}

// retriesAnyBreak has the Writer try again after any broken connection, and not only after
// the few kinds that it counts as transient.
type retriesAnyBreak struct{ kafka.RoundTripper }

func (r retriesAnyBreak) RoundTrip(ctx context.Context, addr net.Addr, req kafka.Request) (kafka.Response, error) {
	for {
		resp, err := r.RoundTripper.RoundTrip(ctx, addr, req)
		if _, ok := req.(*produce.Request); ok && err != nil {
			return nil, fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err)
		}
		if err == nil || ctx.Err() != nil {
			return resp, err
		}
		time.Sleep(20 * time.Millisecond) // the Writer never retries its look at the partitions
	}
}

// startKcat adds kcat to the load, if it is installed. It is not idempotent, and regroups
// its messages when it retries. Its exit status says that all were acknowledged.
func startKcat(t *testing.T, u *rig.User, topic string, l *load) (stop func()) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Log("kcat is not installed, so it is not among the producers")
		return func() {}
	}
	cmd := exec.CommandContext(t.Context(), "kcat", "-P", "-E", "-b", u.Sidecar(), "-t", topic,
		"-X", "reconnect.backoff.max.ms=200", "-X", "message.timeout.ms=100000")
	var output strings.Builder
	cmd.Stderr = &output
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	l.start(t, "kcat", func(values []string) error {
		time.Sleep(5 * time.Millisecond) // its queue would take all that a loop can write
		_, err := io.WriteString(in, strings.Join(values, "\n")+"\n")
		return err
	})
	return func() {
		in.Close()
		if err := cmd.Wait(); err != nil || strings.Contains(output.String(), "Delivery failed") {
			t.Errorf("kcat: %v\n%s", err, &output)
		}
	}
}
