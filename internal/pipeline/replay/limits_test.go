package replay

import (
	"testing"
)

func TestASourceWithTooManyWindowsIsHeldBackUntilSomeAreStale(t *testing.T) {
	f := start(t)
	at := func(partition int32, first uint64) *Run {
		r := f.run(first, 1, 1)
		r.At.Partition = partition
		return r
	}
	const limit = 131_072
	for partition := range int32(limit) {
		f.send(at(partition, 0), WasStored, 0)
	}
	f.expect(at(limit, 0), false, Full)
	f.send(at(0, 1), WasStored, 1)
	f.now = f.now.Add(2 * freshness)
	f.expect(at(limit, 0), false, Fresh)
}
