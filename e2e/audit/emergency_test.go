package audit

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestHolderOfTheKeysAdministersWhenPolicyLetsNobody(t *testing.T) {
	for name, policy := range map[string]string{
		"denies": "package weir\n\ndeny contains \"locked\" if input.principal.name != \"\"\n",
		"errs":   "package weir\n\nverdict := 1 if input.principal.name\n\nverdict := 2 if input.principal.name\n\ndeny contains \"x\" if verdict == 3\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "")
			olga, notes := owner(r, "olga")
			r.WritePolicy(policy)
			weirtest.Eventually(t, "the admin to be locked out", func() bool {
				_, err := r.Admin.Control().AuditKey(r.Context())
				return err != nil
			})

			path := filepath.Join(t.TempDir(), "emergency.yaml")
			weir := func(args ...string) *exec.Cmd { return exec.Command(rig.Binary(t), args...) }
			command := []string{"emergency", "-c", filepath.Join(r.Dir, "weir.yaml"), "--control", r.Control, "--who", "root", "--write-profile", path}
			run(t, 2, weir(command...))
			run(t, 2, weir(append(command, "--reason", "x", "--ttl", "2h")...))
			run(t, 0, weir(append(command, "--reason", "the bundle "+name)...))
			if file, err := os.Stat(path); err != nil || file.Mode().Perm() != 0o600 {
				t.Errorf("the profile is %v, %v", file, err)
			}
			run(t, 0, weir("--profile", path, "user", "create", "rescuer", "--role", "admin"))
			run(t, 0, weir("--profile", path, "user", "password", "admin"))
			run(t, 0, weir("--profile", path, "grant", "read", "stream:"+notes, "--to", "user:rescuer"))
			out, _ := run(t, 0, weir("--profile", path, "audit", "search", "--user", "emergency:*"))
			wantWords(t, out, "the bundle "+name, "by emergency", "user:rescuer", "granted read")
			run(t, 0, weir("--profile", path, "audit", "verify"))

			profile, err := client.LoadProfile(path)
			r.Must(err)
			wantCutOff(t, r, "the emergency login", bearer(olga, profile.Token.Reveal()).Client(kgo.ConsumeTopics(notes)))
		})
	}
}

func TestEmergencyLoginReadsNoRecordThroughTheControlAPI(t *testing.T) {
	r := start(t, "package weir\n\npermit if input.principal.name != \"\"\n")
	olga, notes := owner(r, "olga")
	r.Produce(olga.Signing(), notes, "signed")
	path := filepath.Join(t.TempDir(), "emergency.yaml")
	run(t, 0, r.Admin.Weir("emergency", "-c", filepath.Join(r.Dir, "weir.yaml"), "--control", r.Control, "--reason", "a drill", "--write-profile", path))
	profile, err := client.LoadProfile(path)
	r.Must(err)
	c := controlOf(t, r, profile)
	_, err = c.IssueToken(r.Context(), reading("", notes))
	wantStatus(t, "issuing a token", err, http.StatusForbidden)
	_, err = olga.Control().Receipt(r.Context(), notes, 0, 1)
	r.Must(err)
	_, err = c.Receipt(r.Context(), notes, 0, 1)
	wantStatus(t, "asking for a record's receipt", err, http.StatusForbidden)
	if made := search(r, audit.Query{Text: "a drill"}, record.Emergency); len(made) != 1 {
		t.Errorf("the log has %+v", made)
	}
}
