package keymgmt_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
	"github.com/weirproxy/weir/keymgmt/seal"
)

const passphrase = "correct horse"

func export(t *testing.T, ring *keymgmt.Keyring) []byte {
	t.Helper()
	backup, _, err := ring.Export(t.Context(), passphrase, false)
	check(t, err)
	return backup
}

func TestBackupRestoresEverythingUnderANewKeystoreAndNothingDestroyed(t *testing.T) {
	c, ctx := keymgmt.Config{Log: embedded.NewLog(), Provider: at(ownKeystore(t))}, t.Context()
	ring := open(t, c)
	early, late, pending := subjectKey(t, ring, quotes, "early"), subjectKey(t, ring, quotes, "late"), subjectKey(t, ring, quotes, "pending")
	kept := []*seal.Key{pending, must(ring.PurposeKey(ctx, "catalog")), must(ring.StreamKey(ctx, notes, "secret", 1))}
	erase := func(name string, grace time.Duration) {
		must(ring.Destroy(ctx, "admin", keymgmt.Selection{Subject: []byte(name)}, grace))
		check(t, ring.Tend(ctx))
	}
	erase("early", 0)
	erase("pending", time.Hour)
	backup := export(t, ring)
	erase("late", 0)

	for name, log := range map[string][][]byte{"missing": nil, "whole": entries(t, c.Log)} {
		t.Run(name, func(t *testing.T) {
			c := keymgmt.Config{Log: logOf(t, log...), Provider: at(otherKeystore(t))}
			done := must(keymgmt.Import(ctx, c, "admin", backup, passphrase))
			c.InUse = true
			restored := open(t, c)
			wantOpen(t, restored, kept...)
			wantRefused(t, restored, keymgmt.ErrDestroyed, early)
			check(t, errors.Join(restored.Reach(ctx, ring.Mark()), restored.Verify("domain", nil, must(ring.Sign(ctx, "domain", nil)))))
			if !bytes.Equal(restored.Secret("lease"), ring.Secret("lease")) || must(restored.StreamKey(ctx, notes, "secret", 1)).ID() == kept[2].ID() {
				t.Error("a secret changed, or a restored key seals again")
			}
			if log != nil {
				wantRefused(t, restored, keymgmt.ErrDestroyed, late)
				wantNoCopy(t, c.Log, c.Provider, late)
			}
			if got := fmt.Sprint(done.Keys, done.Destroyed, len(done.Cancelled)); got != map[string]string{"missing": "4 0 1", "whole": "3 1 1"}[name] {
				t.Errorf("keys, destroyed and cancelled: %s", got)
			}
		})
	}
}

func TestKeyThatWasLostWithItsProviderHoldsUpNoErasure(t *testing.T) {
	log, ctx := embedded.NewLog(), t.Context()
	ring := open(t, keymgmt.Config{Log: log})
	erased, kept := subjectKey(t, ring, quotes, "erased"), subjectKey(t, ring, quotes, "kept")
	backup := export(t, ring)
	subjectKey(t, ring, quotes, "too late")
	c := keymgmt.Config{Log: log, Provider: at(otherKeystore(t))}
	must(keymgmt.Import(ctx, c, "admin", backup, passphrase))
	restored := open(t, c)
	must(restored.Destroy(ctx, "admin", keymgmt.Selection{Subject: []byte("erased")}, 0))
	check(t, restored.Tend(ctx))
	wantNoCopy(t, log, c.Provider, erased)
	if wantOpen(t, restored, kept); restored.Inventory().Stranded != 1 {
		t.Errorf("%d keys are reported as stranded", restored.Inventory().Stranded)
	}
}

func TestBackupThatDoesNotFitIsRefusedWithItsCauseAndWritesNothing(t *testing.T) {
	backup, others := must(os.ReadFile("testdata/backup.pem")), embedded.NewLog()
	stranger := at(otherKeystore(t))
	must(open(t, keymgmt.Config{Log: others, Provider: stranger}).StreamKey(t.Context(), quotes, "", 1))
	c := keymgmt.Config{Log: others, Provider: stranger}
	_, err := keymgmt.Import(t.Context(), c, "admin", backup, "battery staple")
	wantError(t, err, "the passphrase is wrong")
	for want, file := range map[string][]byte{
		"truncated": backup[:len(backup)/2], "not a backup": must(os.ReadFile("testdata/keystore.pem")),
		"UTF-16": bytes.Join(bytes.Split(backup, nil), []byte{0}), "another installation's": backup,
	} {
		_, err := keymgmt.Import(t.Context(), c, "admin", file, passphrase)
		wantError(t, err, want)
	}
	if n := len(entries(t, others)); n != 1 {
		t.Errorf("the log has %d entries", n)
	}
}

