package audit

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// owner returns a user with a stream of its own, which holds one record.
func owner(r *rig.Rig, name string) (*rig.User, string) {
	u, topic := r.User(name, "create stream:"+r.Name(name+"*")), r.Name(name+".notes")
	_, err := u.Control().CreateStream(r.Context(), api.CreateStream{Name: topic, Settings: api.Settings{Partitions: 1}})
	r.Must(err)
	r.Produce(u.Client(), topic, `{"text":"first"}`)
	return u, topic
}

func reading(subject string, streams ...string) api.IssueToken {
	return api.IssueToken{Subject: subject, Actions: []string{"read"}, Streams: streams, Seconds: 3600}
}

func issue(r *rig.Rig, u *rig.User, req api.IssueToken) api.IssuedToken {
	issued, err := u.Control().IssueToken(r.Context(), req)
	r.Must(err)
	return issued
}

func TestTokenWorksInAProfileAndIsAuditedByItsSubject(t *testing.T) {
	r := start(t, "")
	olga, notes := owner(r, "olga")
	profile := filepath.Join(t.TempDir(), "partner.yaml")
	run(t, 0, olga.Weir("token", "issue", "--subject", "partner", "--stream", notes, "--ttl", "7d", "--note", "a trial", "--write-profile", profile))
	out, _ := run(t, 0, olga.Weir("--profile", profile, "consume", notes, "--from-beginning", "--until-end"))
	wantWords(t, out, "first")

	read := awaitEntry(t, r, audit.Query{User: "partner"}, record.WasRead)[0]
	out, _ = run(t, 0, olga.Weir("token", "list"))
	wantWords(t, out, "\n"+read.Token+"  partner  olga", "read stream:"+notes, "a trial")
	run(t, 0, olga.Weir("token", "revoke", read.Token))
	_, errs := run(t, 1, olga.Weir("--profile", profile, "consume", notes, "--until-end"))
	wantWords(t, errs, "refused the login")
}

func TestTokenWritesInATransactionAsItsIssuer(t *testing.T) {
	r := start(t, "")
	olga, notes := owner(r, "olga")
	req := reading("job", notes)
	req.Actions, req.Transactions = []string{"write"}, []string{r.Name("job")}
	holder := bearer(olga, issue(r, olga, req).Secret)
	r.Produce(holder.Client(), notes, "idempotent")
	producer := holder.Client(kgo.TransactionalID(r.Name("job")))
	r.Must(producer.BeginTransaction())
	r.Produce(producer, notes, "transactional")
	r.Must(producer.EndTransaction(r.Context(), kgo.TryCommit))
	if last := olga.Read(notes, 3)[2]; string(last.Value) != "transactional" || rig.Header(last, record.HeaderSource) != "olga" {
		t.Errorf("the last record is %+v", last)
	}
	wantCutOff(t, r, "a token for writing", holder.Client(kgo.ConsumeTopics(notes)))
}

func TestTokenDoesNotOpenAStreamThatIsOnlyObserved(t *testing.T) {
	r := start(t, "")
	olga, notes := owner(r, "olga")
	observed := r.Stream("observed", api.Settings{Seal: "none", Observe: new(true)})
	r.Produce(olga.Client(), observed, "for any user")
	wantCutOff(t, r, "a token for another stream", bearer(olga, issue(r, olga, reading("partner", notes)).Secret).Client(kgo.ConsumeTopics(observed)))
}

func TestRevokedTokenStopsOpenConsumersOnEveryReplicaWithinASecond(t *testing.T) {
	r := start(t, "")
	second := r.AddReplica()
	olga, notes := owner(r, "olga")
	token := issue(r, olga, reading("partner", notes))
	here, there := following(r, bearer(olga, token.Secret), notes, 1), following(r, bearer(olga.At(second), token.Secret), notes, 1)
	_, err := olga.Control().RevokeToken(r.Context(), token.ID)
	r.Must(err)
	time.Sleep(time.Second) // the promise
	r.Produce(olga.Client(), notes, "too late")
	wantCutOff(t, r, "here", here)
	wantCutOff(t, r, "there", there)
}

