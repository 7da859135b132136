package operations

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func tail(r *rig.Rig, u *rig.User, stream string, req api.AskTail) (values []string, _ api.Tail) {
	answer, err := u.Control().Tail(r.Context(), stream, req)
	if err != nil {
		return []string{err.Error()}, answer
	}
	for _, record := range answer.Records {
		values = append(values, *record.Value)
	}
	return values, answer
}

func TestAPreviewShowsWhatTheOtherWouldFetchAndNeverMoreThanThePreviewerMay(t *testing.T) {
	r := rig.Start(t, rig.Options{Policy: `package weir
		restricted if startswith(input.principal.name, "narrow")
		visible if input.record.value.n > 1
		masks contains {"field": "who", "kind": "redact"} if startswith(input.principal.name, "narrow")`})
	reads := "read stream:" + r.Name("*")
	source, narrow := r.User("source"), r.User("narrow", reads)
	notes := r.Stream("notes", api.Settings{Owner: source.Name})
	auditor, cleared := r.User("auditor", reads, "audit cluster"), r.User("cleared", reads, "audit cluster")
	rig.Run(t, r.Admin, 0, "user", "alter", "cleared", "--clearance", "confidential")
	rig.Run(t, r.Admin, 0, "view", "create", r.Name("large"), "--on", notes, "--where", "n > 0")
	producer := source.Client()
	r.Produce(producer, notes, `{"n":1,"who":"a"}`, `{"n":2,"who":"b"}`)
	high := &kgo.Record{Topic: notes, Value: []byte(`{"n":3}`), Headers: []kgo.RecordHeader{{Key: "weir-label", Value: []byte("confidential")}}}
	r.Must(producer.ProduceSync(r.Context(), high).FirstErr())

	for _, stream := range []string{notes, r.Name("large")} {
		for _, c := range []struct {
			who      *rig.User
			as, want string
		}{
			{narrow, "", `[{"n":2,"who":"***"}]`},
			{auditor, "user:narrow", `[{"n":2,"who":"***"}]`},
			{cleared, "user:cleared", `"b"} {"n":3}]`},
			{cleared, "user:auditor", `"b"}]`},
			{auditor, "user:cleared", `"b"}]`},
			{auditor, "user:nobody", "there is no user"},
			{auditor, "stream:x", "write role:NAME"},
			{narrow, "user:auditor", "takes the audit right"},
			{r.Admin, "user:auditor", "no grant"},
		} {
			if got, _ := tail(r, c.who, stream, api.AskTail{As: c.as}); !strings.Contains(fmt.Sprint(got), c.want) {
				t.Errorf("%s, as %q, gets %q of %s", c.who.Name, c.as, got, stream)
			}
		}
	}
	got, _ := tail(r, narrow.Granted("audit cluster"), notes, api.AskTail{As: "user:auditor"})
	weirtest.Says(t, got[0], "policy hides rows or fields of it from you")
	if got, answer := tail(r, auditor, notes, api.AskTail{As: "user:admin"}); len(got) > 0 || answer.Denied == "" {
		t.Errorf("as one who may not read, the preview is %+v", answer)
	}
	page, err := r.Admin.Control().SearchAudit(r.Context(), audit.Query{Text: "in a preview", Kinds: []record.EventKind{record.WasRead, record.Denied}})
	if r.Must(err); len(page.Entries) == 0 || slices.ContainsFunc(page.Entries, func(e audit.Entry) bool { return e.User == "narrow" || e.User == "admin" }) {
		t.Errorf("previews are audited as %+v", page.Entries)
	}
}

