package protocol

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"maps"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A world is a cluster with one of everything that has a name.
type world struct {
	*rig.Rig
	t        *testing.T
	direct   *kgo.Client
	apis     []kmsg.ApiVersionsResponseApiKey
	subjects []subject               // the same topic and transaction, with a group of each protocol
	joins    map[string]kmsg.Request // for the groups whose members send no heartbeats
	hasACLs  bool
}

func newWorld(t *testing.T, options rig.Options) *world {
	options.Configure = func(c *node.Config) { c.Gateway.Advertise = "localhost" } // the brokers' host is 127.0.0.1
	r := rig.Start(t, options)
	w := &world{Rig: r, t: t, direct: r.Direct(), joins: map[string]kmsg.Request{}, apis: offered(stranger(t, r.Admin.Endpoint()))}
	s := subject{topic: r.Stream("secret-topic", api.Settings{}), transaction: r.Name("secret-transaction")}
	_, s.id = r.Leader(s.topic, 0)
	owner := r.User("owner", "read,write stream:"+s.topic)
	r.Produce(owner.Client(), s.topic, "one", "two", "three")

	s.group = r.Name("secret-classic")
	classic := owner.Client(kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.DisableAutoCommit())
	_, err := r.Poll(classic, 3)
	r.Must(err)
	r.Must(classic.CommitUncommittedOffsets(r.Context()))
	w.subjects = append(w.subjects, s)

	const member, timeout = "AAAAAAAAAAAAAAAAAAAAAQ", 60_000
	for protocol, join := range map[string]func(group string) kmsg.Request{
		"consumer": func(group string) kmsg.Request {
			return &kmsg.ConsumerGroupHeartbeatRequest{
				Group: group, MemberID: member, RebalanceTimeoutMillis: timeout,
				SubscribedTopicNames: []string{s.topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			}
		},
		"share": func(group string) kmsg.Request {
			return &kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: member, SubscribedTopicNames: []string{s.topic}}
		},
		"streams": func(group string) kmsg.Request {
			return &kmsg.StreamsGroupHeartbeatRequest{
				Group: group, MemberID: member, RebalanceTimeoutMillis: timeout, ProcessID: kmsg.StringPtr("process"),
				ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
				Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
					Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{s.topic}}},
				},
			}
		},
	} {
		if s.group = r.Name("secret-" + protocol); w.offers(kmsg.Key(join("").Key())) {
			w.joins[s.group] = join(s.group)
			w.subjects = append(w.subjects, s)
		}
	}

	open := owner.Client(kgo.TransactionalID(s.transaction), kgo.TransactionTimeout(2*time.Minute))
	r.Must(open.BeginTransaction())
	r.Produce(open, s.topic, "uncommitted")

	acl, err := (&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: s.topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:secret-user", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}}}).RequestWith(r.Context(), w.direct)
	r.Must(err)
	w.hasACLs = acl.Results[0].ErrorCode == 0 // a cluster without an authorizer has none
	return w
}

func (w *world) offers(key kmsg.Key) bool {
	return slices.ContainsFunc(w.apis, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(key) })
}

// do sends a request to each broker, until the group's coordinator takes it.
func (w *world) do(req kmsg.Request) {
	w.t.Helper()
	req.SetVersion(w.apis[slices.IndexFunc(w.apis, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == req.Key() })].MaxVersion)
	conns := toEachBroker(w.t, w.Brokers)
	weirtest.Eventually(w.t, "a coordinator to take "+describe(req), func() bool {
		for _, c := range conns {
			resp := c.ask(req)
			codes := errorCodes(reflect.ValueOf(resp))
			if len(codes) == 0 {
				return true
			}
			if !kerr.IsRetriable(kerr.ErrorForCode(codes[0])) {
				w.t.Fatalf("%s: %+v", describe(req), resp)
			}
		}
		return false
	})
}

// state is what the brokers hold of the world.
func (w *world) state() string {
	w.t.Helper()
	admin, ctx, s := kadm.NewClient(w.direct), w.Context(), w.subjects[0]
	var facts []string
	note := func(values ...any) { facts = append(facts, fmt.Sprintln(values...)) }
	for name, topic := range must(w.t, func() (kadm.TopicDetails, error) { return admin.ListTopics(ctx) }) {
		if strings.HasPrefix(name, w.Name("")) {
			note(name, topic.ID, len(topic.Partitions))
		}
	}
	for name, group := range must(w.t, func() (kadm.ListedGroups, error) { return admin.ListGroups(ctx) }) {
		if strings.HasPrefix(name, w.Name("")) {
			note(name, group.ProtocolType, name == s.group && group.State == "Stable")
		}
	}
	for name, txn := range must(w.t, func() (kadm.ListedTransactions, error) { return admin.ListTransactions(ctx, nil, nil) }) {
		if strings.HasPrefix(name, w.Name("")) {
			note(name, txn.ProducerID, txn.State)
		}
	}
	for _, c := range must(w.t, func() (kadm.ResourceConfigs, error) { return admin.DescribeTopicConfigs(ctx, s.topic) })[0].Configs {
		note(c.Key, c.MaybeValue())
	}
	note(admin.ListStartOffsets(ctx, s.topic))
	note(admin.ListEndOffsets(ctx, s.topic))
	note(admin.FetchOffsets(ctx, s.group))
	note(len(must(w.t, func() (*kmsg.DescribeACLsResponse, error) { return everyACL(0).RequestWith(ctx, w.direct) }).Resources))
	slices.Sort(facts)
	return strings.Join(facts, "")
}

