package relay

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/wire"
)

// A passer forwards everything, and tells what becomes of each write.
type passer struct {
	abandon bool
	fates   chan string
}

func (passer) Versions(kmsg.Key) (oldest, newest int16, ok bool) { return 0, 9, true }
func (passer) Close()                                            {}

func (p passer) Open(c *Conn) Handler {
	c.Abandon = p.abandon
	return p
}

func (p passer) Handle(_ context.Context, r *Request) (kmsg.Response, error) {
	return r.Body.ResponseKind(), nil
}

func (p passer) Produce(_ context.Context, r *Request) (*Flight, error) {
	req := r.Body.(*kmsg.ProduceRequest)
	return &Flight{
		Forward: req, Sent: func() {}, Undelivered: func() { p.fates <- "undelivered" },
		Land: func(resp *kmsg.ProduceResponse) (kmsg.Response, error) {
			if resp == nil {
				p.fates <- "lost"
				return nil, nil
			}
			return resp, nil
		},
	}, nil
}

// relayed returns a client's connection to a broker that answers writes with answer.
func relayed(t *testing.T, abandon bool, answer func(kmsg.Request) (kmsg.Response, error)) (net.Conn, <-chan string) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	t.Cleanup(cluster.Close)
	cluster.ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		resp, err := answer(req)
		return resp, err, true
	})
	service := passer{abandon: abandon, fates: make(chan string, 2*maxInFlight)}
	server := New(Config{Service: service})
	t.Cleanup(server.Close)
	client, err := server.Dial(t.Context(), cluster.ListenAddrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client, service.fates
}

func write(t *testing.T, client net.Conn, frames ...[]byte) {
	t.Helper()
	for _, frame := range frames {
		if _, err := client.Write(frame); err != nil {
			t.Fatal(err)
		}
	}
}

var (
	produceFrame  = wire.AppendRequest(nil, 1, nil, &kmsg.ProduceRequest{Version: 7, Acks: 1})
	metadataFrame = wire.AppendRequest(nil, 2, nil, &kmsg.MetadataRequest{Version: 4})
)

func TestWritesAreAbandonedAsSoonAsTheirClientLeaves(t *testing.T) {
	flood := make([][]byte, maxInFlight+5)
	for i := range flood {
		flood[i] = produceFrame
	}
	for name, frames := range map[string][][]byte{
		"between requests":        {produceFrame},
		"inside a frame":          {produceFrame, metadataFrame[:7]},
		"behind another request":  {produceFrame, metadataFrame, metadataFrame},
		"behind too many flights": flood,
	} {
		t.Run(name, func(t *testing.T) {
			client, fates := relayed(t, true, func(kmsg.Request) (kmsg.Response, error) { return nil, nil })
			write(t, client, frames...)
			client.Close()
			if fate := <-fates; fate != "lost" {
				t.Errorf("the write was %s", fate)
			}
		})
	}
}

func TestHandlerLearnsOfAnAnswerThatItsClientDidNotGet(t *testing.T) {
	client, fates := relayed(t, true, func(req kmsg.Request) (kmsg.Response, error) { return req.ResponseKind(), nil })
	write(t, client, produceFrame)
	if _, err := client.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	client.Close()
	if fate := <-fates; fate != "undelivered" {
		t.Errorf("the write was %s", fate)
	}
}

func TestNoRequestIsAnsweredBehindAWriteThatWasNot(t *testing.T) {
	sent := make(chan struct{})
	client, _ := relayed(t, false, func(kmsg.Request) (kmsg.Response, error) {
		<-sent
		return nil, io.ErrUnexpectedEOF
	})
	write(t, client, produceFrame, metadataFrame)
	close(sent)
	if answers, _ := io.ReadAll(client); len(answers) > 0 {
		t.Errorf("the client got %v", answers)
	}
}
