package wire

import (
	"math/bits"
	"sync"
)

// Buffers are pooled by size, from 1 KiB to 64 MiB. With four sizes to each doubling, a
// fetch of just over 1 MiB does not take two.
const (
	smallestBits = 10
	largestBits  = 26
	steps        = 4
)

var (
	buffers [(largestBits-smallestBits)*steps + 1]sync.Pool
	// A pool holds pointers, so a slice needs a box. These are the empty ones.
	boxes = sync.Pool{New: func() any { return new([]byte) }}
)

// classWithin is the largest class whose buffers have at most size bytes. Size is at least the smallest's.
func classWithin(size int) int {
	exponent := bits.Len(uint(size)) - 1
	return (exponent-smallestBits)*steps + size>>(exponent-2) - steps
}

func sizeOf(class int) int { return (steps + class%steps) << (smallestBits - 2 + class/steps) }

// Room is the capacity of what Borrow makes for a size.
func Room(size int) int {
	switch {
	case size <= 1<<smallestBits:
		return 1 << smallestBits
	case size > 1<<largestBits:
		return size
	}
	return sizeOf(classWithin(size-1) + 1)
}

// Borrow returns an empty buffer with room for at least size bytes.
func Borrow(size int) []byte {
	size = Room(size)
	if size <= 1<<largestBits {
		if box, ok := buffers[classWithin(size)].Get().(*[]byte); ok {
			b := *box
			*box = nil
			boxes.Put(box)
			return b[:0]
		}
	}
	return make([]byte, 0, size)
}

// Grow exchanges a borrowed buffer for a larger one with the same contents, if it has no room for more bytes.
func Grow(b []byte, more int) []byte {
	if cap(b)-len(b) >= more {
		return b
	}
	defer Return(b)
	return append(Borrow(max(len(b)+more, cap(b)+cap(b)/2)), b...)
}

// Return gives back a borrowed buffer, or what it grew into. Nothing may point
// into it any more.
func Return(b []byte) {
	if cap(b) >= 1<<smallestBits && cap(b) <= 1<<largestBits {
		box := boxes.Get().(*[]byte)
		*box = b
		buffers[classWithin(cap(b))].Put(box)
	}
}
