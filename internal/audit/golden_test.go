package audit

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt"
)

var update = flag.Bool("update", false, "write the golden files of a new version")

// topics are the records of an installation's topics.
type topics struct {
	Keys  [][]byte `json:"keys"`
	Audit [][]byte `json:"audit"`
}

func golden(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", "v1", name))) }

func goldenSite(t testing.TB) *site {
	var stored topics
	if err := json.Unmarshal(golden("topics.json"), &stored); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, stored.Keys...)
	s.topic.values = stored.Audit
	return s
}

func writeGolden(t *testing.T) {
	dir := filepath.Join("testdata", "v1")
	s := newSite(t)
	s.must(os.RemoveAll(dir))
	s.must(os.MkdirAll(dir, 0o755))
	other, r := s.start(""), s.start(filepath.Join(dir, "memory.json"))
	other.NoteChange("admin", catalog.Empty(), []catalog.Change{{Grant: &catalog.Grant{Right: record.Read, Object: quotes, To: record.User.Named("bob")}}})
	s.revision.Store(1)
	other.deny("ann")
	lent := batch("olga", 0, 0, 10)
	lent.Token, lent.Subject = record.ID{1}.String(), "partner"
	r.Note(lent)
	r.Note(lent)
	file := r.export(time.Time{})
	s.topic.away.Store(true)
	r.Note(record.Event{Kind: record.Denied, User: "late"})
	_ = r.Close(t.Context()) // which leaves a block in the memory file

	stored := topics{Audit: s.topic.values}
	must(s.keysLog.Read(t.Context(), 0, func(e record.Entry) error { stored.Keys = append(stored.Keys, e.Value); return nil }))
	for name, content := range map[string][]byte{
		"topics.json": append(must(json.MarshalIndent(stored, "", "  ")), '\n'), "export.jsonl": []byte(file), "key.pem": s.keys.PublicKeys(),
	} {
		s.must(os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
}

func TestVersion1StillOpensAndVerifies(t *testing.T) {
	if *update {
		writeGolden(t)
	}
	file := golden("export.jsonl")
	if report, err := VerifyFile(bytes.NewReader(file), must(keymgmt.NewVerifier(golden("key.pem")))); err != nil || len(report.Problems) > 0 || report.Entries != 6 {
		t.Errorf("the export gives %+v, %v", report, err)
	}
	for text := range bytes.Lines(file) {
		if l := must(parseLine(bytes.TrimSpace(text))); !bytes.Equal(l.encode(), l.text) {
			t.Errorf("%s is now written %s", l.text, l.encode())
		}
	}

	s, memory := goldenSite(t), filepath.Join(t.TempDir(), "audit")
	s.must(os.WriteFile(memory, golden("memory.json"), 0o600))
	r := s.start(memory)
	wantProblem(t, r.problems(), "", "")
	entries := file[:bytes.LastIndexByte(file[:len(file)-1], '\n')]
	if got := users(r.search(Query{User: "*"})); got != "admin ann olga late" || !strings.HasPrefix(r.export(time.Time{}), string(entries)) {
		t.Errorf("the topic holds %q, and exports as\n%s", got, r.export(time.Time{}))
	}
}

func FuzzVerifyFile(f *testing.F) {
	keys, whole := must(keymgmt.NewVerifier(golden("key.pem"))), golden("export.jsonl")
	f.Add(whole)
	f.Fuzz(func(t *testing.T, file []byte) {
		report, err := VerifyFile(bytes.NewReader(file), keys)
		if err == nil && len(report.Problems) == 0 && report.Entries != 6 {
			t.Errorf("%q verifies", file)
		}
	})
}

func FuzzOpenBlock(f *testing.F) {
	s := goldenSite(f)
	for _, value := range s.topic.values {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		lines, err := openBlock(t.Context(), s.keys, value)
		if err == nil && !bytes.Contains(golden("export.jsonl"), lines[0].text) {
			t.Errorf("%x opens", value)
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add("12.3")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCursor(text); err == nil && (c.offset < 0 || c.index < 0) {
			t.Errorf("%q is the place %v", text, c)
		}
	})
}
