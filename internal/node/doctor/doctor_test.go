package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt"
)

func startBrokers(t *testing.T, options ...kfake.Opt) []string {
	t.Parallel()
	brokers, err := kfake.NewCluster(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(brokers.Close)
	return brokers.ListenAddrs()
}

func start(t *testing.T) *rig.Rig {
	return rig.Start(t, rig.Options{Brokers: startBrokers(t)})
}

// startGuarded starts Weir on three brokers that have logins and ACLs.
func startGuarded(t *testing.T) (*rig.Rig, *kadm.Client) {
	brokers := startBrokers(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("SCRAM-SHA-256", "weir", "password"))
	r := rig.Start(t, rig.Options{Brokers: brokers, Configure: func(c *node.Config) {
		c.Upstream.SASL.User, c.Upstream.SASL.Password = "weir", "password"
	}})
	return r, kadm.NewClient(r.Direct(kgo.SASL(scram.Auth{User: "weir", Pass: "password"}.AsSha256Mechanism())))
}

// only is a network in which nothing but these addresses can be reached.
func only(addresses ...string) Options {
	return Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !slices.Contains(addresses, address) {
			return nil, errors.New("no route")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

// expect takes lines such as "failed streams: part of the message". They must be all that
// is amiss in the checks that they name.
func expect(t *testing.T, findings []Finding, lines ...string) {
	t.Helper()
	left := slices.Clone(findings)
	for _, line := range lines {
		head, part, _ := strings.Cut(line, ": ")
		i := slices.IndexFunc(left, func(f Finding) bool { return string(f.Status)+" "+f.Check == head && strings.Contains(f.Message, part) })
		if i < 0 {
			t.Fatalf("%q is not among %+v", line, findings)
		}
		left = slices.Delete(left, i, i+1)
	}
	for _, f := range left {
		if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, " "+f.Check+":") }) {
			t.Errorf("also found %+v", f)
		}
	}
	for _, f := range findings {
		if (f.Status == OK) != (f.Remedy == "") || strings.Contains(f.Message, "hint:") {
			t.Errorf("the remedy of %+v is amiss", f)
		}
	}
}

func TestSoundInstallationPassesEveryCheck(t *testing.T) {
	r, _ := startGuarded(t)
	r.Stream("quotes", api.Settings{Signatures: api.Required, Compacted: new(true)})
	findings := Examine(r.Context(), r.Config, Options{})
	if len(findings) != 8 || slices.ContainsFunc(findings, func(f Finding) bool { return f.Status != OK }) {
		t.Errorf("found %+v", findings)
	}
}

func TestNothingIsCreatedOrChanged(t *testing.T) {
	r := start(t)
	r.Stream("quotes", api.Settings{})
	r.Stop()
	broker := kadm.NewClient(r.Direct())
	snapshot := func() (lines []string) {
		ends, err := broker.ListEndOffsets(r.Context())
		r.Must(err)
		ends.Each(func(o kadm.ListedOffset) { lines = append(lines, fmt.Sprint(o.Topic, o.Offset)) })
		for _, dir := range []string{r.Dir, r.Config.StateDir} {
			r.Must(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
				lines = append(lines, fmt.Sprint(path, info.ModTime()))
				return err
			}))
		}
		return slices.Sorted(slices.Values(lines))
	}
	before := snapshot()
	expect(t, Examine(r.Context(), r.Config, only(r.Brokers.Seeds...)), "skipped gateway: nothing listens", "ok state: ", "ok streams: ")
	r.Config.Upstream.TopicPrefix = "__weir_unused_"
	expect(t, Examine(r.Context(), r.Config, only(r.Brokers.Seeds...)), "skipped state: none of Weir's own topics")
	if after := snapshot(); !slices.Equal(before, after) {
		t.Errorf("before: %q\nafter:  %q", before, after)
	}
}

