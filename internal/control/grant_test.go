package control

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func TestOwnerGrantsOnItsStreamButOnNoPattern(t *testing.T) {
	r := start(t)
	ctx, olga := t.Context(), r.user("olga", "grant stream:team.*")
	r.user("bob")
	r.stream("quotes", api.Settings{Owner: "olga"})
	equal(t, phrases(must(olga.Grant(ctx, rights("write,insert stream:quotes user:bob"))).Grants), []string{
		"insert on stream:quotes to user:bob", "update on stream:quotes to user:bob", "delete on stream:quotes to user:bob",
	})
	equal(t, must(olga.Grant(ctx, rights("insert stream:quotes user:bob"))).Grants, []api.Grant{})
	for _, pattern := range []string{"*", "quotes*", "*quotes", "team*", "*team.a"} {
		refused(t, errOf(olga.Grant(ctx, rights("read stream:"+pattern+" user:olga"))), 403, "denied grant")
	}
	must(olga.Grant(ctx, rights("read stream:team.a* user:bob")))
}

func TestPatternDoesNotGetAroundADenyRule(t *testing.T) {
	r := start(t, "ledger.rego", "package weir\n\ndeny contains \"not shared\" if {\n\tinput.action == \"grant\"\n\tinput.object.name == \"ledger\"\n}\n")
	r.stream("ledger", sealed)
	refused(t, errOf(r.admin.Grant(t.Context(), rights("read stream:ledger user:admin"))), 403, "not shared")
	refused(t, errOf(r.admin.Grant(t.Context(), rights("read stream:led* user:admin"))), 403, "something that the pattern matches")
}

func TestMistakenGrantsAndRevocationsSayWhatWasMeant(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	r.stream("quotes", sealed)
	r.user("bob", "read stream:quo*", "create stream:later")
	refused(t, errOf(r.admin.Grant(ctx, rights("read stream:qoutes user:bob"))), 404, `did you mean "quotes"?`)
	refused(t, errOf(r.admin.Grant(ctx, rights("read stream:quotes user:bbo"))), 404, `did you mean "bob"?`)
	refused(t, errOf(r.admin.Grant(ctx, rights("read group:g user:bob"))), 400, "choose from discover, use")
	refused(t, errOf(r.admin.Grant(ctx, rights("read quotes user:bob"))), 400, "stream:NAME")
	refused(t, errOf(r.admin.Grant(ctx, rights("read stream:quotes bob"))), 400, "user:NAME")
	refused(t, errOf(r.admin.Revoke(ctx, rights("read stream:quotes user:bob"))), 404, "similar: read on stream:quo* to user:bob")

	must(r.admin.Grant(ctx, rights("read stream:quotes user:bob")))
	refused(t, errOf(r.admin.Revoke(ctx, rights("read,insert stream:quotes user:bob"))), 404, "cannot revoke insert")
	mentions(t, must(r.admin.Revoke(ctx, rights("read stream:quotes user:bob"))).Warnings, "still has read, by read on stream:quo*")
	equal(t, phrases(must(r.admin.Grants(ctx, "stream:quotes", "user:bob"))), []string{"read on stream:quo* to user:bob"})
}

func TestReplicasThatChangeTheCatalogAtOnceLoseNothing(t *testing.T) {
	first := start(t)
	r := []*replica{first, first.join("second")}
	first.user("bob")
	const each = 5
	var writers sync.WaitGroup
	for i := range 2 * each {
		writers.Go(func() {
			role := fmt.Sprint("role", i)
			must(r[i%2].admin.CreateRole(t.Context(), api.Role{Name: role}))
			must(r[1-i%2].admin.AlterUser(t.Context(), "bob", api.AlterUser{AddRoles: []string{role}}))
		})
	}
	writers.Wait()
	equal(t, len(must(first.admin.User(t.Context(), "bob")).Roles), 2*each)
}

func lines(plan api.Plan) (granted, skipped []string) {
	for _, g := range plan.Grants {
		granted = append(granted, strings.Join(g.Rights, ",")+" "+g.Object+" "+g.Holder)
	}
	for _, s := range plan.Skipped {
		skipped = append(skipped, s.What+": "+s.Why)
	}
	return granted, skipped
}

// createACLs reads lines of permission, principal, host, operation, type, pattern and name.
func (r *replica) createACLs(text string) {
	req := kmsg.NewPtrCreateACLsRequest()
	for line := range strings.Lines(strings.TrimSpace(text)) {
		f := strings.Fields(line)
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			PermissionType: must(kmsg.ParseACLPermissionType(f[0])), Principal: f[1], Host: f[2], Operation: must(kmsg.ParseACLOperation(f[3])),
			ResourceType: must(kmsg.ParseACLResourceType(f[4])), ResourcePatternType: must(kmsg.ParseACLResourcePatternType(f[5])), ResourceName: f[6],
		})
	}
	for _, result := range must(req.RequestWith(r.t.Context(), r.cluster.Client())).Results {
		equal(r.t, result.ErrorCode, 0)
	}
}

