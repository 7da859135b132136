package views

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// exists asks with no cache in between.
func (m *market) exists(c *kgo.Client, topic string) bool {
	m.t.Helper()
	resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(m.Context(), c)
	m.Must(err)
	return resp.Topics[0].ErrorCode == 0
}

func (m *market) awaitGone(topic string) {
	m.t.Helper()
	direct := m.Direct()
	weirtest.Eventually(m.t, "the broker to forget "+topic, func() bool { return !m.exists(direct, topic) })
}

func TestViewIsRefusedWithItsCauseAndLeavesNoTopic(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear, secret, name := m.dear(), m.Stream("secret", api.Settings{}), m.Name("x.new")
	_, err := m.brokerAdmin().CreateTopic(m.Context(), 1, 1, nil, m.Name("x.foreign"))
	m.Must(err)
	direct := m.Direct()
	weirtest.Eventually(t, "the foreign topic", func() bool { return m.exists(direct, m.Name("x.foreign")) })
	for _, c := range []struct {
		req    api.CreateView
		status int
		words  string
	}{
		{api.CreateView{Name: m.Name("other"), On: m.quotes}, 403, "denied create"},
		{api.CreateView{Name: name, On: secret}, 404, "there is no stream"},
		{api.CreateView{Name: name, On: dear}, 400, "cannot stand on another view"},
		{api.CreateView{Name: dear, On: m.quotes}, 409, "exists already"},
		{api.CreateView{Name: m.Name("x.foreign"), On: m.quotes}, 409, "outside Weir"},
		{api.CreateView{Name: name, On: m.quotes, Owner: "premium"}, 403, "denied grant"},
		{api.CreateView{Name: name, On: m.quotes, Selection: api.Selection{Where: "price = NULL"}}, 400, "IS NULL"},
		{api.CreateView{Name: name, On: m.quotes, Selection: api.Selection{XPath: "/a"}}, 400, "XPath is for XML"},
		{api.CreateView{Name: m.Name("x.*"), On: m.quotes}, 400, "one * each"},
		{api.CreateView{Name: m.Name("*"), On: m.Name("q*")}, 403, "denied create"},
		{api.CreateView{Name: m.Name("x.*"), On: m.Name("q*"), Owner: "premium"}, 403, "denied grant"},
	} {
		_, err := m.exchange.Control().CreateView(m.Context(), c.req)
		refused(t, err, c.status, c.words)
	}
	if m.exists(direct, name) {
		t.Error("a refused view left a topic")
	}
	_, err = m.User("curious", "create view:"+name, "discover stream:"+secret).Control().CreateView(m.Context(), api.CreateView{Name: name, On: secret})
	refused(t, err, 403, "denied read")
	_, err = m.Admin.Control().CreateView(m.Context(), api.CreateView{Name: name, On: m.quotes, Owner: "exchange"})
	m.Must(err)
	_, err = m.premium.Control().AlterView(m.Context(), dear, api.AlterView{Where: new("TRUE")})
	refused(t, err, 403, "denied alter")
	_, err = m.premium.Control().DropView(m.Context(), dear)
	refused(t, err, 403, "denied drop")
	_, err = m.exchange.Control().DropView(m.Context(), m.quotes)
	refused(t, err, 404, "not a view")
	if views, err := m.Nobody("outsider").Control().Views(m.Context()); err != nil || len(views) > 0 {
		t.Errorf("an outsider lists %v (%v)", views, err)
	}
}

func TestRightToCreateViewsCreatesNoStreamAndReplacesNone(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	analyst, ctx := m.User("analyst", "read stream:"+m.quotes, "create view:"+m.Name("*")).Control(), m.Context()
	for name, on := range map[string]string{m.Name("mine"): m.quotes, m.Name("all.*"): m.Name("quo*")} {
		_, err := analyst.CreateView(ctx, api.CreateView{Name: name, On: on})
		m.Must(err)
	}
	if views, err := analyst.Views(ctx); err != nil || len(views) != 3 {
		t.Errorf("the analyst has %+v (%v), want a view, a pattern and its member", views, err)
	}
	_, err := analyst.CreateStream(ctx, api.CreateStream{Name: m.Name("stream")})
	refused(t, err, 403, "denied create")
	_, err = analyst.CreateView(ctx, api.CreateView{Name: m.Stream("secret", api.Settings{}), On: m.quotes})
	refused(t, err, 409, "exists already")
}

