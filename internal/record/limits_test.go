package record

import (
	"testing"
)

func TestALongTraceStateIsLeftOutAndItsParentKept(t *testing.T) {
	for size, want := range map[int]int{512: 2, 513: 1} {
		var h Headers
		h.Add(traceParent, []byte("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"))
		h.Add(traceState, make([]byte, size))
		kept := 0
		for range h.Trace().All() {
			kept++
		}
		if kept != want {
			t.Errorf("with %d bytes of state, %d headers are kept", size, kept)
		}
	}
}
