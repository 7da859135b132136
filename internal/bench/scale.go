package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	baseGrants    = 1000
	grantsPerRole = 10
	// scaled is a user whose rights are all in the bundle's data, so that it can tell when they have been loaded.
	scaled     = "scaled"
	grantsFile = "grants.json"
	loadPoll   = 50 * time.Millisecond
)

// A ScaleRow is the sealed arm with ten times as much of one thing.
type ScaleRow struct {
	Shape
	Direction string `json:"direction"`
	What      string `json:"what"`
	From      int    `json:"from"`
	To        int    `json:"to"`

	MeanBatch   float64 `json:"mean_batch"`
	BaseCPU     Spread  `json:"base_cpu_ns_per_record"`
	CPU         Spread  `json:"cpu_ns_per_record"`
	CPUOverBase Spread  `json:"cpu_over_base,omitzero"`
}

type variant struct {
	what                        string
	from                        int
	clients, partitions, grants int
}

// variants begins with the base.
var variants = []variant{
	{"", 0, defaultClients, defaultPartitions, baseGrants},
	{"connections", defaultClients, 10 * defaultClients, defaultPartitions, baseGrants},
	{"partitions", defaultPartitions, defaultClients, 10 * defaultPartitions, baseGrants},
	{"grants", baseGrants, defaultClients, defaultPartitions, 10 * baseGrants},
}

// loneShape is the one shape of the parts that have no room for all: the largest records in the smallest batches.
func (s *Settings) loneShape() Shape { return Shape{slices.Max(s.Records), slices.Min(s.Batches)} }

func (b *bench) scale(ctx context.Context) error {
	a, err := b.arm(ctx, Sealed)
	if err != nil {
		return err
	}
	if err := b.addUser(ctx, scaled); err != nil {
		return err
	}
	if a.produce, err = b.login(scaled); err != nil {
		return err
	}
	a.consume = a.produce
	trials := map[variant][]trial{}
	for repeat := range b.Repeats {
		b.say("scale: repeat %d of %d", repeat+1, b.Repeats)
		for _, v := range rotated(variants, repeat) {
			l := b.load(b.loneShape())
			l.clients, l.partitions, l.bytes = v.clients, v.partitions, l.bytes/2 // ten consumers may each read it all
			if err := b.withTopic(ctx, a, l.partitions, func(ctx context.Context, topic string) error {
				if err := b.loadGrants(ctx, v.grants, topic); err != nil {
					return err
				}
				t, err := b.trialOn(ctx, a, l, topic)
				trials[v] = append(trials[v], t)
				return err
			}); err != nil {
				return err
			}
		}
	}
	for _, v := range variants[1:] {
		for _, direction := range directions {
			base, cpu := column(costsOf(trials[variants[0]], direction), cost.cpuPerRecord), column(costsOf(trials[v], direction), cost.cpuPerRecord)
			b.results.Scale = append(b.results.Scale, ScaleRow{
				Shape: b.loneShape(), Direction: direction, What: v.what, From: v.from, To: 10 * v.from,
				MeanBatch: medianBatch(trials[v]), BaseCPU: spreadOf(base), CPU: spreadOf(cpu), CPUOverBase: ratioOf(cpu, base),
			})
		}
	}
	return os.Remove(filepath.Join(b.config.Policy.Dir, grantsFile))
}

// grantsData is count grants. The scaled user holds a hundredth of them, one being for topic, and roles hold the rest.
func grantsData(count int, topic string) ([]byte, error) {
	type grant struct {
		Rights []string `json:"rights"`
		Object string   `json:"object"`
	}
	type holder struct {
		Grants []grant `json:"grants"`
	}
	all := []grant{{[]string{"read", "insert"}, "stream:" + topic}}
	for len(all) < count {
		all = append(all, grant{[]string{"read"}, fmt.Sprintf("stream:other.%d", len(all))})
	}
	roles := map[string]holder{}
	for grants := range slices.Chunk(all[count/100:], grantsPerRole) {
		roles[fmt.Sprintf("team-%d", len(roles))] = holder{grants}
	}
	return json.Marshal(map[string]any{"users": map[string]holder{scaled: {all[:count/100]}}, "roles": roles})
}

// loadGrants replaces the bundle's grants, and waits until the gateway goes by them.
func (in *installation) loadGrants(ctx context.Context, count int, topic string) error {
	data, err := grantsData(count, topic)
	if err != nil {
		return err
	}
	staged := filepath.Join(in.dir, grantsFile)
	if err := errors.Join(os.WriteFile(staged, data, 0o600), os.Rename(staged, filepath.Join(in.config.Policy.Dir, grantsFile))); err != nil {
		return err
	}
	user, err := in.control(scaled)
	if err != nil {
		return err
	}
	defer user.Close()
	for {
		_, err := user.Stream(ctx, topic)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the gateway did not load %d grants: %w", count, err)
		case <-time.After(loadPoll):
		}
	}
}
