package views

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// byName makes franz-go a client from before topic ids.
var byName = kgo.MaxVersions(kversion.V2_7_0())

func TestViewShowsItsRowsAtTheirOffsetsAndStoresNone(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	m.publish(0, 50, 150, 60)
	dear := m.view("dear", api.Selection{Where: "price > 100", Select: "symbol, price"})
	m.publish(0, 250, 70)

	records := m.premium.Read(dear, 2)
	same(t, rig.Values(records), []string{`{"symbol":"ACME","price":150}`, `{"symbol":"ACME","price":250}`})
	if records[0].Offset != 1 || records[1].Offset != 3 || records[0].Topic != dear {
		t.Errorf("the rows are at %d and %d of %q", records[0].Offset, records[1].Offset, records[0].Topic)
	}
	stored, err := m.brokerAdmin().ListEndOffsets(m.Context(), dear)
	m.Must(err)
	ends, err := kadm.NewClient(m.premium.Client()).ListEndOffsets(m.Context(), dear, m.quotes)
	m.Must(errors.Join(err, ends.Error()))
	if stored[dear][0].Offset != 0 || ends[dear][0].Offset != 5 || ends[m.quotes][0].Offset != 5 {
		t.Errorf("the broker has %+v, and the gateway tells of %+v", stored, ends)
	}
}

func TestViewCannotProbeWhatItsReaderMayNotSee(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{}, rig.Options{Policy: basicPolicy})
	basic := m.User("basic", "read stream:"+m.quotes, "read stream:"+m.Name("x.*"))
	const ann, other, last = `{"symbol":"ACME","trader":"ann"}`, `{"symbol":"GLOB","trader":"ann"}`, `{"symbol":"ACME","trader":"ann","last":true}`
	m.Produce(m.producer, m.quotes, ann, other)
	m.Produce(m.producer, m.quotes, last)

	for i, s := range []api.Selection{
		{Where: "trader = 'ann' OR last"},
		{Where: "SUBSTRING(trader, 1, 1) = 'a' OR last"},
		{Regex: "ann|last"},
	} {
		view := m.view(strconv.Itoa(i), s)
		same(t, rig.Values(m.premium.Read(view, 3)), []string{ann, other, last})
		same(t, rig.Values(basic.Read(view, 1)), []string{`{"symbol":"ACME","trader":"***","last":true}`})
	}
	renamed := m.view("renamed", api.Selection{Select: "symbol AS s, UPPER(trader) AS who"})
	same(t, rig.Values(m.premium.Read(renamed, 3))[:2], []string{`{"s":"ACME","who":"ANN"}`, `{"s":"GLOB","who":"ANN"}`})
	same(t, rig.Values(basic.Read(renamed, 2)), []string{`{"s":"ACME","who":"***"}`, `{"s":"ACME","who":"***"}`})
}

func TestReaderNeedsReadOnTheViewAndOnItsStream(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear := m.dear()
	m.publish(0, 150)
	at := kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{dear: {0: kgo.NewOffset().At(0)}})
	for name, rights := range map[string][]string{
		"view-only":   {"read stream:" + dear, "discover stream:" + m.quotes},
		"stream-only": {"discover stream:" + dear, "read stream:" + m.quotes},
	} {
		if records, err := m.Poll(m.User(name, rights...).Client(at), 1); len(records) > 0 || !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s got %d records, and %v", name, len(records), err)
		}
	}
	ends, err := kadm.NewClient(m.User("blind", "read stream:"+dear).Client()).ListEndOffsets(m.Context(), dear)
	if err = errors.Join(err, ends.Error()); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		if _, denied := errors.AsType[*kadm.AuthError](err); !denied {
			t.Errorf("one who may not discover the stream learns its offsets: %+v, %v", ends, err)
		}
	}

	open := m.premium.Client(at)
	m.poll(open, 1)
	m.Revoke("user:premium", "read stream:"+m.quotes)
	m.publish(0, 250)
	if records, err := m.Poll(open, 1); len(records) > 0 || !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("after the revocation, %d records and %v", len(records), err)
	}
}