// hear sends the probes that only read to every broker, and returns all that each API answered.
func (w *world) hear(conns map[int32]*conn) map[kmsg.Key][]byte {
	heard := map[kmsg.Key][]byte{}
	for _, s := range w.subjects {
		if join := w.joins[s.group]; join != nil {
			w.do(join) // its member may have timed out by now
		}
		for _, req := range s.probes(w.apis) {
			if !onlyReads(req) || w.repeats(s, req) {
				continue
			}
			for _, c := range conns {
				_, raw, err := c.try(req)
				if err != nil {
					w.t.Fatalf("%s: %v", describe(req), err)
				}
				heard[kmsg.Key(req.Key())] = append(heard[kmsg.Key(req.Key())], withoutEchoes(raw, req, s)...)
			}
		}
	}
	return heard
}

// repeats reports whether the first subject has the same probe.
func (w *world) repeats(s subject, req kmsg.Request) bool {
	return s != w.subjects[0] && !bytes.Contains(req.AppendTo(nil), []byte(s.group))
}

// withoutEchoes blanks out the names that the request itself held.
func withoutEchoes(raw []byte, req kmsg.Request, s subject) []byte {
	asked := req.AppendTo(nil)
	for i, name := range []string{s.topic, s.group, s.transaction, string(s.id[:])} {
		if bytes.Contains(asked, []byte(name)) {
			raw = bytes.ReplaceAll(raw, []byte(name), []byte{'<', byte('0' + i), '>'})
		}
	}
	return raw
}

func TestEachUserLearnsOnlyItsOwnViewFromAnyAPI(t *testing.T) {
	t.Parallel()
	testViews(t, newWorld(t, rig.Options{}))
}

func TestEachUserLearnsOnlyItsOwnViewOfAKafkaWithSASLAndACLs(t *testing.T) {
	weirtest.Slow(t)
	w := newWorld(t, rig.Options{Kafka: weirtest.StartKafka(t, weirtest.KafkaOptions{SASL: true})})
	if !w.hasACLs {
		t.Fatal("the cluster took no ACL")
	}
	testViews(t, w)
}

func testViews(t *testing.T, w *world) {
	outsider := toEachBroker(t, w.Nobody("outsider").Endpoint())
	auditor := toEachBroker(t, w.Nobody("auditor").Granted("discover group:*", "discover transaction:*", "discover cluster").Endpoint())
	entitled := toEachBroker(t, w.User("entitled", "read stream:*", "discover,adjust cluster").Endpoint())
	topic := w.subjects[0].topic

	for key, heard := range w.hear(auditor) {
		if bytes.Contains(heard, []byte(topic)) || bytes.Contains(heard, w.subjects[0].id[:]) {
			t.Errorf("%s names a topic to a user who may discover only its groups and transactions", key.Name())
		}
	}

	heard := w.hear(entitled)
	for key, name := range map[kmsg.Key]string{
		kmsg.Metadata: topic, kmsg.DescribeTopicPartitions: topic, kmsg.DescribeLogDirs: topic, kmsg.OffsetFetch: topic,
		kmsg.DescribeGroups: topic, kmsg.ConsumerGroupDescribe: topic, kmsg.ShareGroupDescribe: topic, kmsg.StreamsGroupDescribe: topic,
		kmsg.DescribeTransactions: topic, kmsg.ListConfigResources: topic, kmsg.DescribeACLs: topic, kmsg.Fetch: "three",
		kmsg.ListGroups: w.subjects[0].group, kmsg.ListTransactions: w.subjects[0].transaction,
	} {
		if w.offers(key) && (key != kmsg.DescribeACLs || w.hasACLs) && !bytes.Contains(heard[key], []byte(name)) {
			t.Errorf("%s does not show %s even to an entitled user, so its probes prove nothing", key.Name(), name)
		}
	}
	for key, heard := range heard {
		if w.holdsAddress(key, heard) {
			t.Errorf("%s holds the address of a broker or controller", key.Name())
		}
		if key != kmsg.DescribeACLs && bytes.Contains(heard, []byte(w.InternalTopic(""))) {
			t.Errorf("%s names one of Weir's own topics", key.Name())
		}
	}
	if _, raw, _ := connect(t, w.Brokers).try(ping()); !w.holdsAddress(kmsg.Metadata, raw) {
		t.Error("the search finds no address even in a broker's own metadata")
	}

	before := w.state()
	for _, s := range w.subjects {
		w.probeAsOutsider(s, outsider)
	}
	if after := w.state(); after != before {
		t.Errorf("a user with no grant changed the cluster from\n%s\nto\n%s", before, after)
	}
}

