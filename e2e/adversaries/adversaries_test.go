package adversaries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
	"github.com/weirproxy/weir/keymgmt/run"
)

func TestAdversary1CannotListStreamsStateOrOthersQueries(t *testing.T) {
	m := newMarket(t, rig.Options{Configure: func(c *node.Config) { c.Metrics.Listen = "127.0.0.1:0" }})
	_, err := m.Poll(m.customer.Client(kgo.ConsumeTopics(m.quotes), kgo.ConsumerGroup("customer."+m.Name("readers"))), 1)
	m.Must(err)
	metrics := m.AwaitLog("serving metrics")
	metrics = metrics[strings.Index(metrics, "http://"):strings.LastIndex(metrics, `"`)]

	learn := func(u *rig.User) string {
		ctx, kafka, control := m.Context(), kadm.NewClient(u.Client()), u.Control()
		return fmt.Sprint(
			all(kafka.ListTopicsWithInternal(ctx)), all(kafka.ListGroups(ctx)), all(kafka.ListTransactions(ctx, nil, nil)),
			all(control.Streams(ctx)), all(control.Traffic(ctx)), all(control.Queries(ctx)), all(control.Users(ctx)),
			all(control.Keys(ctx, "")), all(control.Sessions(ctx)), m.HTTP("GET", metrics).Body)
	}
	weirtest.Says(t, learn(m.customer), "quotes", "customer.dear", "readers")
	for _, secret := range []string{"quotes", "customer", "supplier", "__weir", "__consumer_offsets"} {
		if learned := learn(m.eve); strings.Contains(learned, secret) {
			t.Errorf("eve learns of %s:\n%.3000s", secret, learned)
		}
	}
	ask := func(topic string) string {
		topics, _ := kadm.NewClient(m.eve.Client()).ListTopics(m.Context(), topic)
		_, err := m.eve.Control().Stream(m.Context(), topic)
		return strings.ReplaceAll(fmt.Sprint(topics[topic].Err, err), topic, "")
	}
	if hidden, absent := ask(m.quotes), ask(m.Name("absent")); hidden != absent {
		t.Errorf("a hidden stream gives %q, and an absent one %q", hidden, absent)
	}
}

func TestAdversary2CannotReadAnothersOutputOnTheWireOrAtTheBroker(t *testing.T) {
	m := newMarket(t)
	wire := new(tap)
	if got := m.customer.Read(m.query, 1, committed, kgo.DialTLSConfig(nil), wire.option(m.customer)); !bytes.Contains(got[0].Value, []byte(trader)) || !wire.heard() {
		t.Fatalf("the customer reads %q, and the tap heard nothing", rig.Values(got))
	}
	if wire.has(trader) || wire.has(m.customer.Profile.Password.Reveal()) {
		t.Error("the wire carries plaintext")
	}
	for _, topic := range []string{m.quotes, m.query, m.InternalTopic("catalog")} {
		for _, batch := range m.StoredBatches(topic, 0) {
			if bytes.Contains(batch.Raw, []byte(trader)) || bytes.Contains(batch.Raw, []byte("price")) {
				t.Errorf("the broker holds plaintext in %s", topic)
			}
		}
	}
	m.eve.Granted("discover stream:" + m.query)
	if got, err := m.Poll(m.eve.Client(kgo.ConsumeTopics(m.query)), 1); len(got) > 0 || !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("eve reads %q, %v", rig.Values(got), err)
	}
	m.refused(all(m.eve.Control().Tail(m.Context(), m.query, api.AskTail{})), "no grant")

	// With the broker's help, she has the records copied to a stream of her own.
	own := m.Stream("eve.own", api.Settings{Owner: "eve"})
	m.Plant(own, m.Stored(m.query, 1)[0])
	if got, err := m.Poll(m.eve.Client(kgo.ConsumeTopics(own)), 1); len(got) > 0 || !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("from her own stream, eve reads %q, %v", rig.Values(got), err)
	}
}

