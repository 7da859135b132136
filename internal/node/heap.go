package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minHeadroom is the garbage that may always gather between two collections of a large heap.
const minHeadroom = 16 << 20

// PaceCollector keeps the process's memory near limits.buffers, unless $GOGC is set. Go lets a
// heap double between collections, because a collection's cost follows the heap's size. But
// buffers hold no pointers and cost nothing to collect, so here only the rest may double.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
}

func pace(percent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	if next := growthPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); next != percent {
		percent = next
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), pace, percent) // after the next collection
}

// growthPercent goes in steps of five, because each change stops the world for a moment.
func growthPercent(live, withPointers uint64) int {
	return int(min(max(20*max(withPointers, minHeadroom)/max(live, 1), 1), 20)) * 5
}
