package audit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func TestLogAndOldExportsVerifyAcrossANewSigningKeyAndARestart(t *testing.T) {
	r := start(t, "")
	second, dir := r.AddReplica(), t.TempDir()
	save := func(name string, command ...string) string {
		text, _ := run(t, 0, r.Admin.At(second).Weir(command...))
		r.Must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	earlier, oldKey := save("earlier.jsonl", "audit", "export"), save("old.pem", "audit", "key")
	_, err := r.Admin.Control().RotateSigningKey(r.Context())
	r.Must(err)
	r.User("alice")
	run(t, 0, r.Admin.Weir("audit", "verify"))
	run(t, 0, r.Admin.At(second).Weir("audit", "verify"))
	r.Stop()
	r.Must(r.Start())
	run(t, 0, r.Admin.Weir("audit", "verify"))

	later, newKey := save("later.jsonl", "audit", "export"), save("new.pem", "audit", "key")
	run(t, 0, r.Admin.Weir("audit", "verify", earlier, "--key", newKey))
	run(t, 0, r.Admin.Weir("audit", "verify", later, "--key", newKey))
	out, errs := run(t, 1, r.Admin.Weir("audit", "verify", later, "--key", oldKey))
	wantWords(t, out+errs, "weir audit key")
}

func TestLogSaysWhatWasWithheldInvalidOrDeclassified(t *testing.T) {
	r := start(t, `package weir
restricted if input.principal.name == "bob"
visible if input.record.value.id > 0`)
	notes := r.Stream("notes", api.Settings{OnInvalid: "skip"})
	chief, bob := r.User("chief", "write,declassify stream:"+notes), r.User("bob", "read stream:"+notes)
	_, err := r.Admin.Control().AlterUser(r.Context(), "chief", api.AlterUser{Clearance: new("secret")})
	r.Must(err)
	r.Produce(r.Direct(), notes, "planted")
	r.Produce(chief.Client(), notes, "not JSON", `{"id": 1}`)
	bob.Read(notes, 1)

	for kind, user := range map[record.EventKind]string{record.Declassified: "chief", record.Withheld: "bob", record.InvalidRecord: "bob"} {
		if e := awaitEntry(t, r, audit.Query{User: user, Object: "stream:" + notes}, kind)[0]; e.Count == 0 || e.Bundle == "" {
			t.Errorf("got %+v", e)
		}
	}
}