// More views than a fetch has passes, each from another offset, and then all from the end.
func TestOneConsumerReadsAStreamAndManyOfItsViews(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	const views = 20
	from := map[string]map[int32]kgo.Offset{m.quotes: {0: kgo.NewOffset().At(0)}}
	want := map[string][]string{}
	for i := range views {
		name := m.view(strconv.Itoa(i), api.Selection{Where: fmt.Sprintf("price = %d OR price = 1000", i)})
		from[name], want[name] = map[int32]kgo.Offset{0: kgo.NewOffset().At(int64(i))}, quotes(i, 1000)
		want[m.quotes] = append(want[m.quotes], quote(i))
		m.publish(0, i)
	}
	want[m.quotes] = append(want[m.quotes], quote(1000))

	got := map[*kgo.Client][]*kgo.Record{}
	for _, options := range [][]kgo.Opt{nil, {byName}, {kgo.DisableFetchSessions()}, {kgo.SoftwareNameAndVersion("stranger", "1")}} {
		c := m.premium.Client(append(options, kgo.ConsumePartitions(from))...)
		got[c] = m.poll(c, 2*views)
	}
	m.publish(0, 1000)
	for c, records := range got {
		byTopic := map[string][]string{}
		for _, r := range append(records, m.poll(c, views+1)...) {
			byTopic[r.Topic] = append(byTopic[r.Topic], string(r.Value))
		}
		for topic := range want {
			same(t, byTopic[topic], want[topic])
		}
	}
}

func TestTableBuiltFromAViewHoldsOnlyItsRows(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{Compacted: new(true)})
	dear, events := m.dear(), m.view("events", api.Selection{Where: "price > 100", MatchesOnly: true})
	for _, change := range [][2]string{{"leaves", quote(150)}, {"deleted", quote(160)}, {"enters", quote(1)}, {"leaves", quote(2)}, {"deleted"}, {"enters", quote(170)}} {
		r := &kgo.Record{Topic: m.quotes, Key: []byte(change[0])}
		if change[1] != "" {
			r.Value = []byte(change[1])
		}
		m.Must(m.producer.ProduceSync(m.Context(), r).FirstErr())
	}
	table := map[string]string{}
	for _, r := range m.premium.Read(dear, 6) {
		if table[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(table, string(r.Key))
			same(t, []string{rig.Header(r, "weir-op")}, []string{"delete"})
		}
	}
	if len(table) != 1 || table["enters"] != quote(170) {
		t.Errorf("the table is %v", table)
	}
	same(t, rig.Values(m.premium.Read(events, 3)), quotes(150, 160, 170))
}

func TestViewLeavesOutAbortedTransactions(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear, producer := m.dear(), m.exchange.Client(kgo.TransactionalID(m.Name("tx")))
	for i, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		m.Must(producer.BeginTransaction())
		m.Produce(producer, m.quotes, quotes(1, 200+i)...)
		m.Must(producer.EndTransaction(m.Context(), end))
	}
	same(t, rig.Values(m.premium.Read(dear, 1, kgo.FetchIsolationLevel(kgo.ReadCommitted()))), quotes(201))
}

