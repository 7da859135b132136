package bench

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
)

func TestClientsMakeAllTheirConnectionsBeforeTheClockStarts(t *testing.T) {
	t.Parallel()
	const topic = "trial"
	brokers, cluster := startBroker(t, 2)
	_, err := cluster.CreateTopic(t.Context(), kafka.Topic{Name: topic, Partitions: defaultPartitions})
	check(t, err)
	var dials atomic.Int32
	route := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.DisableClientMetrics(), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	})}
	a, l := &arm{produce: route, consume: route}, load{Shape{200, 4 << 10}, newSample(200), "none", defaultClients, defaultPartitions, fillLinger, maxTime, minBytes}

	producers, err := l.connectProducers(t.Context(), a, topic)
	check(t, err)
	dials.Store(0)
	_, err = l.floodAll(t.Context(), producers)
	closeAll(producers)
	if check(t, err); dials.Load() > 0 {
		t.Errorf("producers made %d connections on the clock", dials.Load())
	}

	consumers, err := l.connectConsumers(t.Context(), a, topic)
	check(t, err)
	defer closeAll(consumers)
	dials.Store(0)
	check(t, each(t.Context(), consumers, func(ctx context.Context, c *consumer) error { c.start(); return c.readAll(ctx, producers) }))
	if dials.Load() > 0 {
		t.Errorf("consumers made %d connections on the clock", dials.Load())
	}
}
