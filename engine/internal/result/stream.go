package result

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/engine/internal/state"
	"github.com/weirproxy/weir/internal/expr/typed"
	"github.com/weirproxy/weir/internal/plan"
	"github.com/weirproxy/weir/internal/record"
)

// A Record is one result, as a stream holds it. A delete has no value.
type Record struct {
	Key, Value []byte
	Op         record.Op
	Label      record.Label
	// Trace has the trace headers of the one event that it was made from.
	Trace record.Headers
}

// Content is what the stream of a plan's results offers.
func Content(q *plan.Query) *typed.Schema {
	s := &typed.Schema{Fields: Fields(q), Changes: q.Root.Changes}
	if q.Keyed() {
		for _, column := range q.Root.Key {
			s.Key = append(s.Key, s.Fields[column].Name)
		}
	}
	return s
}

// Changes turns the retractions of a result that changes into inserts, updates and deletes by
// key, so that a compacted stream holds the present result. The key is a JSON object of the
// columns that identify a row. Where there are none, it is the row's hash and a count of its like.
type Changes struct {
	// Part sets apart the hashes of one part of a split query from those of the others.
	Part int

	plan    *plan.Query
	live    *state.Table // the keys in the stream, or for each hash how many
	pending []change
	places  map[string]int // in pending, by the row
	size    int
	buffer  []byte
}

// A change is all that has happened to one row since the last Take.
type change struct {
	key, value string
	net        int
}

// NewChanges keeps its state in the caller's table of a job's store.
func NewChanges(q *plan.Query, store *state.Store) *Changes {
	return &Changes{plan: q, live: store.Table(0), places: map[string]int{}}
}

// Size is about how many bytes wait for Take.
func (c *Changes) Size() int { return c.size }

// Add takes one row of the plan.
func (c *Changes) Add(row []typed.Value, retract bool) {
	c.buffer = AppendObject(c.buffer[:0], Fields(c.plan), row)
	place, known := c.places[string(c.buffer)]
	if !known {
		value := string(c.buffer)
		place, c.places[value] = len(c.pending), len(c.pending)
		c.pending, c.size = append(c.pending, change{key: c.keyOf(row), value: value}), c.size+len(value)+128
	}
	if c.pending[place].net++; retract {
		c.pending[place].net -= 2
	}
}

func (c *Changes) keyOf(row []typed.Value) string {
	if !c.plan.Keyed() {
		hash := sha256.Sum256(c.buffer)
		return fmt.Sprintf("%x", hash[:16])
	}
	c.buffer = AppendKey(c.buffer[:0], c.plan, row)
	return string(c.buffer)
}

// AppendKey writes the columns that identify a row of a plan that is Keyed.
func AppendKey(dst []byte, q *plan.Query, row []typed.Value) []byte {
	dst = append(dst, '{')
	for _, column := range q.Root.Key {
		dst = appendMember(dst, &q.Root.Fields[column], row[column])
	}
	return append(dst, '}')
}

// Take gives the net changes since it was last called.
func (c *Changes) Take(emit func(Record)) {
	if c.plan.Keyed() {
		c.takeKeyed(emit)
	} else {
		c.takeCounted(emit)
	}
	c.pending, c.places, c.size = nil, map[string]int{}, 0
}

func (c *Changes) takeKeyed(emit func(Record)) {
	written := map[string]bool{}
	for _, ch := range c.pending {
		if ch.net > 0 {
			r := Record{Key: []byte(ch.key), Value: []byte(ch.value), Op: record.OpInsert}
			if _, existed := c.live.Get(r.Key); existed {
				r.Op = record.OpUpdate
			} else {
				c.live.Put(r.Key, nil)
			}
			written[ch.key] = true
			emit(r)
		}
	}
	for _, ch := range c.pending {
		if key := []byte(ch.key); ch.net < 0 && !written[ch.key] && c.live.Delete(key) {
			emit(Record{Key: key, Op: record.OpDelete})
		}
	}
}

func (c *Changes) takeCounted(emit func(Record)) {
	for _, ch := range c.pending {
		for range ch.net {
			emit(Record{Key: c.countedKey(ch.key, count(c.live, []byte(ch.key), false)), Value: []byte(ch.value), Op: record.OpInsert})
		}
		for range -ch.net {
			emit(Record{Key: c.countedKey(ch.key, count(c.live, []byte(ch.key), true)+1), Op: record.OpDelete})
		}
	}
}

func (c *Changes) countedKey(hash string, n int64) []byte {
	if c.Part > 0 {
		return fmt.Appendf(nil, "%s-%d-%d", hash, n, c.Part)
	}
	return fmt.Appendf(nil, "%s-%d", hash, n)
}

// Wipe gives a delete for every row that the stream holds. The store is of no use afterwards.
func (c *Changes) Wipe(emit func(Record)) {
	for key, value := range c.live.Ascend(nil, nil) {
		if c.plan.Keyed() {
			emit(Record{Key: slices.Clone(key), Op: record.OpDelete})
			continue
		}
		for n := range int64(binary.BigEndian.Uint64(value)) {
			emit(Record{Key: c.countedKey(string(key), n+1), Op: record.OpDelete})
		}
	}
}
