package block

import (
	"errors"
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt/seal"
)

// claim rewrites a carrier's layout, as a broker can.
func claim(carrier *record.Record, positions ...int) {
	var l layout
	l.parse(carrier.Key)
	l.stretches = nil
	for _, position := range positions {
		l.add(position)
	}
	carrier.Key = l.append(nil)
}

func TestBlocksCannotTradePositions(t *testing.T) {
	h, stored := decode(t, write(new(Writer), originals))
	claim(&stored[3], 0, 2, 3)
	claim(&stored[4], 1, 4)
	if _, err := read(new(Reader), partition, h, stored); !errors.Is(err, seal.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestAPositionClaimedTwiceDoesNotMakeUpForOneLeftOut(t *testing.T) {
	h, stored := decode(t, write(new(Writer), originals))
	claim(&stored[4], 1, 4)
	if _, err := new(Reader).Unpack(&h, stored, limit); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

func TestABlockOpensOnlyAtTheSizeThatItStates(t *testing.T) {
	var w Writer
	write(&w, originals[:2])
	entries := w.drafts[0].entries
	for _, c := range []struct {
		size    int
		content []byte
	}{{len(entries) + 1, entries}, {len(entries) - 1, entries}, {len(entries), slices.Concat(entries, make([]byte, 4*limit))}} {
		var sealer seal.Sealer
		sealer.Begin(partition)
		l := (&layout{span: 2, size: c.size, stretches: []stretch{{0, 2}}}).append(nil)
		stored := []record.Record{{}, {Offset: 1, Key: l, Value: sealer.SealBlock(keys[0], l, wire.Zstd.Compress(nil, c.content))}}
		if _, err := read(new(Reader), partition, wire.Header{LastOffsetDelta: 1}, stored); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%d bytes, stated as %d: %v", len(c.content), c.size, err)
		}
	}
}
