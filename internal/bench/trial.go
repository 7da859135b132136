package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The directions.
const (
	Produce = "produce"
	Consume = "consume"
)

var directions = []string{Produce, Consume}

// A cost is what it took to move some records one way.
type cost struct {
	records      int
	elapsed, cpu time.Duration
	peak         int64
}

func (c cost) rate() float64         { return float64(c.records) / c.elapsed.Seconds() }
func (c cost) cpuPerRecord() float64 { return float64(c.cpu) / float64(c.records) }
func (c cost) peakBytes() float64    { return float64(c.peak) }

// measure adds work to c, with what the process pid spent meanwhile. Zero is no process.
func (c *cost) measure(pid int, work func() (records int, err error)) error {
	var before, after time.Duration
	var peak int64
	var errs [3]error
	if pid != 0 {
		resetPeakMemory(pid)
		before, errs[0] = processCPU(pid)
	}
	began := time.Now()
	records, err := work()
	if err != nil {
		return err
	}
	c.records, c.elapsed = c.records+records, c.elapsed+time.Since(began)
	if pid != 0 {
		after, errs[1] = processCPU(pid)
		peak, errs[2] = peakMemory(pid)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return fmt.Errorf("cannot measure the process %d: %w", pid, err)
	}
	c.cpu, c.peak = c.cpu+after-before, max(c.peak, peak)
	return nil
}

// A trial is one load, produced to a new topic and then consumed.
type trial struct {
	costs     map[string]cost // by direction
	record    int
	meanBatch float64
	stored    float64 // bytes a record
}

func (b *bench) trial(ctx context.Context, a *arm, l load) (t trial, err error) {
	err = b.withTopic(ctx, a, l.partitions, func(ctx context.Context, topic string) (err error) {
		t, err = b.trialOn(ctx, a, l, topic)
		return err
	})
	return t, err
}

func (b *bench) trialOn(ctx context.Context, a *arm, l load, topic string) (trial, error) {
	producers, err := l.connectProducers(ctx, a, topic)
	if err != nil {
		return trial{}, err
	}
	var produced, consumed cost
	err = produced.measure(a.pid, func() (int, error) { return l.floodAll(ctx, producers) })
	closeAll(producers)
	// Consuming is quicker, so the topic is read again until that too has been measured for long enough.
	for err == nil && consumed.elapsed < produced.elapsed*2/3 {
		err = l.consumeOnce(ctx, a, topic, producers, &consumed)
	}
	if err != nil {
		return trial{}, err
	}
	s, err := b.readStored(ctx, topic, 1, storedFetch/2, []byte(clearMark))
	if err != nil {
		return trial{}, err
	}
	return trial{map[string]cost{Produce: produced, Consume: consumed}, l.Record, meanBatch(producers), s.perRecord()}, s.check(a)
}

// consumeOnce counts the records that were examined, which a filter does not all pass.
func (l load) consumeOnce(ctx context.Context, a *arm, topic string, producers []*producer, consumed *cost) error {
	consumers, err := l.connectConsumers(ctx, a, topic)
	if err != nil {
		return err
	}
	defer closeAll(consumers)
	return consumed.measure(a.pid, func() (examined int, err error) {
		for _, c := range consumers {
			sent, _ := c.due(producers)
			examined += sent.records
			c.start()
		}
		return examined, each(ctx, consumers, func(ctx context.Context, c *consumer) error { return c.readAll(ctx, producers) })
	})
}

func medianBatch(trials []trial) float64 {
	return spreadOf(column(trials, func(t trial) float64 { return t.meanBatch })).Median
}

// costsOf takes one direction from each repeat.
func costsOf(trials []trial, direction string) (costs []cost) {
	for _, t := range trials {
		costs = append(costs, t.costs[direction])
	}
	return costs
}
