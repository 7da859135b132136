package gateway

import "sync"

const recentSize = 1 << 16

// recent is a map that keeps at least the last recentSize entries used, and at most
// twice as many. The zero value is ready.
type recent[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]V
}

func (r *recent[K, V]) get(key K) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.young[key]
	if !ok {
		if value, ok = r.old[key]; ok {
			r.add(key, value)
		}
	}
	return value, ok
}

func (r *recent[K, V]) put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(key, value)
}

func (r *recent[K, V]) add(key K, value V) {
	if r.young == nil || len(r.young) >= recentSize {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}
