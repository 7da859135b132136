package gateway

import (
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pipeline"
	"github.com/weirproxy/weir/internal/record"
)

// A swelling is how many bytes a stream's last read released for each that was stored.
// Compressed batches come out several times larger, so asking the broker for as much as
// the client did would fetch most of them again and again.
type swelling float64

// stored turns a limit of the client's into one for the broker, which is never higher.
func (s swelling) stored(released int32) int32 {
	if s <= 1 || released <= 0 {
		return released
	}
	return max(int32(float64(released)/float64(s)), 1)
}

func (s *session) noteSwelling(stream *catalog.Stream, released *pipeline.Released) {
	switch {
	case released.Taken == 0:
	case len(released.Batches) <= released.Taken:
		delete(s.swellings, stream.ID)
	default:
		if s.swellings == nil {
			s.swellings = map[record.ID]swelling{}
		}
		s.swellings[stream.ID] = swelling(len(released.Batches)) / swelling(released.Taken)
	}
}
