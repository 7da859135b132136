package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/wire"
)

const (
	quietWait     = 500 * time.Millisecond // without records, before looking for an unseen end
	upkeepEvery   = 5 * time.Second        // commit for a group, or look for new partitions
	maxFetchBytes = 8 << 20
)

// A Selection says which records to consume.
type Selection struct {
	Topic         string
	FromBeginning bool   // rather than from the end; a group's commits come first
	UntilEnd      bool   // stop where the stream ended at the start
	Group         string // share partitions with it, and commit what was printed
	Max           int64  // stop after so many records, unless it is 0
	Partition     *int32 // nil for all
	Offset        *int64 // where to start in Partition
}

// Check reports a selection that contradicts itself.
func (s Selection) Check() error {
	switch {
	case s.Max < 0, s.Partition != nil && *s.Partition < 0, s.Offset != nil && *s.Offset < 0:
		return errors.New("--max, --partition and --offset cannot be negative")
	case s.Offset != nil && s.Partition == nil:
		return errors.New("--offset needs --partition, since each partition has its own offsets")
	case s.Offset != nil && s.FromBeginning:
		return errors.New("--offset and --from-beginning contradict each other")
	case s.Partition != nil && s.Group != "":
		return errors.New("--partition cannot go with --group, since a group assigns the partitions")
	}
	return nil
}

// Consume passes committed records to deliver until the selection is exhausted
// or ctx ends. A record counts as consumed once deliver has returned nil.
func Consume(ctx context.Context, profile *Profile, s Selection, deliver func([]*kgo.Record) error) error {
	endpoint, err := profile.Endpoint()
	if err != nil {
		return fmt.Errorf("cannot read %q: %w", s.Topic, err)
	}
	if profile.EndToEnd.Seals(s.Topic) {
		opener, err := endtoend.NewOpener(profile.EndToEnd)
		if err != nil {
			return fmt.Errorf("cannot read %q: %w", s.Topic, err)
		}
		deliver = opening(opener, deliver)
	}
	return ConsumeAt(ctx, endpoint, s, deliver)
}

// ConsumeAt is Consume from any endpoint, even the brokers' own.
func ConsumeAt(ctx context.Context, endpoint wire.Endpoint, s Selection, deliver func([]*kgo.Record) error) error {
	c := &consumer{Selection: s, deliver: deliver, patience: outageTimeout}
	if err := c.run(ctx, endpoint); err != nil {
		return fmt.Errorf("cannot read %q: %w", s.Topic, err)
	}
	return nil
}

type consumer struct {
	Selection
	deliver  func([]*kgo.Record) error
	patience time.Duration

	gateway   *gateway
	client    *kgo.Client
	places    places
	delivered int64
	halted    []string // where, in words
}

func (c *consumer) run(ctx context.Context, endpoint wire.Endpoint) (err error) {
	if c.gateway, _, err = connect(ctx, endpoint, c.Topic); err != nil {
		return err
	}
	defer c.gateway.Close()
	if err := c.locate(ctx); err != nil {
		return err
	}
	finishing, cancel := afterGrace(ctx)
	defer cancel()
	options := append(kafka.ClientOptions(endpoint),
		kgo.WithContext(finishing),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // they show how far a hidden or aborted stretch goes
		kgo.FetchMaxBytes(maxFetchBytes),
		kgo.FetchMaxWait(time.Second),
		kgo.MetadataMinAge(time.Second),
	)
	if c.Group != "" {
		options = append(options, c.groupOptions()...)
	} else {
		c.places.assignAll()
		options = append(options, kgo.ConsumePartitions(c.startAt(c.places.positions())))
	}
	if c.client, err = kgo.NewClient(options...); err != nil {
		return err
	}
	defer c.client.Close()
	err = c.poll(ctx)
	if c.Group != "" {
		err = cmp.Or(err, c.commit(finishing, c.client))
	}
	return err
}

// locate notes where each selected partition is to start and end.
func (c *consumer) locate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	admin := kadm.NewClient(c.gateway.Client)
	starts, err := admin.ListStartOffsets(ctx, c.Topic)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return explain(err, "")
	}
	// The last stable offset: what an open transaction holds back cannot be read yet.
	ends, err := admin.ListCommittedOffsets(ctx, c.Topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return explain(err, "")
	}
	c.places.all, c.places.bounded = map[int32]*place{}, c.UntilEnd
	for partition, end := range ends[c.Topic] {
		first, next := starts[c.Topic][partition].Offset, end.Offset
		switch {
		case c.Partition != nil && partition != *c.Partition:
			continue
		case c.Offset != nil && (*c.Offset < first || *c.Offset > end.Offset):
			return fmt.Errorf("partition %d has no offset %d\nhint: it now begins at %d and ends at %d", partition, *c.Offset, first, end.Offset)
		case c.Offset != nil:
			next = *c.Offset
		case c.FromBeginning:
			next = first
		}
		c.places.all[partition] = &place{next: next, end: endless}
		if c.UntilEnd {
			c.places.all[partition].end = end.Offset
		}
	}
	if c.Partition != nil && len(c.places.all) == 0 {
		return fmt.Errorf("it has no partition %d\nhint: its partitions are 0 to %d", *c.Partition, len(ends[c.Topic])-1)
	}
	return nil
}

