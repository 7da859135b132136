package control

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func alter(settings api.Settings) api.AlterStream {
	return api.AlterStream{Settings: settings, Confirmed: true}
}

var (
	sealed = api.Settings{Seal: "record"}
	plain  = api.Settings{Seal: "none"}
)

func TestNewStreamIsSealedFromTheStartAndHasRoomForIt(t *testing.T) {
	r := start(t)
	got := r.stream("quotes", api.Settings{Partitions: 3})
	equal(t, got.Stream, api.Stream{
		Name: "quotes", ID: got.ID, Created: got.Created, Owner: "admin", Seal: "record", Signatures: "optional", OnInvalid: "halt", WasProtected: true, Advertised: got.Advertised, PayloadSettings: got.PayloadSettings,
	})
	equal(t, got.Partitions, 3)
	equal(t, got.Config, map[string]string{maxMessageBytes: "8388608"})
	equal(t, r.state().Streams["quotes"].TopicID, must(r.topic(t.Context(), "quotes")).ID)

	equal(t, r.stream("small", api.Settings{Config: map[string]string{maxMessageBytes: "5000"}}).Config[maxMessageBytes], "5000")
	open := r.stream("open", plain)
	equal(t, open.Unprotected, []api.Period{{}})
	equal(t, open.Config, nil)
	equal(t, must(r.admin.AlterStream(t.Context(), "open", alter(api.Settings{Partitions: 4}))).Partitions, 4)
	refused(t, errOf(r.admin.AlterStream(t.Context(), "open", alter(api.Settings{Partitions: 2}))), 400, "cannot remove")
}

func TestSignedStreamKeepsRecordsPastTheFreshnessWindowOrWarns(t *testing.T) {
	r := start(t)
	table := r.stream("table", api.Settings{Signatures: api.Required, Compacted: new(true)})
	equal(t, table.Config[compactionLag], "1800000")
	equal(t, table.Warnings, nil)

	hasty := r.stream("hasty", api.Settings{Signatures: api.Required, Config: map[string]string{cleanupPolicy: "compact,delete", compactionLag: "0", retention: "60000"}})
	equal(t, hasty.Compacted, true)
	mentions(t, hasty.Warnings, "min.compaction.lag.ms is 0", "retention.ms is 60000")

	r.stream("later", api.Settings{Signatures: api.Required})
	later := must(r.admin.AlterStream(t.Context(), "later", alter(api.Settings{Compacted: new(true)})))
	equal(t, later.Config, map[string]string{maxMessageBytes: "8388608", compactionLag: "1800000", cleanupPolicy: "compact"})
}

func TestRefusedStreamLeavesNoTopic(t *testing.T) {
	r := start(t)
	bob := r.user("bob", "create stream:bob.*")
	create := func(c *api.Client, name string, s api.Settings) error {
		return errOf(c.CreateStream(t.Context(), api.CreateStream{Name: name, Settings: s}))
	}
	refused(t, create(r.admin, "a", api.Settings{Seal: "page"}), 400, "not a seal mode")
	refused(t, create(r.admin, "a", api.Settings{Seal: "yes"}), 400, "not a seal mode")
	refused(t, create(r.admin, "a", api.Settings{Owner: "eve"}), 400, `no user "eve"`)
	refused(t, create(r.admin, "a", api.Settings{Observe: new(true)}), 400, "cannot be observed")
	refused(t, create(r.admin, "__weir_x", sealed), 400, "reserved")
	refused(t, create(bob, "a", sealed), 403, "denied create")
	refused(t, create(bob, "bob.a", api.Settings{Owner: "admin"}), 403, "denied grant")
	equal(t, len(must(r.cluster.Topics(t.Context()))), 0)

	r.rawTopic("old", 1)
	refused(t, create(r.admin, "old", sealed), 409, "weir stream attach old")
}

