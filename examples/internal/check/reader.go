package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A reader is the client, consuming a log as one user.
type reader struct {
	user, group string
	log         *log
	admin       *kadm.Client

	out, complaints buffer
	terminate       func()
	ended           chan struct{}
	exit            error
}

func (c *check) startReader(ctx context.Context, user string, l *log) (*reader, error) {
	r := &reader{user: user, group: user + "." + l.topic, log: l, admin: kadm.NewClient(c.connect(user)), ended: make(chan struct{})}
	var ends kadm.ListedOffsets
	err := await(ctx, user+" to be let in", func() (_ bool, err error) {
		ends, err = r.admin.ListEndOffsets(ctx, l.topic)
		return err == nil && ends.Error() == nil && len(ends[l.topic]) > 0, nil
	})
	if err != nil {
		return nil, err
	}
	var offsets kadm.Offsets
	for partition, offset := range starts {
		if _, exists := ends.Lookup(l.topic, partition); exists {
			offsets.AddOffset(l.topic, partition, offset, -1)
		}
	}
	if len(offsets) > 0 {
		if err := r.admin.CommitAllOffsets(ctx, r.group, offsets); err != nil {
			return nil, fmt.Errorf("cannot set where %s starts: %w", r.group, err)
		}
	}

	running, terminate := context.WithCancel(ctx)
	cmd := c.command(running, user, slices.Concat(c.client, []string{"consume", l.topic, r.group})...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, r.terminate = &r.out, &r.complaints, 15*time.Second, terminate
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	go func() {
		defer close(r.ended)
		r.exit = cmd.Run()
	}()
	return r, nil
}

func (r *reader) stop() error {
	r.terminate()
	<-r.ended
	if r.exit != nil && !errors.Is(r.exit, context.Canceled) && !strings.HasSuffix(r.exit.Error(), "status 143") { // as a JVM ends
		return fmt.Errorf("the consumer failed: %w", r.exit)
	}
	return nil
}

func (r *reader) alive() error {
	select {
	case <-r.ended:
		return errors.Join(errors.New("the consumer has ended"), r.exit)
	default:
		return nil
	}
}

func (r *reader) explain(err error) error {
	complaints := r.complaints.String()
	return fmt.Errorf("reading %s as %s: %w\nfaults so far: %s\n%s",
		r.log.topic, cmp.Or(r.user, "a client of the bare broker"), err, r.faults(), complaints[max(0, len(complaints)-3000):])
}

// due returns the values that the reader is to get.
func (r *reader) due() map[place]string {
	due := map[place]string{}
	for _, row := range r.log.rows {
		switch {
		case row.aborted, row.cleaned, row.offset < starts[row.partition]:
		case r.user != "basic":
			due[row.place] = row.value
		case !row.hidden:
			due[row.place] = strings.Replace(row.value, "Zoë", "***", 1)
		}
	}
	return due
}

// faults are the kinds of mistake that a reader has made, each with the cases in which it did.
type faults map[string][]string

func (f faults) add(kind string, partition int32) {
	if name := cases[min(int(partition), len(cases)-1)]; !slices.Contains(f[kind], name) {
		f[kind] = append(f[kind], name)
	}
}

func (f faults) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprint(kind, slices.Sorted(slices.Values(f[kind]))))
	}
	return cmp.Or(strings.Join(parts, " "), "none")
}

// faults compares what the reader has printed so far with the log.
func (r *reader) faults() faults {
	found, due, written := faults{}, r.due(), map[place]row{}
	for _, row := range r.log.rows {
		written[row.place] = row
	}
	next := map[int32]int64{}
	for line := range strings.Lines(r.out.String()) {
		at, value, ok := parseLine(line)
		want, isDue := due[at]
		row, isRow := written[at]
		switch {
		case !strings.HasSuffix(line, "\n"):
			continue // it is still being written
		case !ok:
			found.add("garbled", 0)
			continue
		case at.offset < next[at.partition]:
			found.add("repeats", at.partition)
		case !isRow:
			found.add("markers", at.partition) // nothing else takes up an offset
		case row.aborted:
			found.add("aborted", at.partition)
		case !isDue:
			found.add("unwanted", at.partition)
		case value != want:
			found.add("altered", at.partition)
		}
		delete(due, at)
		next[at.partition] = max(next[at.partition], at.offset+1)
	}
	for at := range due {
		found.add("missing", at.partition)
	}
	return found
}

func parseLine(line string) (at place, value string, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
	if len(fields) < 3 {
		return at, "", false
	}
	partition, err1 := strconv.ParseUint(fields[0], 10, 31)
	offset, err2 := strconv.ParseInt(fields[1], 10, 64)
	return place{int32(partition), offset}, fields[2], err1 == nil && err2 == nil
}

// judge fails on any fault but those that the client has on its own.
func (r *reader) judge(own []string) error {
	for kind, where := range r.faults() {
		if !slices.Contains(own, kind) {
			return fmt.Errorf("it has the fault %q in %v", kind, where)
		}
	}
	return nil
}

func (r *reader) awaitRows(ctx context.Context) error {
	return r.awaitOutput(ctx, "every row", func(bool) bool { return r.faults()["missing"] == nil })
}

// awaitStandstill is for a reader that may never get every row.
func (r *reader) awaitStandstill(ctx context.Context) error {
	return r.awaitOutput(ctx, "the consumer to get no further", func(still bool) bool { return still || r.faults()["missing"] == nil })
}

// awaitOutput asks done whenever there is new output, and says whether it has been a while since.
func (r *reader) awaitOutput(ctx context.Context, what string, done func(still bool) bool) error {
	size, since := 0, time.Now()
	return await(ctx, what, func() (bool, error) {
		if now := r.out.Len(); now != size {
			size, since = now, time.Now()
		} else if size == 0 || time.Since(since) < grace {
			return false, r.alive()
		}
		if done(time.Since(since) >= grace) {
			return true, nil
		}
		return false, r.alive()
	})
}

func (r *reader) awaitCommits(ctx context.Context) error {
	var lag []int64
	err := await(ctx, "its commits to reach the end", func() (bool, error) {
		now, err := r.lag(ctx)
		if err != nil {
			return false, err
		}
		lag = now
		return slices.Max(lag) == 0, r.alive()
	})
	if err != nil {
		return fmt.Errorf("%w: its lag is %v", err, lag)
	}
	return nil
}

// lag is how far the group's commits are from the end of each partition, as a monitor would see it.
func (r *reader) lag(ctx context.Context) ([]int64, error) {
	ends, err := r.admin.ListEndOffsets(ctx, r.log.topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	commits, err := r.admin.FetchOffsets(ctx, r.group)
	lag := make([]int64, len(ends[r.log.topic]))
	for partition, end := range ends[r.log.topic] {
		lag[partition] = end.Offset - max(commits[r.log.topic][partition].At, 0)
	}
	return lag, err
}

// A buffer collects a running program's output.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Len()
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
