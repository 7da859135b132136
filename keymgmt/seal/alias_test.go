package seal

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

func sealUnderAliases() (stored []record.Record) {
	var s Sealer
	s.Begin(partition)
	aliases := NewAliases(secret[:])
	for i := range originals {
		stored = append(stored, clone(s.SealAs(aliases.Of(originals[i].Key), key, &originals[i], &note)))
	}
	return stored
}

func TestSealedRecordKeysOpenAndKeepTheirAliasesForGood(t *testing.T) {
	golden, err := os.ReadFile("testdata/v1-alias.batch")
	if err != nil {
		t.Fatal(err)
	}
	_, old, err := new(wire.Decoder).DecodeProduced(golden, len(golden))
	if err != nil {
		t.Fatal(err)
	}
	now := sealUnderAliases()
	checkOpens(t, old)
	checkOpens(t, now)
	for i := range now {
		if !reflect.DeepEqual(now[i].Key, old[i].Key) || now[i].Key != nil && bytes.Equal(now[i].Key, originals[i].Key) {
			t.Errorf("record %d is stored under %x, and was under %x", i, now[i].Key, old[i].Key)
		}
	}
}

func TestRecordOpensOnlyUnderItsOwnAlias(t *testing.T) {
	stored := sealUnderAliases()
	stored[3].Key = stored[4].Key // the tombstone would delete another row
	if _, _, err := open(key, stream, partition, stored[3]); err == nil {
		t.Error("it opens")
	}
}
