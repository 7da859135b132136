// Package embedded runs a Kafka broker inside the process, and keeps logs in
// memory. It is for trying Weir and for testing: the broker is franz-go's kfake,
// which replicates nothing and lets anyone on the machine connect.
package embedded

import (
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
)

// Options describe a Broker. The zero value is one broker, in memory, on a free port.
type Options struct {
	// Dir, if set, holds the topics. Whatever was acknowledged survives the death
	// of the process, though not a loss of power. One Broker may use it at a time.
	Dir string
	// Brokers is how many brokers the cluster appears to have.
	Brokers int
	// Ports, if set, has one loopback port for each broker. Zero picks a free one.
	Ports []int
}

// A Broker is a running cluster.
type Broker struct {
	cluster *kfake.Cluster
}

// Start starts a cluster on loopback, with the topics that o.Dir holds.
func Start(o Options) (*Broker, error) {
	if o.Brokers < 0 || o.Brokers > 0 && len(o.Ports) > 0 && len(o.Ports) != o.Brokers {
		return nil, fmt.Errorf("cannot start %d embedded brokers on %d ports\nhint: give one port for each broker, or none", o.Brokers, len(o.Ports))
	}
	options := []kfake.Opt{
		kfake.NumBrokers(max(o.Brokers, 1)),
		kfake.Ports(o.Ports...),
		kfake.DefaultNumPartitions(1), // as Apache Kafka has it
		// Groups settle sooner than with Kafka's five seconds.
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "500", "group.share.heartbeat.interval.ms": "500"}),
	}
	if o.Dir != "" {
		if err := os.MkdirAll(o.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot start the embedded broker: %w", err)
		}
		options = append(options, kfake.DataDir(o.Dir))
	}
	cluster, err := kfake.NewCluster(options...)
	if err != nil {
		return nil, fmt.Errorf("cannot start the embedded broker: %w", err)
	}
	completeHeartbeats(cluster)
	return &Broker{cluster}, nil
}

// Addrs returns each broker's host:port.
func (b *Broker) Addrs() []string { return b.cluster.ListenAddrs() }

// Close stops the cluster.
func (b *Broker) Close() { b.cluster.Close() }