var denials = []int16{
	kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code,
	kerr.TransactionalIDAuthorizationFailed.Code, kerr.ClusterAuthorizationFailed.Code,
}

// openToAll are the APIs that need no right. Those that list show an empty view.
var openToAll = []kmsg.Key{
	kmsg.ListGroups, kmsg.ListTransactions, kmsg.ListConfigResources, kmsg.DescribeCluster, kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry,
}

func (w *world) probeAsOutsider(s subject, conns map[int32]*conn) {
	absent := func(name string) string { return strings.Replace(name, "secret", "absent", 1) }
	twin := subject{topic: absent(s.topic), group: absent(s.group), transaction: absent(s.transaction)}
	rand.Read(twin.id[:])
	twins, denied := twin.probes(w.apis), map[string]bool{}
	for i, req := range s.probes(w.apis) {
		if w.repeats(s, req) {
			continue
		}
		key := kmsg.Key(req.Key())
		for _, c := range conns {
			resp, raw, err := c.try(req)
			_, twinRaw, twinErr := c.try(twins[i])
			if err != nil || twinErr != nil {
				w.t.Fatalf("%s: %v, %v", describe(req), err, twinErr)
			}
			raw, twinRaw = withoutEchoes(raw, req, s), withoutEchoes(twinRaw, twins[i], twin)
			for _, name := range []string{"secret", w.Name(""), "__", string(s.id[:])} {
				if key != kmsg.GetTelemetrySubscriptions && bytes.Contains(raw, []byte(name)) { // that one holds random bytes
					w.t.Errorf("%s reveals %q: %q", describe(req), name, raw)
				}
			}
			if w.holdsAddress(key, raw) {
				w.t.Errorf("%s holds the address of a broker: %q", describe(req), raw)
			}
			// An id cannot be guessed, and as on Kafka an unknown one has an error of its own.
			byID := bytes.Contains(req.AppendTo(nil), s.id[:]) && !bytes.Contains(req.AppendTo(nil), []byte(s.topic))
			if !byID && !slices.Contains(openToAll, key) && !bytes.Equal(sorted(raw), sorted(twinRaw)) {
				w.t.Errorf("%s tells a name that exists from one that does not:\n%q\n%q", describe(req), raw, twinRaw)
			}
			denied[describe(req)] = denied[describe(req)] || slices.Contains(openToAll, key) ||
				key == kmsg.DescribeLogDirs && req.GetVersion() < 3 || // it has no error code, and Kafka too answers with an empty list
				slices.ContainsFunc(errorCodes(reflect.ValueOf(resp)), func(code int16) bool { return slices.Contains(denials, code) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(denied)) {
		if !denied[name] {
			w.t.Errorf("%s never gave one of Kafka's authorization errors", name)
		}
	}
}

// sorted makes answers comparable in which Kafka has shuffled the brokers, and picked one as the controller.
func sorted(raw []byte) []byte {
	if !bytes.Contains(raw, []byte("localhost")) {
		return raw
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(raw)), func(b byte) bool { return b <= 3 })
}

func (w *world) holdsAddress(key kmsg.Key, raw []byte) bool {
	if !strings.Contains(key.Name(), "Group") { // members' hosts are on loopback too
		return bytes.Contains(raw, []byte("127.0.0.1"))
	}
	return slices.ContainsFunc(w.Brokers.Seeds, func(address string) bool {
		host, digits, _ := net.SplitHostPort(address)
		port, _ := strconv.Atoi(digits)
		return bytes.Contains(raw, []byte(address)) || bytes.Contains(raw, binary.BigEndian.AppendUint32([]byte(host), uint32(port)))
	})
}

func TestOneWriteRightAllowsAnIdempotentProducer(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	writer, reader := r.Nobody("writer").Granted("insert stream:"+notes), r.Nobody("reader").Granted("read stream:"+notes)
	r.Produce(writer.Client(), notes, "one")
	if id := reader.Read(notes, 1)[0].ProducerID; id < 0 {
		t.Errorf("the record has the producer id %d", id)
	}
	resp := connect(t, reader.Endpoint()).ask(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse)
	if resp.ErrorCode != kerr.ClusterAuthorizationFailed.Code {
		t.Errorf("a user who may write nowhere got %+v", resp)
	}
}
