package protocol

import (
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// BenchmarkQuietUserBesideAFlood times one user's small writes, alone and while another
// offers ten times its quota and heeds no throttle. The two take turns, so that
// whatever else the machine does falls on both alike. Run it with -benchtime 5x.
func BenchmarkQuietUserBesideAFlood(b *testing.B) {
	r := rig.Start(b, rig.Options{Process: true, Policy: quotas(map[string]string{"flood": `{"produce_bytes": 2000000, "requests": 200}`})})
	calm, noisy := r.Stream("calm", api.Settings{}), r.Stream("noisy", api.Settings{})
	quiet := connect(b, atLeader(b, r, r.User("quiet", "write stream:"+calm), calm))
	flooder := atLeader(b, r, r.User("flood", "write stream:"+noisy), noisy)
	sample := func() (took []time.Duration) {
		for range 1000 {
			req, start := produce(calm, -1, strings.Repeat("x", 100)), time.Now()
			if got := stored(quiet.ask(req)); got.ErrorCode != 0 {
				b.Fatalf("%+v", got)
			}
			took = append(took, time.Since(start))
			time.Sleep(2 * time.Millisecond)
		}
		return took
	}
	sample()
	var alone, flooded []time.Duration
	var flooding time.Duration
	for b.Loop() {
		alone = append(alone, sample()...)
		start := time.Now()
		stop := flood(b, flooder, produce(noisy, -1, strings.Repeat("x", 10_000)))
		flooded = append(flooded, sample()...)
		stop()
		flooding += time.Since(start)
	}
	ends, err := kadm.NewClient(r.Direct()).ListEndOffsets(r.Context(), noisy)
	check(b, err)
	b.ReportMetric(float64(ends[noisy][0].Offset)/flooding.Seconds(), "flood-writes/s") // its quota, and the second's worth that it saves up between turns
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(p99(alone), "p99-alone-µs")
	b.ReportMetric(p99(flooded), "p99-flooded-µs")
	b.ReportMetric(p99(flooded)/p99(alone), "ratio")
}

// flood offers 2,000 requests a second over ten connections, for as far as the gateway reads them.
func flood(b *testing.B, e wire.Endpoint, req kmsg.Request) (stop func()) {
	var (
		running sync.WaitGroup
		conns   []*conn
	)
	for range 10 {
		conns = append(conns, connect(b, e))
	}
	for _, c := range conns {
		frame := c.frame(req)
		running.Go(func() { _, _ = io.Copy(io.Discard, c) })
		running.Go(func() {
			for tick := time.Tick(5 * time.Millisecond); c.write(frame) == nil; {
				<-tick
			}
		})
	}
	return func() {
		for _, c := range conns {
			c.Close()
		}
		running.Wait()
	}
}

func p99(took []time.Duration) float64 {
	slices.Sort(took)
	return float64(took[len(took)*99/100].Microseconds())
}

// BenchmarkIdleConnections reports what each of 5,000 logged-in TLS connections adds to the
// gateway's resident memory, straight after each has made one request. Run it with -benchtime 1x.
func BenchmarkIdleConnections(b *testing.B) {
	const connections = 5000
	value := strings.Repeat("x", 16<<10)
	for name, request := range map[string]func(topic string) kmsg.Request{
		"Metadata": func(string) kmsg.Request { return &kmsg.MetadataRequest{Version: 12} },
		"Produce":  func(topic string) kmsg.Request { return produce(topic, 1, value) },
		"Fetch":    func(topic string) kmsg.Request { return fetch(topic, 0) },
	} {
		b.Run(name, func(b *testing.B) {
			r := rig.Start(b, rig.Options{Process: true})
			notes := r.Stream("notes", api.Settings{})
			alice := r.User("alice", "read,write stream:"+notes)
			r.Produce(alice.Client(), notes, value)
			e, before := atLeader(b, r, alice, notes), memory(b, r.PID(), "VmRSS")
			for range connections {
				connect(b, e).ask(request(notes))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(memory(b, r.PID(), "VmRSS")-before)/connections/1000, "KB/connection")
		})
	}
}
