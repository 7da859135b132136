package protocol

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// roundTrip writes to every partition of a stream, and reads it all back in a group.
func roundTrip(t *testing.T, r *rig.Rig, u *rig.User, opts ...kgo.Opt) {
	t.Helper()
	const partitions = 12
	topic := r.Stream("trip-"+strconv.Itoa(rand.Int()), api.Settings{Partitions: partitions})
	var records []*kgo.Record
	for p := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: []byte("sent")})
	}
	opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))
	r.Must(u.Client(opts...).ProduceSync(r.Context(), records...).FirstErr())
	if got := rig.Values(u.Read(topic, partitions, append(opts, kgo.ConsumerGroup(topic))...)); !slices.Equal(got, slices.Repeat([]string{"sent"}, partitions)) {
		t.Errorf("read %q", got)
	}
}

// through gives a client a network in which route says where each address leads.
func through(u *rig.User, route func(host string, port int) string) []kgo.Opt {
	return []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port := split(address)
		config := u.Endpoint().TLS
		config.ServerName = host
		return (&tls.Dialer{Config: config}).DialContext(ctx, network, route(host, port))
	})}
}

func split(address string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address)
	port, _ = strconv.Atoi(digits)
	return host, port
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// freePorts finds n in a row, below those that the system hands out by itself.
func freePorts(t *testing.T, n int) (first int) {
	t.Helper()
	weirtest.Eventually(t, "free ports", func() bool {
		first = 10_000 + rand.IntN(10_000)
		for port := first; port < first+n; port++ {
			l, err := net.Listen("tcp", loopback(port))
			if err != nil {
				return false
			}
			l.Close()
		}
		return true
	})
	return first
}

func wantAdvertised(t *testing.T, u *rig.User, want func(id int) string) {
	t.Helper()
	addresses := advertised(t, u.Endpoint())
	for id, got := range addresses {
		if got != want(int(id)) {
			t.Errorf("broker %d is at %s, want %s", id, got, want(int(id)))
		}
	}
	if len(addresses) == 0 {
		t.Error("no broker is advertised")
	}
}

func TestEachRoutingCarriesAClientToEveryBroker(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	alice := r.User("alice", "read,write stream:*")
	start := func(edit func(*node.Gateway)) *rig.User {
		return alice.At(r.AddReplica(func(c *node.Config) { edit(&c.Gateway) }))
	}

	t.Run("a port per broker from a base", func(t *testing.T) {
		base := freePorts(t, 4)
		u := start(func(g *node.Gateway) { g.BrokerPortBase = base })
		wantAdvertised(t, u, func(id int) string { return loopback(base + id) })
		roundTrip(t, r, u)
	})
	t.Run("other names and ports than are bound", func(t *testing.T) {
		const outside = 40_000
		port := freePorts(t, 5)
		u := start(func(g *node.Gateway) {
			g.Listen, g.BrokerPortBase, g.Advertise = loopback(port), port+1, fmt.Sprint("public.weir.localhost:", outside)
		})
		wantAdvertised(t, u, func(id int) string { return fmt.Sprint("public.weir.localhost:", outside+1+id) })
		roundTrip(t, r, u, through(u, func(_ string, p int) string { return loopback(port + max(p-outside, 0)) })...)
	})
	t.Run("SNI on one port", func(t *testing.T) {
		u := start(func(g *node.Gateway) { g.Routing, g.Advertise = node.RouteSNI, "broker-{id}.weir.localhost" })
		_, port := split(u.Profile.Bootstrap)
		wantAdvertised(t, u, func(id int) string { return fmt.Sprintf("broker-%d.weir.localhost:%d", id, port) })
		roundTrip(t, r, u, through(u, func(string, int) string { return loopback(port) })...)
	})
	t.Run("IPv6", func(t *testing.T) {
		l, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skip("this machine has no IPv6 loopback")
		}
		l.Close()
		u := start(func(g *node.Gateway) { g.Listen, g.Advertise = "[::1]:0", "::1" })
		for _, address := range advertised(t, u.Endpoint()) {
			if !strings.HasPrefix(address, "[::1]:") {
				t.Errorf("a broker is at %s", address)
			}
		}
		roundTrip(t, r, u)
	})
	t.Run("one Weir beside each broker", func(t *testing.T) {
		base, peers := freePorts(t, 4), map[int32]string{}
		for id := range advertised(t, r.Brokers) {
			peers[id] = loopback(base + int(id))
		}
		var u *rig.User
		for id, address := range peers {
			u = start(func(g *node.Gateway) {
				g.Routing, g.BrokerID, g.Listen, g.Peers = node.RouteBeside, &id, address, peers
			})
		}
		wantAdvertised(t, u, func(id int) string { return peers[int32(id)] })
		roundTrip(t, r, u)
	})
}

