package rig

import (
	"encoding/hex"
	"encoding/pem"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/weirtest"
)

// PublicKeys returns a folder with each source's public key, as NAME.pub.
func (r *Rig) PublicKeys(sources ...*User) string {
	r.t.Helper()
	dir := r.t.TempDir()
	for _, s := range sources {
		r.Must(os.WriteFile(filepath.Join(dir, s.Name+".pub"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: s.Key.Public().DER}), 0o600))
	}
	return dir
}

// SignedAlone makes records of values, and has the Python signer sign each as a run of one.
func (u *User) SignedAlone(t testing.TB, topic string, values ...string) []record.Record {
	t.Helper()
	script := filepath.Join(weirtest.Root(), "e2e", "sources", "testdata", "sign.py")
	cmd := weirtest.Python(t, append([]string{script, u.Profile.SourceKey, u.Name, topic}, values...)...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("sign.py: %v\n%s", err, &complaint)
	}
	records := Records(values...)
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		index, err := strconv.Atoi(fields[0])
		u.rig.Must(err)
		value, err := hex.DecodeString(fields[2])
		u.rig.Must(err)
		records[index].Headers.Add(fields[1], value)
	}
	return records
}
