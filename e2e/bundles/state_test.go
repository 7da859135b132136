package bundles

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/statefile"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// weir runs a command, checks its exit status and that it said all of the words, and returns its stdout.
func weir(t *testing.T, u *rig.User, status int, line string, words ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := u.Weir(strings.Fields(line)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // the status says it all
	said := stdout.String() + stderr.String()
	if got := cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("weir %s: status %d, want %d:\n%s", line, got, status, said)
	}
	for _, word := range words {
		if !strings.Contains(said, word) {
			t.Errorf("weir %s did not say %q:\n%s", line, word, said)
		}
	}
	return stdout.String()
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// stateFile writes text, in which names begin with "t-", under the rig's own prefix.
func stateFile(t *testing.T, r *rig.Rig, text string) string {
	own := strings.NewReplacer(" t-", " "+r.Name(""), ":t-", ":"+r.Name(""))
	return write(t, filepath.Join(t.TempDir(), "state.yaml"), own.Replace(text))
}

func everything(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(weirtest.Root(), "internal", "statefile", "testdata", "everything-v1.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func revision(r *rig.Rig) uint64 {
	state, err := r.Admin.Control().State(r.Context())
	r.Must(err)
	return state.Revision
}

func TestExportThenApplyReproducesAnInstallation(t *testing.T) {
	t.Parallel()
	first, second := rig.Start(t), rig.Start(t)
	golden := stateFile(t, first, everything(t))
	before := revision(first)
	weir(t, first.Admin, 0, "apply --dry-run "+golden, "would create role analyst", "would create view")
	weir(t, first.Admin, 1, "drift "+golden, "missing user ann")
	if revision(first) != before {
		t.Error("a dry run or a drift report changed the catalog")
	}
	weir(t, first.Admin, 0, "apply "+golden)
	before = revision(first)
	weir(t, first.Admin, 0, "drift "+golden, "differences: 0")
	if weir(t, first.Admin, 0, "apply --prune "+golden, "changes made: 0"); revision(first) != before {
		t.Error("applying again changed the catalog")
	}

	exported := strings.ReplaceAll(weir(t, first.Admin, 0, "export"), first.Name(""), "t-")
	if strings.ReplaceAll(exported, "    partitions: 1\n", "") != everything(t) {
		t.Errorf("the export is not what was applied:\n%s", exported)
	}
	weir(t, second.Admin, 0, "apply "+stateFile(t, second, exported))
	folder := filepath.Join(t.TempDir(), "catalog")
	weir(t, second.Admin, 0, "export "+folder, "grants.yaml")
	copied, err := statefile.Load(folder)
	second.Must(err)
	if text, _ := copied.YAML(); strings.ReplaceAll(string(text), second.Name(""), "t-") != exported {
		t.Errorf("the copy differs:\n%s", text)
	}
}

func TestApplyTakesEverySettingBack(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	weir(t, r.Admin, 0, "apply "+stateFile(t, r, everything(t)))
	bare := stateFile(t, r, `
roles: [{name: analyst}, {name: staff, inherits: [analyst]}]
users: [{name: admin, roles: [admin]}, {name: "007", roles: [staff]}, {name: exchange}]
streams:
- {owner: "007", name: t-changes}
- {owner: exchange, seal: none, format: xml, partitions: 3, name: t-legacy}
- {owner: exchange, compacted: true, seal_keys: true, tags: [region=us], name: t-quotes}
views: [{owner: exchange, where: price > 5, name: t-dear, on: t-quotes}]
grants: [{rights: [use], object: "group:analysts.*", holder: "role:analyst"}]
`)
	before := revision(r)
	weir(t, r.Admin, 1, "drift "+bare, `signatures: "required" -> "optional"`, "extra role auditor")
	if weir(t, r.Admin, 1, "apply --prune "+bare, "signatures would protect less", "pass --yes"); revision(r) != before {
		t.Error("a change was made without confirming")
	}
	weir(t, r.Admin, 1, "apply --yes "+bare, "denied declassify", "did not alter view")
	r.Grant("user:admin", "declassify stream:"+r.Name("quotes"))
	weir(t, r.Admin, 0, "apply --yes "+bare, "keep role auditor", "--prune removes it")
	weir(t, r.Admin, 1, "drift "+bare, "extra user ann")
	weir(t, r.Admin, 0, "apply --prune "+bare, "remove user ann")
	weir(t, r.Admin, 0, "drift "+bare)
}

func TestPruningLosesNoRecordAndNoKey(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	notes := r.Stream("notes", api.Settings{})
	source := r.User("source", "read,write stream:"+notes)
	r.Produce(source.Client(), notes, "kept")

	weir(t, r.Admin, 0, "apply --prune "+stateFile(t, r, "roles: []"), "changes made: 0")
	weir(t, r.Admin, 0, "apply --prune --yes "+stateFile(t, r, "streams: []\nusers: []"),
		"keep stream "+notes, "keep user admin", "keep user source", "source keys", "changes made: 0")
	for _, loss := range []string{"config: {retention.ms: 1}", "compacted: true"} {
		weir(t, r.Admin, 1, "apply "+stateFile(t, r, "streams: [{owner: admin, name: t-notes, "+loss+"}]"), "may delete records")
	}
	if got := rig.Values(source.Read(notes, 1)); got[0] != "kept" {
		t.Errorf("read %q", got)
	}
	weir(t, r.Admin, 0, "apply --prune "+stateFile(t, r, "grants: []"), "remove grant read")
	if grants, err := r.Admin.Control().Grants(r.Context(), "", ""); err != nil || len(grants) > 0 {
		t.Errorf("left %v, %v", grants, err)
	}
}

func TestPruningOneGrantLeavesTheSameRightThatWasPassedOn(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	kept := `users: [{name: admin, roles: [admin]}, {name: ann}, {name: bob}]
streams: [{owner: admin, name: t-q}]
grants:
- {rights: [read], holder: "user:ann", passable: true, object: "stream:t-q"}
- {rights: [read], holder: "user:bob", passed_by: ann, object: "stream:t-q"}
`
	weir(t, r.Admin, 0, "apply "+stateFile(t, r, kept+`- {rights: [read], holder: "user:bob", object: "stream:t-q"}`))
	weir(t, r.Admin, 0, "apply --prune "+stateFile(t, r, kept), "remove grant read")
	weir(t, r.Admin, 0, "drift "+stateFile(t, r, kept))
}

func TestApplyAndExportHaveOnlyTheCallersRights(t *testing.T) {
	t.Parallel()
	r := rig.Start(t)
	secret := r.Stream("secret", api.Settings{})
	team := r.User("team", "create stream:"+r.Name("team.*"))
	r.User("friend")

	own := "streams: [{owner: team, name: t-team.a}]\ngrants:\n- {rights: [read], holder: 'user:friend', object: 'stream:t-team.a'}\n"
	weir(t, team, 0, "apply "+stateFile(t, r, own), "changes made: 2", "only with what you may discover")
	before := revision(r)
	for _, overreach := range []string{
		"users: [{name: team, roles: [admin]}]",
		"grants: [{rights: [read], holder: 'user:team', object: 'stream:t-secret'}]",
		"grants: [{rights: [read], holder: 'user:team', passed_by: admin, object: 'stream:t-secret'}]",
		"streams: [{owner: team, name: t-secret}]\ngrants: [{rights: [insert], holder: 'user:friend', object: 'stream:t-team.a'}]",
	} {
		if weir(t, team, 1, "apply --yes "+stateFile(t, r, overreach), "did not"); revision(r) != before {
			t.Fatalf("%s changed the catalog", overreach)
		}
	}
	if exported := weir(t, team, 0, "export", "team.a", "only what you may discover"); strings.Contains(exported, secret) {
		t.Errorf("the export shows too much:\n%s", exported)
	}
}
