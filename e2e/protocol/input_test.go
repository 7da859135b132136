package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

func framed(body ...byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// header is a request of any key and version, with a null client id.
func header(key kmsg.Key, version int16, rest ...byte) []byte {
	return framed(append([]byte{byte(key >> 8), byte(key), byte(version >> 8), byte(version), 0, 0, 0, 1, 0xff, 0xff}, rest...)...)
}

func encoded(req kmsg.Request) []byte { return wire.AppendRequest(nil, 1, nil, req) }

func TestBadInputCostsItsOwnConnectionAndOneLineOfTheLog(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, configured(func(c *node.Config) { c.Limits.Stall = time.Second }))
	e := r.Nobody("alice").Endpoint()
	bystander := connect(t, e)
	tcp := func(t testing.TB, e wire.Endpoint) *conn { return dial(t, e.Seeds[0]) }
	handshake := encoded(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	twice := produce("a", 1, "x")
	twice.Topics = append(twice.Topics, twice.Topics...)

	cases := []struct {
		name  string
		open  func(testing.TB, wire.Endpoint) *conn
		input []byte
		cause string
	}{
		{"plaintext", tcp, encoded(ping()), "speaks plaintext, and this port needs TLS"},
		{"HTTP", tcp, []byte("GET / HTTP/1.1\r\nHost: weir\r\n\r\n"), "speaks HTTP"},
		{"an unexpected PROXY header", tcp, []byte("PROXY UNKNOWN\r\n"), "gateway.proxy_protocol_from"},
		{"silence", tcp, nil, "TLS handshake failed"},
		{"half a TLS hello", tcp, []byte{0x16, 3, 1, 1, 0, 1}, "TLS handshake failed"},
		{"HTTPS", stranger, []byte("GET / HTTP/1.1\r\nHost: weir\r\n\r\n"), "speaks HTTP"},
		{"a request before login", stranger, encoded(ping()), "Metadata v7 before it had logged in"},
		{"a write before login", stranger, encoded(produce("a", 0, "x")), "Produce v9 before it had logged in"},
		{"a request during login", stranger, slices.Concat(handshake, encoded(ping())), "before it had logged in"},
		{"a large frame before login", stranger, []byte{0, 1, 0, 1}, "limit of 65536 before a login"},
		{"a token before the handshake", stranger, encoded(&kmsg.SASLAuthenticateRequest{}), "before SaslHandshake"},
		{"two handshakes", stranger, slices.Concat(handshake, handshake), "where none was expected"},
		{"an unknown mechanism", stranger, encoded(&kmsg.SASLHandshakeRequest{Mechanism: "GSSAPI"}), "is not enabled"},
		{"a wrong password", stranger, slices.Concat(handshake, encoded(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00no")})), "login failed"},
		{"endless tags", stranger, header(kmsg.ApiVersions, 3, 0xff, 0xff, 0xff, 0xff, 0x0f), "is malformed"},
		{"an empty frame", connect, framed(), "ends inside its header"},
		{"an unknown API", connect, header(999, 0), "API 999 v0 is not an API that Weir serves"},
		{"a negative API", connect, header(-1, 0), "is not an API that Weir serves"},
		{"a version too new", connect, header(kmsg.Metadata, 99), "Metadata v99 is not supported"},
		{"a version too old", connect, header(kmsg.Produce, 2), "Produce v2 is not supported"},
		{"a negative version", connect, header(kmsg.ApiVersions, -1), "is not supported"},
		{"a false count", connect, header(kmsg.Metadata, 4, 0x7f, 0xff, 0xff, 0xff), "Metadata v4 is malformed"},
		{"a partition named twice", connect, encoded(twice), "twice"},
		{"an oversized write", connect, []byte{0x7f, 0, 0, 0}, "limits.request"},
		{"a negative length", connect, []byte{0xff, 0xff, 0xff, 0xff}, "past the limit"},
		{"another oversized request", connect, header(kmsg.Metadata, 4, make([]byte, 5<<20)...), "the limit is 4194304"},
		{"too many entries", connect, encoded(&kmsg.DescribeGroupsRequest{Version: 5, Groups: make([]string, wire.MaxItems+1)}), "items, and the limit is"},
		{"half a frame", connect, encoded(ping())[:9], "only part of a request"},
		{"half a length", connect, []byte{0, 0}, "only part of a request's length"},
	}
	conns := make([]*conn, len(cases))
	for i, c := range cases { // all at once, since some wait for the stall limit
		conns[i] = c.open(t, e)
		_ = conns[i].write(c.input) // the gateway may close before it has all
	}
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			conns[i].t = t
			conns[i].awaitClose()
			conns[i].wantCause(r.Replica, c.cause)
		})
	}
	bystander.ask(ping())
}

func TestClientThatNeverReadsIsClosed(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, configured(func(c *node.Config) { c.Limits.Stall = time.Second }))
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	r.Produce(alice.Client(), notes, strings.Repeat("x", 900<<10))
	e := atLeader(t, r, alice, notes)
	deaf, bystander := connect(t, e), connect(t, e)
	for range 100 {
		deaf.send(fetch(notes, 0))
	}
	deaf.wantCause(r.Replica, "has not read its answer for 1s")
	deaf.awaitClose()
	if got := len(fetched(bystander.ask(fetch(notes, 0))).RecordBatches); got < 900<<10 {
		t.Errorf("another connection got %d bytes", got)
	}
}

