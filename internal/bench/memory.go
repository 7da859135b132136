package bench

import (
	"context"
	"errors"
	"fmt"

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
	Stalled   int `json:"stalled"`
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
	resetPeakMemory(a.pid) // or it would be that of starting up
	if m.Idle, err = peakMemory(a.pid); err != nil {
		return err
	}
	b.results.Memory = m
	return b.withTopic(ctx, a, defaultPartitions, func(ctx context.Context, topic string) error { return b.underCrowd(ctx, a, topic, m) })
}

func crowdUser(i int) string { return fmt.Sprintf("reader-%d", i) }

func (b *bench) underCrowd(ctx context.Context, a *arm, topic string, m *MemoryResult) error {
	l := b.load(m.Shape)
	producers, err := l.connectProducers(ctx, a, topic)
	if err != nil {
		return err
	}
	defer closeAll(producers)
	if _, err := l.floodAll(ctx, producers); err != nil { // a backlog, so that every fetch has a full answer
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	c := &crowd{stalled: make(chan struct{}, crowdConsumers)}
	defer func() { stop(); closeAll(c.stallers); closeAll(c.readers) }()
	if err := b.gather(ctx, c, l, topic); err != nil {
		return err
	}
	if m.Stalled, err = c.stall(ctx); err != nil {
		return err
	}
	before, err := peakMemory(a.pid)
	if err != nil {
		return err
	}

	l.time, l.bytes = crowdTrials*l.time, crowdTrials*l.bytes
	var produced cost
	var reading errgroup.Group
	err = produced.measure(a.pid, func() (int, error) {
		reading.Go(func() error { return each(ctx, c.readers, readOn) })
		return l.floodAll(ctx, producers)
	})
	stop()
	if err := errors.Join(err, reading.Wait()); err != nil {
		return err
	}
	m.Peak, m.Seconds, m.ProducedPerSecond = max(before, produced.peak), produced.elapsed.Seconds(), produced.rate()
	for _, reader := range c.readers {
		m.ConsumedPerSecond += float64(reader.got.records) / m.Seconds
	}
	return nil
}

// A crowd is consumers of several users, each of one partition.
type crowd struct {
	readers, stallers []*consumer
	stalled           chan struct{} // hears once from each staller
}

// gather makes a crowd whose stallers hang until ctx ends.
func (b *bench) gather(ctx context.Context, c *crowd, l load, topic string) error {
	for i := range crowdConsumers {
		route, err := b.login(crowdUser(i / stallEvery % crowdUsers))
		if err != nil {
			return err
		}
		group, options := &c.readers, []kgo.Opt{kgo.WithPools(new(recordPool))}
		if i%stallEvery == 0 {
			dial := stallingDialer(ctx, b.tls, func() { c.stalled <- struct{}{} })
			// It asks for more than the sockets' own buffers can take off the gateway's hands.
			group, options = &c.stallers, []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(dial), kgo.DisableFetchSessions(), kgo.FetchMaxPartitionBytes(stalledFetch)}
		}
		client, err := newClient(route, options...)
		if err != nil {
			return err
		}
		*group = append(*group, &consumer{Client: client, topic: topic, own: []int32{int32(i / stallEvery % l.partitions)}, expected: l.sample.values})
	}
	return each(ctx, c.readers, func(ctx context.Context, reader *consumer) error { return reader.connect(ctx) })
}

// stall returns once every staller has sent its fetches.
func (c *crowd) stall(ctx context.Context) (stalled int, err error) {
	for _, staller := range c.stallers {
		staller.start()
	}
	for ; stalled < len(c.stallers); stalled++ {
		select {
		case <-c.stalled:
		case <-ctx.Done():
			return stalled, fmt.Errorf("only %d of %d consumers came to fetch: %w", stalled, len(c.stallers), ctx.Err())
		}
	}
	return stalled, nil
}

// readOn reads until it is told to stop.
func readOn(ctx context.Context, c *consumer) error {
	for c.start(); ; {
		if err := c.poll(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}
