// Package rig starts a whole Weir for a test:
//
//	r := rig.Start(t)
//	notes := r.Stream("notes", api.Settings{})
//	alice := r.User("alice", "read,write stream:"+notes)
//
// It runs on the embedded broker, or on the Apache Kafka that WEIR_TEST_BROKERS names.
// That cluster is shared, so every topic, group and transactional id should go through Name.
package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/wire"
)

// Options shape a Rig. The zero value is one replica, in this process, on three brokers.
type Options struct {
	// Kafka is a cluster of the test's own, in place of the shared or embedded one.
	Kafka *weirtest.Kafka
	// Brokers does the same for any plaintext cluster.
	Brokers []string
	// Policy is a Rego file for the staff's bundle. "{prefix}" in it stands for Name("").
	Policy string
	// Configure edits each replica's config.
	Configure func(*node.Config)
	// Process runs each replica as "weir serve", so that it can be killed.
	Process bool
	// Binary, for Process, is another build of the command.
	Binary string
	// Hosts are further addresses for the gateway's certificate.
	Hosts []string
	// Within is that of the first replica.
	Within []string
}

// A Rig is one installation. Its first replica is embedded in it.
type Rig struct {
	*Replica
	Dir     string
	CA      string        // the path of the authority that signed the gateway's certificate
	Brokers wire.Endpoint // the cluster itself, around Weir
	Admin   *User

	t       testing.TB
	options Options
	prefix  string
	config  string
}

// Start starts an installation that lives as long as the test.
func Start(t testing.TB, options ...Options) *Rig {
	t.Helper()
	r := &Rig{t: t, Dir: t.TempDir(), prefix: "t" + strings.ToLower(rand.Text()[:8]) + "-"}
	if len(options) > 0 {
		r.options = options[0]
	}
	r.findBrokers()
	if r.OnKafka() {
		r.awaitCoordinators()
	}
	made, err := node.Init(r.Dir, node.InitOptions{
		Upstream: r.Brokers.Seeds, Listen: "127.0.0.1:0", Control: "127.0.0.1:0", Hosts: append([]string{"*.weir.localhost"}, r.options.Hosts...),
		TopicPrefix: record.InternalPrefix + r.prefix, Keystore: filepath.Join(weirtest.Root(), "keymgmt", "testdata", "keystore.pem"),
	})
	r.Must(err)
	r.config, r.CA = made.Config, made.CA
	if r.options.Policy != "" {
		r.WritePolicy(r.options.Policy)
	}
	r.Replica = r.AddReplicaWithin(r.options.Within)
	r.Admin = r.newUser(&client.Profile{User: "admin", Password: made.AdminPassword})
	return r
}

func (r *Rig) findBrokers() {
	switch shared := os.Getenv("WEIR_TEST_BROKERS"); {
	case r.options.Kafka != nil:
		r.Brokers = r.options.Kafka.Endpoint()
	case r.options.Brokers != nil:
		r.Brokers.Seeds = r.options.Brokers
	case shared != "":
		r.Brokers.Seeds = strings.Split(shared, ",")
		r.t.Cleanup(r.deleteTopics)
	default:
		broker, err := embedded.Start(embedded.Options{Brokers: 3})
		r.Must(err)
		r.t.Cleanup(broker.Close)
		r.Brokers.Seeds = broker.Addrs()
	}
}

// awaitCoordinators spares tests a new cluster's first refusals: Kafka makes the topics of its coordinators when first asked for one.
func (r *Rig) awaitCoordinators() {
	direct := r.Direct()
	defer direct.Close()
	admin, ctx := kadm.NewClient(direct), r.Context()
	weirtest.Eventually(r.t, "the coordinators of groups and transactions", func() bool {
		return admin.FindGroupCoordinators(ctx, r.prefix).Ok() && admin.FindTxnCoordinators(ctx, r.prefix).Ok()
	})
}

// deleteTopics keeps a shared cluster small. A failed test's topics stay, to be looked at.
func (r *Rig) deleteTopics() {
	direct, err := kgo.NewClient(kafka.ClientOptions(r.Brokers)...)
	if err != nil || r.t.Failed() {
		return
	}
	defer direct.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	admin := kadm.NewClient(direct)
	topics, _ := admin.ListTopics(ctx)
	var own []string
	for name := range topics {
		if strings.Contains(name, r.prefix) {
			own = append(own, name)
		}
	}
	_, _ = admin.DeleteTopics(ctx, own...) // only tidiness depends on it
}

// OnKafka reports whether the brokers are Apache Kafka's.
func (r *Rig) OnKafka() bool {
	return r.options.Kafka != nil || r.options.Brokers == nil && os.Getenv("WEIR_TEST_BROKERS") != ""
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Context ends with the test, or after two minutes.
func (r *Rig) Context() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	r.t.Cleanup(cancel)
	return ctx
}

// Name makes a name unique to this rig.
func (r *Rig) Name(name string) string { return r.prefix + name }

// ConfigFile is the path of the installation's config, for commands that need no gateway.
func (r *Rig) ConfigFile() string { return r.config }

// InternalTopic names one of Weir's own topics: "keys", "catalog", "sessions" or "leases".
func (r *Rig) InternalTopic(name string) string { return record.InternalPrefix + r.prefix + name }

// WritePolicy replaces the test's Rego file. A running replica loads it within a second.
func (r *Rig) WritePolicy(rego string) {
	r.t.Helper()
	r.Must(os.WriteFile(filepath.Join(r.Dir, "policy", "test.rego"), []byte(strings.ReplaceAll(rego, "{prefix}", r.prefix)), 0o600))
}

// Stream creates a stream as the admin, sealed and with one partition unless the settings
// say otherwise, and returns its full name.
func (r *Rig) Stream(name string, settings api.Settings) string {
	r.t.Helper()
	settings.Partitions = cmp.Or(settings.Partitions, 1)
	_, err := r.Admin.Control().CreateStream(r.Context(), api.CreateStream{Name: r.Name(name), Settings: settings})
	r.Must(err)
	return r.Name(name)
}

// Grant gives a holder, such as "user:alice", rights written as "read,write stream:NAME".
func (r *Rig) Grant(holder, rights string) {
	r.t.Helper()
	_, err := r.Admin.Control().Grant(r.Context(), parseRights(holder, rights))
	r.Must(err)
}

// Revoke undoes Grant.
func (r *Rig) Revoke(holder, rights string) {
	r.t.Helper()
	_, err := r.Admin.Control().Revoke(r.Context(), parseRights(holder, rights))
	r.Must(err)
}

func parseRights(holder, text string) api.Rights {
	rights, object, _ := strings.Cut(text, " ")
	return api.Rights{Rights: strings.Split(rights, ","), Object: object, Holder: holder}
}

// Direct returns a client of the brokers themselves, as their administrator has.
func (r *Rig) Direct(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	return r.client(r.Brokers, opts)
}

func (r *Rig) client(e wire.Endpoint, opts []kgo.Opt) *kgo.Client {
	r.t.Helper()
	quick := []kgo.Opt{kgo.MetadataMinAge(50 * time.Millisecond), kgo.FetchMaxWait(500 * time.Millisecond)}
	c, err := kgo.NewClient(append(append(kafka.ClientOptions(e), quick...), opts...)...)
	r.Must(err)
	r.t.Cleanup(c.Close)
	return c
}