func offered(c *conn) []kmsg.ApiVersionsResponseApiKey {
	c.t.Helper()
	return c.ask(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys
}

func TestRefusedAPIsAreNotOfferedAndCloseTheConnection(t *testing.T) {
	t.Parallel()
	cluster := fake(t, kfake.NumBrokers(1))
	offerEverything(t, cluster, 0)
	r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs()})
	e := r.Admin.Endpoint()
	e.SASL = plain.Auth{User: "admin", Pass: r.Admin.Profile.Password.Reveal()}.AsMechanism()

	var refused []int16
	keys := offered(stranger(t, e))
	for key := range int16(kmsg.MaxKey + 1) {
		req := kmsg.RequestForKey(key)
		if req == nil || slices.ContainsFunc(keys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key }) {
			continue
		}
		refused = append(refused, key)
		c := connect(t, e)
		c.send(req)
		if answer := c.awaitClose(); len(answer) > 0 {
			t.Errorf("%s was answered", describe(req))
		}
		c.wantCause(r.Replica, "is not an API that Weir serves")
	}
	for _, key := range []kmsg.Key{kmsg.LeaderAndISR, kmsg.WriteTxnMarkers, kmsg.Envelope, kmsg.Vote, kmsg.CreateDelegationToken, kmsg.WriteShareGroupState} {
		if !slices.Contains(refused, int16(key)) {
			t.Errorf("%s is offered", key.Name())
		}
	}
}

// offerEverything makes a cluster claim every API that kmsg knows, and so many APIs and versions more.
func offerEverything(t testing.TB, cluster *kfake.Cluster, more int16) {
	var keys []kmsg.ApiVersionsResponseApiKey
	for key := range kmsg.MaxKey + 1 + more {
		keys = append(keys, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MaxVersion: more})
		if known := kmsg.RequestForKey(key); known != nil {
			keys[key].MaxVersion += known.MaxVersion()
		}
	}
	for _, k := range offered(dial(t, cluster.ListenAddrs()[0])) {
		if k.MaxVersion < kmsg.RequestForKey(k.ApiKey).MaxVersion() { // a client would take it at its word
			keys[k.ApiKey] = k
		}
	}
	cluster.ControlKey(int16(kmsg.ApiVersions), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return &kmsg.ApiVersionsResponse{Version: req.GetVersion(), ApiKeys: keys}, nil, true
	})
}

func TestNewerClientAndBrokerNegotiateDownToWhatWeirKnows(t *testing.T) {
	t.Parallel()
	cluster := fake(t, kfake.NumBrokers(1))
	offerEverything(t, cluster, 5)
	r := rig.Start(t, rig.Options{Brokers: cluster.ListenAddrs()})
	notes := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	for _, k := range offered(stranger(t, alice.Endpoint())) {
		if known := kmsg.RequestForKey(k.ApiKey); known == nil || k.MaxVersion > known.MaxVersion() {
			t.Errorf("API %d is offered up to version %d", k.ApiKey, k.MaxVersion)
		}
	}
	r.Produce(alice.Client(), notes, "one")
	if got := rig.Values(alice.Read(notes, 1)); got[0] != "one" {
		t.Errorf("read %q", got)
	}
}

