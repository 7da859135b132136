// Package cache keeps answers in bounded memory.
package cache

import (
	"sync"
	"time"
)

// A Cache maps questions to answers. It may be used from many goroutines.
type Cache[K comparable, V any] struct {
	budget int
	now    func() time.Time

	mu      sync.RWMutex
	entries map[K]*entry[V]
	size    int
}

type entry[V any] struct {
	value V
	size  int
	// The entry is good from the first time until the second; always, if they are zero.
	from, until time.Time
}

// New returns a cache whose entries' sizes add up to at most budget.
func New[K comparable, V any](budget int, now func() time.Time) *Cache[K, V] {
	return &Cache[K, V]{budget: budget, now: now, entries: map[K]*entry[V]{}}
}

// Get allocates nothing, and reads the clock only for an answer that expires.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.RLock()
	e := c.entries[key]
	c.mu.RUnlock()
	if e == nil || !c.good(e) {
		return value, false
	}
	return e.value, true
}

func (c *Cache[K, V]) good(e *entry[V]) bool {
	if e.until.IsZero() {
		return true
	}
	now := c.now()
	return !now.Before(e.from) && now.Before(e.until)
}

// Put keeps value between two times, or for good if they are zero. If another
// goroutine was first, it returns that one's value, so that all callers agree.
//
// Room is made by dropping entries at random. That needs no bookkeeping in Get,
// and a flood of new questions cannot aim at anyone's answers.
func (c *Cache[K, V]) Put(key K, value V, size int, from, until time.Time) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		if c.good(e) {
			return e.value
		}
		c.drop(key)
	}
	if size > c.budget {
		return value
	}
	for other := range c.entries {
		if c.size+size <= c.budget {
			break
		}
		c.drop(other)
	}
	c.entries[key] = &entry[V]{value: value, size: size, from: from, until: until}
	c.size += size
	return value
}

func (c *Cache[K, V]) drop(key K) {
	c.size -= c.entries[key].size
	delete(c.entries, key)
}
