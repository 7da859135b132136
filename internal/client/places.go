package client

import (
	"math"
	"sync"
)

const endless = math.MaxInt64

// A place is how far one partition has been consumed.
type place struct {
	next, end int64
	mine      bool // a group may have given it to another member
	halted    bool
}

func (p place) open() bool { return p.mine && !p.halted && p.next < p.end }

// places holds a consumer's place in each partition. A group changes them from
// goroutines of its own.
type places struct {
	mu       sync.Mutex
	all      map[int32]*place
	assigned bool // false until a group has said which are mine
	bounded  bool // partitions that are added later lie wholly past the end
}

// at must be called with mu held.
func (ps *places) at(partition int32) *place {
	if ps.all[partition] == nil {
		ps.all[partition] = &place{end: endless}
		if ps.bounded {
			ps.all[partition].end = 0
		}
	}
	return ps.all[partition]
}

func (ps *places) get(partition int32) place {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return *ps.at(partition)
}

func (ps *places) assign(partition int32, next int64) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.at(partition)
	p.mine, p.next = true, next
}

func (ps *places) assignAll() {
	for partition, p := range ps.all {
		ps.assign(partition, p.next)
	}
	ps.settle()
}

// settle says that all that is mine has been assigned.
func (ps *places) settle() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.assigned = true
}

func (ps *places) revokeAll() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.assigned = false
	for _, p := range ps.all {
		p.mine = false
	}
}

// advance moves a place forward, and reports whether that is its end.
func (ps *places) advance(partition int32, next int64) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.at(partition)
	p.next = max(p.next, min(next, p.end))
	return p.next >= p.end
}

func (ps *places) halt(partition int32) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.at(partition).halted = true
}

// positions returns the next offset of each partition that is mine.
func (ps *places) positions() map[int32]int64 {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	positions := map[int32]int64{}
	for partition, p := range ps.all {
		if p.mine {
			positions[partition] = p.next
		}
	}
	return positions
}

func (ps *places) finished() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.all {
		if p.open() {
			return false
		}
	}
	return ps.assigned
}
