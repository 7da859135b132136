package bench

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	defaultClients    = 4 // producers, and as many consumers
	defaultPartitions = 4
	// fillLinger is so long that under full load a batch leaves only when it is full.
	fillLinger = time.Second
	// trialPatience is how long a trial may overrun before its arm is taken for stuck.
	trialPatience = 2 * time.Minute
)

// A load is the clients of one trial, and what they send.
type load struct {
	Shape
	sample              *sample
	compression         string
	clients, partitions int
	linger              time.Duration
	// Producers stop at whichever comes first.
	time  time.Duration
	bytes int
}

func (b *bench) load(shape Shape) load {
	return load{shape, b.sample(shape.Record), b.Compression, defaultClients, defaultPartitions, fillLinger, b.Time, b.Bytes}
}

// shortened is the load for a fraction of its time and bytes.
func (l load) shortened(by int) load {
	l.time, l.bytes = l.time/time.Duration(by), l.bytes/by
	return l
}

// partitionsOf deals the partitions out to the clients, who share them if there are too few.
func (l load) partitionsOf(client int) (partitions []int32) {
	for p := client % l.partitions; p < l.partitions; p += l.clients {
		partitions = append(partitions, int32(p))
	}
	return partitions
}

// newClient has the settings that every arm shares. The rest are franz-go's own, which
// make producers idempotent and wait for all replicas.
func newClient(route []kgo.Opt, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(route, more, []kgo.Opt{
		// A new topic takes a moment to have leaders.
		kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(min(tries, 25)) * 20 * time.Millisecond }),
		kgo.UnknownTopicRetries(50),
	})...)
}

// each runs do for all of a list at once, until the first error.
func each[T any](ctx context.Context, list []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range list {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

func closeAll[T interface{ Close() }](clients []T) {
	for _, client := range clients {
		client.Close()
	}
}
