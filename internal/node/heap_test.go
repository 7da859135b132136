package node

import "testing"

func TestOnlyWhatIsDearToCollectMayDouble(t *testing.T) {
	for _, c := range []struct{ live, withPointers, want int }{
		{0, 0, 100}, {12, 10, 100}, {64, 10, 25}, {160, 10, 10}, {4096, 10, 5}, {600, 300, 50}, {300, 300, 100},
	} {
		if got := growthPercent(uint64(c.live)<<20, uint64(c.withPointers)<<20); got != c.want {
			t.Errorf("%d MiB, of which %d have pointers, may grow by %d%%, want %d", c.live, c.withPointers, got, c.want)
		}
	}
}
