package login

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/segmentio/kafka-go"
	kafkascram "github.com/segmentio/kafka-go/sasl/scram"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	franzscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirproxy/weir/internal/record"
)

// listen speaks just enough Kafka for a real client to log in and see no topics.
func listen(t *testing.T, s *Service) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var group sync.WaitGroup
	group.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { conn.Close() })
			group.Go(func() { serveLogin(t.Context(), s, conn) })
		}
	})
	t.Cleanup(func() { listener.Close(); group.Wait() })
	return listener.Addr().String()
}

func serveLogin(ctx context.Context, s *Service, conn net.Conn) {
	defer conn.Close()
	var c Conversation
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		frame := must(io.ReadAll(io.LimitReader(conn, int64(size))))
		request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		request.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
		_ = request.ReadFrom(frame[10+max(0, int16(binary.BigEndian.Uint16(frame[8:]))):]) // only ApiVersions is flexible, and its body is not used

		response := request.ResponseKind()
		switch r := response.(type) {
		case *kmsg.ApiVersionsResponse:
			r.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: 3, MaxVersion: 4}, {ApiKey: 17, MaxVersion: 1}, {ApiKey: 18, MaxVersion: 3}, {ApiKey: 36, MaxVersion: 1}}
		case *kmsg.SASLHandshakeResponse:
			handshake, _ := request.(*kmsg.SASLHandshakeRequest)
			c, r.SupportedMechanisms = must(s.Begin(handshake.Mechanism, secure)), s.Mechanisms(secure)
		case *kmsg.SASLAuthenticateResponse:
			authenticate, _ := request.(*kmsg.SASLAuthenticateRequest)
			var err error
			if r.SASLAuthBytes, _, err = c.Step(ctx, authenticate.SASLAuthBytes); err != nil {
				r.ErrorCode, r.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
			}
		case *kmsg.MetadataResponse:
			local, _ := conn.LocalAddr().(*net.TCPAddr)
			r.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(local.Port)}}
		}
		body := response.AppendTo(frame[4:8:8])
		if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)); err != nil {
			return
		}
	}
}

func TestGoClientsLogIn(t *testing.T) {
	address := listen(t, newFixture(t, Config{}).Service)
	for password, want := range map[string]error{alicePassword: nil, "a guess": kerr.SaslAuthenticationFailed} {
		franz := must(kgo.NewClient(kgo.SeedBrokers(address), kgo.SASL(franzscram.Auth{User: "alice/a+b", Pass: password}.AsSha512Mechanism())))
		if err := franz.Ping(t.Context()); !errors.Is(err, want) {
			t.Errorf("franz-go with %q: %v", password, err)
		}
		franz.Close()

		dialer := kafka.Dialer{SASLMechanism: must(kafkascram.Mechanism(kafkascram.SHA256, "alice/a+b", password))}
		if _, err := dialer.DialContext(t.Context(), "tcp", address); (err == nil) != (want == nil) {
			t.Errorf("kafka-go with %q: %v", password, err)
		}
	}
}

func TestLibrdkafkaLogsIn(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("kcat is not installed")
	}
	for _, mechanism := range passwordMechanisms {
		f := newFixture(t, Config{})
		out, err := exec.CommandContext(t.Context(), "kcat", "-L", "-m", "30", "-b", listen(t, f.Service), "-X", "security.protocol=SASL_PLAINTEXT",
			"-X", "sasl.mechanism="+mechanism, "-X", "sasl.username=alice/a+b", "-X", "sasl.password="+alicePassword).CombinedOutput()
		if events := f.take(); err != nil || events[0].Kind != record.LoggedIn {
			t.Errorf("%s: %v, %+v\n%s", mechanism, err, events, out)
		}
	}
}
