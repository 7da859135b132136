package gateway

// No one way of saying "these offsets are hidden" works for every client. Some loop for
// ever on an empty batch, and some hand a control record to their application.
//
// So a client known to take it gets a control batch at the end of each hidden stretch.
// For any other the gateway reads on by itself, and remembers how far it got.

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/policies"
)

// markerTakers are the libraries, by the start of the name that they give in
// ApiVersions, that are tested to step over a control batch.
var markerTakers = []string{"apache-kafka-java", "librdkafka", "confluent-kafka", "kgo", "sarama"}

func (s *session) takesMarkers() bool {
	switch s.cfg.HiddenMarker {
	case "always":
		return true
	case "never":
		return false
	}
	for _, name := range markerTakers {
		if strings.HasPrefix(s.conn.Software(), name) {
			return true
		}
	}
	return false
}

// A position is an offset as one view sees it. It names no connection, because a client
// that times out during a long stretch comes back on a new one.
type position struct {
	stream    *catalog.Stream
	view      *policies.View
	partition int32
	isolation int8
	offset    int64
}

func (r *read) pastHidden(p position) int64 {
	if !r.markers {
		if end, ok := r.hidden.get(p); ok {
			return end
		}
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
	r.hidden.put(from, next)
	c.offset = next
	return released.Batches
}

// endAtHiddenTail tells a client with nothing but hidden records ahead that it is at the
// end. Otherwise kafka-go takes the empty answer for a broken connection.
func (r *read) endAtHiddenTail(c *cursor) {
	end := c.answer.HighWatermark
	if r.req.IsolationLevel != 0 {
		end = c.answer.LastStableOffset
	}
	if c.offset > c.position.offset && c.offset >= end {
		c.answer.HighWatermark, c.answer.LastStableOffset = c.position.offset, c.position.offset
	}
}

// distrustHidden forgets a stretch that the log no longer reaches, so that the client
// is told "out of range" only of its own offset.
func (r *read) distrustHidden(c *cursor) {
	if c.answer.ErrorCode == kerr.OffsetOutOfRange.Code && c.offset != c.position.offset {
		r.hidden.put(c.position, c.position.offset)
		c.offset = c.position.offset
		c.answer.ErrorCode, c.answer.HighWatermark, c.answer.LastStableOffset = 0, c.offset, c.offset
	}
}
