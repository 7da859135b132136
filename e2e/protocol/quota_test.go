package protocol

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/internal/wire"
)

// quotas is a policy that gives each quota to the users whose names begin with its key.
func quotas(byName map[string]string) string {
	policy := "package weir\n"
	for name, quota := range byName {
		policy += fmt.Sprintf("quotas contains %s if startswith(input.principal.name, %q)\n", quota, name)
	}
	return policy
}

func throttle(resp kmsg.Response) time.Duration {
	millis, _ := resp.(kmsg.ThrottleResponse).Throttle()
	return time.Duration(millis) * time.Millisecond
}

// A rate is tested by the least time that it allows, which no slow machine can undercut.
func TestRatesAreSignalledAndEnforcedOnAClientThatIgnoresThem(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Policy: quotas(map[string]string{
		"chatty": `{"requests": 2}`, "writer": `{"produce_bytes": 100000}`, "reader": `{"fetch_bytes": 100000}`,
		"pooled": `{"produce_bytes": 100000, "pool": "role:batch"}`,
	})})
	notes := r.Stream("notes", api.Settings{})
	at := func(name string) func(testing.TB) *conn {
		e := atLeader(t, r, r.Nobody(name).Granted("read,write stream:"+notes), notes)
		return func(t testing.TB) *conn { return connect(t, e) }
	}
	big, small := produce(notes, -1, strings.Repeat("x", 200_000)), produce(notes, -1, "x")
	r.Produce(r.User("free", "write stream:"+notes).Client(), notes, strings.Repeat("x", 200_000))
	compressed := produce(notes, -1)
	compressed.Topics[0].Partitions[0].Records = wire.AppendProduced(nil, wire.NoProducer, wire.Gzip, rig.Records(strings.Repeat("x", 2_000_000)))
	first := fetch(notes, 0)
	first.MaxBytes = 1

	for name, c := range map[string]struct {
		overspend  []kmsg.Request // by a second's worth
		next       kmsg.Request
		by, nextBy func(testing.TB) *conn // without nextBy, on the same connection
	}{
		"requests":               {overspend: []kmsg.Request{ping(), ping(), ping(), ping()}, next: ping(), by: at("chatty")},
		"bytes written":          {overspend: []kmsg.Request{big}, next: small, by: at("writer")},
		"bytes decompressed":     {overspend: []kmsg.Request{compressed}, next: small, by: at("writer-2")},
		"bytes read":             {overspend: []kmsg.Request{first}, next: first, by: at("reader")},
		"a new member of a pool": {overspend: []kmsg.Request{big}, next: small, by: at("pooled-1"), nextBy: at("pooled-2")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn, start := c.by(t), time.Now()
			var told time.Duration
			for _, req := range c.overspend {
				told = max(told, throttle(conn.ask(req)))
			}
			if told <= 0 || told > 1100*time.Millisecond {
				t.Errorf("the throttle time is %v", told)
			}
			if c.nextBy != nil {
				conn.Close()
				conn = c.nextBy(t)
			}
			if conn.ask(c.next); time.Since(start) < time.Second {
				t.Errorf("the next request was served after %v", time.Since(start))
			}
		})
	}
	if told := throttle(at("other")(t).ask(big)); told != 0 {
		t.Errorf("a user without a quota is throttled for %v", told)
	}
}

func TestConnectionsAreLimitedPerPoolAndInAll(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Policy: quotas(map[string]string{"pooled": `{"connections": 2, "pool": "role:batch"}`})})
	one, two := r.Nobody("pooled-1").Endpoint(), r.Nobody("pooled-2").Endpoint()
	first, second, third := connect(t, one), connect(t, two), connect(t, one)
	first.ask(ping())
	second.ask(ping())
	third.send(ping())
	third.awaitClose()
	third.wantCause(r.Replica, "role:batch has the 2 connections that policy allows")
	first.Close()
	weirtest.Eventually(t, "the closed connection's place", func() bool {
		_, _, err := connect(t, two).try(ping())
		return err == nil
	})

	small := r.AddReplica(func(c *node.Config) { c.Limits.Connections = 1 })
	only, extra := connect(t, r.Admin.At(small).Endpoint()), dial(t, small.Bootstrap)
	extra.awaitClose()
	extra.wantCause(small, "limits.connections")
	only.ask(ping())
}

func TestFullBudgetServesTheHighestPriorityFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{
		Policy:    quotas(map[string]string{"low": `{"priority": "low"}`, "high": `{"priority": "high"}`}),
		Configure: func(c *node.Config) { c.Limits.Buffers, c.Limits.Stall = 64<<20, time.Hour },
	})
	notes := r.Stream("notes", api.Settings{})
	r.Produce(r.User("first", "write stream:"+notes).Client(), notes, "first")
	as := func(name string) *conn {
		return connect(t, atLeader(t, r, r.Nobody(name).Granted("write stream:"+notes), notes))
	}
	low, normal, high, half, rest := as("low"), as("normal"), as("high"), as("hog-1"), as("hog-2")
	// No socket buffers this much, so the gateway has taken on both requests once the writes return.
	check(t, rest.write(framed(make([]byte, 24<<20)...)[:24<<20]))
	check(t, half.write(framed(make([]byte, 32<<20)...)[:32<<20]))

	as("quiet").ask(ping())
	write := produce(notes, -1, strings.Repeat("x", 20_000))
	for _, c := range []*conn{low, normal, high} {
		c.send(write)
	}
	for i, step := range []struct{ served, thenLeaves *conn }{{high, rest}, {normal, half}, {low, low}} {
		resp, _, err := step.served.receive(write)
		if check(t, err); stored(resp).BaseOffset != int64(i+1) {
			t.Errorf("write %d in order of priority got %+v", i+1, stored(resp))
		}
		step.thenLeaves.Close()
	}
}

func TestStalledConsumersOfManyUsersLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Limits.Buffers, c.Limits.Stall = 64<<20, time.Hour }})
	notes := r.Stream("notes", api.Settings{})
	owner := r.User("owner", "read,write stream:"+notes)
	writer := owner.Client()
	for range 10 {
		r.Produce(writer, notes, strings.Repeat("x", 900<<10))
	}
	for user := range 4 { // at 8 MiB each, their answers would fill the budget twice
		e := atLeader(t, r, r.User(fmt.Sprint("stalled-", user), "read stream:"+notes), notes)
		for range 4 {
			c := connect(t, e)
			for range 4 {
				c.send(fetch(notes, 0))
			}
			_, err := c.Read(make([]byte, 1))
			check(t, err)
		}
	}
	owner.Read(notes, 10)
}

// memory reads a figure of a process's status, such as VmRSS, in bytes.
func memory(t testing.TB, pid int, figure string) (bytes int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		t.Skip("this system does not tell a process's memory as Linux does")
	}
	_, rest, _ := strings.Cut(string(status), figure+":")
	_, err = fmt.Sscan(rest, &bytes)
	check(t, err)
	return bytes << 10
}

func TestBudgetBoundsMemoryUnderStalledConsumers(t *testing.T) {
	weirtest.Slow(t)
	const consumers, budget = 200, 64 << 20
	r := rig.Start(t, rig.Options{Process: true, Configure: func(c *node.Config) { c.Limits.Buffers, c.Limits.Stall = budget, 3*time.Second }})
	notes := r.Stream("notes", api.Settings{})
	stalled, other := r.User("stalled", "read,write stream:"+notes), r.User("other", "read stream:"+notes)
	writer := stalled.Client()
	for range 10 {
		r.Produce(writer, notes, strings.Repeat("x", 900<<10))
	}
	e, before := atLeader(t, r, stalled, notes), memory(t, r.PID(), "VmRSS")
	for i := range consumers {
		c := connect(t, e)
		c.clientID = strings.Repeat("x", i%2*20_000) // a request that itself counts against the budget
		for range 3 {
			c.send(fetch(notes, 0))
		}
	}
	other.Read(notes, 10)
	r.AwaitLog("has not read its answer")
	grown := memory(t, r.PID(), "VmHWM") - before
	t.Logf("%d consumers that each asked for 8 MiB added %d MiB", consumers, grown>>20)
	if grown > 5*budget {
		t.Error("that is more than five times the budget")
	}
}
