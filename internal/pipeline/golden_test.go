package pipeline

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/keymgmt/seal"
)

var update = flag.Bool("update", false, "write the golden file of a new version of the sessions log")

func TestTheGoldenSessionsLogHasItsHeaderAndItsWrappedKey(t *testing.T) {
	const path = "testdata/sessions-v1.json"
	ctx, stream, key, wrapped := t.Context(), &catalog.Stream{ID: record.ID{1}}, seal.KeyID{2}, bytes.Repeat([]byte{3}, endtoend.WrappedSize)
	var golden map[string][]record.Entry
	logsOf := func(s *site) map[string]record.Log {
		return map[string]record.Log{"keys": s.keysLog, "sessions": s.cfg.Sessions}
	}
	if *update {
		s := start(t)
		batch, _ := s.sign("{}")
		must(s.write("exchange", batch))
		must(0, s.KeepWraps(ctx, stream, endtoend.Wraps{Source: "exchange", Key: key[:], Readers: map[string][]byte{"basic": wrapped}}))
		golden = map[string][]record.Entry{}
		for name, log := range logsOf(s) {
			must(log.Read(ctx, 0, func(e record.Entry) error { golden[name] = append(golden[name], e); return nil }))
		}
		must(0, os.WriteFile(path, must(json.MarshalIndent(golden, "", " ")), 0o644))
	}
	must(0, json.Unmarshal(must(os.ReadFile(path)), &golden))
	s := start(t)
	for name, log := range logsOf(s) {
		for _, e := range golden[name] {
			must(log.Append(ctx, e.Key, e.Value))
		}
	}
	s.restart()
	if headers := must(s.findEvidence(ctx, "exchange", record.ID(golden["sessions"][0].Key), false)); len(headers) != 1 {
		t.Errorf("the session has %d headers", len(headers))
	}
	if w := must(s.findWraps(ctx, stream, []byte("exchange"), key)); !bytes.Equal(w.readers["basic"], wrapped) {
		t.Errorf("the key is wrapped as %v", w.readers)
	}
}