// wantGoldenKeys checks what the golden log and the golden backup both hold.
func wantGoldenKeys(t *testing.T, ring *keymgmt.Keyring) {
	t.Helper()
	for name, want := range map[string]error{"kept": nil, "erased": keymgmt.ErrDestroyed} {
		var e seal.Envelope
		e.Parse(must(os.ReadFile("testdata/sealed-for-" + name + ".bin")))
		key, err := ring.Lookup(t.Context(), e.Key, false)
		if !errors.Is(err, want) || err == nil && string(must(key.OpenEntry(nil, &e))) != name {
			t.Errorf("%s: %v", name, err)
		}
	}
	must(ring.Select(t.Context(), keymgmt.Selection{Subject: []byte("kept")}))
	if got := hex.EncodeToString(ring.Secret("lease")); got[:16] != "b610d415a29b3637" {
		t.Errorf("the secret for leases is %s", got)
	}
}

func TestGoldenLogOfEveryKindReplaysToItsAnchor(t *testing.T) {
	var golden [][]byte
	for _, name := range must(filepath.Glob("testdata/log/*.bin")) {
		golden = append(golden, must(os.ReadFile(name)))
	}
	for _, path := range []string{"testdata/keystore.pem", "testdata/keystore-pruned.pem"} {
		ring := open(t, keymgmt.Config{Log: logOf(t, golden...), Provider: at(path)})
		wantGoldenKeys(t, ring)
		var states []string
		for _, d := range ring.Inventory().Destructions {
			states = append(states, d.User+" "+d.State)
		}
		slices.Sort(states)
		if !slices.Equal(states, []string{"admin cancelled", "admin complete"}) || len(ring.Inventory().Signers) != 2 {
			t.Errorf("%+v", ring.Inventory())
		}
		if got := must(ring.Mark().MarshalText()); !bytes.Equal(got, must(os.ReadFile("testdata/keys-anchor"))) {
			t.Errorf("the mark is %s", got)
		}
	}
}

func TestGoldenBackupRestoresEvenAsWindowsSavesIt(t *testing.T) {
	file := append([]byte("\uFEFF"), bytes.ReplaceAll(must(os.ReadFile("testdata/backup.pem")), []byte("\n"), []byte("\r\n"))...)
	c := keymgmt.Config{Log: embedded.NewLog(), Provider: keystore}
	must(keymgmt.Import(t.Context(), c, "admin", file, passphrase))
	wantGoldenKeys(t, open(t, c))
}

func TestLostKeysAreSkippedOnRequestAndOnceGivenUpHoldUpNothing(t *testing.T) {
	log, path, ctx := embedded.NewLog(), ownKeystore(t), t.Context()
	ring := open(t, keymgmt.Config{Log: log, Provider: at(path)})
	kept := must(ring.StreamKey(ctx, quotes, "", 1))
	backup := export(t, ring)
	audit := must(ring.PurposeKey(ctx, "audit"))
	lost := []*seal.Key{audit, must(ring.StreamKey(ctx, notes, "secret", 1)), subjectKey(t, ring, quotes, "ann"), subjectKey(t, ring, quotes, "bob")}
	if _, err := ring.Select(ctx, keymgmt.Selection{Lost: true}); !errors.Is(err, keymgmt.ErrNoKeys) {
		t.Fatalf("before any is lost: %v", err)
	}
	c := keymgmt.Config{Log: log, Provider: at(otherKeystore(t))}
	must(keymgmt.Import(ctx, c, "admin", backup, passphrase))
	restored := open(t, c)

	_, _, err := restored.Export(ctx, passphrase, false)
	wantError(t, err, "no longer unwrap 4 keys", "--skip-lost")
	if _, done, err := restored.Export(ctx, passphrase, true); err != nil || done.Keys != 1 || len(done.Lost) != len(lost) {
		t.Fatalf("%+v, %v", done, err)
	}
	must(restored.Destroy(ctx, "admin", keymgmt.Selection{Lost: true}, 0))
	check(t, restored.Tend(ctx))
	wantRefused(t, restored, keymgmt.ErrDestroyed, lost...)
	wantOpen(t, restored, kept)
	export(t, restored)
	if _, err := restored.LookupPurpose(ctx, "audit", audit.ID()); !errors.Is(err, keymgmt.ErrUnknownKey) || restored.Inventory().Stranded > 0 {
		t.Errorf("%v; %d keys are stranded", err, restored.Inventory().Stranded)
	}
}

