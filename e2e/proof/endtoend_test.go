package proof

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/source"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func dialer(r *rig.Rig, u *rig.User) *kafka.Dialer {
	login, err := scram.Mechanism(scram.SHA256, u.Name, u.Profile.Password.Reveal())
	r.Must(err)
	return &kafka.Dialer{ClientID: source.ClientID, TLS: u.Endpoint().TLS, SASLMechanism: login}
}

// messages reads with kafka-go, from an offset.
func messages(r *rig.Rig, u *rig.User, topic string, from int64, n int) (read []kafka.Message) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: []string{r.Bootstrap}, Topic: topic, Dialer: dialer(r, u), MaxWait: 100 * time.Millisecond})
	defer reader.Close()
	r.Must(reader.SetOffset(from))
	for range n {
		m, err := reader.ReadMessage(r.Context())
		r.Must(err)
		read = append(read, m)
	}
	return read
}

func TestSubscriberVerifiesSignaturesItself(t *testing.T) {
	r := rig.Start(t, rig.Options{Policy: `package weir
masks contains {"field": "trader", "kind": "redact"} if input.principal.name == "basic"`})
	topic := r.Stream("quotes", api.Settings{})
	exchange, other := r.User("exchange", "insert,update,delete stream:"+topic), r.User("other", "insert stream:"+topic)
	premium, basic := r.User("premium", "read stream:"+topic), r.User("basic", "read stream:"+topic)
	r.Must(exchange.Signing(kgo.ProducerLinger(50*time.Millisecond)).ProduceSync(r.Context(),
		&kgo.Record{Topic: topic, Value: []byte(`{"trader":"north"}`)},
		&kgo.Record{Topic: topic, Key: []byte{}, Value: []byte(`{}`), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("a")}, {Key: "weir-op", Value: []byte("update")}}},
		&kgo.Record{Topic: topic, Key: []byte("ACME")}).FirstErr())
	r.Produce(other.Signing(), topic, "of a source that is not believed")
	r.Produce(exchange.Client(), topic, "not signed")
	subscriber, err := source.NewSubscriber(source.EndToEnd{Sources: r.PublicKeys(exchange)})
	r.Must(err)

	read := messages(r, premium, topic, 1, 4) // from inside the run
	for i, op := range []string{"update", "delete"} {
		m := read[i]
		if signed, err := subscriber.Open(&m); err != nil || signed.Source != "exchange" || signed.Op != op {
			t.Errorf("offset %d: %+v, %v", m.Offset, signed, err)
		}
	}
	changed := func(edit func(*kafka.Message)) kafka.Message {
		m := read[0]
		edit(&m)
		return m
	}
	for name, m := range map[string]kafka.Message{
		"another source's": read[2],
		"an unsigned":      read[3],
		"a masked":         messages(r, basic, topic, 0, 1)[0],
		"an altered":       changed(func(m *kafka.Message) { m.Value = []byte(`{ }`) }),
		"a moved":          changed(func(m *kafka.Message) { m.Partition = 1 }),
		"a renamed":        changed(func(m *kafka.Message) { m.Topic = "notes" }),
		"a lengthened":     changed(func(m *kafka.Message) { m.Headers = append(slices.Clip(m.Headers), kafka.Header{Key: "h"}) }),
	} {
		if _, err := subscriber.Open(&m); err == nil {
			t.Errorf("%s message is believed", name)
		}
	}
	if rig.Header(basic.Read(topic, 1, kgo.ClientID(source.ClientID))[0], endtoend.HeaderProof) != "" || rig.Header(premium.Read(topic, 1)[0], endtoend.HeaderProof) != "" {
		t.Error("a proof goes to a reader under a mask, or to one that did not ask")
	}
}

// A payroll is a stream that is sealed end to end, with one source.
type payroll struct {
	*rig.Rig
	t       *testing.T
	topic   string
	source  *rig.User
	readers string
}

func startPayroll(t *testing.T) *payroll {
	p := &payroll{Rig: rig.Start(t), t: t, readers: t.TempDir()}
	p.topic = p.Stream("payroll", api.Settings{EndToEnd: true})
	p.source = p.User("hr", "insert,delete stream:"+p.topic)
	p.source.Profile.EndToEnd = endtoend.Config{Streams: []string{p.Name("pay*")}, Readers: p.readers}
	return p
}

// reader makes a user whose key the source knows.
func (p *payroll) reader(name string) *rig.User {
	u, key := p.User(name, "read stream:"+p.topic), filepath.Join(p.t.TempDir(), name)
	rig.Run(p.t, u, 0, "keys", "reader", key)
	p.Must(os.Rename(key+".pub", filepath.Join(p.readers, name+".pub")))
	u.Profile.SourceKey, u.Profile.EndToEnd = "", endtoend.Config{Streams: []string{p.topic}, Key: key + ".key", Sources: p.PublicKeys(p.source)}
	return u
}

