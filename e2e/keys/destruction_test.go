package keys

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// K6, K7.
func TestDestructionWarnsAsksCanBeCancelledAndThenSkipsTheRecords(t *testing.T) {
	r := rig.Start(t)
	topic, ctx := r.Stream("notes", api.Settings{}), r.Context()
	alice := r.User("alice", "read,write stream:"+topic)
	r.Produce(alice.Client(), topic, "old-0", "old-1", "old-2")
	must(r.Admin.Control().RotateKeys(ctx, api.RotateKeys{Streams: []string{topic}}))
	r.Produce(alice.Client(), topic, "new")
	for group, at := range map[string]int64{"slow": 2, "quick": 3} {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, 0, at, -1)
		r.Must(kadm.NewClient(alice.Client()).CommitAllOffsets(ctx, r.Name(group), offsets))
	}

	destroy := []string{"keys", "destroy", topic, "--epoch", "1"}
	warned := weir(t, r.Admin, 1, destroy...)
	wantText(t, warned, "3 records from offset 0", "readable data resumes at offset 3", r.Name("slow"), "pass --yes")
	if strings.Contains(warned, "quick") || len(must(r.Admin.Control().Keys(ctx, topic)).Destructions) > 0 {
		t.Fatalf("a group that has read past is named, or an order was given:\n%s", warned)
	}
	wantText(t, errorOf(r.Admin.Control().DestroyKeys(ctx, api.DestroyKeys{Stream: topic})), "needs confirmation")
	wantText(t, weir(t, r.Admin, 2, "keys", "destroy", topic, "--epoch", "", "--yes"), "--epoch takes")
	wantText(t, weir(t, r.Admin, 1, append(destroy, "--grace", "-1h", "--yes")...), "grace period must be")

	printed := must(r.Admin.Weir(append(destroy, "--grace", "30d", "--yes", "--json")...).Output())
	var pending api.Ordered
	r.Must(json.Unmarshal(printed, &pending))
	wantText(t, pending.Due.Sub(pending.Ordered).Round(time.Minute), "720h0m")
	wantValues(t, alice, topic, "old-0", "old-1", "old-2", "new")
	wantText(t, errorOf(alice.Control().CancelDestruction(ctx, pending.ID)), "there is no destruction")
	wantText(t, weir(t, r.Admin, 0, "keys", "cancel", pending.ID), "cancelled")

	catalog := own(t, r, "catalog")
	revisions := len(catalog.entries())
	if strings.Contains(weir(t, r.Admin, 0, append(destroy, "--grace", "1s", "--yes")...), "pending") { // or else one note covers both
		weirtest.Eventually(t, "the catalog to note the order, and then the destruction", func() bool { return len(catalog.entries()) >= revisions+2 })
	}
	weirtest.Eventually(t, "the destruction to be complete", func() bool {
		return must(r.Admin.Control().Keys(ctx, topic)).Destructions[1].State == "complete"
	})
	if got := alice.Read(topic, 1); len(got) != 1 || got[0].Offset != 3 {
		t.Errorf("read %q", rig.Values(got))
	}
	for _, text := range []string{"ordered the destruction", "cancelled the destruction", "destroyed 1 key,"} {
		wantAudited(t, r, "admin", text)
	}
	wantAudited(t, r, "alice", "its key was destroyed")
}

// K6.
func TestReaderIsToldWhenItsGatewayLacksTheLevelsKey(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("plans", api.Settings{Label: new("secret")})
	alice := r.User("alice", "read,write stream:"+topic)
	weir(t, r.Admin, 0, "user", "alter", "alice", "--clearance", "secret")
	lowered := filepath.Join(t.TempDir(), "keystore.pem")
	weir(t, r.Admin, 0, "keys", "add-level", "secret", "-c", r.ConfigFile())
	weir(t, r.Admin, 0, "keys", "copy", lowered, "--without", "secret", "-c", r.ConfigFile())
	r.Produce(alice.Client(), topic, "the plan")
	edge := alice.At(r.AddReplica(func(c *node.Config) { c.Keys.Keystore = lowered }))
	if got, err := r.Poll(edge.Client(kgo.ConsumeTopics(topic)), 1); len(got) > 0 || err == nil || r.Context().Err() != nil || strings.Contains(err.Error(), "deadline") {
		t.Errorf("read %q, and got %v", rig.Values(got), err)
	}
	wantValues(t, alice, topic, "the plan")
}

