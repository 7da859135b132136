package audit

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// Limits on what is gathered between two flushes. Each kind of event has its own, so
// that a flood of one crowds out no other.
const (
	maxPlenty  = 16384 // entries at each level of detail, of the kinds that busy, honest users cause
	maxScarce  = 512   // and of the rest
	maxPerUser = 64    // entries in full, of a scarce kind
	maxRanges  = 16    // of one user in one partition

	maxName   = 300
	maxReason = 1100 // or object
)

// The reasons of entries that have lost detail.
const (
	reasonWidened    = "summary: the range spans several, and what lies between them"
	reasonSummarized = "summary: too many to list one by one"
)

// A Gatherer holds events until a Chain takes them. Events that are alike become one
// entry with a count. When there are too many entries, further events lose detail,
// but are always counted. The zero value is ready, and safe for concurrent use.
type Gatherer struct {
	inForce atomic.Pointer[func() (string, uint64)]

	mu      sync.Mutex
	entries []*Entry
	alike   map[likeness][]*Entry // several only for ranges that do not touch
	used    map[allowance]int
}

// A detail says how much of an event its entry keeps.
type detail uint8

const (
	inFull   detail = iota
	byObject        // kind, user and object
	byUser          // kind and user
	byKind
)

// A likeness is what the events of one entry have in common.
type likeness struct {
	detail                    detail
	kind                      record.EventKind
	right                     record.Right
	object                    record.Object
	user, token, host, reason string
	bundle                    string
	revision                  uint64
	partition                 int32
}

// An allowance is something that the number of entries is limited by.
type allowance struct {
	detail detail
	kind   record.EventKind
	user   string
}

// Note takes an event. For one that continues an entry, it allocates nothing.
func (g *Gatherer) Note(e record.Event) {
	e.Reason, _, _ = strings.Cut(e.Reason, "\nhint: ")
	e.User, e.Object.Name, e.Reason = clip(e.User, maxName), clip(e.Object.Name, maxReason), clip(e.Reason, maxReason)
	now := time.Now().UTC()
	bundle, revision := g.stamp()
	like := likeness{
		kind: e.Kind, right: e.Right, object: e.Object, user: e.User, token: e.Token, host: hostOf(e.Peer), reason: e.Reason,
		bundle: bundle, revision: revision, partition: e.Range.Partition,
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for ; ; like = like.coarser() {
		if entry := g.continued(like, e.Range); entry != nil {
			entry.Until, entry.Events, entry.Count = now, max(entry.Events, 1)+1, entry.Count+int64(e.Count)
			return
		}
		if g.admit(like) {
			entry := like.entry(&e)
			entry.Time, entry.Bundle, entry.Revision = now, bundle, revision
			g.entries, g.alike[like] = append(g.entries, entry), append(g.alike[like], entry)
			return
		}
	}
}

func (g *Gatherer) stamp() (bundle string, revision uint64) {
	if inForce := g.inForce.Load(); inForce != nil {
		return (*inForce)()
	}
	return "", 0
}

// continued finds the entry that an event belongs to, and stretches its range.
func (g *Gatherer) continued(like likeness, r record.Range) *Entry {
	var nearest *Entry
	var least int64
	entries := g.alike[like]
	for _, entry := range entries {
		if entry.From == nil || r.To <= r.From {
			return entry
		}
		if gap := max(r.From-*entry.To, *entry.From-r.To); nearest == nil || gap < least {
			nearest, least = entry, gap
		}
	}
	if nearest == nil || least > 0 && len(entries) < maxRanges {
		return nil
	}
	if least > 0 {
		nearest.Reason = reasonWidened
	}
	*nearest.From, *nearest.To = min(*nearest.From, r.From), max(*nearest.To, r.To)
	return nearest
}

// admit reports whether there is room for one more entry, and takes it.
func (g *Gatherer) admit(like likeness) bool {
	if g.alike == nil {
		g.alike, g.used = map[likeness][]*Entry{}, map[allowance]int{}
	}
	all, own := allowance{detail: like.detail, kind: like.kind}, allowance{like.detail, like.kind, "user:" + like.user}
	switch like.kind {
	case record.WasRead, record.WasWritten, record.Declassified, record.LoggedIn, record.Changed:
		if g.used[all] >= maxPlenty {
			return false
		}
	default:
		if g.used[all] >= maxScarce || g.used[own] >= maxPerUser {
			return false
		}
		g.used[own]++
	}
	g.used[all]++
	return true
}

func (l likeness) coarser() likeness {
	switch l.detail {
	case inFull:
		return likeness{detail: byObject, kind: l.kind, user: l.user, object: l.object}
	case byObject:
		return likeness{detail: byUser, kind: l.kind, user: l.user}
	}
	return likeness{detail: byKind, kind: l.kind}
}

func (l likeness) entry(e *record.Event) *Entry {
	entry := &Entry{Kind: l.kind, User: l.user, Right: l.right, Count: int64(e.Count), Reason: reasonSummarized}
	if l.object.Kind != "" {
		entry.Object = l.object.String()
	}
	if l.detail != inFull {
		return entry
	}
	entry.Token, entry.Subject, entry.Peer, entry.Reason = e.Token, e.Subject, e.Peer, e.Reason
	if r := e.Range; r.To > r.From {
		entry.Partition, entry.From, entry.To = new(r.Partition), new(r.From), new(r.To)
	}
	return entry
}

// offer takes finished entries, all or none. There is always room for the first offer.
func (g *Gatherer) offer(entries []*Entry) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.alike == nil {
		g.alike, g.used = map[likeness][]*Entry{}, map[allowance]int{}
	}
	if g.used[allowance{}] >= maxPlenty {
		return false
	}
	g.used[allowance{}] += len(entries)
	g.entries = append(g.entries, entries...)
	return true
}

// take empties the Gatherer, and returns its entries in the order in which they began.
func (g *Gatherer) take() []*Entry {
	g.mu.Lock()
	entries := g.entries
	g.entries, g.alike, g.used = nil, nil, nil
	g.mu.Unlock()

	bundle, revision := g.stamp()
	for _, e := range entries {
		if e.Bundle == "" && e.Revision == 0 { // it came before there was a policy to name
			e.Bundle, e.Revision = bundle, revision
		}
	}
	return entries
}

// hostOf leaves out the port, which is another for each connection.
func hostOf(peer string) string {
	if i := strings.LastIndexByte(peer, ':'); i >= 0 {
		return peer[:i]
	}
	return peer
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
