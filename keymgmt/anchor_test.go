package keymgmt_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// A gappedLog keeps one entry from its reader.
type gappedLog struct {
	record.Log
	hidden int64
}

func (l gappedLog) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	return l.Log.Read(ctx, from, func(e record.Entry) error {
		if e.Offset == l.hidden {
			return nil
		}
		return visit(e)
	})
}

// runBriefly lets a ring anchor what it has read.
func runBriefly(t *testing.T, ring *keymgmt.Keyring) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	check(t, ring.Run(ctx, func() bool { return true }))
}

func TestReplicaThatMissesAnAnchoredKeyDeletesNoWrappingKeyAndLeavesTheAnchor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, anchor, ctx := ownKeystore(t), keymgmt.FolderAnchor(t.TempDir()), t.Context()
		whole := keymgmt.Config{Log: embedded.NewLog(), Provider: at(path), Anchors: []keymgmt.Anchor{anchor}}
		gapped := whole
		gapped.Log = gappedLog{whole.Log, 1}
		a, b := open(t, whole), open(t, gapped)
		seen, hidden := must(a.StreamKey(ctx, quotes, "", 1)), must(a.StreamKey(ctx, notes, "", 1))
		runBriefly(t, a)
		evidence := must(os.ReadFile(anchor.AnchorPlace("keys")))

		if _, err := b.Rewrap(ctx, "admin"); !errors.Is(err, keymgmt.ErrShort) {
			t.Errorf("rewrapping: %v", err)
		}
		if runBriefly(t, b); !bytes.Equal(must(os.ReadFile(anchor.AnchorPlace("keys"))), evidence) {
			t.Error("the anchor was replaced")
		}
		wantOpen(t, open(t, keymgmt.Config{Log: whole.Log, Provider: at(path)}), seen, hidden)
	})
}
