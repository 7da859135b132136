package bench

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// pacedLinger is the Java producer's default. A longer one would hide the proxy's share of the latency.
	pacedLinger = 5 * time.Millisecond
	// paceTick is how often a paced producer sends the records that have come due.
	paceTick = time.Millisecond
	// loadTrials is how many measurements of full load the offered rate rests on.
	loadTrials = 3
)

var latencyArms = []string{Direct, Relay, Sealed, Signed}

// A LatencyRow is the time from when a record was due to be sent until a consumer had it, in milliseconds.
type LatencyRow struct {
	Shape
	Arm          string  `json:"arm"`
	Offered      float64 `json:"offered_per_second"`
	Records      int     `json:"records"` // in all repeats
	MeanBatch    float64 `json:"mean_batch"`
	P50          Spread  `json:"p50_ms"`
	P99          Spread  `json:"p99_ms"`
	P999         Spread  `json:"p999_ms"`
	P99OverRelay Spread  `json:"p99_over_relay,omitzero"`
}

type latencies struct {
	p50, p99, p999, meanBatch float64
	records                   int
}

func (b *bench) latency(ctx context.Context) error {
	arms, err := b.arms(ctx, b.latencyArmNames())
	if err != nil {
		return err
	}
	for _, shape := range b.shapes() {
		l := b.load(shape)
		l.linger = pacedLinger
		full, err := b.fullLoad(ctx, l)
		if err != nil {
			return err
		}
		repeats := map[string][]latencies{}
		for repeat := range b.Repeats {
			b.say("latency: %v, %.0f a second, repeat %d of %d", shape, full/2, repeat+1, b.Repeats)
			for _, a := range rotated(arms, repeat) {
				measured, err := b.paced(ctx, a, l, full/2)
				if err != nil {
					return err
				}
				repeats[a.name] = append(repeats[a.name], measured)
			}
		}
		for _, a := range arms {
			b.results.Latency = append(b.results.Latency, latencyRow(shape, a.name, full/2, repeats))
		}
	}
	return nil
}

// latencyArmNames are those of the chosen arms that latency is measured for, or else the sealed one and the relay.
func (s *Settings) latencyArmNames() []string {
	measured := func(name string) bool { return slices.Contains(latencyArms, name) }
	if !slices.ContainsFunc(s.Arms, measured) {
		return []string{Relay, Sealed}
	}
	return slices.DeleteFunc(s.armNames(), func(name string) bool { return !measured(name) })
}

func latencyRow(shape Shape, arm string, offered float64, repeats map[string][]latencies) LatencyRow {
	own, p99 := repeats[arm], func(l latencies) float64 { return l.p99 }
	row := LatencyRow{
		Shape: shape, Arm: arm, Offered: offered,
		MeanBatch: spreadOf(column(own, func(l latencies) float64 { return l.meanBatch })).Median,
		P50:       spreadOf(column(own, func(l latencies) float64 { return l.p50 })),
		P99:       spreadOf(column(own, p99)),
		P999:      spreadOf(column(own, func(l latencies) float64 { return l.p999 })),
	}
	for _, l := range own {
		row.Records += l.records
	}
	if throughGateway(arm) {
		row.P99OverRelay = ratioOf(column(own, p99), column(repeats[Relay], p99))
	}
	return row
}

// fullLoad is the records a second that the sealed arm carries while producing and consuming at once.
func (b *bench) fullLoad(ctx context.Context, l load) (float64, error) {
	a, err := b.arm(ctx, Sealed)
	if err != nil {
		return 0, err
	}
	// Consumers must know when to stop, so the count is fixed: what a short trial came to.
	first, err := b.trial(ctx, a, l.shortened(2))
	if err != nil {
		return 0, err
	}
	count := first.costs[Produce].records / l.clients
	var rates []float64
	for i := 0; i < loadTrials && err == nil; i++ {
		err = b.withPairs(ctx, a, l, func(ctx context.Context, pairs []pair) error {
			began := time.Now()
			err := together(ctx, pairs,
				func(ctx context.Context, p pair) error { return p.producer.flood(ctx, count, time.Time{}) },
				func(ctx context.Context, p pair) error { return p.consumer.readUpTo(ctx, 1+count) })
			rates = append(rates, float64(count*l.clients)/time.Since(began).Seconds())
			return err
		})
	}
	return spreadOf(rates).Median, err
}

// paced offers records at a fixed rate, whether or not the arm keeps up.
func (b *bench) paced(ctx context.Context, a *arm, l load, rate float64) (result latencies, err error) {
	count := max(min(int(rate*l.time.Seconds()), l.bytes/l.Record)/l.clients, 1)
	all, records := make([]time.Duration, l.clients*count), make([]kgo.Record, l.clients*count)
	err = b.withPairs(ctx, a, l, func(ctx context.Context, pairs []pair) error {
		// The clients' own garbage would stall every arm alike, and so hide what sets them apart.
		runtime.GC()
		s := schedule{time.Now(), rate / float64(l.clients), count}
		err := together(ctx, pairs,
			func(ctx context.Context, p pair) error {
				return p.producer.follow(ctx, s, records[p.index*count:][:count])
			},
			func(ctx context.Context, p pair) error { return p.consumer.clock(ctx, s, all[p.index*count:][:count]) })
		result.meanBatch = meanBatch(producersOf(pairs))
		return err
	})
	slices.Sort(all)
	ms := func(p float64) float64 { return percentile(all, p).Seconds() * 1e3 }
	result.p50, result.p99, result.p999, result.records = ms(50), ms(99), ms(99.9), len(all)
	return result, err
}

// A schedule says when each of one producer's records is due.
type schedule struct {
	start time.Time
	rate  float64
	count int
}

func (s schedule) due(i int) time.Duration {
	return time.Duration(float64(i) / s.rate * float64(time.Second))
}

func (p *producer) follow(ctx context.Context, s schedule, records []kgo.Record) error {
	answered := p.answered
	for i := 0; i < s.count && ctx.Err() == nil; time.Sleep(paceTick) {
		now := time.Now()
		for elapsed := now.Sub(s.start); i < s.count && s.due(i) <= elapsed; i++ {
			p.send(&records[i], p.own[0], now, answered)
		}
	}
	// Flushing would cut the last batch's linger short, so that is left to withPairs.
	return ctx.Err()
}

// clock times each record from when it was due, so that a producer that falls behind hides nothing.
func (c *consumer) clock(ctx context.Context, s schedule, latencies []time.Duration) error {
	for i, before := 0, c.got.records; i < s.count; {
		if err := c.poll(ctx); err != nil {
			return err
		}
		for elapsed := time.Since(s.start); i < min(c.got.records-before, s.count); i++ {
			latencies[i] = elapsed - s.due(i)
		}
	}
	return nil
}