func TestViewDoesNotFollowItsStreamsNameToAnother(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	dear, c := m.dear(), m.premium.Client()
	_, err := m.exchange.Control().DropStream(m.Context(), m.quotes)
	m.Must(err)
	m.Stream("quotes", api.Settings{Owner: "premium"})

	shown, err := m.exchange.Control().View(m.Context(), dear)
	if err != nil || !strings.Contains(shown.Problem, "is gone") || m.exists(c, dear) {
		t.Errorf("the view is still there: %+v, %v", shown, err)
	}
	_, err = m.exchange.Control().DropView(m.Context(), dear)
	m.Must(err)
	m.awaitGone(dear)
}

func TestPatternKeepsAViewOfEachStreamThatItsOwnerMayRead(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{})
	m.AddReplica() // which makes the same views
	control, ctx, pattern := m.exchange.Control(), m.Context(), m.Name("x.hot.*")
	sensor := func(name string) string {
		stream := m.Stream("sensors."+name, api.Settings{Owner: "exchange"})
		m.Produce(m.exchange.Client(), stream, `{"c":20}`, `{"c":95}`, `{"c":120}`)
		return stream
	}
	awaitMembers := func(members ...string) {
		t.Helper()
		for i := range members {
			members[i] = m.Name("x.hot." + members[i])
		}
		weirtest.Eventually(t, "the members "+strings.Join(members, ", "), func() bool {
			shown, err := control.View(ctx, pattern)
			return err == nil && slices.Equal(shown.Members, members)
		})
	}
	roof := sensor("roof")
	m.Stream("sensors.secret", api.Settings{})
	m.Stream("sensors.sealed", api.Settings{Owner: "exchange", EndToEnd: true})
	made, err := control.CreateView(ctx, api.CreateView{Name: pattern, On: m.Name("sensors.*"), Selection: api.Selection{Where: "c > 90"}})
	m.Must(err)
	same(t, append(made.Members, made.Warnings...), []string{m.Name("x.hot.roof")})

	sensor("cellar")
	awaitMembers("cellar", "roof")
	all := m.exchange.Client(kgo.ConsumeRegex(), kgo.ConsumeTopics(m.Name(`x\.hot\..*`)))
	same(t, sorted(rig.Values(m.poll(all, 4))), []string{`{"c":120}`, `{"c":120}`, `{"c":95}`, `{"c":95}`})
	all.Close()

	_, err = control.AlterView(ctx, m.Name("x.hot.roof"), api.AlterView{Where: new("c > 0")})
	refused(t, err, 409, "alter the pattern")
	_, err = m.premium.Control().DropView(ctx, pattern)
	refused(t, err, 403, "denied drop")
	_, err = control.AlterView(ctx, pattern, api.AlterView{Where: new("c > 100")})
	m.Must(err)
	same(t, rig.Values(m.exchange.Read(m.Name("x.hot.cellar"), 1)), []string{`{"c":120}`})

	_, err = control.DropStream(ctx, roof)
	m.Must(err)
	awaitMembers("cellar")
	_, err = control.DropView(ctx, pattern)
	m.Must(err)
	m.awaitGone(m.Name("x.hot.roof"))
	m.awaitGone(m.Name("x.hot.cellar"))
	if views, err := control.Views(ctx); err != nil || len(views) > 0 {
		t.Errorf("%v are left (%v)", views, err)
	}
}

// sealedRecord returns a record of the market's stream as the broker holds it.
func (m *market) sealedRecord() *kgo.Record {
	m.publish(0, 150)
	direct := m.Direct(kgo.ConsumeTopics(m.quotes))
	defer direct.Close()
	stored := m.poll(direct, 1)[0]
	return &kgo.Record{Topic: m.quotes, Key: stored.Key, Value: stored.Value, Headers: stored.Headers}
}

