package relay

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// inMemory connects a client to the server, whose link to a broker may be nil.
func inMemory(t *testing.T, s *Server, link *Link) net.Conn {
	client, socket := net.Pipe()
	s.running.Go((&Conn{server: s, socket: socket, link: link, node: anyBroker}).run)
	t.Cleanup(func() { client.Close() })
	return client
}

// linkInMemory returns a link, and its broker's end.
func linkInMemory(t *testing.T) (*Link, net.Conn) {
	broker, socket := net.Pipe()
	t.Cleanup(func() { broker.Close() })
	link := &Link{address: "broker", socket: socket, raw: socket, input: bufio.NewReader(socket)}
	link.versions = &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.Produce), MaxVersion: 9}}}
	link.lastUsed.Store(time.Now().UnixNano())
	return link, broker
}

func someLogins(t *testing.T) *login.Service {
	logins, err := login.New(login.Config{Catalog: catalog.Empty, Decoy: []byte("the same on all replicas"), Roles: func(*record.Principal) ([]string, error) { return nil, nil }})
	if err != nil {
		t.Fatal(err)
	}
	return logins
}

func TestASilentClientIsClosedInTime(t *testing.T) {
	for want, config := range map[time.Duration]Config{
		20 * time.Second: {Logins: someLogins(t)},
		10 * time.Minute: {},
		time.Hour:        {Limits: Limits{Idle: time.Hour}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, start := New(config), time.Now()
			defer s.Close()
			if _, err := inMemory(t, s, nil).Read(make([]byte, 1)); !errors.Is(err, io.EOF) || time.Since(start) != want {
				t.Errorf("got %v after %v, want a close after %v", err, time.Since(start), want)
			}
		})
	}
}

func TestRequestsBeforeALoginWaitForABudgetOfTheirOwn(t *testing.T) {
	logins := someLogins(t)
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{Logins: logins})
		defer s.Close()
		var taken atomic.Int64
		for range 600 {
			client := inMemory(t, s, nil)
			go func() {
				if _, err := client.Write([]byte{0, 1, 0, 0, 0}); err == nil { // the first byte of 64 KiB
					taken.Add(64 << 10)
				}
			}()
		}
		synctest.Wait()
		if taken.Load()>>20 != 27 || s.Load().Buffered != 0 {
			t.Errorf("strangers hold %d KiB, and %d bytes of the users' budget", taken.Load()>>10, s.Load().Buffered)
		}
	})
}

func TestWritesPastThoseInFlightAreNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{Service: passer{fates: make(chan string, 200)}})
		defer s.Close()
		link, broker := linkInMemory(t)
		go func() { _, _ = io.Copy(io.Discard, broker) }() // it never answers
		client := inMemory(t, s, link)
		client.SetWriteDeadline(time.Now().Add(time.Second))
		taken := 0
		for ; taken < 200; taken++ {
			if _, err := client.Write(produceFrame); err != nil {
				break
			}
		}
		if taken != 66 { // those in the queue, one that is being answered, and one that waits for a place
			t.Errorf("%d writes were taken", taken)
		}
	})
}

func TestAProducerHasHalfASecondToTakeItsLastAnswers(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	client, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	socket, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	impatient := time.AfterFunc(time.Minute, func() { client.Close() })
	start := time.Now()
	(&Conn{server: New(Config{}), socket: socket, flights: make(chan *Flight)}).hangUp(socket)
	if !impatient.Stop() || time.Since(start) < 500*time.Millisecond {
		t.Errorf("a producer that never leaves was closed after %v", time.Since(start))
	}
}

func TestASilentBrokerIsGivenUpOnInTime(t *testing.T) {
	for want, req := range map[time.Duration]kmsg.Request{
		2 * time.Minute:  &kmsg.MetadataRequest{},
		3 * time.Minute:  &kmsg.ProduceRequest{TimeoutMillis: 60_000},
		12 * time.Minute: &kmsg.SyncGroupRequest{},
	} {
		synctest.Test(t, func(t *testing.T) {
			link, _ := linkInMemory(t)
			start := time.Now()
			if _, err := link.receive(t.Context(), 1, req, nil); err == nil || time.Since(start) != want {
				t.Errorf("%T: got %v after %v", req, err, time.Since(start))
			}
		})
	}
}

func TestABrokersVastAnswerIsRefusedUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, broker := linkInMemory(t)
		go func() { _, _ = broker.Write(binary.BigEndian.AppendUint32(nil, 128<<20+1)) }()
		if _, err := link.receive(t.Context(), 1, &kmsg.MetadataRequest{}, nil); !strings.Contains(fmt.Sprint(err), "a frame of 134217729 bytes") {
			t.Error(err)
		}
	})
}

// An endlessLogin never has its first message ready.
type endlessLogin struct{}

func (endlessLogin) Name() string { return "PLAIN" }

func (endlessLogin) Authenticate(ctx context.Context, _ string) (sasl.Session, []byte, error) {
	<-ctx.Done()
	return nil, nil, ctx.Err()
}

func TestConnectingToABrokerEndsAfterTenSeconds(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.EnableSASL())
	defer cluster.Close()
	address := cluster.ListenAddrs()[0]
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if _, err := DialLink(t.Context(), wire.Endpoint{SASL: endlessLogin{}}, address); err == nil || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestNoBrokerIsLearnedPastTheLimitButKnownOnesMayMove(t *testing.T) {
	b := newBrokers(wire.Endpoint{})
	for node := range int32(4097) {
		if err := b.learn(node, wire.Address{Host: "a.invalid"}); (err != nil) != (node == 4096) {
			t.Fatalf("broker %d: %v", node, err)
		}
	}
	if err := b.learn(0, wire.Address{Host: "b.invalid"}); err != nil {
		t.Error(err)
	}
}