func (c *consumer) startAt(positions map[int32]int64) map[string]map[int32]kgo.Offset {
	offsets := map[int32]kgo.Offset{}
	for partition, next := range positions {
		offsets[partition] = kgo.NewOffset().At(next)
	}
	return map[string]map[int32]kgo.Offset{c.Topic: offsets}
}

func (c *consumer) full() bool { return c.Max > 0 && c.delivered >= c.Max }

func (c *consumer) poll(ctx context.Context) error {
	answered, keptUp := time.Now(), time.Now()
	// With an end in sight, the other partitions are read to it before a halt is reported.
	for !c.full() && (c.UntilEnd && !c.places.finished() || !c.UntilEnd && c.halted == nil) {
		waiting, cancel := context.WithTimeout(ctx, quietWait)
		fetches := c.client.PollFetches(waiting)
		cancel()
		if ctx.Err() != nil {
			if c.UntilEnd {
				return ErrInterrupted
			}
			return nil
		}
		if err := c.take(fetches); err != nil {
			return err
		}
		if !c.UntilEnd || fetches.NumRecords() > 0 {
			answered = time.Now()
		} else if err := c.passUnseen(ctx); err == nil {
			answered = time.Now()
		} else if time.Since(answered) > c.patience {
			return fmt.Errorf("the gateway has failed to answer for %v: %w", c.patience, explain(err, ""))
		}
		if time.Since(keptUp) > upkeepEvery {
			c.keepUp(ctx)
			keptUp = time.Now()
		}
	}
	if c.halted != nil {
		return fmt.Errorf("it is halted at %s: the gateway cannot vouch for what the broker holds there\n"+
			`hint: a record was altered or planted; see the gateway's log; the stream's owner can pass over such records with "weir stream alter %s --on-invalid skip"`,
			strings.Join(c.halted, ", and at "), c.Topic)
	}
	return nil
}

// take delivers what was fetched, and only then turns to the errors.
func (c *consumer) take(fetches kgo.Fetches) error {
	var visible []*kgo.Record
	reached := map[int32]int64{}
	for r := range fetches.RecordsAll() {
		if c.full() {
			break
		}
		end := c.places.get(r.Partition).end
		if reached[r.Partition] = min(r.Offset+1, end); r.Offset < end && !r.Attrs.IsControl() {
			visible = append(visible, r)
			c.delivered++
		}
	}
	if len(visible) > 0 {
		if err := c.deliver(visible); err != nil {
			return err
		}
	}
	for partition, next := range reached {
		if c.places.advance(partition, next) {
			c.client.PauseFetchPartitions(map[string][]int32{c.Topic: {partition}})
		}
	}
	for _, failed := range fetches.Errors() {
		if err := c.judge(failed); err != nil {
			return err
		}
	}
	return nil
}

// judge returns nil for a failure that kgo will get over, or that came too late to matter.
func (c *consumer) judge(failed kgo.FetchError) error {
	err, at := failed.Err, c.places.get(failed.Partition)
	where := fmt.Sprintf("partition %d, offset %d", failed.Partition, at.next)
	_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
	_, ofNetwork := errors.AsType[net.Error](err) // the poll's own deadline is one too
	_, cutOff := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case c.full(), ofNetwork, cutOff, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), ofGroup && passing(err):
		return nil
	case ofGroup:
		return fmt.Errorf("group %q: %w", c.Group, explain(err, ""))
	case failed.Partition < 0:
		return explain(err, "")
	case at.halted, at.next >= at.end:
		return nil
	case errors.Is(err, kerr.InvalidRecord):
		c.halted = append(c.halted, where)
		c.places.halt(failed.Partition)
		c.client.PauseFetchPartitions(map[string][]int32{c.Topic: {failed.Partition}})
		return nil
	}
	return fmt.Errorf("at %s: %w", where, explain(err, ""))
}

// keepUp does the chores of a long run. What fails is tried again the next time.
func (c *consumer) keepUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, upkeepEvery/2)
	defer cancel()
	switch {
	case c.Group != "":
		_ = c.commit(ctx, c.client)
	case c.Partition == nil && !c.UntilEnd:
		layout, _ := c.gateway.describe(ctx)
		for _, partition := range layout.Partitions {
			if !c.places.get(partition.Partition).mine {
				c.places.assign(partition.Partition, 0)
				c.client.AddConsumePartitions(c.startAt(map[int32]int64{partition.Partition: 0}))
			}
		}
	}
}
