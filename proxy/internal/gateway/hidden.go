package gateway

// No one way of saying "these offsets are hidden" works for every client. Some loop for
// ever on an empty batch, and some hand a control record to their application.
//
// So a client known to take it gets a control batch at the end of each hidden stretch.
// For any other the gateway reads on by itself, and remembers how far it got in two places:
//
//   - With the connection. What it has passed stays passed when the reader's sight changes, as it
//     would behind a marker. That changes as often as every second, and starting over
//     each time would never get through a long stretch.
//   - With the sight, for a client that times out and comes back on a new connection.

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// markerTakers are libraries, by the start of the name that they give in ApiVersions.
// Every release that gives one of these names steps over a control batch: kafka-python
// 2.0 does not, but gives no name either.
var markerTakers = []string{"apache-kafka-java", "librdkafka", "confluent-kafka", "kafka-python", "kgo", "sarama"}

func (s *session) takesMarkers() bool {
	switch s.cfg.HiddenMarker {
	case "always":
		return true
	case "never":
		return false
	}
	return slices.ContainsFunc(markerTakers, func(name string) bool { return strings.HasPrefix(s.conn.Software(), name) })
}

// A position is an offset as one reader sees it.
type position struct {
	sight     pipeline.Sight
	partition int32
	isolation int8
	offset    int64
}

// stretches holds, for each partition, the hidden offsets that a connection stands before.
type stretches map[reading]stretch

type reading struct {
	stream    record.ID
	partition int32
	isolation int8
}

type stretch struct{ from, to int64 }

func (c *cursor) reading() reading { return reading{c.stream.ID, c.index, c.position.isolation} }

// pastHidden is the first offset that the client may not yet have been kept from.
func (r *read) pastHidden(c *cursor) int64 {
	if r.markers {
		return c.position.offset
	}
	passed := r.passed[c.reading()]
	if passed.from != c.position.offset {
		delete(r.passed, c.reading()) // should the client seek back, it gets a fresh look
		return r.hiddenUntil(c.position)
	}
	return max(passed.to, r.hiddenUntil(c.position))
}

func (r *read) hiddenUntil(p position) int64 {
	if end, ok := r.hidden.get(p); ok {
		return end
	}
	return p.offset
}

// closeGap deals with the hidden offsets at the end of what was released.
func (r *read) closeGap(c *cursor, released pipeline.Released) []byte {
	// A batch's header is the broker's word, and must not carry a reader past the end.
	next := min(released.Next, c.answer.HighWatermark)
	if next <= released.Shown {
		return released.Batches
	}
	if r.markers {
		h := wire.Header{BaseOffset: next - 1, LeaderEpoch: released.Last.LeaderEpoch, MaxTimestamp: -1, Producer: wire.NoProducer}
		return wire.AppendMarker(released.Batches, h, wire.Marker{Commit: true})
	}
	from := c.position
	if len(released.Batches) > 0 {
		from.offset = released.Shown
	}
	if known := r.hiddenUntil(from); known >= released.Shown && known < next { // all of it was hidden by this very sight
		r.hidden.put(from, next)
	}
	if r.passed == nil {
		r.passed = stretches{}
	}
	r.passed[c.reading()], c.offset = stretch{from.offset, next}, next
	return released.Batches
}

// endAtHidden tells a client with nothing but hidden records ahead that it is at the end.
// kafka-go takes any other empty answer for a broken connection, so a client that gives no
// name hears this in the middle of a stretch too.
func (r *read) endAtHidden(c *cursor) {
	end := c.answer.HighWatermark
	if r.req.IsolationLevel != 0 {
		end = c.answer.LastStableOffset
	}
	if c.offset > c.position.offset && (c.offset >= end || r.conn.Software() == "") {
		c.answer.HighWatermark, c.answer.LastStableOffset = c.position.offset, c.position.offset
	}
}

// distrustHidden forgets a stretch that the log no longer reaches, so that the client
// is told "out of range" only of its own offset.
func (r *read) distrustHidden(c *cursor) {
	if c.answer.ErrorCode == kerr.OffsetOutOfRange.Code && c.offset != c.position.offset {
		r.hidden.put(c.position, c.position.offset)
		delete(r.passed, c.reading())
		c.offset = c.position.offset
		c.answer.ErrorCode, c.answer.HighWatermark, c.answer.LastStableOffset = 0, c.offset, c.offset
	}
}