func TestAddressesAreThoseThatTheGatewayAdvertises(t *testing.T) {
	r := start(t)
	brokers, err := kadm.NewClient(r.Direct()).ListBrokers(r.Context())
	r.Must(err)
	for name, edit := range map[string]func(*node.Config){
		"ports":   nil,
		"shifted": func(c *node.Config) { c.Gateway.Advertise = "weir.example:30000" },
		"by id":   func(c *node.Config) { c.Gateway.Advertise = "weir.example:900{id}" },
		"sni":     func(c *node.Config) { c.Gateway.Routing, c.Gateway.Advertise = node.RouteSNI, "b{id}.weir.example" },
		"beside": func(c *node.Config) {
			c.Gateway.Routing, c.Gateway.BrokerID, c.Gateway.Peers = node.RouteBeside, new(int32(1)), map[int32]string{0: "a.example:1", 2: "c.example"}
		},
	} {
		replica := r.AddReplica(edit)
		resp, err := r.Admin.At(replica).Client().SeedBrokers()[0].Request(r.Context(), askBrokers())
		r.Must(err)
		var got, want []string
		for _, b := range resp.(*kmsg.MetadataResponse).Brokers {
			want = append(want, fmt.Sprintf("%d %s:%d", b.NodeID, b.Host, b.Port))
		}
		for _, route := range (&examination{config: replica.Config, brokers: brokers}).routes() {
			got = append(got, fmt.Sprint(route.broker, " ", route.address))
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s: worked out %q, and the gateway says %q", name, got, want)
		}
		replica.Stop()
	}
}

func TestEachAddressThatDoesNotAnswerIsNamed(t *testing.T) {
	r := start(t)
	expect(t, Examine(r.Context(), r.Config, only(r.Bootstrap, r.Brokers.Seeds[0], r.Brokers.Seeds[2])),
		"failed brokers: broker 1 cannot be used at "+r.Brokers.Seeds[1],
		"failed gateway: for broker 0", "failed gateway: for broker 1", "failed gateway: for broker 2", "failed gateway: control API")
}

func TestWrongLoginFailsAndSkipsWhatNeedsTheBrokers(t *testing.T) {
	r, _ := startGuarded(t)
	config := *r.Config
	config.Upstream.SASL.Password = "mistyped"
	findings := Examine(r.Context(), &config, Options{})
	expect(t, findings, "failed brokers: cannot connect", "skipped state: ", "skipped streams: ", "skipped bypass: ", "ok keystore: ")
	if strings.Contains(fmt.Sprint(findings), "mistyped") {
		t.Errorf("the password is in %+v", findings)
	}
}

func TestFaultsInFilesAreFound(t *testing.T) {
	r := start(t)
	config, options := *r.Config, only(r.Brokers.Seeds...)
	for days, want := range map[int]string{-30: "failed certificates: not valid until", 810: "warning certificates: expires on", 830: "failed certificates: expired on"} {
		options.Now = func() time.Time { return time.Now().AddDate(0, 0, days) }
		expect(t, Examine(r.Context(), &config, options), want)
	}

	options.Now = nil
	config.Gateway.Advertise, config.Keys.Keystore = "weir.example", filepath.Join(t.TempDir(), "keystore")
	r.WritePolicy("package weir\n\nallow if {")
	expect(t, Examine(r.Context(), &config, options),
		"failed certificates: sent to weir.example", "failed policy: test.rego", "failed keystore: ", "skipped streams: ")

	r.Must(keymgmt.CreateKeystore(config.Keys.Keystore, ""))
	expect(t, Examine(r.Context(), &config, options), "ok keystore: ", "failed state: ", "skipped streams: ")
}