func TestViewHasTheLeadersEpochsAndSettingsOfItsStream(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{Partitions: 6, Config: map[string]string{"retention.ms": "86400001"}})
	dear, c := m.dear(), m.premium.Client()
	m.publish(0, 1, 2)
	ask := func(topic kmsg.MetadataRequestTopic) (leaders map[int32][2]int32, id [16]byte) {
		resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{topic}}).RequestWith(m.Context(), c)
		m.Must(err)
		leaders = map[int32][2]int32{}
		for _, p := range resp.Topics[0].Partitions {
			leaders[p.Partition] = [2]int32{p.Leader, p.LeaderEpoch}
		}
		return leaders, resp.Topics[0].TopicID
	}
	want, _ := ask(kmsg.MetadataRequestTopic{Topic: &m.quotes})
	named, id := ask(kmsg.MetadataRequestTopic{Topic: &dear})
	identified, _ := ask(kmsg.MetadataRequestTopic{TopicID: id})
	described, err := (&kmsg.DescribeTopicPartitionsRequest{
		Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: dear}}, ResponsePartitionLimit: 100,
	}).RequestWith(m.Context(), c)
	m.Must(err)
	paged := map[int32][2]int32{}
	for _, p := range described.Topics[0].Partitions {
		paged[p.Partition] = [2]int32{p.LeaderID, p.LeaderEpoch}
	}
	if len(want) != 6 {
		t.Fatalf("the stream has the partitions %v", want)
	}
	same(t, []string{fmt.Sprint(named), fmt.Sprint(identified), fmt.Sprint(paged)}, []string{fmt.Sprint(want), fmt.Sprint(want), fmt.Sprint(want)})

	admin := kadm.NewClient(c)
	epochs, err := admin.OffsetForLeaderEpoch(m.Context(), kadm.OffsetForLeaderEpochRequest{dear: {0: want[0][1]}, m.quotes: {0: want[0][1]}})
	m.Must(err)
	if epochs[dear][0].EndOffset != 2 || epochs[m.quotes][0].EndOffset != 2 {
		t.Errorf("the epoch ends at %+v", epochs)
	}
	configs, err := admin.DescribeTopicConfigs(m.Context(), dear, m.quotes)
	m.Must(err)
	var retained []string
	for _, resource := range configs {
		for _, config := range resource.Configs {
			if config.Key == "retention.ms" {
				retained = append(retained, resource.Name+" "+config.MaybeValue())
			}
		}
	}
	same(t, sorted(retained), []string{m.quotes + " 86400001", dear + " 86400001"})
}

func TestViewTakesNoWritesAndNoChangesFromKafkaClients(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear, admin, ctx := m.dear(), kadm.NewClient(m.producer), m.Context()
	m.publish(0, 150)

	grown, _ := admin.CreatePartitions(ctx, 1, dear)
	purged, _ := admin.DeleteRecords(ctx, kadm.Offsets{dear: {0: {Topic: dear, At: 1}}})
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, dear)
	m.Must(err)
	deleted, _ := admin.DeleteTopics(ctx, dear)
	for what, err := range map[string]error{
		"a write": m.producer.ProduceSync(ctx, &kgo.Record{Topic: dear, Value: []byte(quote(999))}).FirstErr(),
		"growing": grown.Error(), "purging": purged.Error(), "a setting": altered[0].Err, "deleting": deleted.Error(),
	} {
		if !errors.Is(err, kerr.InvalidTopicException) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	for _, settings := range []api.Settings{{Seal: "record"}, {Partitions: 2}, {Observe: new(true)}, {Config: map[string]string{"retention.ms": "1"}}} {
		_, err := m.exchange.Control().AlterStream(ctx, dear, api.AlterStream{Settings: settings, Confirmed: true})
		refused(t, err, 400, "is a view")
	}
	same(t, rig.Values(m.premium.Read(dear, 1)), quotes(150))
}

func TestViewGainsPartitionsWithItsStream(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear := m.dear()
	shadowHas := func(n int, meanwhile func()) {
		t.Helper()
		direct := m.Direct()
		weirtest.Eventually(t, fmt.Sprint(n, " partitions"), func() bool {
			meanwhile()
			resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &dear}}}).RequestWith(m.Context(), direct)
			return err == nil && len(resp.Topics[0].Partitions) == n
		})
	}
	_, err := m.exchange.Control().AlterStream(m.Context(), m.quotes, api.AlterStream{Settings: api.Settings{Partitions: 2}})
	m.Must(err)
	shadowHas(2, func() {})
	_, err = kadm.NewClient(m.exchange.Client()).UpdatePartitions(m.Context(), 3, m.quotes)
	m.Must(err)
	shadowHas(3, func() {})
	_, err = m.brokerAdmin().UpdatePartitions(m.Context(), 4, m.quotes)
	m.Must(err)
	reader := kadm.NewClient(m.premium.Client())
	shadowHas(4, func() { _, _ = reader.Metadata(m.Context(), dear) }) // asking is all that matters

	m.publish(3, 150)
	group := m.premium.Client(kgo.ConsumeTopics(dear), kgo.ConsumerGroup(m.Name("g")))
	same(t, rig.Values(m.poll(group, 1)), quotes(150))
	m.Must(group.CommitUncommittedOffsets(m.Context()))
}