func TestImportIsOneEntryAndNeverWiderThanTheACLs(t *testing.T) {
	r := start(t)
	ctx := t.Context()
	r.stream("orders", plain)
	r.stream("news", plain)
	r.createACLs(`
		allow User:app * write topic literal orders
		allow User:app * delete topic prefixed app.
		allow User:app * read group prefixed app-
		allow User:app * write transactionalid literal app-tx
		allow User:app * create cluster literal kafka-cluster
		allow User:app * idempotentwrite cluster literal kafka-cluster
		allow User:app * alter topic literal orders
		allow User:app * read topic literal unattached
		allow User:app * read group literal odd*name
		allow User:app * read group prefixed *
		allow User:app 10.0.0.1 read topic literal orders
		allow User:ops * all topic prefixed ops.
		deny User:ops 10.0.0.1 write topic literal ops.audit
		allow User:wide * read topic literal *
		deny User:wide * describe topic prefixed pay
		allow User:* * read topic literal news
		deny User:ops * read topic literal news
		allow User:ANONYMOUS * read topic literal orders
		allow User:app * read group literal shared
		deny Group:temps * read group literal shared`)
	refused(t, errOf(r.user("olga", "grant stream:*").Import(ctx, api.Import{DryRun: true})), 403, "denied grant")

	before := r.state().Revision
	dry := must(r.admin.Import(ctx, api.Import{DryRun: true}))
	granted, skipped := lines(dry)
	equal(t, dry.Users, []string{"app", "ops", "wide"})
	equal(t, granted, []string{
		"use group:app-* user:app",
		"create stream:* user:app",
		"drop,purge stream:app.* user:app",
		"read stream:news user:app",
		"delete,insert,update stream:orders user:app",
		"use transaction:app-tx user:app",
		"alter,create,discover,drop,purge,read stream:ops.* user:ops",
		"read stream:news user:wide",
	})
	mentions(t, skipped, "cannot deny", "limited to a host", "would match others", `no stream "unattached"`, "includes ALTER_CONFIGS",
		`insert is left out, because it is narrowed by DENY "User:ops"`, "no grant reaches everyone", "not a user who logs in", "idempotently")
	equal(t, r.state().Revision, before)

	done := must(r.admin.Import(ctx, api.Import{}))
	equal(t, done.Grants, dry.Grants)
	equal(t, done.Revision, before+1)
	equal(t, must(r.admin.User(ctx, "app")).HasPassword, false)
	equal(t, must(r.admin.Import(ctx, api.Import{})).Revision, before+1)
}

func TestSuggestionsAreWhatWasObservedAndTheCallerMayGrant(t *testing.T) {
	r := start(t)
	ctx, olga := t.Context(), r.user("olga")
	r.user("bob")
	r.stream("hers", api.Settings{Seal: "none", Owner: "olga"})
	r.stream("other", plain)
	r.stream("sealed", sealed)
	for _, w := range []want{
		{"bob", record.Read, record.Stream.Named("hers")}, {"bob", record.Read, record.Stream.Named("hers")},
		{"bob", record.Discover, record.Stream.Named("hers")}, {"new", record.Insert, record.Stream.Named("other")},
		{"bob", record.Use, record.Group.Named("*")}, {"bob", record.Read, record.Stream.Named("sealed")},
	} {
		r.config.Observed.Note(record.Event{Kind: record.WouldDeny, User: w.user, Right: w.right, Object: w.object})
	}
	r.config.Observed.Note(record.Event{Kind: record.Denied, User: "bob", Right: record.Drop, Object: record.Stream.Named("hers")})

	granted, skipped := lines(must(olga.Suggest(ctx, true)))
	equal(t, granted, []string{"read stream:hers user:bob"})
	equal(t, skipped, nil)

	rest := must(r.admin.Suggest(ctx, false))
	granted, skipped = lines(rest)
	equal(t, rest.Users, []string{"new"})
	equal(t, granted, []string{"insert stream:other user:new"})
	mentions(t, skipped, "would match others", "protected since")
	equal(t, phrases(must(r.admin.Grants(ctx, "", ""))), []string{"read on stream:hers to user:bob"})
}

func TestOneUserCannotCrowdOutAnothersObservations(t *testing.T) {
	var o Observations
	for i := range maxObservations {
		o.Note(record.Event{Kind: record.WouldDeny, User: "noisy", Right: record.Use, Object: record.Group.Named(fmt.Sprint(i))})
	}
	o.Note(record.Event{Kind: record.WouldDeny, User: "quiet", Right: record.Use, Object: record.Group.Named("g")})
	wants, missed := o.snapshot()
	equal(t, []int{len(wants), missed}, []int{maxObservationsPerUser + 1, maxObservations - maxObservationsPerUser})
}
