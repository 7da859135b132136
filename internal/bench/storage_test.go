package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheUnencryptedTopicIsCompressedAsWidelyAsBlocksAre(t *testing.T) {
	t.Parallel()
	var lines []byte
	for random := rand.New(rand.NewPCG(1, 2)); len(lines) < 80<<10; {
		lines = fmt.Appendf(lines, `{"id":"%016x%016x%016x%016x"}`+"\n", random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
	}
	data := filepath.Join(t.TempDir(), "twice.jsonl")
	check(t, os.WriteFile(data, slices.Repeat(lines, 2), 0o600))
	r, err := runTidily(t.Context(), t, func(o *Options) { o.Data, o.Batches = []string{data}, []int{256 << 10} }, Storage)
	check(t, err)
	if s := r.Storage[1]; s.BatchOverUnencrypted < 0.8 {
		t.Errorf("only the gateway found the repeat: %+v", s)
	}
}
