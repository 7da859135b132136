package kafka

import (
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

// What has waited out an outage, as audited events do, is older than any timeout.
func TestATransactionTakesRecordsOfAnyAge(t *testing.T) {
	c, topic := connect(t), newName()
	must(c.CreateTopic(t.Context(), Topic{Name: topic, Partitions: 1}))
	writer := must(c.Transactor(t.Context(), newName()))
	defer writer.Close()
	old := record.Record{Timestamp: time.Now().Add(-time.Hour).UnixMilli(), Value: []byte("v")}
	first, second := &wire.Delivery{Topic: topic, Records: []record.Record{old, old}}, &wire.Delivery{Topic: topic, Records: []record.Record{old}}
	check(t, writer.Send(t.Context(), first))
	check(t, writer.Send(t.Context(), second))
	check(t, writer.Commit(t.Context()))
	if second.Offset != 2 {
		t.Errorf("the third record is at offset %d", second.Offset)
	}
}
