package keys

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt"
)

func TestBackupRestoresEveryRecordAfterTheMachineAndTheKeysTopicAreLost(t *testing.T) {
	r := rig.Start(t)
	notes, orders := r.Stream("notes", api.Settings{}), r.Stream("orders", api.Settings{Subject: new("customer"), Signatures: api.Required})
	alice := r.User("alice", "read,write stream:"+r.Name("*"))
	r.Produce(alice.Client(), notes, "first")
	r.Produce(alice.Signing(), orders, `{"customer":1}`, `{"customer":2}`)
	weir(t, r.Admin, 0, "keys", "rotate", "--all")
	weir(t, r.Admin, 0, "keys", "rotate-signing")
	r.Grant("user:alice", "discover cluster")
	r.Produce(alice.Client(), notes, "second")

	backup, passphrase := filepath.Join(t.TempDir(), "keys.pem"), fileWith(t, "a long passphrase")
	wantText(t, weir(t, r.Admin, 1, "keys", "export", backup, "--passphrase-file", fileWith(t, "short")), "at least 12 characters")
	weir(t, r.Admin, 0, "keys", "export", backup, "--passphrase-file", passphrase)
	wantText(t, weir(t, r.Admin, 1, "keys", "export", backup, "--passphrase-file", passphrase), "overwrites nothing")
	wantAudited(t, r, "admin", "exported a backup")
	restore := []string{"keys", "import", backup, "-c", r.ConfigFile(), "--passphrase-file"}
	wantText(t, weir(t, r.Admin, 1, append(restore, passphrase)...), "stop every replica first")

	r.Stop()
	keys, keystore := own(t, r, "keys"), r.Config.Keys.Keystore
	keys.delete()
	r.Must(errors.Join(os.RemoveAll(r.Config.StateDir), os.Remove(keystore), os.RemoveAll(keystore+".anchors")))
	r.Must(keymgmt.CreateKeystore(keystore, ""))
	if wantText(t, r.Start(), "is missing", "weir keys import"); keys.exists() {
		t.Fatal("it made an empty topic")
	}
	wantText(t, weir(t, r.Admin, 1, append(restore, fileWith(t, "another passphrase"))...), "the passphrase is wrong")
	wantText(t, r.Start(), "it is empty, but the catalog is not")
	weir(t, r.Admin, 0, append(restore, passphrase)...)

	r.Must(r.Start())
	alice, r.Admin = alice.At(r.Replica), r.Admin.At(r.Replica)
	r.Produce(alice.Client(), notes, "third")
	wantValues(t, alice, notes, "first", "second", "third")
	wantValues(t, alice, orders, `{"customer":1}`, `{"customer":2}`)
	wantText(t, weir(t, r.Admin, 0, "keys", "erase", "2", "--dry-run"), "1 record from offset 1")
	wantAudited(t, r, "local:*", "restored the keys")
}

func TestStaleBackupStillStartsAGatewayAndOpensWhatItCovers(t *testing.T) {
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Keys.RotateAfter = time.Second }})
	topic := r.Stream("notes", api.Settings{OnInvalid: "skip"})
	alice := r.User("alice", "read,write stream:"+topic)
	r.Produce(alice.Signing(), topic, "covered")
	backup := fileWith(t, string(must(r.Admin.Control().ExportKeys(r.Context(), api.ExportKeys{Passphrase: "a long passphrase"})).File))
	weirtest.Eventually(t, "the keys to age", func() bool {
		keys := must(r.Admin.Control().Keys(r.Context(), "")).Keys
		return !slices.ContainsFunc(keys, func(k api.DataKey) bool {
			return k.State == "sealing" && k.Purpose != "catalog" && k.Purpose != "audit"
		})
	})
	r.Produce(alice.Signing(), topic, "lost")
	r.WritePolicy("package weir\n")
	r.Grant("user:alice", "discover cluster")
	must(r.Admin.Control().RotateKeys(r.Context(), api.RotateKeys{Streams: []string{topic}}))
	r.Stop()
	r.Must(r.Start()) // which archives the new policy
	r.Stop()

	own(t, r, "keys").delete()
	must(node.ImportKeys(r.Context(), r.Config, backup, "a long passphrase"))
	r.Must(r.Start())
	r.Produce(alice.Signing(), topic, "new")
	wantValues(t, alice, topic, "covered", "new")
}

func TestNewReplicaRefusesACatalogCutBeforeARevocationAndKeysCutBeforeADestruction(t *testing.T) {
	for _, provider := range []string{"keystore", "Vault"} {
		t.Run(provider, func(t *testing.T) {
			var options rig.Options
			if provider == "Vault" {
				_, options.Configure = inVault(t)
			}
			r := rig.Start(t, options)
			topic := r.Stream("notes", api.Settings{})
			r.Produce(r.User("alice", "read,write stream:"+topic).Client(), topic, "a note")
			catalog, keys := own(t, r, "catalog"), own(t, r, "keys")
			startNew := func() error {
				r.Config.StateDir = t.TempDir()
				return r.Start()
			}

			keysBefore := keys.entries()
			must(r.Admin.Control().DestroyKeys(r.Context(), api.DestroyKeys{Stream: topic, Confirm: true}))
			catalogBefore := catalog.entries()
			r.Revoke("user:alice", "read stream:"+topic)
			r.Stop()
			wholeCatalog, wholeKeys := catalog.entries(), keys.entries()

			catalog.replace(catalogBefore)
			wantText(t, startNew(), "the catalog was rolled back", "the key provider has seen revision")
			catalog.replace(wholeCatalog)
			keys.replace(keysBefore)
			wantText(t, startNew(), "has lost entries")
			keys.replace(wholeKeys)
			r.Must(startNew())
		})
	}
}

func TestKeysLostWithTheirProviderAreSkippedByAnExportAndGivenUp(t *testing.T) {
	r := rig.Start(t)
	topic := r.Stream("notes", api.Settings{})
	alice := r.User("alice", "read,write stream:"+topic)
	r.Produce(alice.Client(), topic, "covered")
	backup := fileWith(t, string(must(r.Admin.Control().ExportKeys(r.Context(), api.ExportKeys{Passphrase: "a long passphrase"})).File))
	must(r.Admin.Control().RotateKeys(r.Context(), api.RotateKeys{Streams: []string{topic}}))
	r.Produce(alice.Client(), topic, "lost")
	r.Stop()
	must(node.ImportKeys(r.Context(), r.Config, backup, "a long passphrase")) // so that Weir's own logs get new keys too
	r.Must(r.Start())
	wantAudited(t, r, "local:*", "restored the keys")
	r.Stop()

	r.Must(os.Remove(r.Config.Keys.Keystore))
	r.Must(keymgmt.CreateKeystore(r.Config.Keys.Keystore, ""))
	must(node.ImportKeys(r.Context(), r.Config, backup, "a long passphrase"))
	r.Must(r.Start())
	export := func(status int, flags ...string) string {
		args := []string{"keys", "export", filepath.Join(t.TempDir(), "keys.pem"), "--passphrase-file", fileWith(t, "a long passphrase")}
		return weir(t, r.Admin, status, append(args, flags...)...)
	}
	wantText(t, export(1), "can no longer unwrap", "weir keys give-up")
	wantText(t, export(0, "--skip-lost"), topic, "(audit)", "lost")
	wantText(t, weir(t, r.Admin, 0, "keys", "give-up", "--grace", "0", "--yes"), "1 record from offset 1", "Weir's own logs")
	export(0)
	r.Produce(alice.Client(), topic, "new")
	wantValues(t, alice, topic, "covered", "new")
	wantAudited(t, r, "admin", "the lost keys")
}
