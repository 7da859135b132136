package keymgmt_test

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

// A weighedLog finds how many entries its reader still holds at the end of a read.
type weighedLog struct {
	record.Log
	mostHeld int
}

func (l *weighedLog) Read(ctx context.Context, from int64, visit func(record.Entry) error) (int64, error) {
	var given []weak.Pointer[byte]
	next, err := l.Log.Read(ctx, from, func(e record.Entry) error {
		e.Value = bytes.Clone(e.Value)
		given = append(given, weak.Make(&e.Value[0]))
		return visit(e)
	})
	runtime.GC()
	l.mostHeld = max(l.mostHeld, len(slices.DeleteFunc(given, func(p weak.Pointer[byte]) bool { return p.Value() == nil })))
	return next, err
}

func TestStartDoesNotHoldTheLogInMemory(t *testing.T) {
	theirs := embedded.NewLog()
	must(open(t, keymgmt.Config{Log: theirs, Provider: at(otherKeystore(t))}).StreamKey(t.Context(), quotes, "", 1))
	both := [][]byte{must(os.ReadFile("testdata/key-header.bin")), entries(t, theirs)[0]}
	log, forged := &weighedLog{Log: logOf(t, slices.Repeat(both, 100)...)}, 0
	ring := open(t, keymgmt.Config{Log: log, Events: func(record.Event) { forged++ }})
	if keys := len(ring.Inventory().Keys); log.mostHeld > 2 || keys != 1 || forged != 100 {
		t.Errorf("it held %d entries, and found %d keys and %d forgeries", log.mostHeld, keys, forged)
	}
}
