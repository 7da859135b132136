package gateway

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTheOwnersOfTheLastProducerIDsAreRememberedAndOlderOnesForgotten(t *testing.T) {
	var g Gateway
	const last = 2 * 65_536
	for id := range int64(last + 1) {
		g.producers.put(id, "alice")
	}
	for _, id := range []int64{0, last - 65_535} {
		if _, known := g.producers.get(id); known != (id > 0) {
			t.Errorf("id %d: known is %t", id, known)
		}
	}
}

func TestASubscriptionsExpressionIsBoundedInLengthAndCost(t *testing.T) {
	for expression, refused := range map[string]bool{
		strings.Repeat("a", 8192): false, strings.Repeat("a", 8193): true,
		strings.Repeat("a{1000}", 5): false, strings.Repeat("a{1000}", 6): true,
	} {
		if no := new(subscription).setPattern(expression); (no != nil) != refused || refused && no.code != kerr.InvalidRegularExpression {
			t.Errorf("%.50s, of %d bytes: got %v", expression, len(expression), no)
		}
	}
}

func TestAFetchSessionThatGrowsPast100000PartitionsEnds(t *testing.T) {
	var s fetchSession
	add := func(first, count int32) *refusal {
		partitions := make([]kmsg.FetchRequestTopicPartition, count)
		for i := range count {
			partitions[i].Partition = first + i
		}
		_, no := s.update(&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{Topic: "quotes", Partitions: partitions}}})
		return no
	}
	if at, past := add(0, 100_000), add(100_000, 1); at != nil || past == nil || past.code != kerr.InvalidRequest || len(s.partitions) > 0 {
		t.Errorf("got %v and then %v, and %d partitions are kept", at, past, len(s.partitions))
	}
}
