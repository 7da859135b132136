// Check puts a Kafka client through the cases in docs/clients.md, against the demo
// that examples/lib.sh has started.
//
//	check-client -name NAME [-seal MODE] [-signs] [-lags] [-misreads FAULT,...] COMMAND...
//
// The client is a command with two forms:
//
//	COMMAND produce TOPIC         sends each line of its input, and exits
//	COMMAND consume TOPIC GROUP   prints "PARTITION OFFSET VALUE" for each committed record, until SIGTERM
//
// It finds the gateway in WEIR_BOOTSTRAP, WEIR_CA, WEIR_USER and WEIR_PASSWORD. Without
// a user, it is to connect to a bare broker, in plaintext.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	patience = 3 * time.Minute // only a failing check uses it up
	// grace is how long a client gets to do what it is not expected to. Every
	// example commits each second, and waits less than that in a fetch.
	grace = 3 * time.Second
)

type check struct {
	*demo
	name        string // unique to this run
	seal        string
	client      []string
	signs, lags bool
	misreads    string
}

func main() {
	var c check
	flag.StringVar(&c.name, "name", "client", "the client's name")
	flag.StringVar(&c.seal, "seal", "record", "how its streams are sealed: record or batch")
	flag.BoolVar(&c.signs, "signs", false, "have it produce to a stream that requires signatures")
	flag.BoolVar(&c.lags, "lags", false, "expect its commits to stop short of a hidden tail")
	flag.StringVar(&c.misreads, "misreads", "", "the faults to expect of it on a bare broker")
	flag.Parse()
	name := c.name
	c.client, c.name = flag.Args(), name+"-"+strings.ToLower(rand.Text()[:6])

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, patience)
	err := c.run(ctx)
	cancel()
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s, sealed by %s: %v\n", name, c.seal, err)
		os.Exit(1)
	}
}

func (c *check) run(ctx context.Context) (err error) {
	if len(c.client) == 0 {
		return errors.New("name the client's command")
	}
	if c.demo, err = openDemo(); err != nil {
		return err
	}
	defer c.close()
	var both errgroup.Group
	both.Go(func() error { return c.roundTrip(ctx) })
	both.Go(func() error { return c.readSeeded(ctx) })
	return both.Wait()
}

func (c *check) createStream(ctx context.Context, topic string, partitions int, flags ...string) error {
	create := append([]string{"weir", "stream", "create", topic, "--seal", c.seal, "--partitions", strconv.Itoa(partitions)}, flags...)
	if out, err := c.command(ctx, "exchange", create...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot create %s: %w\n%s", topic, err, out)
	}
	return nil
}

// roundTrip has the client produce as the exchange, and read it all back as premium.
func (c *check) roundTrip(ctx context.Context) error {
	topic, signatures := "exchange.quotes."+c.name, "optional"
	if c.signs {
		signatures = "required"
	}
	if err := c.createStream(ctx, topic, 1, "--signatures", signatures); err != nil {
		return err
	}
	sent := &log{topic: topic}
	var input strings.Builder
	for i := range 200 {
		sent.rows = append(sent.rows, row{place: place{0, int64(i)}, value: trade("ACME", i, 0)})
		fmt.Fprintln(&input, sent.rows[i].value)
	}
	produce := c.command(ctx, "exchange", slices.Concat(c.client, []string{"produce", topic})...)
	produce.Stdin = strings.NewReader(input.String())
	if out, err := produce.CombinedOutput(); err != nil {
		return fmt.Errorf("the producer failed: %w\n%s", err, out)
	}

	r, err := c.startReader(ctx, "premium", sent)
	if err != nil {
		return err
	}
	if err := errors.Join(r.awaitRows(ctx), r.awaitCommits(ctx), r.stop(), r.judge(nil)); err != nil {
		return r.explain(err)
	}
	fmt.Printf("ok  produced %d records (seal %s, signatures %s), read them in a group, and committed\n", len(sent.rows), c.seal, signatures)
	return nil
}

