package bench

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
)

const (
	// An arm is warm once warmRounds rounds in a row have not beaten its best by warmGain.
	warmRounds    = 2
	warmGain      = 0.05
	maxWarmRounds = 20
	// A peer also goes on until it has carried this many trials' bytes, since a compiler that is still busy looks steady.
	peerWarmTrials = 2
)

// A ThroughputRow is one arm at full load, in one direction. Times are in nanoseconds.
type ThroughputRow struct {
	Shape
	Direction string `json:"direction"`
	Arm       string `json:"arm"`

	Records         int     `json:"records"`     // in all repeats
	ValueBytes      int     `json:"value_bytes"` // differs from Record for RelaySized
	MeanBatch       float64 `json:"mean_batch"`
	StoredPerRecord float64 `json:"stored_per_record"`

	RecordsPerSecond Spread `json:"records_per_second"`
	BytesPerSecond   Spread `json:"bytes_per_second"`
	CPU              Spread `json:"cpu_ns_per_record,omitzero"`
	PeakMemory       Spread `json:"peak_memory,omitzero"`
	// Floor is the relay's CPU and Bare together.
	Bare  Spread `json:"bare_ns_per_record,omitzero"`
	Floor Spread `json:"floor_ns_per_record,omitzero"`

	CPUOverFloor       Spread `json:"cpu_over_floor,omitzero"`
	CPUOverTunedFloor  Spread `json:"cpu_over_tuned_floor,omitzero"`
	RateOverRelaySized Spread `json:"rate_over_relay_sized,omitzero"`
	// A peer is held against the gateway's sealed arm if it encrypts, and else against its plain one.
	Against        string `json:"against,omitempty"`
	CPUOverWeir    Spread `json:"cpu_over_weir,omitzero"`
	MemoryOverWeir Spread `json:"memory_over_weir,omitzero"`
}

// A comparison is the repeats of all arms at one shape.
type comparison struct {
	Shape
	trials map[string][]trial              // by arm
	bare   map[string]map[string][]float64 // by direction and arm
}

func (b *bench) throughput(ctx context.Context) error {
	defer b.stopPeers()
	if err := b.startPeers(ctx); err != nil {
		return err
	}
	arms, err := b.arms(ctx, b.armNamesBeside(b.results.Peers))
	if err != nil {
		return err
	}
	for _, p := range b.peers {
		arms = append(arms, b.peerArm(p))
	}
	for _, a := range arms {
		if err := b.warm(ctx, a); err != nil {
			return err
		}
	}
	for _, shape := range b.shapes() {
		c, err := b.compare(ctx, arms, shape)
		if err != nil {
			return err
		}
		for _, direction := range directions {
			for _, a := range arms {
				b.results.Throughput = append(b.results.Throughput, c.row(a, direction))
			}
		}
	}
	return nil
}

// warm runs short trials of every shape until the arm's CPU per record stops falling, as
// that of a JVM does while it compiles.
func (b *bench) warm(ctx context.Context, a *arm) error {
	owed := 0
	if !slices.Contains(Arms, a.name) {
		owed = peerWarmTrials * b.Bytes
	}
	var history []string
	best, steady, outcome := math.Inf(1), 0, "warmed up"
	for steady < warmRounds || owed > 0 {
		if len(history) == cmp.Or(b.warmLimit, maxWarmRounds) {
			outcome = "may not be warm yet, so its figures may be too poor"
			break
		}
		cpu := 0.0
		for _, shape := range b.shapes() {
			t, err := b.trial(ctx, a, b.load(shape).shortened(max(len(b.shapes()), 2)))
			if err != nil {
				return err
			}
			cpu += t.costs[Produce].cpuPerRecord() + t.costs[Consume].cpuPerRecord()
			owed -= t.costs[Produce].records * shape.Record
		}
		if steady++; cpu < best*(1-warmGain) {
			steady = 0
		}
		best, history = min(best, cpu), append(history, figure(cpu/float64(2*len(b.shapes()))))
	}
	b.say("%s: %s; ns of CPU a record in each round: %s", a.name, outcome, strings.Join(history, " "))
	return nil
}

