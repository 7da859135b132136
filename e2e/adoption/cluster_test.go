package adoption

import (
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/node/doctor"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

const orders = "orders"

// A site is a cluster with users, ACLs and a topic of its own, and a Weir that none of them uses yet.
type site struct {
	*rig.Rig
	t         *testing.T
	broker    *kadm.Client
	passwords map[string]string
}

func startSite(t *testing.T) *site {
	r := rig.Start(t, rig.Options{Kafka: weirtest.StartKafka(t, weirtest.KafkaOptions{SASL: true}), Configure: func(c *node.Config) {
		c.Logins.BrokerPasswords, c.Logins.BrokerMechanism, c.Logins.RelaySCRAM = true, login.SCRAMSHA256, true
	}})
	s := &site{r, t, kadm.NewClient(r.Direct()), map[string]string{}}
	_, err := s.broker.CreateTopic(r.Context(), 3, 1, nil, orders)
	r.Must(err)
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics(orders).Allow("User:shop", "User:till").Operations(kadm.OpWrite),
		kadm.NewACLs().Topics(orders).Groups("billing").Allow("User:billing").Operations(kadm.OpRead),
		kadm.NewACLs().Groups("audit").Allow("User:audit").Operations(kadm.OpRead),
		// Weir imports no rule that is limited to a host, so observing has to find this one.
		kadm.NewACLs().Topics(orders).Allow("User:audit").AllowHosts("127.0.0.1").Operations(kadm.OpRead),
	} {
		_, err := s.broker.CreateACLs(r.Context(), acl.ResourcePatternType(kadm.ACLPatternLiteral))
		r.Must(err)
	}
	for _, user := range []string{"audit", "billing", "till", "shop"} {
		s.passwords[user] = rand.Text()
		altered, err := s.broker.AlterUserSCRAMs(r.Context(), nil,
			[]kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: s.passwords[user]}})
		r.Must(errors.Join(err, altered.Error()))
	}
	weirtest.Eventually(t, "the broker to know its last user", func() bool { return s.direct("shop").Ping(r.Context()) == nil })
	return s
}

func (s *site) scram(user string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: s.passwords[user]}.AsSha256Mechanism()
}

func (s *site) plain(user string) sasl.Mechanism {
	return plain.Auth{User: user, Pass: s.passwords[user]}.AsMechanism()
}

// direct and through return the same application's client, at the broker and at Weir.
func (s *site) direct(user string) *kgo.Client {
	return s.client(user, kgo.SeedBrokers(s.Brokers.Seeds...), kgo.SASL(s.scram(user)))
}

func (s *site) through(user string, mechanism func(string) sasl.Mechanism) *kgo.Client {
	gateway := s.Admin.Endpoint()
	return s.client(user, kgo.SeedBrokers(gateway.Seeds...), kgo.DialTLSConfig(gateway.TLS), kgo.SASL(mechanism(user)))
}

func (s *site) client(user string, options ...kgo.Opt) *kgo.Client {
	if user == "billing" || user == "audit" {
		options = append(options, kgo.ConsumerGroup(user), kgo.ConsumeTopics(orders), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll())
	}
	c, err := kgo.NewClient(append(options, spread...)...)
	s.Must(err)
	s.t.Cleanup(c.CloseAllowingRebalance)
	return c
}

// move restarts an application, with a client that is made once the old one has left its group.
func move(l *loop, connect func() *kgo.Client) {
	l.t.Helper()
	l.stop()
	l.runOn(connect())
	progress(l)
}

