package differential

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A side is one client of a one-broker cluster, with names of its own. Two sides with
// the same seed make the same choices for as long as they get the same answers.
type side struct {
	*mathrand.Rand
	t        *testing.T
	ctx      context.Context
	broker   *kgo.Broker
	versions *kversion.Versions
	prefix   string
	sealed   bool
	onKafka  bool
	plant    func(any) // edits each response and record
	referee  *referee

	adopt         func(topic string) // is told of each new topic
	neverCompacts bool               // a topic that was not created compacted stays so

	topics    map[string]*topic
	producers [3]producer // the first is idempotent, the others transactional
	members   map[string]member

	exchanges   []exchange // of this step
	recordsRead int
	codes       map[int16]int
}

type exchange struct{ request, answer string }

func newSides(t *testing.T, r *rig.Rig, era *kversion.Versions, seed uint64) (direct, weir *side) {
	ctx := r.Context()
	offered, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, r.Admin.Client())
	r.Must(err)
	versions := new(kversion.Versions)
	for _, key := range offered.ApiKeys {
		if newest, known := era.LookupMaxKeyVersion(key.ApiKey); known {
			versions.SetMaxKeyVersion(key.ApiKey, min(newest, key.MaxVersion))
		}
	}
	referee := &referee{t: t, ctx: ctx, admin: kadm.NewClient(r.Direct()), topic: "referee-" + rand.Text()}
	_, err = referee.admin.CreateTopic(ctx, 1, 1, nil, referee.topic)
	r.Must(err)
	newSide := func(c *kgo.Client) *side {
		s := &side{
			Rand: mathrand.New(mathrand.NewPCG(seed, 0)), t: t, ctx: ctx, broker: c.SeedBrokers()[0], versions: versions,
			prefix: rand.Text()[:10], plant: func(any) {}, adopt: func(string) {}, referee: referee, onKafka: r.OnKafka(),
			topics: map[string]*topic{}, members: map[string]member{}, codes: map[int16]int{},
		}
		s.findCoordinators()
		return s
	}
	direct, weir = newSide(r.Direct(kgo.MaxVersions(versions))), newSide(r.Admin.Client(kgo.MaxVersions(versions)))
	weir.sealed = r.Config.Streams.DefaultSeal != "none"
	return direct, weir
}

func (s *side) version(key kmsg.Key) int16 {
	version, _ := s.versions.LookupMaxKeyVersion(key.Int16())
	return version
}

// passing are the errors that say only that the broker has not caught up yet.
var passing = []int16{
	kerr.CoordinatorLoadInProgress.Code, kerr.CoordinatorNotAvailable.Code, kerr.NotCoordinator.Code, kerr.ConcurrentTransactions.Code,
}

// send returns the first answer that does not depend on timing.
func (s *side) send(req kmsg.Request) (resp kmsg.Response) {
	weirtest.Eventually(s.t, "a settled answer to "+kmsg.NameForKey(req.Key()), func() bool {
		var err error
		if resp, err = s.broker.Request(s.ctx, req); err != nil {
			s.t.Fatalf("%s: %v", describe(req), err)
		}
		return !slices.ContainsFunc(errorCodes(resp), func(code int16) bool { return slices.Contains(passing, code) })
	})
	return resp
}

// Request sends a request whose answer is compared.
func (s *side) Request(_ context.Context, req kmsg.Request) (kmsg.Response, error) {
	resp := s.send(req)
	s.plant(resp)
	for _, code := range errorCodes(resp) {
		s.codes[code]++
	}
	s.note(fmt.Sprintf("%s v%d %s", kmsg.NameForKey(req.Key()), resp.GetVersion(), describe(req)), describe(resp))
	return resp, nil
}

func ask[Resp any](s *side, req interface {
	RequestWith(context.Context, kmsg.Requestor) (Resp, error)
}) Resp {
	resp, _ := req.RequestWith(s.ctx, s) // a failure has ended the test
	return resp
}

func (s *side) note(request, answer string) {
	s.exchanges = append(s.exchanges, exchange{request, strings.ReplaceAll(answer, s.prefix, "")})
}

func pick[T any](s *side, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *side) rarely() bool { return s.IntN(12) == 0 }

// A referee watches the broker itself, for the work that it does after answering.
type referee struct {
	t       *testing.T
	ctx     context.Context
	admin   *kadm.Client
	topic   string
	changes int
}

// awaitMetadata makes a change of its own and waits to see it. A broker applies changes in order.
func (r *referee) awaitMetadata() {
	r.changes++
	mark := strconv.Itoa(1e9 + r.changes)
	if _, err := r.admin.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: &mark}}, r.topic); err != nil {
		r.t.Fatal(err)
	}
	weirtest.Eventually(r.t, "the broker to apply a change", func() bool {
		described, _ := r.admin.DescribeTopicConfigs(r.ctx, r.topic)
		return len(described) == 1 && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == mark })
	})
}

// pinCleanupPolicy does to a bare topic what sealing by batch does to a stream's.
func (r *referee) pinCleanupPolicy(topic string) {
	described, err := r.admin.DescribeTopicConfigs(r.ctx, topic)
	if err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "delete" }) {
		_, err = r.admin.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, topic)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *referee) awaitMarkers(transaction string) {
	weirtest.Eventually(r.t, "a transaction's markers", func() bool {
		described, err := r.admin.DescribeTransactions(r.ctx, transaction)
		return err == nil && !strings.HasPrefix(described[transaction].State, "Prepare")
	})
}
