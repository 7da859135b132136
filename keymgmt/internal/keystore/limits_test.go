package keystore

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnEditThatWouldTakeAKeystorePast1MiBChangesNothing(t *testing.T) {
	path, before := filepath.Join(t.TempDir(), "keystore"), must(os.ReadFile(goldenPlain))
	must(0, writeNew(path, before))
	err := must(Open(path, "")).edit(func(c *contents) error {
		for i := range 4000 {
			c.wrapping = append(c.wrapping, wrappingKey{name: fmt.Sprintf("%0200d", i), secret: c.wrapping[0].secret})
		}
		return nil
	})
	if !strings.Contains(fmt.Sprint(err), "over 1 MiB") || !bytes.Equal(must(os.ReadFile(path)), before) {
		t.Error(err)
	}
}