func TestHiddenStreamAnswersAsAnAbsentOneDoes(t *testing.T) {
	r := start(t)
	ctx, bob := t.Context(), r.user("bob")
	ask := func() []error {
		return []error{
			errOf(bob.Stream(ctx, "secret")), errOf(bob.Stream(ctx, "secrets")),
			errOf(bob.AlterStream(ctx, "secret", alter(plain))), errOf(bob.DropStream(ctx, "secret")),
			errOf(bob.Detach(ctx, "secret", api.Detach{})), errOf(bob.Attach(ctx, api.Attach{Pattern: "secret"})),
			errOf(bob.CreateStream(ctx, api.CreateStream{Name: "secret"})),
			errOf(bob.Grant(ctx, rights("read stream:secret user:bob"))), errOf(bob.Grant(ctx, rights("create stream:secret user:bob"))),
			errOf(bob.Revoke(ctx, rights("read stream:secret user:bob"))),
			errOf(bob.User(ctx, "secret")), errOf(bob.DropUser(ctx, "secret")), errOf(bob.SetPassword(ctx, "secret", api.SetPassword{Password: password})),
			errOf(bob.Role(ctx, "secret")), errOf(bob.DropRole(ctx, "secret")),
		}
	}
	absent := ask()
	r.stream("secret", sealed)
	r.user("secret", "read stream:secret")
	must(r.admin.CreateRole(ctx, api.Role{Name: "secret"}))
	for i, err := range ask() {
		if err == nil {
			t.Errorf("request %d succeeded", i)
		}
		equal(t, err, absent[i])
	}
	equal(t, r.lastEvent(), record.Event{
		Kind: record.Denied, User: "bob", Right: record.Drop, Object: record.Role.Named("secret"), Reason: "no grant to the user or an active role allows it",
	})
	equal(t, must(bob.Streams(ctx)), []api.Stream{})
	equal(t, must(bob.Roles(ctx)), []api.Role{})
	equal(t, must(bob.Grants(ctx, "", "")), []api.Grant{})
	equal(t, must(bob.Users(ctx)), []api.User{{Name: "bob", Roles: []string{}, HasPassword: true}})
}

func TestAlterRightAloneNeitherTakesNorOpensAStream(t *testing.T) {
	r := start(t)
	r.stream("logs", plain)
	bob := r.user("bob", "alter stream:logs")
	refused(t, errOf(bob.AlterStream(t.Context(), "logs", alter(api.Settings{Owner: "bob"}))), 403, "denied grant")
	refused(t, errOf(bob.AlterStream(t.Context(), "logs", alter(api.Settings{Observe: new(true)}))), 403, "denied grant")
	equal(t, must(bob.AlterStream(t.Context(), "logs", alter(api.Settings{OnInvalid: "skip"}))).OnInvalid, "skip")
}

func TestProtectionSwitchesOnAndOffAtTheLogsEnds(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	r.rawTopic("orders", 2)
	r.produce("orders", 0, 3)
	must(r.admin.Attach(ctx, api.Attach{Pattern: "orders", Observe: true}))
	refused(t, errOf(r.admin.AlterStream(ctx, "orders", alter(sealed))), 400, "--enforce")

	on := must(r.admin.AlterStream(ctx, "orders", alter(api.Settings{Seal: "record", Observe: new(false)})))
	equal(t, on.Unprotected, []api.Period{{To: []int64{3, 0}}})
	equal(t, on.Config[maxMessageBytes], "8388608")

	r.produce("orders", 1, 2)
	off := must(r.admin.AlterStream(ctx, "orders", api.AlterStream{Settings: plain}))
	equal(t, off.Unprotected, []api.Period{{To: []int64{3, 0}}, {From: []int64{3, 2}}})
	mentions(t, off.Warnings, "stay sealed")
	refused(t, errOf(r.admin.AlterStream(ctx, "orders", alter(api.Settings{Observe: new(true)}))), 400, "cannot be observed")
}

func TestSwitchingOnNeedsConfirmingAndNamesOnlyWhatTheCallerMayDiscover(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	olga := r.user("olga", "discover group:billing", "discover transaction:etl")
	r.stream("orders", api.Settings{Seal: "none", Owner: "olga"})
	r.produce("orders", 0, 1, kgo.TransactionalID("etl"))
	r.produce("orders", 0, 1, kgo.TransactionalID("hidden-etl"))
	for _, group := range []string{"billing", "hidden-group"} {
		check(r.broker.CommitAllOffsets(ctx, group, kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, LeaderEpoch: -1}}}))
	}
	before := r.state()
	warnings := refused(t, errOf(olga.AlterStream(ctx, "orders", api.AlterStream{Settings: sealed})), 428, "--yes")
	mentions(t, warnings, "planted", "ciphertext", `"etl" and 1 more`, `"billing" and 1 more`)
	equal(t, strings.Contains(strings.Join(warnings, ""), "hidden"), false)
	equal(t, r.state().Revision, before.Revision)
	equal(t, must(olga.Stream(ctx, "orders")).Config, nil)
}