func TestATailHasTheLatestCommittedRecordsAndGoesOnFromThem(t *testing.T) {
	r := rig.Start(t)
	notes, hidden := r.Stream("notes", api.Settings{}), r.Stream("hidden", api.Settings{})
	ann := r.User("ann", "read,write stream:"+notes)
	producer := ann.Client()
	for n := range 100 {
		r.Produce(producer, notes, fmt.Sprint(n))
	}
	got, first := tail(r, ann, notes, api.AskTail{Limit: 2})
	traffic, err := ann.Control().Traffic(r.Context())
	if r.Must(err); !slices.Equal(got, []string{"98", "99"}) || traffic.Written[notes] != 100 || len(traffic.Retained) != 1 {
		t.Errorf("the tail is %q, and the traffic, which should not have %s, is %v", got, hidden, traffic)
	}
	aborter := ann.Client(kgo.TransactionalID(r.Name("t")))
	r.Must(aborter.BeginTransaction())
	r.Produce(aborter, notes, "aborted")
	r.Must(aborter.EndTransaction(r.Context(), kgo.TryAbort))
	r.Produce(producer, notes, "\xff\x00", strings.Repeat("é", 3000))
	weirtest.Eventually(t, "the transaction to be settled", func() bool {
		got, _ = tail(r, ann, notes, api.AskTail{From: first.Next})
		return len(got) > 0
	})
	if !slices.Equal(got, []string{"base64:/wA=", strings.Repeat("é", 2048) + "…"}) {
		t.Errorf("then came %.30q", got)
	}
	r.Must(producer.ProduceSync(r.Context(), &kgo.Record{Topic: notes, Value: []byte("backfilled"), Timestamp: time.Now().Add(-time.Hour)}).FirstErr())
	_, err = kadm.NewClient(r.Direct()).DeleteRecords(r.Context(), kadm.Offsets{notes: {0: {Topic: notes, At: 99}}})
	r.Must(err)
	if got, _ = tail(r, ann, notes, api.AskTail{Limit: 3}); len(got) != 3 || got[2] != "backfilled" {
		t.Errorf("after a trim and a record with an old timestamp, the tail is %.30q", got)
	}
	got, _ = tail(r, ann, notes, api.AskTail{Limit: 1001})
	weirtest.Says(t, got[0], "from 1 to 1000")
	r.Plant(notes, &kgo.Record{Value: []byte("planted")})
	if got, answer := tail(r, ann, notes, api.AskTail{}); slices.Contains(got, "planted") || len(answer.Warnings) != 1 {
		t.Errorf("after a planted record, the warnings are %q", answer.Warnings)
	}
}

func TestAPreviewDoesNotGiveRealHashesAway(t *testing.T) {
	r := rig.Start(t, rig.Options{Policy: `package weir
		masks contains {"field": "who", "kind": "hash"} if input.principal.name == "narrow"`})
	notes := r.Stream("notes", api.Settings{})
	narrow, auditor := r.User("narrow", "read stream:"+notes), r.User("auditor", "read,write stream:"+notes, "audit cluster")
	r.Produce(auditor.Client(), notes, `{"who":"alice"}`)
	own, _ := tail(r, narrow, notes, api.AskTail{})
	if previewed, _ := tail(r, auditor, notes, api.AskTail{As: "user:narrow"}); len(previewed[0]) != len(own[0]) || previewed[0] == own[0] {
		t.Errorf("narrow sees %s, and the preview has %s", own, previewed)
	}
}

func TestATailIsChargedToItsReadersQuota(t *testing.T) {
	r := rig.Start(t, rig.Options{Policy: `package weir
		quotas contains {"fetch_bytes": 1000} if input.principal.name == "slow"`})
	notes := r.Stream("notes", api.Settings{})
	slow, other := r.User("slow", "read stream:"+notes), r.User("other", "read,write stream:"+notes)
	r.Produce(other.Client(), notes, strings.Repeat("x", 500_000))
	for i, user := range []*rig.User{slow, other, other, slow} {
		if got, _ := tail(r, user, notes, api.AskTail{}); strings.Contains(got[0], "quota") != (i == 3) {
			t.Errorf("tail %d, by %s, gives %.80s", i, user.Name, got[0])
		}
	}
}
