package foreman

import (
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
)

func TestAnEnginesCauseIsCutAt1000Bytes(t *testing.T) {
	var j catalog.Job
	if wait(&j, "it failed", strings.Repeat("x", 1001)); j.Cause != strings.Repeat("x", 1000)+"…" {
		t.Errorf("the cause has %d bytes", len(j.Cause))
	}
}
