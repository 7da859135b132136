// Package bench is "weir bench". It sends the same records to a cluster directly, through a
// byte relay, through a gateway and through other proxies, and measures what each costs.
// docs/bench.md has the method.
package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/node"
)

// Results are all that a run measured.
type Results struct {
	Machine  Machine  `json:"machine"`
	Settings Settings `json:"settings"`
	Brokers  int      `json:"brokers"`
	Embedded bool     `json:"embedded"`
	Peers    []Peer   `json:"peers,omitempty"`
	Seconds  float64  `json:"seconds"`

	Throughput []ThroughputRow `json:"throughput,omitempty"`
	Latency    []LatencyRow    `json:"latency,omitempty"`
	Scale      []ScaleRow      `json:"scale,omitempty"`
	Memory     *MemoryResult   `json:"memory,omitempty"`
	Storage    []StorageRow    `json:"storage,omitempty"`
}

// A Machine is where the clients and proxies ran.
type Machine struct {
	CPU   string `json:"cpu"`
	Cores int    `json:"cores"`
	OS    string `json:"os"`
	Go    string `json:"go"`
}

// A bench is one run.
type bench struct {
	Options
	*installation
	results Results

	relays  map[bool]*relayChild // by whether they are tuned
	peers   []*peerChild
	data    []dataset
	samples map[int]*sample // by record size
}

// Run measures what o asks for, which must have passed its Check. However it ends, it
// stops the processes that it started and deletes the topics that it made. If only that
// fails, there are results as well as an error.
func Run(ctx context.Context, o Options) (_ *Results, err error) {
	began := time.Now()
	b := &bench{Options: o, installation: &installation{progress: o.Progress}, relays: map[bool]*relayChild{}, samples: map[int]*sample{}}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = client.ErrInterrupted
		}
		err = errors.Join(err, b.close(context.WithoutCancel(ctx)))
	}()
	b.results = Results{
		Machine:  Machine{cpuModel(), runtime.NumCPU(), runtime.GOOS + "/" + runtime.GOARCH, runtime.Version()},
		Settings: o.Settings, Embedded: len(o.Upstream.Brokers) == 0,
	}
	if b.data, err = o.readData(ctx); err != nil {
		return nil, err
	}
	if b.results.Embedded {
		b.say("this run is on the embedded broker, which is only for trying; pass --upstream for figures that mean something")
	}
	b.say("a trial produces up to %v to a topic of its own, which is then deleted; if every trial gets that far, the run writes about %.1f GB", node.Size(o.Bytes), b.estimate()/1e9)
	if err := b.install(ctx, &o); err != nil {
		return nil, err
	}
	b.results.Brokers = len(b.brokers)
	for _, tuned := range []bool{false, true} {
		relay, err := b.startRelay(ctx, tuned)
		if err != nil {
			return nil, err
		}
		b.relays[tuned] = relay
	}
	measure := map[string]func(context.Context) error{
		Throughput: b.throughput, Latency: b.latency, Scale: b.scale, Memory: b.memory, Storage: b.storage,
	}
	for _, part := range Parts {
		if !o.has(part) {
			continue
		}
		if err := measure[part](ctx); err != nil {
			return nil, fmt.Errorf("cannot measure %s: %w", part, err)
		}
	}
	b.results.Seconds = time.Since(began).Seconds()
	return &b.results, nil
}

// estimate is the bytes of values that the run produces if every trial reaches its limit.
func (b *bench) estimate() (bytes float64) {
	shapes, repeats := float64(len(b.shapes())), float64(b.Repeats)
	trials := map[string]float64{
		Throughput: float64(len(b.armNames())+len(b.Peers)) * shapes * (repeats + 1),
		Latency:    shapes * (float64(len(b.latencyArmNames()))*repeats + (loadTrials+1)/2),
		Scale:      float64(len(variants)) * repeats / 2,
		Memory:     crowdTrials + 1,
		Storage:    1,
	}
	for part, count := range trials {
		if b.has(part) {
			bytes += count * float64(b.Bytes)
		}
	}
	return bytes
}

func (b *bench) close(ctx context.Context) error {
	b.stopPeers()
	for _, relay := range b.relays {
		relay.stop()
	}
	return b.uninstall(ctx)
}

func (b *bench) sample(size int) *sample {
	if b.samples[size] == nil {
		b.samples[size] = newSample(size)
	}
	return b.samples[size]
}

// rotated starts a list at its nth element, so that no arm always follows the same start.
func rotated[T any](list []T, n int) []T {
	n %= len(list)
	return slices.Concat(list[n:], list[:n])
}