// seedLogs returns the log that each user is to read. What is sealed by batch cannot be
// compacted, and has no twin on the bare broker, where the seal mode changes nothing.
func (c *check) seedLogs(ctx context.Context) (map[string]*log, error) {
	sealed := &log{topic: "exchange.trades." + c.name}
	logs := map[string]*log{"basic": sealed, "premium": sealed}
	if c.seal == "batch" {
		if err := c.createStream(ctx, sealed.topic, len(cases)); err != nil {
			return nil, err
		}
		return logs, sealed.seed(ctx, c.demo, "exchange")
	}
	plain := &log{topic: "bare." + c.name}
	logs[nobody] = plain
	var seeding errgroup.Group
	seeding.Go(func() error { return sealed.seedCompacted(ctx, c.demo, "exchange") })
	seeding.Go(func() error { return plain.seedCompacted(ctx, c.demo, nobody) })
	return logs, seeding.Wait()
}

// readSeeded has the client read one log in three ways: filtered, whole, and around Weir.
func (c *check) readSeeded(ctx context.Context) error {
	logs, err := c.seedLogs(ctx)
	if err != nil {
		return fmt.Errorf("cannot seed the log: %w", err)
	}
	sealed, readers := logs["basic"], map[string]*reader{}
	for user, l := range logs {
		r, err := c.startReader(ctx, user, l)
		if err != nil {
			return err
		}
		defer r.stop() //nolint:errcheck // for an early return; it is judged below
		readers[user] = r
	}
	basic, premium, bare := readers["basic"], readers["premium"], readers[nobody]

	for _, r := range []*reader{basic, premium} {
		if err := r.awaitRows(ctx); err != nil {
			return r.explain(err)
		}
	}
	lag, err := c.measureLag(ctx, basic)
	if err != nil {
		return basic.explain(err)
	}
	// A client that waits behind a hidden tail must still get what comes next.
	if err := sealed.extend(ctx, c.demo, "exchange"); err != nil {
		return err
	}
	for _, r := range []*reader{basic, premium} {
		if err := errors.Join(r.awaitRows(ctx), r.stop()); err != nil {
			return r.explain(err)
		}
	}
	if err := basic.judge(nil); err != nil {
		return basic.explain(err)
	}
	fmt.Printf("ok  basic read its %d rows of %d once, masked, at their offsets\n", len(basic.due()), len(sealed.rows))
	fmt.Printf("ok  basic's lag behind the hidden tails: %v\n", lag)

	if bare != nil {
		if err := c.confirmOwnFaults(ctx, bare); err != nil {
			return bare.explain(err)
		}
		fmt.Printf("ok  faults on a bare broker: %s\n", bare.faults())
	}
	if err := premium.judge(strings.Split(c.misreads, ",")); err != nil {
		return premium.explain(err)
	}
	fmt.Printf("ok  premium read its %d rows; faults through Weir: %s\n", len(premium.due()), premium.faults())
	return nil
}

func (c *check) measureLag(ctx context.Context, r *reader) ([]int64, error) {
	waiting := ctx
	if c.lags {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, grace)
		defer cancel()
	}
	if err := r.awaitCommits(waiting); err != nil && !c.lags {
		return nil, err
	} else if err == nil && c.lags {
		return nil, errors.New("it no longer lags\nhint: drop -lags, and correct docs/clients.md")
	}
	return r.lag(ctx)
}

// confirmOwnFaults checks that -misreads is what the client gets wrong with no Weir in its way.
func (c *check) confirmOwnFaults(ctx context.Context, r *reader) error {
	if c.misreads == "" {
		if err := r.awaitRows(ctx); err != nil {
			return err
		}
	} else if err := r.awaitStandstill(ctx); err != nil {
		return err
	}
	_ = r.stop() // a client that has lost its way need not end well
	found := r.faults()
	if got := strings.Join(slices.Sorted(maps.Keys(found)), ","); got != c.misreads {
		return fmt.Errorf("its faults are %s, not %q\nhint: correct -misreads, and docs/clients.md", found, c.misreads)
	}
	return nil
}

// await repeats a test until it holds, fails, or ctx ends.
func await(ctx context.Context, what string, holds func() (bool, error)) error {
	for {
		if ok, err := holds(); ok || err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s", what)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
