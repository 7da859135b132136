package pipeline

import (
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

// A keyholder opens such a tombstone by itself, and so never sees the record whose place it took.
func TestATombstoneInPlaceOfABlocksEmptyRecordIsFound(t *testing.T) {
	s := start(t)
	must(s.write("exchange", encode([]record.Record{{Key: []byte("k")}})))
	tombstone := s.stored()[0]
	s.storeInstead()
	s.alter(byBatch)
	batch, _ := s.sign("a", "b")
	must(s.write("exchange", batch))
	s.storeInstead([]record.Record{tombstone, s.stored()[1]})

	if report := must(s.verify("exchange")); report.Bad == 0 {
		t.Errorf("verify counts %+v", report.Counts)
	}
	opener, refused := must(NewKeyholder(s.cfg).Opener(t.Context(), "quotes", 0)), false
	for _, consumed := range s.stored() {
		_, err := opener.Expand(t.Context(), 0, &consumed)
		refused = refused || err != nil
	}
	if !refused {
		t.Error("the keyholder notices nothing")
	}
}
