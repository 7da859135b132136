package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestAPluginThatSaysTooMuchOrTakesTooLongFails(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the plug-ins are shell scripts")
	}
	defer func(limit time.Duration) { callTimeout = limit }(callTimeout)
	answer := func(size int) string { return fmt.Sprintf(`printf '%%%ds' '{}'`, size) }
	for _, c := range []struct {
		script, want string
		timeout      time.Duration
	}{
		{answer(64 << 10), "<nil>", callTimeout},
		{answer(64<<10 + 1), "over 65536 bytes", callTimeout},
		{answer(1 << 20), "over 65536 bytes", callTimeout},
		{"exec sleep 60", "no answer within", 10 * time.Millisecond},
	} {
		p := &Provider{program: filepath.Join(t.TempDir(), "weir-kms-test")}
		callTimeout = c.timeout
		if err := os.WriteFile(p.program, []byte("#!/bin/sh\n"+c.script), 0o700); err != nil {
			t.Fatal(err)
		}
		if _, err := p.call(t.Context(), message{Method: "wrap"}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.script, err, c.want)
		}
	}
}