func TestClientsMoveToWeirATopicIsSealedAndAllIsRolledBack(t *testing.T) {
	weirtest.Slow(t)
	s := startSite(t)
	ctx, admin, l := s.Context(), s.Admin.Control(), newLedger(t, orders)
	billing, audit := l.reader("billing"), l.reader("audit")
	apps := map[string]*loop{"shop": l.writer("shop"), "till": l.writer("till"), "billing": billing.loop, "audit": audit.loop}
	toBroker := func(users ...string) {
		for _, user := range users {
			move(apps[user], func() *kgo.Client { return s.direct(user) })
		}
	}
	toWeir := func(mechanism func(string) sasl.Mechanism, users ...string) {
		for _, user := range users {
			move(apps[user], func() *kgo.Client { return s.through(user, mechanism) })
		}
	}
	allProgress := func() { progress(apps["shop"], apps["till"], billing.loop, audit.loop) }
	toBroker("shop", "till", "billing", "audit")

	t.Log("attach, import, and move the clients one by one")
	_, err := admin.Attach(ctx, api.Attach{Pattern: orders, Observe: true})
	s.Must(err)
	imported, err := admin.Import(ctx, api.Import{})
	if err != nil || len(imported.Skipped) != 1 {
		t.Fatalf("the import gave %+v, %v", imported, err)
	}
	toWeir(s.scram, "shop", "audit")
	toWeir(s.plain, "billing", "till")
	wrong := &site{s.Rig, t, nil, map[string]string{"shop": "not the password"}}
	for _, mechanism := range []func(string) sasl.Mechanism{wrong.scram, wrong.plain} {
		if err := s.through("shop", mechanism).Ping(ctx); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("a wrong password gave %v", err)
		}
	}

	t.Log("grant what was observed, and enforce")
	suggested, err := admin.Suggest(ctx, true)
	if want := []api.Rights{{Rights: []string{"read"}, Object: "stream:orders", Holder: "user:audit"}}; err != nil || !reflect.DeepEqual(suggested.Grants, want) {
		t.Fatalf("the suggestions are %+v, %v", suggested, err)
	}
	_, err = admin.AlterStream(ctx, orders, api.AlterStream{Settings: api.Settings{Observe: new(false)}})
	s.Must(err)
	allProgress()

	t.Log("give relayed users their passwords in Weir, and seal")
	for _, user := range []string{"shop", "audit"} {
		_, err := admin.SetPassword(ctx, user, api.SetPassword{Password: s.passwords[user]})
		s.Must(err)
	}
	toWeir(s.scram, "shop", "audit")
	setSeal(s.Rig, s.Admin, orders, "record")
	allProgress()
	s.checkDoctorNames("User:shop", "User:billing")

	t.Log("roll back: stop sealing, move the producers, and move each consumer once it is past the sealed records")
	audit.stop() // it falls behind, among sealed records
	progress(apps["shop"], apps["till"])
	setSeal(s.Rig, s.Admin, orders, "none")
	ends, err := s.broker.ListEndOffsets(ctx, orders)
	s.Must(err)
	toBroker("shop", "till")
	if s.isPast("audit", ends) {
		t.Error("a group that has sealed records to read looks ready to go back")
	}
	toWeir(s.scram, "audit")
	for _, group := range []string{"billing", "audit"} {
		weirtest.Eventually(t, group+" to pass the sealed records", func() bool { return s.isPast(group, ends) })
		toBroker(group)
	}
	s.Stop()
	allProgress()

	apps["shop"].stop()
	apps["till"].stop()
	billing.checkAllOnce()
	audit.checkAllOnce()
	inPlaintext, sealed := l.stored(s.Rig)
	if t.Logf("%d records in plaintext and %d sealed", len(inPlaintext), sealed); sealed < 100 {
		t.Error("too few records were sealed")
	}

	t.Log("the sealed records are still there for a Weir that is started again")
	s.Must(s.Start())
	again := l.reader("a new reader")
	again.runOn(s.Admin.Client(kgo.ConsumeTopics(orders)))
	again.checkAllOnce()
}

func (s *site) isPast(group string, ends kadm.ListedOffsets) bool {
	committed, err := s.broker.FetchOffsets(s.Context(), group)
	s.Must(err)
	for partition, end := range ends[orders] {
		if committed[orders][partition].At < end.Offset {
			return false
		}
	}
	return true
}

// checkDoctorNames expects a warning of the users whose ACLs still let them go around Weir.
func (s *site) checkDoctorNames(principals ...string) {
	findings := doctor.Examine(s.Context(), s.Config, doctor.Options{})
	for _, principal := range principals {
		if !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return strings.Contains(f.Message, principal) }) {
			s.t.Errorf("weir doctor does not name %s: %+v", principal, findings)
		}
	}
}
