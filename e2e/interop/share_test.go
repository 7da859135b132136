package interop

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A broker gives up on a record by itself after five locks of 30 seconds, which is longer
// than this test waits. So the group gets to the end only if hidden records are acknowledged.
func TestShareGroupGetsItsRowsOnceAndIsDoneWithHiddenOnes(t *testing.T) {
	withBothClients(t, rig.Options{Policy: basicPolicy}, func(t *testing.T, s stage) {
		m := newMarket(s.Rig)
		m.publish(10, "GLOB") // the very first fetch may have nothing to show
		m.withStretches(5000) // more than a broker lets a partition have in flight
		s.ShareFromTheBeginning(s.group())
		c, direct := s.join(m.basic, subscription{protocol: "share", topics: []string{m.topic}}), s.Direct()
		awaitTheEnd := func() {
			t.Helper()
			c.await("the group to be done with the whole log", func() bool { return s.shareLag(direct, m.topic) == 0 && len(c.rows()) >= len(m.visible) })
			if franz, ok := c.(*franzClient); ok && strings.Contains(franz.log.String(), "releasing") {
				t.Fatalf("hidden records were handed back, to be delivered again:\n%s", franz.log.tail())
			}
			sameRows(t, slices.SortedFunc(slices.Values(c.rows()), func(a, b row) int { return cmp.Compare(a.offset, b.offset) }), m.visible)
		}
		awaitTheEnd()
		m.publish(100, "GLOB")
		awaitTheEnd()
		m.publish(3, "GLOB", "ACME")
		awaitTheEnd()
	})
}

// shareLag counts the records of partition 0 that the group is not done with, or is -1.
func (s stage) shareLag(direct *kgo.Client, topic string) int64 {
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
		GroupID: s.group(), Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: topic, Partitions: []int32{0}}},
	}}}
	resp, err := req.RequestWith(s.Context(), direct)
	if err != nil || len(resp.Groups) == 0 || len(resp.Groups[0].Topics) == 0 {
		return -1
	}
	return resp.Groups[0].Topics[0].Partitions[0].Lag
}