func TestAdversary3CannotInsertAnOperatorThatChangesAnothersData(t *testing.T) {
	m := newMarket(t)
	m.eve.Granted("execute operator:*", "create query:"+m.Name("eve.*"), "read stream:"+m.quotes, "discover query:*", "discover,insert stream:"+m.query)
	ctx, eve := m.Context(), m.eve.Control()
	for _, target := range []string{m.query, m.quotes} {
		text := fmt.Sprintf("INSERT INTO `%s` SELECT trader, -price AS price FROM `%s`", target, m.quotes)
		if _, err := eve.CreateQuery(ctx, api.CreateQuery{Name: m.Name("eve.into"), Text: text}); err == nil {
			t.Errorf("eve's query writes to %s", target)
		}
	}
	if answer := m.Send(m.eve.Client(), m.query, 0, rig.Batch(rig.Records(`{"price":0}`))); answer.ErrorCode == 0 {
		t.Error("eve writes among the results")
	}
	m.refused(all(eve.AlterQuery(ctx, m.query, api.AlterQuery{Text: "SELECT 1 AS price"})), "denied")
	m.refused(all(eve.CreateView(ctx, api.CreateView{Name: m.query, On: m.quotes})), "denied")

	// The same text shares the customer's input. Changing hers must leave the customer's alone.
	twin := api.CreateQuery{Name: m.Name("eve.twin"), Text: m.text, Variables: map[string]string{"least": "0"}}
	m.ok(eve.CreateQuery(ctx, twin))
	m.ok(eve.AlterQuery(ctx, twin.Name, api.AlterQuery{Variables: map[string]string{"least": "1000"}}))
	m.ok(eve.DropQuery(ctx, twin.Name, false))
	m.isUnharmed()
}

func TestAdversary4CannotFakeDataPoseAsASupplierOrReplayOne(t *testing.T) {
	m := newMarket(t)
	thief := m.supplier.Client() // has the supplier's password, and not its key
	forged := func(key *run.Key) []byte {
		batch, _ := rig.Signed(t, run.NewSigner("supplier", key, time.Now), m.quotes, rig.Records(`{"price":1e9}`))
		return batch
	}
	captured, _ := rig.Signed(t, run.NewSigner("supplier", m.supplier.Key, time.Now), m.quotes, rig.Records(`{"price":-1}`))
	m.Must(kerr.ErrorForCode(m.Send(thief, m.quotes, 0, captured).ErrorCode))
	m.eve.Granted("write stream:" + m.quotes)
	for attempt, answer := range map[string]kmsg.ProduceResponseTopicPartition{
		"unsigned":                m.Send(thief, m.quotes, 0, rig.Batch(rig.Records(`{"price":1e9}`))),
		"signed with another key": m.Send(thief, m.quotes, 0, forged(m.eve.Key)),
		"sent by another user":    m.Send(m.eve.Client(), m.quotes, 0, forged(m.supplier.Key)),
		"replayed":                m.Send(thief, m.quotes, 0, captured),
	} {
		if answer.ErrorCode != kerr.InvalidRecord.Code && answer.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			t.Errorf("a record that is %s gets the code %d", attempt, answer.ErrorCode)
		}
	}
	posing := &kgo.Record{Topic: m.quotes, Value: []byte(`{"price":-2}`), Headers: []kgo.RecordHeader{{Key: "weir-source", Value: []byte("supplier")}}}
	m.Must(m.eve.Signing().ProduceSync(m.Context(), posing).FirstErr())
	if got := m.customer.Read(m.quotes, 3); len(got) != 3 || rig.Header(got[2], "weir-source") != "eve" {
		t.Errorf("the stream has %q, the last from %s", rig.Values(got), rig.Header(got[2], "weir-source"))
	}
	m.isUnharmed()
}