func TestBrokerWithoutAWeirBesideItLeavesTheOthersUsable(t *testing.T) {
	t.Parallel()
	cluster := fake(t, kfake.NumBrokers(1))
	r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs(), Configure: func(c *node.Config) {
		c.Gateway.Routing, c.Gateway.BrokerID = node.RouteBeside, new(int32)
	}})
	_, _, err := cluster.AddNode(7, 0)
	check(t, err)
	for range 3 {
		if got := advertised(t, r.Admin.Endpoint()); got[0] != r.Bootstrap || !strings.HasPrefix(got[7], "no-weir-for-broker-7.invalid:") {
			t.Fatalf("the brokers are at %v", got)
		}
	}
	if n := strings.Count(r.Log(), "gateway.peers"); n != 1 {
		t.Errorf("the log names the remedy %d times", n)
	}
}

func TestBrokersMayJoinMoveAndLeave(t *testing.T) {
	t.Parallel()
	cluster := fake(t, kfake.NumBrokers(2))
	r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs()})
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	client := alice.Client()
	var written []string
	pass := func(value string, leader int32, brokers ...int32) {
		t.Helper()
		check(t, cluster.MoveTopicPartition(notes, 0, leader))
		r.Produce(client, notes, value)
		written = append(written, value)
		// A new reader each time: kfake rewinds one that asks about a leader's epoch in which nothing was written.
		if got := rig.Values(alice.Read(notes, len(written))); !slices.Equal(got, written) {
			t.Fatalf("%s: read %q", value, got)
		}
		if got := slices.Sorted(maps.Keys(advertised(t, alice.Endpoint()))); !slices.Equal(got, brokers) {
			t.Errorf("%s: the brokers are %v", value, got)
		}
	}
	pass("before", 0, 0, 1)
	_, _, err := cluster.AddNode(7, 0)
	check(t, err)
	pass("joined", 7, 0, 1, 7)

	// The connections to its old address stay open, and the address that clients know stays the same.
	check(t, cluster.RemoveNode(7))
	_, _, err = cluster.AddNode(7, 0)
	check(t, err)
	pass("moved", 7, 0, 1, 7)

	check(t, cluster.RemoveNode(0))
	pass("left", 1, 1, 7)
}

func TestBrokerThatIsDownOnlyMakesAClientTryAgain(t *testing.T) {
	var listeners []net.Listener
	cluster := fake(t, kfake.NumBrokers(2), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		l, err := net.Listen(network, address)
		listeners = append(listeners, l)
		return l, err
	}))
	r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs()})
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "write stream:"+notes)
	for _, own := range r.Config.Topics() {
		r.Must(cluster.MoveTopicPartition(own, 0, 0))
	}
	r.Must(cluster.MoveTopicPartition(notes, 0, 1))
	listeners[1].Close()

	produced := make(chan error, 1)
	quickly := kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond })
	alice.Client(quickly).Produce(r.Context(), &kgo.Record{Topic: notes}, func(_ *kgo.Record, err error) { produced <- err })
	weirtest.Eventually(t, "the client to meet the broker that is down", func() bool {
		return len(produced) > 0 || strings.Count(r.Log(), "cannot reach") >= 10
	})
	r.Must(cluster.MoveTopicPartition(notes, 0, 0))
	r.Must(<-produced)
}

func TestGatewayReachesBrokersOverTLSAndSASL(t *testing.T) {
	t.Parallel()
	authority := rig.Start(t)
	config := authority.Admin.Endpoint().TLS
	dir := t.TempDir()
	pair := issue(t, authority, "weir", dir+"/cert.pem", dir+"/key.pem")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			cluster := fake(t, kfake.NumBrokers(2), kfake.EnableSASL(), kfake.Superuser(mechanism, "weir", "sesame"),
				kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: config.RootCAs}))
			r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs(), Configure: func(c *node.Config) {
				c.Upstream.TLS = node.UpstreamTLS{Enabled: true, CA: authority.CA, Cert: dir + "/cert.pem", Key: dir + "/key.pem"}
				c.Upstream.SASL = node.UpstreamSASL{Mechanism: mechanism, User: "weir", Password: "sesame"}
			}})
			roundTrip(t, r, r.User("alice", "read,write stream:*"))
		})
	}
}

