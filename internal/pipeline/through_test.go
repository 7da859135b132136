package pipeline

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies"
)

func TestAMaskForAViewAloneDeniesItsReaderTheView(t *testing.T) {
	s := start(t)
	const rules = `package weir
permit if input.action == "read"
masks contains {"field": "trader", "kind": "redact"} if [input.principal.name, input.object.name] == ["basic", "dear"]`
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "a.rego"), []byte(rules), 0o600))
	s.cfg.Policy = must(policies.Load(t.Context(), policies.Config{Dir: dir, Catalog: s.cfg.Catalog}))
	base := s.state.Streams["quotes"]
	view := &catalog.Stream{Name: "dear", ID: record.NewID(), View: &catalog.View{On: base.Name, Base: base.ID}}

	if _, err := s.Sight(as("premium"), base, view); err != nil {
		t.Errorf("a reader whom the mask is not for: %v", err)
	}
	_, err := s.Release(t.Context(), Read{Caller: as("basic"), Stream: base, Through: view})
	s.expectRefusal(err, Denied, "write the rule for the stream")
	if events := s.reported(record.Denied); len(events) != 1 {
		t.Errorf("it reported %v", events)
	}
}
