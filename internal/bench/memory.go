package bench

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	crowdConsumers = 200
	crowdUsers     = 10
	stallEvery     = 4 // so a quarter of the consumers stall
	// crowdTrials is how many trials' time and bytes the load goes on for.
	crowdTrials = 5
)

// A MemoryResult is a new gateway at full load, with a crowd of consumers of which some have stalled.
type MemoryResult struct {
	Shape
	Consumers int `json:"consumers"`
	Stalled   int `json:"stalled"` // those that were seen to send a fetch
	Users     int `json:"users"`

	Budget int64 `json:"budget"` // limits.buffers
	Idle   int64 `json:"idle_memory"`
	Peak   int64 `json:"peak_memory"`

	Seconds           float64 `json:"seconds"`
	ProducedPerSecond float64 `json:"produced_per_second"`
	ConsumedPerSecond float64 `json:"consumed_per_second"`
}

func (b *bench) memory(ctx context.Context) error {
	b.say("memory: %d consumers on a new gateway", crowdConsumers)
	for i := range crowdUsers {
		if err := b.addUser(ctx, crowdUser(i), "read"); err != nil {
			return err
		}
	}
	b.stopGateway()
	if err := b.startGateway(ctx); err != nil {
		return err
	}
	a, err := b.arm(ctx, Sealed)
	if err != nil {
		return err
	}
	m := &MemoryResult{Shape: b.loneShape(), Consumers: crowdConsumers, Users: crowdUsers, Budget: int64(b.config.Limits.Buffers)}
	if m.Idle, err = peakMemory(a.pid); err != nil {
		return err
	}
	b.results.Memory = m
	return b.withTopic(ctx, a, defaultPartitions, func(ctx context.Context, topic string) error { return b.crowd(ctx, a, topic, m) })
}

func crowdUser(i int) string { return fmt.Sprintf("reader-%d", i) }

func (b *bench) crowd(ctx context.Context, a *arm, topic string, m *MemoryResult) error {
	l := b.load(m.Shape)
	producers, err := l.connectProducers(ctx, a, topic)
	if err != nil {
		return err
	}
	defer closeAll(producers)
	if _, err := l.floodAll(ctx, producers); err != nil { // a backlog, so that every fetch has a full answer
		return err
	}
	stalls, release := context.WithCancel(ctx)
	var stalled atomic.Int64
	var consumers []*consumer
	defer func() { release(); closeAll(consumers) }()
	readers, err := b.connectCrowd(ctx, l, topic, func() dialer { return stallingDialer(stalls, b.tls, func() { stalled.Add(1) }) }, &consumers)
	if err != nil {
		return err
	}

	var load cost
	l.time, l.bytes = crowdTrials*l.time, crowdTrials*l.bytes
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	err = load.measure(a.pid, func() (int, error) {
		for _, c := range consumers {
			c.start()
		}
		group.Go(func() error { return each(reading, readers, readOn) })
		return l.floodAll(ctx, producers)
	})
	if stop(); err != nil {
		_ = group.Wait() // the producers' error came first
		return err
	}
	err = group.Wait()
	m.Stalled, m.Peak, m.Seconds, m.ProducedPerSecond = int(stalled.Load()), load.peak, load.elapsed.Seconds(), load.rate()
	for _, c := range readers {
		m.ConsumedPerSecond += float64(c.got.records) / m.Seconds
	}
	return err
}

// connectCrowd adds every consumer to all, and returns those that do not stall.
func (b *bench) connectCrowd(ctx context.Context, l load, topic string, stalling func() dialer, all *[]*consumer) (readers []*consumer, err error) {
	for i := range crowdConsumers {
		route, err := b.login(crowdUser(i / stallEvery % crowdUsers))
		if err != nil {
			return nil, err
		}
		c, stalls := &consumer{topic: topic, own: []int32{int32(i / stallEvery % l.partitions)}, expected: l.sample.values}, i%stallEvery == 0
		options := []kgo.Opt{kgo.WithPools(new(recordPool))}
		if stalls {
			// It asks for more than the sockets' own buffers can take off the gateway's hands.
			options = []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(stalling()), kgo.DisableFetchSessions(), kgo.FetchMaxPartitionBytes(stalledFetch)}
		}
		if c.Client, err = newClient(route, options...); err != nil {
			return nil, err
		}
		if *all = append(*all, c); !stalls {
			readers = append(readers, c)
		}
	}
	return readers, each(ctx, readers, func(ctx context.Context, c *consumer) error { return c.connect(ctx) })
}

// readOn reads until it is told to stop.
func readOn(ctx context.Context, c *consumer) error {
	for {
		if err := c.poll(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}
