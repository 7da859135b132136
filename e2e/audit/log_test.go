package audit

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestLogSaysWhoLoggedInWasDeniedReadWroteAndChangedWhat(t *testing.T) {
	r := start(t, "")
	second := r.AddReplica()
	notes := r.Stream("notes", api.Settings{})
	alice, bob := r.User("alice", "write stream:"+notes).At(second), r.User("bob")
	granted, err := r.Admin.At(second).Control().Grant(r.Context(), api.Rights{Rights: []string{"read"}, Object: "stream:" + notes, Holder: "user:bob"})
	r.Must(err)
	r.Produce(alice.Client(), notes, "confidential", "two", "three")
	bob.Read(notes, 2, kgo.ConsumeResetOffset(kgo.NewOffset().At(1)))
	_, err = bob.Control().SearchAudit(r.Context(), audit.Query{})
	wantStatus(t, "searching without the right", err, http.StatusForbidden)

	wrote := awaitEntry(t, r, audit.Query{User: "alice", Object: "stream:" + notes, Since: time.Now().Add(-time.Minute)}, record.WasWritten)[0]
	if *wrote.From != 0 || wrote.Bundle == "" || wrote.Revision != granted.Revision {
		t.Errorf("the write is %+v", wrote)
	}
	out, _ := run(t, 0, r.Admin.Weir("audit", "search", "--user", "bob", "--since", "1h"))
	wantWords(t, out, "login", "by password", "denied", "cluster:kafka", "stream:"+notes, "partition 0, offsets ", "-2; records: ")
	if strings.Contains(r.Log()+second.Log(), "\twritten\t") {
		t.Error("a write is in the process's log")
	}

	// Both replicas have applied each revision, and have had a round in which to recover it.
	weirtest.Eventually(t, "both replicas to vouch for every change", func() bool {
		vouching := map[record.ID]bool{}
		for _, e := range search(r, audit.Query{}, audit.Checkpoint) {
			if e.Audited == granted.Revision {
				vouching[e.Chain] = true
			}
		}
		return len(vouching) == 2
	})
	changes := slices.DeleteFunc(search(r, audit.Query{User: "admin"}, record.Changed), func(e audit.Entry) bool { return !e.Catalog })
	slices.SortFunc(changes, func(a, b audit.Entry) int { return int(a.Revision) - int(b.Revision) })
	if last := changes[len(changes)-1]; len(changes) != int(granted.Revision) || last.Reason != "granted read to user:bob" || last.Object != "stream:"+notes {
		t.Errorf("%d revisions have the entries %+v", granted.Revision, changes)
	}

	file, _ := run(t, 0, r.Admin.Weir("audit", "export"))
	if strings.Contains(file, "confidential") || strings.Contains(file, alice.Profile.Password.Reveal()) {
		t.Errorf("the export holds a secret:\n%s", file)
	}
	wantWords(t, file, `"kind":"inspected"`)
	for _, command := range [][]string{{"export"}, {"verify"}, {"key"}, {"trim", "--before", "now", "--yes"}} {
		if out, errs := run(t, 1, bob.Weir(append([]string{"audit"}, command...)...)); out != "" || !strings.Contains(errs, "denied audit") {
			t.Errorf("%s without the right printed %q and %q", command, out, errs)
		}
	}
}

var tamperings = map[audit.Damage]func(entries []string) []string{
	audit.Edited:    func(e []string) []string { e[1] = e[1][:len(e[1])-20] + "00" + e[1][len(e[1])-18:]; return e },
	audit.Removed:   func(e []string) []string { return slices.Delete(e, 1, 2) },
	audit.Reordered: func(e []string) []string { e[1], e[2] = e[2], e[1]; return e },
}

func TestVerifyFindsAnEditedARemovedAndAReorderedEntryInTheTopic(t *testing.T) {
	for damage, tamper := range tamperings {
		t.Run(string(damage), func(t *testing.T) {
			r := start(t, "")
			for range 3 {
				search(r, audit.Query{}) // each stores a block
			}
			out, _ := run(t, 0, r.Admin.Weir("audit", "verify"))
			wantWords(t, out, "ok: none of")
			r.Stop()
			rewrite(t, r, r.InternalTopic("audit"), tamper)
			r.Must(r.Start())
			out, errs := run(t, 1, r.Admin.Weir("audit", "verify"))
			wantWords(t, out+errs, "\n"+string(damage)+"  ", "not as it was written")
		})
	}
}

