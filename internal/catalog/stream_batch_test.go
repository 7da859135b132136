package catalog

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestBatchedStreamsAreStoredAsTheyAlwaysWere(t *testing.T) {
	const path = "testdata/batch.json"
	changes := []Change{
		stream("ticks", func(s *Stream) { s.Seal = SealBatch }),
		stream("ticks", func(s *Stream) { s.WasBatched = true }),
	}
	encoded, err := json.MarshalIndent(changes, "", "  ")
	if encoded = append(encoded, '\n'); err == nil && *update {
		err = os.WriteFile(path, encoded, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	golden, err := os.ReadFile(path)
	if err != nil || !bytes.Equal(encoded, golden) {
		t.Fatalf("%s (%v) differs from\n%s", path, err, encoded)
	}
	var decoded []Change
	if err := json.Unmarshal(golden, &decoded); err != nil {
		t.Fatal(err)
	}
	for _, change := range decoded {
		if !apply(t, populated(t), change).Streams["ticks"].EverBatched() {
			t.Errorf("%+v reads back without its blocks", change.PutStream)
		}
	}
}

func TestStreamCannotLeaveBatchesBehindWithoutSayingSo(t *testing.T) {
	state := apply(t, populated(t), stream("ticks", func(s *Stream) { s.Seal = SealBatch }))
	if err := state.CheckAll(stream("ticks")); err == nil || !strings.Contains(err.Error(), "may hold blocks") {
		t.Errorf("got %v", err)
	}
	if err := state.CheckAll(stream("ticks", func(s *Stream) { s.WasBatched = true })); err != nil {
		t.Error(err)
	}
}
