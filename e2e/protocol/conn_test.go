package protocol

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// patience bounds each read and write. Only a failing test uses it up.
const patience = 30 * time.Second

// A conn is one connection, spoken to frame by frame. Unlike a client library it
// retries nothing, heeds no throttle, and sends whatever it is told to.
type conn struct {
	net.Conn
	t           testing.TB
	clientID    string
	sent, heard int32
}

func must[T any](t testing.TB, get func() (T, error)) T {
	t.Helper()
	value, err := get()
	check(t, err)
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t testing.TB, address string) *conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	return &conn{Conn: socket, t: t, clientID: "test"}
}

// secure starts TLS, unless config is nil.
func (c *conn) secure(config *tls.Config) *conn {
	c.t.Helper()
	if config == nil {
		return c
	}
	config = config.Clone()
	config.ServerName = "localhost"
	secured := tls.Client(c.Conn, config)
	secured.SetDeadline(time.Now().Add(patience))
	check(c.t, secured.Handshake())
	c.Conn = secured
	return c
}

// stranger connects to an endpoint's first address, and does not log in.
func stranger(t testing.TB, e wire.Endpoint) *conn {
	t.Helper()
	return dial(t, e.Seeds[0]).secure(e.TLS)
}

func connect(t testing.TB, e wire.Endpoint) *conn {
	t.Helper()
	c := stranger(t, e)
	if e.SASL != nil {
		_, err := c.logIn(e.SASL)
		check(t, err)
	}
	return c
}

// toEachBroker connects to every address that the endpoint's metadata gives.
func toEachBroker(t testing.TB, e wire.Endpoint) map[int32]*conn {
	t.Helper()
	conns := map[int32]*conn{}
	for id, address := range advertised(t, e) {
		e.Seeds = []string{address}
		conns[id] = connect(t, e)
	}
	return conns
}

func advertised(t testing.TB, e wire.Endpoint) map[int32]string {
	t.Helper()
	c := connect(t, e)
	defer c.Close()
	addresses := map[int32]string{}
	for _, b := range c.ask(ping()).(*kmsg.MetadataResponse).Brokers {
		addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	return addresses
}

// atLeader is the user's endpoint, at the leader of a topic's first partition.
func atLeader(t testing.TB, r *rig.Rig, u *rig.User, topic string) wire.Endpoint {
	t.Helper()
	leader, _ := r.Leader(topic, 0)
	e := u.Endpoint()
	e.Seeds = []string{advertised(t, r.Admin.Endpoint())[int32(leader)]}
	return e
}

// logIn returns how long the login lasts, or 0 for ever.
func (c *conn) logIn(mechanism sasl.Mechanism) (lifetime time.Duration, err error) {
	c.t.Helper()
	if err := kerr.ErrorForCode(c.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}).(*kmsg.SASLHandshakeResponse).ErrorCode); err != nil {
		return 0, err
	}
	err = c.converse(mechanism, func(token []byte) ([]byte, error) {
		resp := c.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}).(*kmsg.SASLAuthenticateResponse)
		lifetime = time.Duration(resp.SessionLifetimeMillis) * time.Millisecond
		return resp.SASLAuthBytes, kerr.ErrorForCode(resp.ErrorCode)
	})
	return lifetime, err
}

func (c *conn) converse(mechanism sasl.Mechanism, exchange func([]byte) ([]byte, error)) error {
	session, token, err := mechanism.Authenticate(c.t.Context(), "localhost")
	for done := false; err == nil && !done; {
		if token, err = exchange(token); err == nil {
			done, token, err = session.Challenge(token)
		}
	}
	return err
}

func (c *conn) frame(req kmsg.Request) []byte {
	c.sent++
	return wire.AppendRequest(nil, c.sent, &c.clientID, req)
}

func (c *conn) write(b []byte) error {
	c.SetWriteDeadline(time.Now().Add(patience))
	_, err := c.Write(b)
	return err
}

func (c *conn) send(req kmsg.Request) {
	c.t.Helper()
	check(c.t, c.write(c.frame(req)))
}

func (c *conn) read() ([]byte, error) {
	c.SetReadDeadline(time.Now().Add(patience))
	return readFrame(c)
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// receive fails unless the next answer is that to the next request.
func (c *conn) receive(req kmsg.Request) (resp kmsg.Response, raw []byte, err error) {
	if raw, err = c.read(); err != nil {
		return nil, nil, err
	}
	c.heard++
	resp, err = wire.ParseResponse(raw, c.heard, req)
	return resp, raw[4:], err
}

func (c *conn) try(req kmsg.Request) (kmsg.Response, []byte, error) {
	if err := c.write(c.frame(req)); err != nil {
		return nil, nil, err
	}
	return c.receive(req)
}

func (c *conn) ask(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	resp, _, err := c.try(req)
	if err != nil {
		c.t.Fatalf("%s: %v", describe(req), err)
	}
	return resp
}

func describe(req kmsg.Request) string {
	return wire.RequestHeader{Key: kmsg.Key(req.Key()), Version: req.GetVersion()}.String()
}

// awaitClose returns what arrived before the other end closed.
func (c *conn) awaitClose() []byte {
	c.t.Helper()
	c.SetReadDeadline(time.Now().Add(patience))
	rest, err := io.ReadAll(c)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection is still open")
	}
	return rest
}

// wantCause checks that the log has one warning about a closed connection, and what it says.
func (c *conn) wantCause(p *rig.Replica, cause string) {
	c.t.Helper()
	peer := strconv.Quote(c.LocalAddr().String())
	p.AwaitLog("warn", peer)
	var lines []string
	for line := range strings.Lines(p.Log()) {
		if strings.Contains(line, peer) && strings.Contains(line, "warn") {
			lines = append(lines, line)
		}
	}
	if len(lines) != 1 || !strings.Contains(lines[0], cause) {
		c.t.Errorf("want one line with %q, got %q", cause, lines)
	}
}

func ping() *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 7, Topics: []kmsg.MetadataRequestTopic{}}
}

func produce(topic string, acks int16, values ...string) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: acks, TimeoutMillis: 20_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: rig.Batch(rig.Records(values...))}},
	}}}
}

func stored(resp kmsg.Response) kmsg.ProduceResponseTopicPartition {
	return resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}

func fetch(topic string, offset int64) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 50<<20
	req.Version, req.MaxBytes, req.Topics = 12, 50<<20, []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

func fetched(resp kmsg.Response) kmsg.FetchResponseTopicPartition {
	return resp.(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

// fake starts brokers of the test's own, for what a shared cluster must not be put through.
func fake(t testing.TB, options ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(options...)
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func configured(edit func(*node.Config)) rig.Options { return rig.Options{Configure: edit} }
