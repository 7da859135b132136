package pipeline

import (
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

// Until it is sent, a write is counted by the length of what came in and of what goes out.
func TestABatchOfBlocksHoldsLittleMoreThanItsLength(t *testing.T) {
	s := start(t, byBatch)
	batch := encode(make([]record.Record, 20_000))
	a := must(s.admit("exchange", batch))
	defer a.Settle(NotStored, -1)
	if counted := len(batch) + len(a.Batch); cap(a.Batch) > 2*counted {
		t.Errorf("it holds %d bytes, and counts for %d", cap(a.Batch), counted)
	}
}