func TestAttachAdoptsEachMatchingTopicOnce(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	r.user("olga")
	for _, name := range []string{"a.1", "b", "__weir_keys", "__consumer_offsets"} {
		r.rawTopic(name, 1)
	}
	must(r.cluster.CreateTopic(ctx, kafka.Topic{Name: "a.2", Compacted: true}))
	equal(t, must(r.admin.Attach(ctx, api.Attach{Pattern: "*", DryRun: true})).Attached, []string{"a.1", "a.2", "b"})
	equal(t, len(r.state().Streams), 0)

	must(r.admin.Attach(ctx, api.Attach{Pattern: "a.*", Owner: "olga", Observe: true}))
	got := must(r.admin.Stream(ctx, "a.2")).Stream
	equal(t, got, api.Stream{
		Name: "a.2", ID: got.ID, Created: got.Created, Owner: "olga", Seal: "none", Signatures: "optional", OnInvalid: "halt",
		Compacted: true, Observe: true, Unprotected: []api.Period{{}}, Advertised: got.Advertised, PayloadSettings: got.PayloadSettings,
	})
	again := must(r.admin.Attach(ctx, api.Attach{Pattern: "*"}))
	equal(t, again.Attached, []string{"b"})
	equal(t, again.Skipped, []api.Skipped{{What: "a.1", Why: "already attached"}, {What: "a.2", Why: "already attached"}})
	refused(t, errOf(r.admin.Attach(ctx, api.Attach{Pattern: "c*"})), 404, "no topic matches")
}

func TestTopicMadeAgainAroundWeirIsNotTakenForTheStream(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	old := r.stream("orders", sealed)
	bob := r.user("bob", "read,attach stream:orders")
	check(r.cluster.DeleteTopic(ctx, "orders"))
	r.rawTopic("orders", 1)

	refused(t, errOf(r.admin.DropStream(ctx, "orders")), 409, "made again")
	refused(t, errOf(r.admin.AlterStream(ctx, "orders", alter(plain))), 409, "made again")
	refused(t, errOf(r.admin.Attach(ctx, api.Attach{Pattern: "orders"})), 409, "--replace")
	refused(t, errOf(bob.Attach(ctx, api.Attach{Pattern: "orders", Replace: true})), 403, "denied detach")
	must(r.admin.Attach(ctx, api.Attach{Pattern: "orders", Replace: true}))
	if now := must(r.admin.Stream(ctx, "orders")); now.ID == old.ID || len(now.Grants) > 0 {
		t.Errorf("the new stream inherited from the old: %+v", now)
	}
}

func TestDetachKeepsTheTopicAndDropDeletesIt(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	for _, name := range []string{"kept", "gone"} {
		r.stream(name, sealed)
		r.produce(name, 0, 1)
	}
	must(r.admin.AlterStream(ctx, "kept", alter(plain)))
	refused(t, errOf(r.admin.Detach(ctx, "kept", api.Detach{})), 409, "sealed records")
	must(r.admin.Detach(ctx, "kept", api.Detach{Force: true}))
	must(r.admin.DropStream(ctx, "gone"))
	topics := must(r.cluster.Topics(ctx))
	if len(topics) != 1 || topics[0].Name != "kept" || len(r.state().Streams) > 0 {
		t.Errorf("left with topics %+v and streams %v", topics, r.state().Streams)
	}
}

func TestCatalogFollowsWhatTheKafkaFrontForwarded(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	carol := record.NewPrincipal(record.Identity{Name: "carol", Login: record.ByToken})
	topic := r.rawTopic("t", 1)
	check(r.Created(ctx, carol, "t", record.ID{}, false))
	first := must(r.admin.Stream(ctx, "t"))
	equal(t, []string{first.Owner, first.Seal, first.Config[maxMessageBytes]}, []string{"carol", "record", "8388608"})
	equal(t, must(r.admin.User(ctx, "carol")).Owns, []string{"t"})

	check(r.Created(ctx, carol, "t", topic.ID, false))
	equal(t, r.state().Streams["t"].ID.String(), first.ID)

	check(r.cluster.DeleteTopic(ctx, "t"))
	check(r.Deleted(ctx, carol, r.state().Streams["t"]))
	topic = must(r.cluster.CreateTopic(ctx, kafka.Topic{Name: "t", Configs: map[string]string{maxMessageBytes: "5000"}}))
	check(r.Created(ctx, carol, "t", topic.ID, false))
	check(r.Compacted(ctx, carol, "t", true))
	if second := must(r.admin.Stream(ctx, "t")); second.ID == first.ID || !second.Compacted || second.Config[maxMessageBytes] != "5000" {
		t.Errorf("made again, it is %+v", second)
	}
	stream := r.state().Streams["t"]
	check(r.Deleted(ctx, carol, stream))
	check(r.Deleted(ctx, carol, stream))
	equal(t, len(r.state().Streams), 0)
}