func TestChangesMadeAroundWeirAreFound(t *testing.T) {
	r := start(t)
	ctx, broker := r.Context(), kadm.NewClient(r.Direct())
	set := func(topic, key, value string) {
		_, err := broker.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
		r.Must(err)
	}
	set(r.Stream("small", api.Settings{}), "max.message.bytes", "1048588")
	set(r.Stream("plain", api.Settings{Seal: "none"}), "max.message.bytes", "1000")
	set(r.Stream("table", api.Settings{}), "cleanup.policy", "compact")
	set(r.Stream("hasty", api.Settings{Signatures: api.Required}), "retention.ms", "60000")
	_, err := broker.DeleteTopics(ctx, r.Stream("gone", api.Settings{}), r.Stream("again", api.Settings{}), r.InternalTopic("sessions"))
	r.Must(err)
	_, err = broker.CreateTopics(ctx, 1, 1, nil, r.Name("again"), r.InternalTopic("sessions"))
	r.Must(err)
	set(r.InternalTopic("keys"), "min.insync.replicas", "1")
	set(r.InternalTopic("catalog"), "min.insync.replicas", "3")
	set(r.InternalTopic("leases"), "unclean.leader.election.enable", "true")
	r.Produce(r.Direct(), r.InternalTopic("catalog"), "forged")

	expect(t, Examine(ctx, r.Config, Options{}),
		`warning streams: small": max.message.bytes is 1048588`, `failed streams: table": the topic's cleanup.policy`,
		`failed streams: hasty": retention.ms is 60000`, `failed streams: gone": the topic was deleted`, `failed streams: again": the topic was made again`,
		`failed state: sessions" has replication 1`, "failed state: would lose entries", "failed state: one disk only",
		"warning state: stops when any one", "failed state: unclean", "warning state: ignoring 1 entry",
		"warning bypass: without credentials", "warning bypass: no ACLs")
}

func TestACLsThatLetOthersAtProtectedTopicsAreNamed(t *testing.T) {
	r, broker := startGuarded(t)
	sealed, plain := r.Stream("sealed", api.Settings{}), r.Stream("plain", api.Settings{Seal: "none"})
	allow := func(user, topic string, pattern kadm.ACLPattern, operation kadm.ACLOperation) {
		_, err := broker.CreateACLs(r.Context(), kadm.NewACLs().Allow("User:"+user).Topics(topic).ResourcePatternType(pattern).Operations(operation))
		r.Must(err)
	}
	allow("weir", "*", kadm.ACLPatternLiteral, kadm.OpAll)
	allow("monitor", "*", kadm.ACLPatternLiteral, kadm.OpDescribe)
	allow("legacy", plain, kadm.ACLPatternLiteral, kadm.OpWrite)
	allow("shop", r.Name(""), kadm.ACLPatternPrefixed, kadm.OpWrite)
	allow("backup", "*", kadm.ACLPatternLiteral, kadm.OpRead)
	expect(t, Examine(r.Context(), r.Config, Options{}),
		`warning bypass: "User:shop" use `+sealed+" around", `warning bypass: "User:backup" use `+r.InternalTopic(""))
}

func TestCompactedTopicWithBlocksIsFoundAndItsRemedyWorks(t *testing.T) {
	r := start(t)
	ticks := r.Stream("ticks", api.Settings{Seal: "batch"})
	_, err := kadm.NewClient(r.Direct()).AlterTopicConfigs(r.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, ticks)
	r.Must(err)
	findings := Examine(r.Context(), r.Config, only(r.Brokers.Seeds...))
	expect(t, findings, "failed streams: every write is refused")
	if !slices.ContainsFunc(findings, func(f Finding) bool {
		return strings.Contains(f.Remedy, "weir stream alter "+ticks+" --compacted=false")
	}) {
		t.Errorf("found %+v", findings)
	}
	_, err = r.Admin.Control().AlterStream(r.Context(), ticks, api.AlterStream{Settings: api.Settings{Compacted: new(false)}})
	r.Must(err)
	expect(t, Examine(r.Context(), r.Config, only(r.Brokers.Seeds...)), "ok streams: ")
}