func TestEvenTheGatewayCannotReadWhatIsSealedEndToEnd(t *testing.T) {
	p := startPayroll(t)
	alice := p.reader("alice")
	p.Must(p.source.Signing().ProduceSync(p.Context(),
		&kgo.Record{Topic: p.topic, Key: []byte("7"), Value: []byte("salary 1"), Headers: []kgo.RecordHeader{{Key: "grade", Value: []byte("senior")}}},
		&kgo.Record{Topic: p.topic, Key: []byte("7"), Headers: []kgo.RecordHeader{{Key: "why", Value: []byte("retired")}}}).FirstErr())
	produce := p.source.Weir("produce", p.topic)
	produce.Stdin = strings.NewReader(`{"salary":2}`)
	p.Must(produce.Run())

	transport := &kafka.Transport{TLS: p.source.Endpoint().TLS, SASL: dialer(p.Rig, p.source).SASLMechanism}
	defer transport.CloseIdleConnections()
	signing := source.NewTransport("hr", p.source.Key, transport)
	p.Must(signing.SealEndToEnd(p.source.Profile.EndToEnd, source.Control{URL: p.Control, TLS: transport.TLS, User: "hr", Password: p.source.Profile.Password.Reveal()}))
	writer := &kafka.Writer{Addr: kafka.TCP(p.Bootstrap), Topic: p.topic, Transport: signing, RequiredAcks: kafka.RequireAll, BatchSize: 1}
	defer writer.Close()
	p.Must(writer.WriteMessages(p.Context(), kafka.Message{Value: []byte("salary 3")}))

	want := []string{"salary 1", "", `{"salary":2}`, "salary 3"}
	got, err := p.Poll(alice.Signing(kgo.ConsumeTopics(p.topic)), 4)
	if err != nil || !slices.Equal(rig.Values(got), want) || got[1].Value != nil || rig.Header(got[0], "grade")+rig.Header(got[1], "why")+rig.Header(got[1], "weir-source") != "seniorretiredhr" {
		t.Fatalf("through the sidecar: %q, %v", rig.Values(got), err)
	}
	if out, _ := rig.Run(t, alice, 0, "consume", p.topic, "--from-beginning", "--until-end"); out != strings.Join(want, "\n")+"\n" {
		t.Errorf("weir consume prints %q", out)
	}
	subscriber, err := source.NewSubscriber(alice.Profile.EndToEnd)
	p.Must(err)
	for i, m := range messages(p.Rig, alice, p.topic, 0, 4) {
		if _, err := subscriber.Open(&m); err != nil || string(m.Value) != want[i] {
			t.Errorf("the library opens %q, %v", m.Value, err)
		}
	}

	rig.Run(t, p.Admin, 0, "verify", p.topic)
	out, _ := rig.Run(t, p.Admin, 0, "open", p.topic, "-c", p.ConfigFile())
	if len(out) < 100 || strings.Contains(out, "salary") || strings.Contains(out, "senior") {
		t.Errorf("the holder of the gateway's keys reads %q", out)
	}
}

func TestRevocationRotatesTheEndToEndKey(t *testing.T) {
	p := startPayroll(t)
	alice, bob, stranger := p.reader("alice"), p.reader("bob"), p.User("stranger", "read stream:"+p.topic)
	producer := p.source.Signing()
	p.Produce(producer, p.topic, "before")
	bobsKey := rig.Header(bob.Read(p.topic, 1)[0], endtoend.HeaderKey)
	p.Revoke("user:bob", "read stream:"+p.topic)
	p.Produce(producer, p.topic, "after") // at once, while the source still has the old key

	// Even a gateway that hands Bob the record, and the key that he had, gives him nothing.
	subscriber, err := source.NewSubscriber(bob.Profile.EndToEnd)
	p.Must(err)
	for i, m := range messages(p.Rig, alice, p.topic, 0, 2) {
		m.Headers = append(m.Headers, kafka.Header{Key: endtoend.HeaderKey, Value: []byte(bobsKey)})
		if _, err := subscriber.Open(&m); (err == nil) != (i == 0) {
			t.Errorf("Bob and offset %d: %v", i, err)
		}
	}

	bob.Granted("read stream:" + p.topic)
	weirtest.Eventually(t, "a key for Bob", func() bool {
		p.Produce(producer, p.topic, "again")
		out, _ := rig.Run(t, bob, 0, "consume", p.topic, "--from-beginning", "--until-end")
		if !strings.HasPrefix(out, "before\n") || strings.Contains(out, "after") {
			t.Fatalf("Bob reads %q", out)
		}
		return strings.Contains(out, "again")
	})
	if out, _ := rig.Run(t, stranger, 0, "consume", p.topic, "--from-beginning", "--until-end"); out != "" {
		t.Errorf("a reader whom only the gateway names gets %q", out)
	}
}

func TestEndToEndStreamRefusesPlaintextFiltersMasksAndViews(t *testing.T) {
	p := startPayroll(t)
	alice := p.reader("alice")
	p.Produce(p.source.Signing(), p.topic, "sealed")
	careless := p.User("careless", "insert stream:"+p.topic)
	if err := careless.Signing().ProduceSync(p.Context(), &kgo.Record{Topic: p.topic, Value: []byte(strings.Repeat("plain", 20))}).FirstErr(); err == nil {
		t.Error("plaintext is admitted")
	}
	_, errs := rig.Run(t, p.Admin, 1, "view", "create", p.Name("high"), "--on", p.topic, "--where", "salary > 1")
	weirtest.Says(t, errs, "end to end")
	rig.Run(t, p.Admin, 1, "stream", "alter", p.topic, "--seal", "none", "--yes")

	alice.Profile.EndToEnd.Sources = p.PublicKeys(careless)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if fetches := alice.Signing(kgo.ConsumeTopics(p.topic)).PollFetches(ctx); fetches.NumRecords() > 0 || ctx.Err() != nil {
		t.Errorf("from a source that it does not believe, the sidecar gives %d records and %v", fetches.NumRecords(), fetches.Err())
	}

	p.WritePolicy(`package weir
masks contains {"field": "salary", "kind": "null"} if input.principal.name == "alice"`)
	weirtest.Eventually(t, "the mask", func() bool {
		out, _ := alice.Weir("consume", p.topic, "--from-beginning", "--until-end").CombinedOutput()
		return !strings.Contains(string(out), "signed as")
	})
	p.AwaitLog("no filter, mask")
}
