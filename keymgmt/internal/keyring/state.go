package keyring

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/internal/header"
	"github.com/weirproxy/weir/keymgmt/internal/provider"
	"github.com/weirproxy/weir/keymgmt/internal/signing"
	"github.com/weirproxy/weir/keymgmt/seal"
)

type digest [16]byte

// state is what the key log has said. It depends on nothing else, so replicas that
// have read equally far agree. Ring.mu guards it.
type state struct {
	seen        map[digest]bool
	chain       []digest // after each valid entry, a hash of all so far
	restoration header.Restoration
	lastDestroy int // the length of the chain when keys were last destroyed

	keys    map[seal.KeyID]*dataKey
	newest  map[header.Scope]*dataKey // the first of the highest epoch
	streams map[record.ID]*stream     // the zero one has Weir's own keys
	rootKey *dataKey
	orders  map[record.ID]*order

	wraps map[wrapID]*wrap
	// By wrapping key, as in header.Wrapping. Each of the three is at most the one before.
	closed, doomed, deleted map[string]int
	homes                   map[string]string
	usedFor                 map[string]map[string]bool // by level: its wrapping keys, past and present

	hasSigned, hasVouched, replaced map[signing.ID]bool
}

func newState() state {
	return state{
		seen: map[digest]bool{}, keys: map[seal.KeyID]*dataKey{}, newest: map[header.Scope]*dataKey{},
		streams: map[record.ID]*stream{}, orders: map[record.ID]*order{}, wraps: map[wrapID]*wrap{},
		closed: map[string]int{}, doomed: map[string]int{}, deleted: map[string]int{},
		homes: map[string]string{}, usedFor: map[string]map[string]bool{},
		hasSigned: map[signing.ID]bool{}, hasVouched: map[signing.ID]bool{}, replaced: map[signing.ID]bool{},
	}
}

// A dataKey is a key that the log describes. Of one that a backup lists as
// destroyed, only the id is known.
type dataKey struct {
	header.Description
	copies []keyCopy // those whose wrapping key is not deleted, oldest first

	retired, destroyed atomic.Bool
	used               atomic.Uint64 // by this replica
	cached             atomic.Pointer[cachedKey]
}

func (k *dataKey) live() bool { return !k.destroyed.Load() }

// A keyCopy is one place in the log where a key is.
type keyCopy struct {
	wrap   *wrap
	packed *[header.PackedSize]byte // nil if what is wrapped is the key itself
}

type stream struct {
	keys    []*dataKey
	rotated int // how many of them a rotation has retired
}

func (s *state) stream(id record.ID) *stream {
	if s.streams[id] == nil {
		s.streams[id] = new(stream)
	}
	return s.streams[id]
}

// link reports whether an entry is new. A repeat changes nothing.
func (s *state) link(entry digest) bool {
	if s.seen[entry] {
		return false
	}
	var last digest
	if len(s.chain) > 0 {
		last = s.chain[len(s.chain)-1]
	}
	sum := sha256.Sum256(slices.Concat(last[:], entry[:]))
	s.seen[entry], s.chain = true, append(s.chain, digest(sum[:]))
	return true
}

func (r *Ring) apply(e header.Entry, signer signing.ID) {
	switch e := e.(type) {
	case *header.Header:
		binding, _ := e.Binding() // it was just read from those bytes
		r.addCopy(&e.Description, keyCopy{wrap: r.wrapOf(e.WrappingKey, e.Wrapped, binding)})
	case *header.KeySet:
		w := r.wrapOf(e.WrappingKey, e.Wrapped, header.PackingBinding(e.Level))
		for _, p := range e.Keys {
			r.addCopy(&p.Description, keyCopy{w, new(p.Secret)})
		}
	case *header.Rotation:
		for _, id := range e.Streams {
			r.stream(id).retire()
		}
	case *header.Destruction:
		r.applyDestruction(e)
	case *header.Wrapping:
		r.applyWrapping(e)
	case *header.Signers:
		r.hasVouched[signer] = true
		for _, p := range e.Keys {
			r.replaced[p.ID()] = r.replaced[p.ID()] || e.Replace && p.ID() != signer
		}
	case *header.Restoration:
		if e.Era > r.restoration.Era {
			r.restoration = *e
		}
		// A rotation may be among what was lost. The catalog's key is spared, so that the
		// same backup starts a gateway again.
		for _, k := range r.keys {
			if k.Scope.Purpose != catalogPurpose {
				k.retired.Store(true)
			}
		}
	}
}

