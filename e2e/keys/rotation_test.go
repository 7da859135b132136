package keys

import (
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/node/doctor"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

type disconnects struct{ atomic.Int32 }

func (d *disconnects) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { d.Add(1) }

// K1.
func TestKeysWearOutUnderLoadWithNoErrorOrDroppedConnection(t *testing.T) {
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Keys.RotateAfterRecords = 5000 }})
	topic := r.Stream("notes", api.Settings{})
	alice, dropped := r.User("alice", "read,write stream:"+topic), new(disconnects)
	var clients []*kgo.Client
	for range 8 {
		clients = append(clients, alice.Client(kgo.WithHooks(dropped)))
	}
	stop := load(t, r, topic, 250, clients...)
	large := strings.Fields(strings.Repeat("large ", 6000))
	if answer := r.Send(alice.Client(), topic, 0, rig.Batch(rig.Records(large...))); answer.ErrorCode != 0 {
		t.Errorf("a batch over the limit got the error %d", answer.ErrorCode)
	}
	weirtest.Eventually(t, "six keys", func() bool { return len(must(r.Admin.Control().Keys(r.Context(), topic)).Keys) >= 6 })
	wantAll(t, alice, topic, append(stop(), large...))
	if dropped.Load() > 0 {
		t.Errorf("%d connections were dropped", dropped.Load())
	}
}

func TestRotationIsInForceOnEveryReplicaWhenTheCommandReturns(t *testing.T) {
	r := rig.Start(t)
	second, topic := r.AddReplica(), r.Stream("notes", api.Settings{})
	alice, carol := r.User("alice", "read,write stream:"+topic), r.User("carol", "discover,rotate stream:"+topic)
	producer := alice.At(second).Client()
	r.Produce(producer, topic, "before")
	wantText(t, weir(t, alice, 1, "keys", "rotate", topic), "denied rotate")
	wantText(t, weir(t, carol, 0, "keys", "rotate", topic), "rotated the keys of "+topic)
	r.Produce(producer, topic, "after")

	stored := must(r.Poll(r.Direct(kgo.ConsumeTopics(topic)), 2))
	listed := must(carol.Control().Keys(r.Context(), "")).Keys
	if len(listed) != 2 || listed[0].State != "opening" || listed[1].State != "sealing" {
		t.Fatalf("carol sees %+v", listed)
	}
	for i, k := range listed {
		if e := new(seal.Envelope); !e.Parse(stored[i].Value) || e.Key.String() != k.ID {
			t.Errorf("record %d is under %s, and not %s", i, e.Key, k.ID)
		}
	}
	if seen := must(alice.Control().Keys(r.Context(), "")); len(seen.Keys) > 0 || seen.SigningKey != "" {
		t.Errorf("alice sees %+v", seen)
	}
	wantText(t, weir(t, carol, 0, "keys", "list", topic), listed[1].ID, "sealing")
	wantValues(t, alice, topic, "before", "after")
	wantAudited(t, r, "carol", "rotated the data keys")

	ctx, c := r.Context(), carol.Control()
	for _, err := range []error{
		errorOf(c.RotateKeys(ctx, api.RotateKeys{All: true})), errorOf(c.RewrapKeys(ctx)), errorOf(c.RotateSigningKey(ctx)),
		errorOf(c.ExportKeys(ctx, api.ExportKeys{Passphrase: "a long passphrase"})), errorOf(c.PlanDestruction(ctx, api.DestroyKeys{Stream: topic})),
		errorOf(c.DestroyKeys(ctx, api.DestroyKeys{Stream: topic, Confirm: true})), errorOf(c.DestroyKeys(ctx, api.DestroyKeys{Subject: []byte("ann"), Confirm: true})),
	} {
		wantText(t, err, "denied")
	}
}

func errorOf[T any](_ T, err error) error { return err }

// inVault starts a Vault, and returns an edit that keeps a replica's keys there.
func inVault(t *testing.T) (*weirtest.Vault, func(*node.Config)) {
	vault := weirtest.StartVault(t)
	vault.Write("transit/keys/weir", map[string]any{"type": "rsa-2048"})
	token := fileWith(t, vault.Token("weir", "1h", false))
	return vault, func(c *node.Config) {
		c.Keys.KMS, c.Keys.Vault = "hashivault://weir", node.Vault{Address: vault.Address, TokenFile: token}
	}
}

