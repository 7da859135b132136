package relay

import (
	"context"
	"slices"
	"sync"
	"unsafe"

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

// userPercent is how much one user may hold, so that its stalled clients stall only itself.
const userPercent = 50

// A budget counts the bytes held for all connections. Whoever finds any room is let
// in, so a large request cannot starve.
type budget struct {
	limit int

	mu      sync.Mutex
	used    int
	byUser  map[string]int
	waiting [len(sharePercent)][]*waiter
	// Requests are held until they are answered, so a budget full of requests would stay
	// full for ever. One of them at a time may therefore take its answer without room.
	overdrawn *hold
}

type waiter struct {
	*hold
	wanted int
	ready  chan struct{}
}

func newBudget(limit int) *budget { return &budget{limit: limit, byUser: map[string]int{}} }

func (b *budget) hasRoom(h *hold, size int) bool {
	if size <= smallHold { // even small requests can have large answers, so they stop somewhere
		return b.byUser[h.user] < b.limit
	}
	return b.spare(h.priority) > 0 && b.byUser[h.user] < b.limit/100*userPercent
}

func (b *budget) spare(p Priority) int { return b.limit/100*sharePercent[p+1] - b.used }

func (b *budget) admit(h *hold, size int) bool {
	switch {
	case b.hasRoom(h, size), b.overdrawn == h:
	case h.answering && b.overdrawn == nil:
		b.overdrawn = h
	default:
		return false
	}
	b.count(h, size)
	return true
}

func (b *budget) count(h *hold, size int) {
	b.used, h.size = b.used+size, h.size+size
	if h.user == "" {
		return
	}
	if b.byUser[h.user] += size; b.byUser[h.user] == 0 {
		delete(b.byUser, h.user)
	}
}

// acquire overtakes nobody unfairly: whoever is waiting would have been let in if there were room for it.
func (b *budget) acquire(ctx context.Context, h *hold, size int) error {
	b.mu.Lock()
	if b.admit(h, size) {
		b.mu.Unlock()
		return nil
	}
	w, queue := &waiter{h, size, make(chan struct{})}, &b.waiting[h.priority+1]
	*queue = append(*queue, w)
	b.mu.Unlock()

	select {
	case <-w.ready:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(*queue, w)
	if i < 0 {
		return nil // let in at the last moment
	}
	*queue = slices.Delete(*queue, i, i+1)
	return context.Cause(ctx)
}

// add counts bytes without waiting, or with a negative size gives them back.
func (b *budget) add(h *hold, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count(h, size); h.size == 0 && b.overdrawn == h {
		b.overdrawn = nil
	} else if size >= 0 {
		return
	}
	for class := len(b.waiting) - 1; class >= 0; class-- {
		b.waiting[class] = slices.DeleteFunc(b.waiting[class], func(w *waiter) bool {
			admitted := b.admit(w.hold, w.wanted)
			if admitted {
				close(w.ready)
			}
			return admitted
		})
	}
}

// A hold is the buffers of one request, counted against the budget until it is answered.
type hold struct {
	budget    *budget
	user      string // empty where nobody logs in
	priority  Priority
	answering bool // the request has been read
	size      int
	buffers   [][]byte
}

func (h *hold) borrow(ctx context.Context, size int) ([]byte, error) {
	if err := h.budget.acquire(ctx, h, wire.Room(size)); err != nil {
		return nil, err
	}
	b := wire.Borrow(size)[:size]
	h.buffers = append(h.buffers, b)
	return b, nil
}

// Spare is how many more bytes may be held, by anyone, before requests of this priority wait.
func (h *hold) Spare() int {
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	return h.budget.spare(h.priority)
}

// Count adds bytes that the handler holds for this request.
func (h *hold) Count(size int) { h.budget.add(h, size) }

// Keep takes over a borrowed buffer, until the request is answered.
func (h *hold) Keep(b []byte) {
	if cap(b) > 0 {
		h.Count(cap(b))
		h.buffers = append(h.buffers, b)
	}
}

// Release gives back all that is held so far. No byte slice of the request, or of a
// response to it, may be used afterwards.
func (h *hold) Release() { h.keepOnly(nil) }

// shrinkTo gives back all that an answer does not need, since its client may be slow to take it.
func (h *hold) shrinkTo(parts [][]byte) [][]byte {
	h.keepOnly(parts)
	size := sizeOf(parts)
	if h.size <= 2*size+chunk {
		return parts
	}
	whole := wire.Borrow(size) // the parts are a small piece of the buffers that they lie in
	for _, part := range parts {
		whole = append(whole, part...)
	}
	h.Keep(whole)
	parts = [][]byte{whole}
	h.keepOnly(parts)
	return parts
}

func sizeOf(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}

// keepOnly is Release, but for the buffers that parts point into.
func (h *hold) keepOnly(parts [][]byte) {
	starts := make([]uintptr, 0, 16)
	for _, part := range parts {
		starts = append(starts, address(part))
	}
	slices.Sort(starts)
	size := 0
	h.buffers = slices.DeleteFunc(h.buffers, func(b []byte) bool {
		if i, _ := slices.BinarySearch(starts, address(b)); i < len(starts) && starts[i] < address(b)+uintptr(cap(b)) {
			size += cap(b)
			return false
		}
		wire.Return(b)
		return true
	})
	if size != 0 || h.size != 0 {
		h.budget.add(h, size-h.size)
	}
}

// address is only ever compared. Buffers lie on the heap, where nothing moves.
func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
