package wire

import (
	"math/bits"
	"sync"
)

// Buffers are pooled by size, in powers of two from 1 KiB to 64 MiB.
const (
	smallestClass = 10
	largestClass  = 26
)

var buffers [largestClass + 1]sync.Pool

// Borrow returns an empty buffer with room for at least size bytes.
func Borrow(size int) []byte {
	class := max(smallestClass, bits.Len(uint(max(size, 1)-1)))
	if class > largestClass {
		return make([]byte, 0, size)
	}
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Return gives back a borrowed buffer, or what it grew into. Nothing may point
// into it any more.
func Return(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= smallestClass && class <= largestClass {
		buffers[class].Put(&b)
	}
}