func TestTokenLendsNothingBeyondItsScopeAndNothingOfItsSubjects(t *testing.T) {
	r := start(t, "")
	olga, notes := owner(r, "olga")
	_, private := owner(r, "victim")
	for _, subject := range []string{"victim", "admin", "olga"} {
		holder := bearer(olga, issue(r, olga, reading(subject, notes)).Secret)
		holder.Read(notes, 1)
		wantCutOff(t, r, "a reader of the subject's stream", holder.Client(kgo.ConsumeTopics(private)))
		wantCutOff(t, r, "a member of the issuer's group", holder.Client(kgo.ConsumeTopics(notes), kgo.ConsumerGroup(r.Name("group"))))
		if err := holder.Client().ProduceSync(r.Context(), &kgo.Record{Topic: notes, Value: []byte("x")}).FirstErr(); err == nil {
			t.Error("a token for reading wrote")
		}
		c := controlOf(t, r, holder.Profile)
		_, err := c.IssueToken(r.Context(), reading(subject, notes))
		wantStatus(t, "minting a token", err, http.StatusForbidden)
		_, err = c.SetPassword(r.Context(), "olga", api.SetPassword{Password: "taken over"})
		wantStatus(t, "setting the issuer's password", err, http.StatusForbidden)
		if tokens, err := c.Tokens(r.Context()); err != nil || len(tokens) != 1 {
			t.Errorf("a token sees the tokens %+v, %v", tokens, err)
		}
	}
}

func TestTokenIsIssuedOnlyWithinTheIssuersRights(t *testing.T) {
	r := start(t, "")
	olga, notes := owner(r, "olga")
	reader, stranger := r.User("reader", "read stream:"+notes), r.User("stranger")
	edited := func(edit func(*api.IssueToken)) api.IssueToken { req := reading("", notes); edit(&req); return req }
	for name, c := range map[string]struct {
		by     *rig.User
		req    api.IssueToken
		status int
	}{
		"without the right":        {stranger, reading("", notes), http.StatusNotFound},
		"by an admin":              {r.Admin, reading("x", r.Name("olga*")), http.StatusForbidden},
		"what cannot be passed on": {reader, reading("friend", notes), http.StatusForbidden},
		"for a wider pattern":      {olga, reading("friend", "*"), http.StatusForbidden},
		"to administer":            {olga, edited(func(req *api.IssueToken) { req.Actions = []string{"grant"} }), http.StatusBadRequest},
		"for nothing":              {olga, reading("friend"), http.StatusBadRequest},
		"for ever":                 {olga, edited(func(req *api.IssueToken) { req.Seconds = 1 << 62 }), http.StatusBadRequest},
	} {
		_, err := c.by.Control().IssueToken(r.Context(), c.req)
		wantStatus(t, "issuing "+name, err, c.status)
	}
	own := issue(r, reader, reading("", notes))
	_, err := stranger.Control().RevokeToken(r.Context(), own.ID)
	wantStatus(t, "revoking another's token", err, http.StatusNotFound)
	if tokens, err := stranger.Control().Tokens(r.Context()); err != nil || len(tokens) > 0 {
		t.Errorf("a stranger sees %+v, %v", tokens, err)
	}

	consumer := following(r, bearer(reader, own.Secret), notes, 1)
	r.Revoke("user:reader", "read stream:"+notes)
	r.Produce(olga.Client(), notes, "too late")
	wantCutOff(t, r, "the token of one who lost the right", consumer)
}

func TestTokenSeesWhatItsIssuerSees(t *testing.T) {
	r := start(t, `package weir

masks contains {"field": "text", "kind": "remove"} if input.principal.name == "olga"
`)
	olga, notes := owner(r, "olga")
	r.User("premium", "read stream:"+notes)
	if got := rig.Values(bearer(olga, issue(r, olga, reading("premium", notes)).Secret).Read(notes, 1)); got[0] != "{}" {
		t.Errorf("the token sees %q", got)
	}
}

func TestJavaLogsInWithATokenFromAFile(t *testing.T) {
	weirtest.Slow(t)
	r := start(t, "")
	olga, notes := owner(r, "olga")
	token, _ := run(t, 0, olga.Weir("token", "issue", "--subject", "partner", "--stream", notes, "--group", r.Name("partner")))
	path := filepath.Join(t.TempDir(), "partner.token")
	r.Must(os.WriteFile(path, []byte(token), 0o600))
	config := olga.JavaConfig("sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url=file://"+path,
		"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
		"sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;")
	out, _ := run(t, 0, exec.CommandContext(r.Context(), weirtest.Need(t, "java"), "-cp", weirtest.KafkaClasspath(t),
		fmt.Sprint("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file://", path), "org.apache.kafka.tools.consumer.ConsoleConsumer",
		"--bootstrap-server", r.Bootstrap, "--consumer.config", config, "--topic", notes, "--group", r.Name("partner"), "--from-beginning", "--max-messages", "1"))
	if !strings.Contains(out, "first") {
		t.Errorf("Java read %q", out)
	}
}