func (s *stream) retire() {
	for _, k := range s.keys[s.rotated:] {
		k.retired.Store(true)
	}
	s.rotated = len(s.keys)
}

// addCopy ignores a new key under a closed wrapping key, which a rewrap may have
// missed. Its maker sees that too, and never uses it.
func (r *Ring) addCopy(d *header.Description, c keyCopy) {
	level := d.Scope.Level()
	k, fits := r.keys[d.ID], r.fits(level, c.wrap)
	switch {
	case k == nil && !fits, c.wrap.version < r.deleted[c.wrap.key]:
		return
	case k == nil:
		k = r.addKey(d)
	default:
		r.chores.Store(true)
	}
	if fits {
		r.noteUse(level, c.wrap.key)
	}
	k.copies, c.wrap.logged = append(k.copies, c), true
}

func (r *Ring) addKey(d *header.Description) *dataKey {
	k := &dataKey{Description: *d}
	k.used.Store(r.reserved[d.ID])
	r.keys[d.ID] = k
	s := r.stream(d.Scope.Stream)
	s.keys = append(s.keys, k)
	if newest := r.newest[d.Scope]; newest == nil || d.Epoch > newest.Epoch {
		r.newest[d.Scope] = k
	}
	if d.Scope.Purpose == rootPurpose {
		r.rootKey = cmp.Or(r.rootKey, k)
	}
	return k
}

func (s *state) noteUse(level, key string) {
	if s.usedFor[level] == nil {
		s.usedFor[level] = map[string]bool{}
	}
	s.usedFor[level][key] = true
}

// fits reports whether a level's keys may stay under w.
func (s *state) fits(level string, w *wrap) bool {
	if w.version < s.closed[w.key] {
		return false
	}
	if home, ok := s.homes[level]; ok {
		return w.key == home
	}
	lowest, ok := s.homes[""]
	return !ok || w.key == lowest || !s.usedFor[""][w.key]
}

// standsApart reports whether a level has had a wrapping key of its own.
func (s *state) standsApart(level string) bool {
	for key := range s.usedFor[level] {
		if !s.usedFor[""][key] {
			return true
		}
	}
	return false
}

// stranded reports whether k must be rewrapped.
func (s *state) stranded(k *dataKey) bool {
	level := k.Scope.Level()
	return k.live() && len(k.copies) > 0 && !slices.ContainsFunc(k.copies, func(c keyCopy) bool { return s.fits(level, c.wrap) })
}

func (r *Ring) applyWrapping(e *header.Wrapping) {
	raise := func(limits map[string]int, news ...map[string]int) {
		for _, versions := range news {
			for key, version := range versions {
				limits[key] = max(limits[key], version)
			}
		}
	}
	raise(r.closed, e.Closed, e.Doomed, e.Deleted)
	raise(r.doomed, e.Doomed, e.Deleted)
	raise(r.deleted, e.Deleted)
	for level, key := range e.Homes {
		r.homes[level] = key
		r.noteUse(level, key)
	}
	r.chores.Store(true)
	if len(e.Deleted) == 0 {
		return
	}
	gone := func(w *wrap) bool { return w.version < r.deleted[w.key] }
	maps.DeleteFunc(r.wraps, func(_ wrapID, w *wrap) bool {
		if gone(w) {
			w.open.Store(nil)
		}
		return gone(w)
	})
	for _, k := range r.keys {
		k.copies = slices.DeleteFunc(k.copies, func(c keyCopy) bool { return gone(c.wrap) })
		if c := k.cached.Load(); c != nil && gone(c.from.wrap) {
			k.cached.Store(nil) // it leads to a packing key, and so perhaps to a destroyed key
		}
	}
}

type wrapID struct{ name, wrapped string }

// wrapOf returns the one wrap for what a provider returned.
func (s *state) wrapOf(name string, wrapped, binding []byte) *wrap {
	id := wrapID{name, string(wrapped)}
	if s.wraps[id] == nil {
		w := &wrap{wrapID: id, binding: binding}
		w.key, w.version = provider.SplitName(name)
		s.wraps[id] = w
	}
	return s.wraps[id]
}