// A prefixed connection sends a header with its first write, in pieces of a given size.
type prefixed struct {
	net.Conn
	header []byte
	piece  int
}

func (p *prefixed) Write(b []byte) (int, error) {
	for piece := range slices.Chunk(slices.Concat(p.header, b), p.piece) {
		if _, err := p.Conn.Write(piece); err != nil {
			return 0, err
		}
	}
	p.header = nil
	return len(b), nil
}

func TestProxyHeaderAndTLSHelloMayArriveInAnySegments(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, configured(func(c *node.Config) {
		check(t, yaml.Unmarshal([]byte("[127.0.0.0/8]"), &c.Gateway.ProxyProtocolFrom))
	}))
	e := r.Admin.Endpoint()
	for client, header := range map[string]string{
		"192.0.2.1:1001":     "PROXY TCP4 192.0.2.1 192.0.2.9 1001 9192\r\n",
		"[2001:db8::1]:1002": "PROXY TCP6 2001:db8::1 2001:db8::9 1002 9192\r\n",
		"192.0.2.3:1003":     "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x10\xc0\x00\x02\x03\xc0\x00\x02\x09\x03\xeb\x23\xe8\x04\x00\x01\x00",
	} {
		for _, piece := range []int{1 << 20, 1} {
			c := dial(t, r.Bootstrap)
			c.Conn = &prefixed{c.Conn, []byte(header), piece}
			_, err := c.secure(e.TLS).logIn(e.SASL)
			check(t, err)
			c.ask(ping())
			check(t, c.write(framed()))
		}
		r.AwaitLog("closed a connection", client)
	}
	bare := dial(t, r.Bootstrap)
	check(t, bare.write(encoded(ping())))
	bare.awaitClose()
	bare.wantCause(r.Replica, "must begin with a PROXY header")
}

func TestSIGTERMWithWritesInFlightStoresEachAcknowledgedRecordOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Process: true})
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	r.Produce(alice.Client(), notes, "first")
	e := atLeader(t, r, alice, notes)
	waiting, wait := connect(t, e), fetch(notes, 1)
	wait.MinBytes, wait.MaxWaitMillis = 1<<20, 60_000
	waiting.send(wait)

	var stopping sync.WaitGroup
	n := connect(t, e).writeUntilClosed(notes, 0, func(n int) {
		if n == 50 {
			stopping.Go(r.Stop)
		}
	})
	stopping.Wait()
	waiting.awaitClose()
	r.Must(r.Start())
	wantSequence(t, r, alice, notes, n)
}

func TestWritesWithoutAcksAreAllStoredAndNeverAnswered(t *testing.T) {
	t.Parallel()
	testWritesWithoutAcks(t, 2000)
}

func TestHundredThousandWritesWithoutAcks(t *testing.T) {
	weirtest.Slow(t)
	testWritesWithoutAcks(t, 100_000)
}

func testWritesWithoutAcks(t *testing.T, n int) {
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	r.Produce(alice.Client(), notes, "first")
	c := connect(t, atLeader(t, r, alice, notes))
	for i := range n {
		c.send(produce(notes, 0, strconv.Itoa(i)))
	}
	last := produce(notes, -1, strconv.Itoa(n))
	c.send(last)
	c.SetReadDeadline(time.Now().Add(2 * time.Minute)) // the socket's buffers may hold most of them
	resp, err := wire.ParseResponse(must(t, func() ([]byte, error) { return readFrame(c) }), c.sent, last)
	if err != nil || stored(resp).BaseOffset != int64(n+1) {
		t.Fatalf("the first answer is %+v, %v", resp, err)
	}
	wantSequence(t, r, alice, notes, n+1)

	c.send(produce(r.Name("denied"), 0, "x"))
	if answer := c.awaitClose(); len(answer) > 0 {
		t.Error("a refused write without acks was answered")
	}
	r.AwaitLog("closed a connection", "acks=0")
}