func TestUnknownApiVersionsVersionIsAnsweredInVersion0(t *testing.T) {
	t.Parallel()
	c := stranger(t, rig.Start(t).Admin.Endpoint())
	check(t, c.write(header(kmsg.ApiVersions, 99, []byte("a body of the future")...)))
	want := []byte{0, 0, 0, 1, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 4} // UNSUPPORTED_VERSION; ApiVersions 0 to 4
	if got := must(t, c.read); !bytes.Equal(got, want) {
		t.Fatalf("answered %v, want %v", got, want)
	}
	retry := c.ask(&kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}).(*kmsg.ApiVersionsResponse)
	if first := retry.ApiKeys[0]; retry.ErrorCode != 0 || first.ApiKey != int16(kmsg.Produce) || first.MinVersion != 0 {
		t.Errorf("the retry got %+v", retry)
	}
}

func TestPipelinedRequestsAndDenialsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	notes, other := r.Stream("notes", api.Settings{}), r.Stream("other", api.Settings{})
	alice := r.User("alice", "read,write stream:"+notes)
	r.Produce(alice.Client(), notes, "first")
	c := connect(t, atLeader(t, r, alice, notes))

	var (
		requests []kmsg.Request
		frames   []byte
	)
	for i := range 20 {
		requests = append(requests, produce(notes, -1, strconv.Itoa(i)), produce(other, -1, "no"), produce(notes, -1, "again"),
			&kmsg.HeartbeatRequest{Group: "theirs"}, &kmsg.ApiVersionsRequest{}, produce(other, 1, "no"), ping())
	}
	for _, req := range requests {
		frames = append(frames, c.frame(req)...)
	}
	check(t, c.write(frames))
	next := int64(1)
	for i, req := range requests {
		resp, _, err := c.receive(req)
		check(t, err)
		got, want := "", ""
		switch resp := resp.(type) {
		case *kmsg.HeartbeatResponse:
			got, want = fmt.Sprint(resp.ErrorCode), fmt.Sprint(kerr.GroupAuthorizationFailed.Code)
		case *kmsg.ProduceResponse:
			got, want = fmt.Sprint(stored(resp).ErrorCode, stored(resp).BaseOffset), fmt.Sprint(kerr.TopicAuthorizationFailed.Code, -1)
			if resp.Topics[0].Topic == notes {
				want = fmt.Sprint(0, next)
				next++
			}
		}
		if got != want {
			t.Errorf("request %d, %s: got %s, want %s", i, describe(req), got, want)
		}
	}
}

func FuzzLoggedInRequest(f *testing.F) {
	cluster := fake(f, kfake.NumBrokers(1))
	offerEverything(f, cluster, 0)
	r := rig.Start(f, rig.Options{Brokers: cluster.ListenAddrs()})
	s := subject{topic: r.Stream("notes", api.Settings{}), group: r.Name("group"), transaction: r.Name("transaction")}
	_, s.id = r.Leader(s.topic, 0)
	users := map[bool]wire.Endpoint{
		false: r.Nobody("outsider").Endpoint(),
		true:  r.User("alice", "read,write,purge,alter stream:"+s.topic, "alter,drop group:*", "discover,adjust cluster").Endpoint(),
	}
	// The gateway is what is tested, so the broker only sees requests for records and metadata.
	for key := range int16(kmsg.MaxKey + 1) {
		if !slices.Contains([]kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.Metadata, kmsg.ApiVersions}, kmsg.Key(key)) {
			cluster.ControlKey(key, func(req kmsg.Request) (kmsg.Response, error, bool) {
				cluster.KeepControl()
				resp := req.ResponseKind()
				s.fill(resp, false)
				return resp, nil, true
			})
		}
	}
	for _, req := range s.probes(offered(stranger(f, users[true]))) {
		f.Add(true, encoded(req)[4:])
		f.Add(false, encoded(req)[4:])
	}
	open := map[bool]*conn{}
	f.Fuzz(func(t *testing.T, entitled bool, frame []byte) {
		if open[entitled] == nil {
			open[entitled] = connect(outlasting{t}, users[entitled])
		}
		c := open[entitled]
		err := c.write(framed(frame...))
		if c.SetReadDeadline(time.Now().Add(time.Second)); err == nil { // it may ask for a long wait, or for no answer
			_, err = readFrame(c)
		}
		if err != nil {
			c.Close()
			delete(open, entitled)
			if _, stack, found := strings.Cut(r.Log(), "a bug in Weir"); found {
				t.Fatal("the gateway panicked", stack)
			}
		}
	})
}

// outlasting lets a connection serve more than one fuzzed input. The gateway closes it in the end.
type outlasting struct{ testing.TB }

func (outlasting) Cleanup(func()) {}
