package statefile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/statefile"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

func TestFilesChangeTheSealModeButNeverCompactBlocks(t *testing.T) {
	r := rig.Start(t)
	ticks, path := r.Name("ticks"), filepath.Join(t.TempDir(), "streams.yaml")
	alice := r.User("alice")
	apply := func(settings string, dryRun bool) (changes int, err error) {
		r.Must(os.WriteFile(path, []byte("streams: [{name: "+ticks+", owner: "+alice.Name+", "+settings+"}]"), 0o600))
		files, err := statefile.Load(path)
		r.Must(err)
		result, err := statefile.Apply(r.Context(), r.Admin.Control(), files, statefile.Options{Confirmed: true, DryRun: dryRun})
		if err != nil {
			return 0, err
		}
		return len(result.Changes), nil
	}
	for _, step := range []struct {
		settings, refusal string
		changes           int
		written           bool // beforehand
	}{
		{settings: "compacted: true", changes: 1},
		{settings: "seal: batch", changes: 1},
		{settings: "seal: batch"},
		{settings: "compacted: true", refusal: "until it has left that mode"},
		{settings: "seal: record", changes: 1},
		{settings: "compacted: true", changes: 1}, // it is empty
		{settings: "seal: batch", changes: 1},
		{settings: "seal: record", changes: 1, written: true},
		{settings: "compacted: true", refusal: "and is empty"},
		{settings: "config: {cleanup.policy: compact}", refusal: "and is empty"},
	} {
		if step.written {
			r.Produce(alice.Client(), ticks, "one")
		}
		for _, dryRun := range []bool{true, false} {
			changes, err := apply(step.settings, dryRun)
			if changes != step.changes || (err != nil) != (step.refusal != "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
				t.Fatalf("%+v, dry run %t: %d changes, %v", step, dryRun, changes, err)
			}
		}
	}
}