func (b *bench) compare(ctx context.Context, arms []*arm, shape Shape) (*comparison, error) {
	c := &comparison{shape, map[string][]trial{}, map[string]map[string][]float64{Produce: {}, Consume: {}}}
	work, err := newBareWork(b.load(shape))
	if err != nil {
		return nil, err
	}
	loads := map[string]load{}
	for _, a := range arms {
		if loads[a.name] = b.load(shape); a.name == RelaySized {
			if loads[a.name], err = b.sealedSize(ctx, shape); err != nil {
				return nil, err
			}
		}
	}
	for repeat := range b.Repeats {
		b.say("throughput: %v, repeat %d of %d", shape, repeat+1, b.Repeats)
		for _, a := range rotated(arms, repeat*max(len(arms)/b.Repeats, 1)) {
			t, err := b.trial(ctx, a, loads[a.name])
			if err != nil {
				return nil, err
			}
			c.trials[a.name] = append(c.trials[a.name], t)
			for _, direction := range directions {
				if throughGateway(a.name) {
					c.bare[direction][a.name] = append(c.bare[direction][a.name], work.time(a.name, direction, b.Time/25))
				}
			}
		}
	}
	return c, nil
}

// sealedSize is a load that the broker stores in as many bytes, records and batches as it
// does the shape once it is sealed. It is not compressed, as ciphertext would not be.
func (b *bench) sealedSize(ctx context.Context, shape Shape) (load, error) {
	arms, err := b.arms(ctx, []string{Direct, Sealed})
	if err != nil {
		return load{}, err
	}
	probe := b.load(shape)
	probe.clients, probe.partitions, probe.time, probe.bytes = 1, 1, trialPatience, storedFetch
	sealed, err := b.trial(ctx, arms[1], probe)
	if err != nil {
		return load{}, err
	}
	probe.compression = "none"
	clear, err := b.trial(ctx, arms[0], probe)
	if err != nil {
		return load{}, err
	}
	l := b.load(Shape{shape.Record + int(math.Round(sealed.stored-clear.stored)), int(float64(shape.Batch) * sealed.stored / clear.stored)})
	l.compression, l.bytes = "none", l.bytes/shape.Record*l.Record
	return l, nil
}

func (c *comparison) row(a *arm, direction string) ThroughputRow {
	of := func(arm string, figure func(cost) float64) []float64 {
		return column(costsOf(c.trials[arm], direction), figure)
	}
	trials := c.trials[a.name]
	cpu, rate, peak := of(a.name, cost.cpuPerRecord), of(a.name, cost.rate), of(a.name, cost.peakBytes)
	row := ThroughputRow{
		Shape: c.Shape, Direction: direction, Arm: a.name, ValueBytes: trials[0].record,
		MeanBatch:        medianBatch(trials),
		StoredPerRecord:  spreadOf(column(trials, func(t trial) float64 { return t.stored })).Median,
		RecordsPerSecond: spreadOf(rate), CPU: spreadOf(cpu), PeakMemory: spreadOf(peak),
		BytesPerSecond: spreadOf(column(rate, func(r float64) float64 { return r * float64(trials[0].record) })),
	}
	for _, t := range trials {
		row.Records += t.costs[direction].records
	}
	switch {
	case throughGateway(a.name):
		bare := c.bare[direction][a.name]
		floor := func(relay string) []float64 {
			sums := of(relay, cost.cpuPerRecord)
			for i := range sums {
				sums[i] += bare[i]
			}
			return sums
		}
		row.Bare, row.Floor = spreadOf(bare), spreadOf(floor(Relay))
		row.CPUOverFloor, row.CPUOverTunedFloor = ratioOf(cpu, floor(Relay)), ratioOf(cpu, floor(RelayTuned))
		if a.name == Sealed || a.name == Signed {
			row.RateOverRelaySized = ratioOf(rate, of(RelaySized, cost.rate))
		}
	case !slices.Contains(Arms, a.name):
		row.Against = heldAgainst(a.encrypts)
		row.CPUOverWeir, row.MemoryOverWeir = ratioOf(cpu, of(row.Against, cost.cpuPerRecord)), ratioOf(peak, of(row.Against, cost.peakBytes))
	}
	return row
}

// armNamesBeside adds the arms that peers are held against.
func (s *Settings) armNamesBeside(peers []Peer) []string {
	chosen := Settings{Arms: slices.Clone(s.Arms)}
	for _, p := range peers {
		chosen.Arms = append(chosen.Arms, heldAgainst(p.Encrypts))
	}
	return chosen.armNames()
}

// heldAgainst is the gateway's arm that does what a peer does.
func heldAgainst(encrypts bool) string {
	if encrypts {
		return Sealed
	}
	return Plain
}