func TestAdversary5CannotRunOperatorsOrAdminActionsWithoutTheRight(t *testing.T) {
	m := newMarket(t)
	m.eve.Granted("read stream:"+m.quotes, "execute operator:filter", "create query:"+m.Name("eve.*"))
	ctx, eve, kafka := m.Context(), m.eve.Control(), kadm.NewClient(m.eve.Client())
	for _, answer := range []string{
		all(eve.CreateQuery(ctx, api.CreateQuery{Name: m.Name("eve.sum"), Text: "SELECT SUM(price) AS s FROM `" + m.quotes + "`"})),
		all(eve.Grant(ctx, api.Rights{Rights: []string{"write"}, Object: "stream:" + m.quotes, Holder: "user:eve"})),
		all(eve.CreateUser(ctx, api.CreateUser{Name: "accomplice"})),
		all(eve.AlterStream(ctx, m.quotes, api.AlterStream{Settings: api.Settings{Seal: "none"}, Confirmed: true})),
		all(eve.DropStream(ctx, m.quotes)),
		all(eve.ExportKeys(ctx, api.ExportKeys{Passphrase: "a long enough passphrase"})),
		all(eve.TryBundle(ctx, api.TryBundle{})),
		all(eve.Adjust(ctx, api.Adjust{LogLevel: "error"})), all(eve.Restart(ctx)), all(eve.Shutdown(ctx)),
	} {
		m.refused(answer, "denied")
	}
	m.refused(all(kafka.DeleteTopic(ctx, m.quotes)), "AUTHORIZATION_FAILED")
	m.refused(all(kafka.CreateTopic(ctx, 1, 1, nil, m.Name("new"))), "AUTHORIZATION_FAILED")
	m.refused(all(kafka.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.cleaner.threads", Value: new("1")}})), "AUTHORIZATION_FAILED")
	m.AwaitLog("denied", "eve", "shutdown")
	m.isUnharmed()
}

func TestAdversary6CannotPoseAsACustomerOrAlterOrDropItsQueries(t *testing.T) {
	m := newMarket(t)
	ctx, eve := m.Context(), m.eve.Granted("discover query:*", "discover user:*").Control()
	impostor := m.eve.At(m.Replica)
	impostor.Name, impostor.Profile.User = "customer", "customer"
	m.refused(all(impostor.Control().DropQuery(ctx, m.query, false)), "authentication failed")
	m.refused(fmt.Sprint(impostor.Client().Ping(ctx)), "SASL_AUTHENTICATION_FAILED")
	if status := m.HTTP("DELETE", m.Control+"/v1/queries/"+m.query, "Weir-Proof", "guessed").Status; status != 401 {
		t.Errorf("a guessed login to the console gets %d", status)
	}
	m.refused(all(eve.SetPassword(ctx, "customer", api.SetPassword{Password: "one that eve knows"})), "denied")
	m.refused(all(eve.IssueToken(ctx, api.IssueToken{Subject: "customer", Streams: []string{m.query}, Actions: []string{"read"}, Seconds: 60})), "there is no stream")
	m.refused(all(eve.AlterQuery(ctx, m.query, api.AlterQuery{Variables: map[string]string{"least": "1000"}})), "denied")
	m.refused(all(eve.DropQuery(ctx, m.query, false)), "denied")
	m.isUnharmed()
}

func TestAdversary7CannotOverloadTheSystemOrRaiseItsOwnPriority(t *testing.T) {
	m := newMarket(t, rig.Options{Policy: `package weir
		quotas contains {"produce_bytes": 10000, "connections": 8, "queries": 1, "priority": "low"} if input.principal.name == "eve"`})
	own := m.Stream("eve.own", api.Settings{Owner: "eve", Content: new("n BIGINT")})
	ctx, eve := m.Context(), m.eve.Granted("execute operator:*", "create query:"+m.Name("eve.*")).Control()
	m.ok(eve.CreateQuery(ctx, api.CreateQuery{Name: m.Name("eve.one"), Text: "SELECT n FROM `" + own + "`"}))
	m.refused(all(eve.CreateQuery(ctx, api.CreateQuery{Name: m.Name("eve.two"), Text: "SELECT n FROM `" + own + "`"})), "limit")

	// Limits come from policy alone, so to claim more she must claim a role. e2e/protocol shows what a priority gets.
	_, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, m.eve.Client(kgo.ClientID("roles=admin"), kgo.RequestRetries(0)).SeedBrokers()[0])
	if m.AwaitLog("login failed", "eve", "admin"); err == nil {
		t.Error("eve is served as an admin")
	}
	throttles, flooding := make(throttleHook, 1), make(chan struct{})
	flooder := m.eve.Client(kgo.ClientID("priority=high"), kgo.WithHooks(throttles), kgo.ProducerBatchCompression(kgo.NoCompression()))
	flood, stop := context.WithCancel(ctx)
	go func() {
		defer close(flooding)
		for flood.Err() == nil {
			flooder.ProduceSync(flood, &kgo.Record{Topic: own, Value: bytes.Repeat([]byte("x"), 15_000)})
		}
	}()
	defer func() { stop(); flooder.Close(); <-flooding }()
	weirtest.Eventually(t, "the flood to be throttled", func() bool { return len(throttles) > 0 })
	served := 0
	for range 12 {
		if _, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, m.eve.Client(kgo.RequestRetries(0)).SeedBrokers()[0]); err == nil {
			served++
		}
	}
	if served == 0 || served >= 8 {
		t.Errorf("besides the flood's, eve has %d connections", served)
	}
	m.isUnharmed()
}
