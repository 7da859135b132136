package keyring

import (
	"os"
	"testing"

	"github.com/weirproxy/weir/keymgmt/internal/keystore"
	"github.com/weirproxy/weir/keymgmt/seal"
)

func FuzzParsedBackupHoldsOnlyWholeKeys(f *testing.F) {
	file, _ := os.ReadFile("../../testdata/backup.pem")
	text, err := keystore.UnlockBackup(file, "correct horse")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		_, byLevel, _ := parseBackup(text)
		for level, keys := range byLevel {
			for _, k := range keys {
				if len(k.secret) != seal.KeySize || !k.Scope.Valid() || k.Scope.Level() != level {
					t.Errorf("key %s has %d bytes, for %+v", k.ID, len(k.secret), k.Scope)
				}
			}
		}
	})
}