func TestKeyIsNotTakenForLostWhenItsProviderIsDownOrItsLevelIsAnothers(t *testing.T) {
	log, full, lowered, ctx := embedded.NewLog(), ownKeystore(t), filepath.Join(t.TempDir(), "lowered.pem"), t.Context()
	check(t, errors.Join(keymgmt.AddLevel(full, "", "secret"), keymgmt.CopyKeystore(full, lowered, "", []string{"secret"})))
	must(open(t, keymgmt.Config{Log: log, Provider: at(full)}).StreamKey(ctx, quotes, "secret", 1))
	down := hookedProvider{at(full), func(context.Context) error { return errDown }}
	for want, provider := range map[error]keymgmt.Provider{keymgmt.ErrNoKeys: at(lowered), errDown: down} {
		if _, err := open(t, keymgmt.Config{Log: log, Provider: provider}).Select(ctx, keymgmt.Selection{Lost: true}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestRecoveryCancelsPendingDestructionsUnlessAnAnchorShowsTheLogWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, ctx := ownKeystore(t), t.Context()
		log, anchors := embedded.NewLog(), []keymgmt.Anchor{keymgmt.FolderAnchor(t.TempDir())}
		ring := open(t, keymgmt.Config{Log: log, Provider: at(path), Anchors: anchors})
		key := must(ring.StreamKey(ctx, quotes, "", 1))
		must(ring.StreamKey(ctx, notes, "", 1))
		withdrawn := must(ring.Destroy(ctx, "admin", keymgmt.Selection{Stream: quotes}, time.Hour))
		standing := must(ring.Destroy(ctx, "admin", keymgmt.Selection{Stream: notes}, time.Hour))
		backup, short := export(t, ring), entries(t, log)
		check(t, ring.Cancel(ctx, "admin", withdrawn))
		runBriefly(t, ring)
		time.Sleep(time.Hour)

		imports := func(c keymgmt.Config) int {
			return len(must(keymgmt.Import(ctx, c, "admin", backup, passphrase)).Cancelled)
		}
		accepts := func(c keymgmt.Config) int { return len(must(keymgmt.AcceptLoss(ctx, c, "admin"))) }
		for name, scene := range map[string]struct {
			recovers  func(keymgmt.Config) int
			log       [][]byte
			anchors   []keymgmt.Anchor
			cancelled int
			standing  string
		}{
			"loss accepted":      {accepts, short, anchors, 2, "cancelled"},
			"import, short":      {imports, short, anchors, 2, "cancelled"},
			"import, unanchored": {imports, short, []keymgmt.Anchor{keymgmt.FolderAnchor(t.TempDir())}, 2, "cancelled"},
			"import, whole":      {imports, entries(t, log), anchors, 0, "complete"},
		} {
			c := keymgmt.Config{Log: logOf(t, scene.log...), Provider: at(copyOf(t, path)), Anchors: scene.anchors}
			cancelled := scene.recovers(c)
			restored := open(t, c)
			check(t, restored.Tend(ctx))
			if wantOpen(t, restored, key); cancelled != scene.cancelled || stateOf(t, restored, standing) != scene.standing {
				t.Errorf("%s: %d were cancelled, and the standing one is %s", name, cancelled, stateOf(t, restored, standing))
			}
		}
	})
}

func TestRestoreKeepsTheCatalogUnderAKeyThatTheBackupHolds(t *testing.T) {
	log, ctx := embedded.NewLog(), t.Context()
	ring := open(t, keymgmt.Config{Log: log})
	catalog, backup := must(ring.PurposeKey(ctx, "catalog")), export(t, ring)
	restore := func(log record.Log) *keymgmt.Keyring {
		c := keymgmt.Config{Log: log, Provider: at(otherKeystore(t))}
		must(keymgmt.Import(ctx, c, "admin", backup, passphrase))
		return open(t, c)
	}
	if must(restore(embedded.NewLog()).PurposeKey(ctx, "catalog")).ID() != catalog.ID() {
		t.Error("the catalog has a new key, so the backup would not start a gateway again")
	}
	check(t, ring.Rotate(ctx, record.ID{}))
	must(ring.PurposeKey(ctx, "catalog"))
	if _, err := restore(log).PurposeKey(ctx, "catalog"); err != nil {
		t.Errorf("with a later key that is lost: %v", err)
	}
}
