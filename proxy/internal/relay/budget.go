package relay

import (
	"context"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/wire"
)

// A Priority says who goes on when memory is short.
type Priority int32

// The priorities. The zero value is Normal.
const (
	Low    Priority = -1
	Normal Priority = 0
	High   Priority = 1
)

// sharePercent is how full the budget may be for each priority to be let in.
var sharePercent = [...]int{Low + 1: 50, Normal + 1: 85, High + 1: 100}

// A budget counts the bytes held for all connections. Whoever finds any room is let
// in, so a large request cannot starve.
type budget struct {
	limit int

	mu      sync.Mutex
	used    int
	waiting [len(sharePercent)][]*waiter
}

type waiter struct {
	size  int
	ready chan struct{}
}

func (b *budget) hasRoom(class int) bool { return b.used < b.limit/100*sharePercent[class] }

func (b *budget) acquire(ctx context.Context, size int, p Priority) error {
	class := int(p + 1)
	b.mu.Lock()
	if len(b.waiting[class]) == 0 && b.hasRoom(class) {
		b.used += size
		b.mu.Unlock()
		return nil
	}
	w := &waiter{size, make(chan struct{})}
	b.waiting[class] = append(b.waiting[class], w)
	b.mu.Unlock()

	select {
	case <-w.ready:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting[class], w)
	if i < 0 {
		return nil // let in at the last moment
	}
	b.waiting[class] = slices.Delete(b.waiting[class], i, i+1)
	return ctx.Err()
}

// add counts bytes without waiting, or with a negative size gives them back.
func (b *budget) add(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += size
	for class := len(b.waiting) - 1; class >= 0; class-- {
		for len(b.waiting[class]) > 0 && b.hasRoom(class) {
			w := b.waiting[class][0]
			b.waiting[class] = b.waiting[class][1:]
			b.used += w.size
			close(w.ready)
		}
	}
}

// A hold is the buffers of one request, counted against the budget until it is answered.
type hold struct {
	budget   *budget
	priority Priority
	size     int
	buffers  [][]byte
}

// borrow waits for room only while h holds next to nothing: holders that waited for
// each other would wait for ever.
func (h *hold) borrow(ctx context.Context, size int) ([]byte, error) {
	if size <= smallHold || h.size > smallHold {
		h.budget.add(size)
	} else if err := h.budget.acquire(ctx, size, h.priority); err != nil {
		return nil, err
	}
	b := wire.Borrow(size)[:size]
	h.size, h.buffers = h.size+size, append(h.buffers, b)
	return b, nil
}

// Count adds bytes that the handler holds for this request.
func (h *hold) Count(size int) {
	h.budget.add(size)
	h.size += size
}

// Keep takes over a borrowed buffer, until the request is answered.
func (h *hold) Keep(b []byte) {
	h.Count(len(b))
	h.buffers = append(h.buffers, b)
}

// Release gives back all that is held so far. No byte slice of the request, or of a
// response to it, may be used afterwards.
func (h *hold) Release() {
	for _, b := range h.buffers {
		wire.Return(b)
	}
	h.budget.add(-h.size)
	h.size, h.buffers = 0, nil
}