// rewrite replaces a topic's records, as the brokers' administrator can.
func rewrite(t *testing.T, r *rig.Rig, topic string, tamper func([]string) []string) {
	admin := kadm.NewClient(r.Direct())
	ends, err := admin.ListEndOffsets(r.Context(), topic)
	r.Must(err)
	records, err := r.Poll(r.Direct(kgo.ConsumeTopics(topic)), int(ends[topic][0].Offset))
	r.Must(err)
	_, err = admin.DeleteTopic(r.Context(), topic)
	r.Must(err)
	weirtest.Eventually(t, "the topic to be made again", func() bool {
		_, err := admin.CreateTopic(r.Context(), 1, 1, map[string]*string{"retention.ms": new("-1")}, topic)
		return err == nil
	})
	r.Produce(r.Direct(kgo.UnknownTopicRetries(-1)), topic, tamper(rig.Values(records))...)
}

func TestVerifyFindsAnEditedARemovedAndAReorderedEntryInAnExportOffline(t *testing.T) {
	r := start(t, "")
	r.User("alice")
	file, _ := run(t, 0, r.Admin.Weir("audit", "export"))
	pem, _ := run(t, 0, r.Admin.Weir("audit", "key"))
	r.Stop()
	key := filepath.Join(t.TempDir(), "gateway.pem")
	r.Must(os.WriteFile(key, []byte(pem), 0o600))
	verify := func(status int, lines []string) string {
		cmd := exec.Command(rig.Binary(t), "audit", "verify", "-", "--key", key)
		cmd.Stdin = strings.NewReader(strings.Join(lines, ""))
		out, _ := run(t, status, cmd)
		return out
	}
	lines := slices.Collect(strings.Lines(file))
	wantWords(t, verify(0, lines), fmt.Sprintf("none of %d entries", len(lines)-1))
	for damage, tamper := range tamperings {
		wantWords(t, verify(1, tamper(slices.Clone(lines))), "\n"+string(damage)+"  ")
	}
}

func TestTrimmedTopicVerifiesAndStillStarts(t *testing.T) {
	r := start(t, "")
	r.User("old")
	search(r, audit.Query{})
	before := time.Now()
	r.User("new")
	run(t, 1, r.Admin.Weir("audit", "trim", "--before", "now"))
	run(t, 0, r.Admin.Weir("audit", "trim", "--before", before.Format(time.RFC3339Nano), "--yes"))
	r.Stop()
	r.Must(r.Start())
	if old, kept := search(r, audit.Query{Object: "user:old"}), search(r, audit.Query{Object: "user:new"}); len(old) > 0 || len(kept) != 1 {
		t.Errorf("left are %+v and %+v", old, kept)
	}
	run(t, 0, r.Admin.Weir("audit", "verify"))
}

func TestChangeIsAuditedThoughItsReplicaWasKilledFirst(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.Options{Process: true, Configure: func(c *node.Config) { c.Audit = node.Audit{Flush: time.Hour, Checkpoint: 2 * time.Hour} }})
	r.Nobody("alice")
	r.Kill()
	r.Config.Audit = node.Audit{Flush: 50 * time.Millisecond, Checkpoint: 200 * time.Millisecond}
	r.Must(r.Start())
	if e := awaitEntry(t, r, audit.Query{Object: "user:alice"}, record.Changed); len(e) != 1 || e[0].User != "admin" || !strings.Contains(e[0].Reason, "recovered") {
		t.Errorf("the change is %+v", e)
	}
	if report, err := r.Admin.Control().VerifyAudit(r.Context()); err != nil || len(report.Problems) > 0 || report.Chains[0].Stopped {
		t.Errorf("verifying gave %+v, %v", report, err)
	}
}