// inheritsNothing checks the stream that has taken the name of the one that was.
func (m *market) inheritsNothing(was api.StreamDetail, sealed *kgo.Record) {
	m.t.Helper()
	now, err := m.Admin.Control().Stream(m.Context(), m.quotes)
	m.Must(err)
	if now.ID == was.ID || len(now.Grants) > 0 || now.Advertisement.Description != "" || now.Advertisement.Status != api.Verified {
		m.t.Errorf("the new stream is %+v", now)
	}
	for _, u := range []*rig.User{m.premium, m.exchange} {
		if records, err := m.Poll(u.Client(kgo.ConsumeTopics(m.quotes)), 1); len(records) > 0 || !errors.Is(err, kerr.TopicAuthorizationFailed) {
			m.t.Errorf("%s got %d records, and %v", u.Name, len(records), err)
		}
	}
	end, err := m.brokerAdmin().ListEndOffsets(m.Context(), m.quotes)
	m.Must(err)
	m.Must(m.Direct().ProduceSync(m.Context(), sealed).FirstErr())
	from := kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{m.quotes: {0: kgo.NewOffset().At(end[m.quotes][0].Offset)}})
	if records, err := m.Poll(m.User("heir", "read stream:"+m.quotes).Client(from), 1); len(records) > 0 || !errors.Is(err, kerr.InvalidRecord) {
		m.t.Errorf("the old stream's record opens as %q (%v)", rig.Values(records), err)
	}
}

func TestTopicMadeAgainThroughWeirInheritsNoGrantOrKey(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{AdvertisementSettings: api.AdvertisementSettings{Description: new("the old one")}})
	sealed := m.sealedRecord()
	was, err := m.Admin.Control().Stream(m.Context(), m.quotes)
	m.Must(err)
	_, err = kadm.NewClient(m.producer).DeleteTopic(m.Context(), m.quotes)
	m.Must(err)
	m.awaitGone(m.quotes)
	_, err = kadm.NewClient(m.Admin.Client()).CreateTopic(m.Context(), 1, 1, nil, m.quotes)
	m.Must(err)
	m.inheritsNothing(was, sealed)
}

func TestTopicMadeAgainAtTheBrokerInheritsNoGrantOrKey(t *testing.T) {
	t.Parallel()
	m := newMarket(t, api.Settings{AdvertisementSettings: api.AdvertisementSettings{Description: new("the old one")}})
	sealed, dear, ctx := m.sealedRecord(), m.dear(), m.Context()
	was, err := m.Admin.Control().Stream(ctx, m.quotes)
	m.Must(err)
	_, err = m.brokerAdmin().DeleteTopic(ctx, m.quotes)
	m.Must(err)
	m.awaitGone(m.quotes)
	_, err = m.brokerAdmin().CreateTopic(ctx, 1, 1, nil, m.quotes)
	m.Must(err)
	leader, _ := m.Leader(m.quotes, 0)
	m.Produce(m.Direct(), m.quotes, "someone else's")

	// The old owner, with a client that knows no ids and asks for no metadata.
	old := m.exchange.Client(byName)
	if m.exists(old, m.quotes) || m.exists(old, dear) {
		t.Error("the new topic is shown as the old stream, or through its view")
	}
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: m.quotes, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	fetch.Topics[0].Partitions[0].PartitionMaxBytes = 1 << 20
	fetched, err := fetch.RequestWith(ctx, old.Broker(leader))
	m.Must(err)
	purge := &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: m.quotes, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}}
	purged, err := purge.RequestWith(ctx, old.Broker(leader))
	m.Must(err)
	deleted, err := (&kmsg.DeleteTopicsRequest{TopicNames: []string{m.quotes}}).RequestWith(ctx, old)
	m.Must(err)
	codes := map[string]int16{
		"reading": fetched.Topics[0].Partitions[0].ErrorCode, "purging": purged.Topics[0].Partitions[0].ErrorCode, "deleting": deleted.Topics[0].ErrorCode,
	}
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, m.Direct())
	m.Must(err)
	if slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return k.ApiKey == kmsg.Produce.Int16() && k.MaxVersion >= 13
	}) {
		codes["writing"] = m.Send(old, m.quotes, 0, rig.Batch(rig.Records("mine"))).ErrorCode
	}
	for what, code := range codes {
		if code != kerr.UnknownTopicOrPartition.Code {
			t.Errorf("%s the new topic gave %v", what, kerr.ErrorForCode(code))
		}
	}

	_, err = m.Admin.Control().Attach(ctx, api.Attach{Pattern: m.quotes, Owner: "admin", Replace: true})
	m.Must(err)
	_, err = m.Admin.Control().AlterStream(ctx, m.quotes, api.AlterStream{Settings: api.Settings{Seal: "record"}, Confirmed: true})
	m.Must(err)
	m.inheritsNothing(was, sealed)
}
