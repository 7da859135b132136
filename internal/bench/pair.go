package bench

import (
	"context"
)

// A pair is a partition's only producer, and its only consumer.
type pair struct {
	index    int
	producer *producer
	consumer *consumer
}

// withPairs lends use clients of a new topic whose consumers are waiting at its end, one record in.
func (b *bench) withPairs(ctx context.Context, a *arm, l load, use func(context.Context, []pair) error) error {
	return b.withTopic(ctx, a, l.partitions, func(ctx context.Context, topic string) error {
		producers, err := l.connectProducers(ctx, a, topic)
		if err != nil {
			return err
		}
		defer closeAll(producers)
		consumers, err := l.connectConsumers(ctx, a, topic)
		if err != nil {
			return err
		}
		defer closeAll(consumers)
		var pairs []pair
		for i, c := range consumers {
			c.start()
			pairs = append(pairs, pair{i, producers[i], c})
		}
		caughtUp := func(ctx context.Context, p pair) error {
			if err := p.producer.finish(ctx); err != nil {
				return err
			}
			return p.consumer.readAll(ctx, producers)
		}
		if err := each(ctx, pairs, caughtUp); err != nil {
			return err
		}
		if err := use(ctx, pairs); err != nil {
			return err
		}
		return each(ctx, pairs, caughtUp)
	})
}

// together runs both sides of every pair at once.
func together(ctx context.Context, pairs []pair, sides ...func(context.Context, pair) error) error {
	return each(ctx, sides, func(ctx context.Context, side func(context.Context, pair) error) error { return each(ctx, pairs, side) })
}

func producersOf(pairs []pair) []*producer {
	var producers []*producer
	for _, p := range pairs {
		producers = append(producers, p.producer)
	}
	return producers
}
