package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/record/plural"
)

// hazards lists what the caller must confirm before old becomes next.
func (c *caller) hazards(ctx context.Context, old, next *catalog.Stream) []string {
	var hazards []string
	if next.Mirror != nil {
		return nil // it is written around Weir, and sealed already
	}
	if next.Protected() && !old.Protected() {
		hazards = append(hazards, "whatever producers write around Weir from now on will be treated as planted, and not served")
	}
	if next.Seal != catalog.SealNone && old.Seal == catalog.SealNone {
		hazards = append(hazards, "consumers that read around Weir will get ciphertext")
	}
	if len(hazards) > 0 {
		hazards = append(hazards, c.producers(ctx, old.Name), c.consumers(ctx, old.Name))
	}
	if next.Compacted && !old.Compacted && old.WasProtected {
		hazards = append(hazards, "compaction will remove older records for good, and signed records stored so far may lose the neighbours that prove them")
	}
	return hazards
}

// consequences lists what the caller should know once old has become next.
func consequences(old, next *catalog.Stream) (warnings []string) {
	if next.RequireSignatures && !old.RequireSignatures {
		warnings = append(warnings, "producers that do not sign are refused from now on")
	}
	if old.Seal != catalog.SealNone && next.Seal == catalog.SealNone {
		warnings = append(warnings, "the records that were sealed meanwhile stay sealed, and can be read only through Weir")
	}
	if startsBatching(old, next) {
		warnings = append(warnings, "the stored size of a batch now tells how alike its records are, which can reveal a secret that shares one with an outsider's text",
			"while the topic holds records that were sealed by batch, it cannot be compacted, and a mirror of it cannot open them")
	}
	if next.Subject != "" && old.Subject != next.Subject {
		warnings = append(warnings, "erasing a subject will not reach the records stored so far; only destroying their epochs' keys does")
	}
	if next.MixedKeys && next.SealKeys && !old.SealKeys {
		warnings = append(warnings, "the keys of the records stored so far stay in the clear, and the stream cannot be compacted while it holds any record")
	}
	return warnings
}

// producers describes who the broker remembers writing to a topic. It knows only
// idempotent producers, and not which of them come through Weir.
func (c *caller) producers(ctx context.Context, topic string) string {
	described, err := c.broker.DescribeProducers(ctx, kadm.TopicsSet{topic: nil})
	active := map[int64]bool{}
	for _, partition := range described[topic].Partitions {
		if partition.Err != nil {
			err = partition.Err
		}
		for _, producer := range partition.ActiveProducers {
			active[producer.ProducerID] = true
		}
	}
	switch {
	case err != nil:
		return fmt.Sprintf("the broker did not say who produces to the topic: %v", err)
	case len(active) == 0:
		return "the broker knows of no active producer, but it remembers only idempotent ones"
	}

	// Without this list, producers are still counted, and known by number.
	transactions, _ := c.broker.ListTransactions(ctx, slices.Collect(maps.Keys(active)), nil)
	var shown []string
	total := len(active)
	for _, t := range transactions.Sorted() {
		if active[t.ProducerID] && c.may(record.Discover, record.Transaction.Named(t.TxnID)) {
			shown = append(shown, strconv.Quote(t.TxnID))
		}
		delete(active, t.ProducerID)
	}
	if c.may(record.Discover, record.TheCluster) {
		for _, id := range slices.Sorted(maps.Keys(active)) {
			shown = append(shown, fmt.Sprintf("producer id %d", id))
		}
	}
	return "active producers, through Weir or around it: " + enumerate(shown, total-len(shown))
}

// consumers describes the groups that have offsets on a topic.
func (c *caller) consumers(ctx context.Context, topic string) string {
	groups, err := c.broker.ListGroups(ctx)
	if err != nil {
		return fmt.Sprintf("the broker did not say who consumes the topic: %v", err)
	}
	var shown []string
	hidden, unknown := 0, 0
	for group, offsets := range c.broker.FetchManyOffsets(ctx, groups.Groups()...) {
		switch {
		case offsets.Err != nil:
			unknown++
		case len(offsets.Fetched[topic]) == 0:
		case c.may(record.Discover, record.Group.Named(group)):
			shown = append(shown, strconv.Quote(group))
		default:
			hidden++
		}
	}
	slices.Sort(shown)
	summary := "the broker knows of no group with offsets on the topic"
	if len(shown)+hidden > 0 {
		summary = "groups with offsets on the topic, through Weir or around it: " + enumerate(shown, hidden)
	}
	if unknown > 0 {
		summary += fmt.Sprintf(" (it gave no answer for %s)", plural.Of(unknown, "group"))
	}
	return summary
}