func TestRotationEverySecondInVaultOnTwoReplicasLosesNothing(t *testing.T) {
	vault, keys := inVault(t)
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) {
		keys(c)
		c.Keys.RotateAfter, c.Keys.CheckEvery = time.Second, time.Second
	}})
	second, topic := r.AddReplica(), r.Stream("notes", api.Settings{Partitions: 3})
	alice := r.User("alice", "read,write stream:"+topic)
	stop := load(t, r, topic, 20, alice.Client(), alice.Client(), alice.At(second).Client(), alice.At(second).Client())
	ctx, admins := r.Context(), []*api.Client{r.Admin.Control(), r.Admin.At(second).Control()}
	for i := range 4 {
		admin, ticked := admins[i%2], time.After(time.Second)
		must(admin.RotateKeys(ctx, api.RotateKeys{Streams: []string{topic}}))
		switch i {
		case 0, 3:
			must(admin.RewrapKeys(ctx))
		case 1:
			must(admin.RotateSigningKey(ctx))
		case 2:
			vault.Write("transit/keys/weir.wrap/rotate", nil)
		}
		<-ticked
	}
	written := stop()
	if n := len(must(admins[0].Keys(ctx, topic)).Keys); n < 5 {
		t.Errorf("only %d keys were made", n)
	}
	wantAll(t, alice, topic, written)
	wantAll(t, alice.At(r.AddReplica()), topic, written)
}

// K2.
func TestWithVaultStoppedCachedKeysWorkAndTheRestWaitForIt(t *testing.T) {
	vault, keys := inVault(t)
	r := rig.Start(t, rig.Options{Configure: keys})
	second := r.AddReplica()
	warm, cold, unused := r.Stream("warm", api.Settings{}), r.Stream("cold", api.Settings{}), r.Stream("unused", api.Settings{})
	alice := r.User("alice", "read,write stream:"+r.Name("*"))
	producer := alice.Client()
	r.Produce(producer, warm, "before")
	r.Produce(alice.At(second).Client(), cold, "elsewhere")

	vault.Stop()
	r.Produce(producer, warm, "during")
	wantValues(t, alice, warm, "before", "during")
	answer := r.Send(alice.Client(), unused, 0, rig.Batch(rig.Records("refused")))
	if err := kerr.ErrorForCode(answer.ErrorCode); !kerr.IsRetriable(err) {
		t.Errorf("a write that needs a new key got %v", err)
	}
	sent := make(chan error, 1)
	producer.Produce(r.Context(), &kgo.Record{Topic: unused, Value: []byte("waited")}, func(_ *kgo.Record, err error) { sent <- err })
	consumer := alice.Client(kgo.ConsumeTopics(cold))
	r.AwaitLog(cold, "cannot reach Vault")

	vault.Start()
	r.Must(<-sent)
	wantText(t, rig.Values(must(r.Poll(consumer, 1))), "elsewhere")
	wantValues(t, alice.At(second), unused, "waited")
}

func TestRunningInstallationMovesToVaultReplicaByReplica(t *testing.T) {
	_, keys := inVault(t)
	r := rig.Start(t)
	second, topic := r.AddReplica(), r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+topic)
	r.Produce(alice.Client(), topic, "in the keystore")
	restart := func(p *rig.Replica, former string) {
		p.Stop()
		keys(p.Config)
		p.Config.Keys.Former.Keystore = former
		r.Must(p.Start())
	}
	restart(second, r.Config.Keys.Keystore)
	must(r.Admin.At(second).Control().RotateKeys(r.Context(), api.RotateKeys{All: true}))
	r.Produce(alice.At(second).Client(), topic, "half way")
	wantValues(t, alice, topic, "in the keystore", "half way")
	restart(r.Replica, r.Config.Keys.Keystore)
	wantText(t, weir(t, r.Admin, 0, "keys", "rewrap"), "rewrapped every key")
	restart(second, "")
	r.Produce(alice.At(second).Client(), topic, "in Vault")
	wantValues(t, alice.At(second), topic, "in the keystore", "half way", "in Vault")
	wantAudited(t, r, "admin", "rewrapped")
}

func TestInitMakesItsKeysInVaultAndDoctorChecksThem(t *testing.T) {
	vault, r, dir := weirtest.StartVault(t), rig.Start(t), t.TempDir()
	initialize := []string{"init", dir, "--upstream", r.Brokers.Seeds[0], "--listen", "127.0.0.1:0", "--control", "127.0.0.1:0",
		"--kms", "hashivault://weir", "--vault-address", vault.Address, "--vault-token-file"}
	wantText(t, weir(t, r.Admin, 1, append(initialize, fileWith(t, "expired"))...), "token is still valid")
	weir(t, r.Admin, 0, append(initialize, fileWith(t, vault.Token("weir", "1h", false)))...)
	config := must(node.LoadConfig(filepath.Join(dir, "weir.yaml")))
	if _, err := keymgmt.OpenKeystore(config.Keys.Keystore, ""); err == nil || vault.Read("transit/keys/weir")["type"] != "rsa-3072" {
		t.Error("there is a keystore, or no key in Vault")
	}
	config.Upstream.TopicPrefix = r.InternalTopic("second-")
	wantText(t, doctor.Examine(r.Context(), config, doctor.Options{})[0], "keystore ok")
	vault.Stop()
	wantText(t, doctor.Examine(r.Context(), config, doctor.Options{})[0], "keystore failed", "cannot reach Vault")
}
