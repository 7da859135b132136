package control

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() { route(map[string]handler{"GET /v1/traffic": get((*caller).traffic)}) }

// traffic tells what ListOffsets would. It leaves out a stream of which some partition does not answer.
func (c *caller) traffic(ctx context.Context) (api.Traffic, error) {
	state := c.state()
	traffic := api.Traffic{At: c.config.Now().UTC(), Written: map[string]int64{}, Retained: map[string]int64{}}
	streams := slices.DeleteFunc(c.discoverable(record.Stream, names(state, record.Stream)), func(name string) bool { return state.Streams[name].View != nil })
	if len(streams) == 0 { // which to the brokers means all
		return traffic, nil
	}
	ctx, cancel := context.WithTimeout(ctx, topicTimeout)
	defer cancel()
	starts, startsErr := c.broker.ListStartOffsets(ctx, streams...)
	ends, endsErr := c.broker.ListEndOffsets(ctx, streams...)
	for _, name := range streams {
		start, started := sumOf(starts[name])
		if end, ended := sumOf(ends[name]); started && ended && len(starts[name]) == len(ends[name]) {
			traffic.Written[name], traffic.Retained[name] = end, end-start
		}
	}
	if len(traffic.Written) == 0 {
		return traffic, errors.Join(startsErr, endsErr)
	}
	return traffic, nil
}

func sumOf(partitions map[int32]kadm.ListedOffset) (sum int64, whole bool) {
	for _, p := range partitions {
		if p.Err != nil {
			return 0, false
		}
		sum += p.Offset
	}
	return sum, len(partitions) > 0
}
