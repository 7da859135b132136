package yamlfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFilePastItsLimitsIsRefused(t *testing.T) {
	// Aliases make many values of few bytes.
	thousands := func(n int) string {
		return "lists:\n- &a [" + strings.Repeat("1,", 999) + "1]\n" + strings.Repeat("- *a\n", n-1)
	}
	comment := func(size int) string { return strings.Repeat("#", size) }
	for _, c := range []struct {
		read       func(string, any) error
		text, want string
	}{
		{Read, comment(1 << 20), "<nil>"},
		{Read, comment(1<<20 + 1), "limit of 1 MiB"},
		{Read, thousands(101), "more than 100000 values"},
		{ReadListing, comment(32<<20 + 1), "limit of 32 MiB"},
		{ReadListing, thousands(4001), "more than 4000000 values"},
	} {
		path := filepath.Join(t.TempDir(), "a.yaml")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		var into struct {
			Lists [][]int `yaml:"lists" json:"lists"`
		}
		if err := c.read(path, &into); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