// K6.
func TestReaderIsToldWhenVaultHasLostTheWrappingKeyAndReadsOnceItIsBack(t *testing.T) {
	vault, keys := inVault(t)
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) {
		keys(c)
		c.Keys.CheckEvery = time.Hour // or the replica that has the key cached would rewrap it
	}})
	second, topic := r.AddReplica(), r.Stream("notes", api.Settings{OnInvalid: "skip"})
	alice := r.User("alice", "read,write stream:"+topic)
	r.Produce(alice.Client(), topic, "a note")
	vault.Write("transit/keys/weir.wrap/rotate", nil)
	vault.Write("transit/keys/weir.wrap/config", map[string]any{"min_decryption_version": 2})
	if got, err := r.Poll(alice.At(second).Client(kgo.ConsumeTopics(topic)), 1); len(got) > 0 || err == nil || strings.Contains(err.Error(), "deadline") {
		t.Errorf("read %q, and got %v", rig.Values(got), err)
	}
	vault.Write("transit/keys/weir.wrap/config", map[string]any{"min_decryption_version": 1})
	wantValues(t, alice.At(second), topic, "a note")
}

func TestErasedSubjectOpensNowhereEvenWithAnOldCopyOfTheKeys(t *testing.T) {
	r := rig.Start(t)
	second, bySubject := r.AddReplica(), api.Settings{Subject: new("customer")}
	topics := []string{r.Stream("orders", bySubject), r.Stream("payments", bySubject)}
	alice := r.User("alice", "read,write stream:"+r.Name("*"))
	about := func(name string) string { return fmt.Sprintf(`{"customer":%q}`, name) }
	for _, topic := range topics {
		r.Produce(alice.Client(), topic, about("ann-4711"), about("bob"))
		wantValues(t, alice.At(second), topic, about("ann-4711"), about("bob")) // so that it has the key cached
	}
	keys := own(t, r, "keys")
	oldCopy := keys.entries()

	wantText(t, weir(t, r.Admin, 1, "keys", "erase", "ann-4712", "--yes"), "that subject has no key")
	wantText(t, weir(t, r.Admin, 0, "keys", "erase", "ann-4711", "--grace", "0", "--yes"), topics[0], topics[1], "complete")
	r.Produce(alice.At(second).Client(), topics[0], `{"customer":"ann-4711","again":true}`)
	for _, replica := range []*rig.Replica{r.Replica, second, r.AddReplica()} {
		wantValues(t, alice.At(replica), topics[0], about("bob"), `{"customer":"ann-4711","again":true}`)
		wantValues(t, alice.At(replica), topics[1], about("bob"))
	}
	if opened := weir(t, r.Admin, 0, "open", topics[1], "-c", r.ConfigFile()); strings.Contains(opened, "ann") || !strings.Contains(opened, "bob") {
		t.Errorf("weir open printed:\n%s", opened)
	}
	wantAudited(t, r, "admin", "a subject's keys")
	audited := must(r.Admin.Control().SearchAudit(r.Context(), audit.Query{})).Entries
	if strings.Contains(fmt.Sprintf("%s %v %s", r.Log(), audited, keys.entries()), "ann-47") {
		t.Error("the subject's name was stored")
	}

	// Someone with the provider and the old copy needs no gateway.
	old := embedded.NewLog()
	for _, entry := range oldCopy {
		must(old.Append(r.Context(), nil, entry))
	}
	ring := must(keymgmt.Open(r.Context(), keymgmt.Config{Provider: must(r.Config.Keys.Open(r.Context())), Log: old}))
	for _, topic := range topics {
		var e seal.Envelope
		e.Parse(must(r.Poll(r.Direct(kgo.ConsumeTopics(topic)), 1))[0].Value)
		wantText(t, errorOf(ring.Lookup(r.Context(), e.Key, true)), "was deleted from the keystore")
	}
}
