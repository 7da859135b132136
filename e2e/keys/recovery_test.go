package keys

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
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

	r.Stop()
	keys, keystore := own(t, r, "keys"), r.Config.Keys.Keystore
	keys.delete()
	r.Must(errors.Join(os.RemoveAll(r.Config.StateDir), os.Remove(keystore), os.RemoveAll(keystore+".anchors")))
	r.Must(keymgmt.CreateKeystore(keystore, ""))
	if wantText(t, r.Start(), "is missing", "weir keys import"); keys.exists() {
		t.Fatal("it made an empty topic")
	}
	restore := []string{"keys", "import", backup, "-c", configOf(r), "--passphrase-file"}
	wantText(t, weir(t, r.Admin, 1, append(restore, fileWith(t, "another passphrase"))...), "the passphrase is wrong")
	wantText(t, r.Start(), "it is empty, but the catalog is not")
	weir(t, r.Admin, 0, append(restore, passphrase)...)

	r.Must(r.Start())
	alice, r.Admin = alice.At(r.Replica), r.Admin.At(r.Replica)
	r.Produce(alice.Client(), notes, "third")
	wantValues(t, alice, notes, "first", "second", "third")
	wantValues(t, alice, orders, `{"customer":1}`, `{"customer":2}`)
	wantText(t, weir(t, r.Admin, 0, "keys", "erase", "2", "--dry-run"), "1 records from offset 1")
	wantAudited(t, r, "local:*", "restored the keys")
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
