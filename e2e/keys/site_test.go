package keys

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

var keysSection = regexp.MustCompile(`(?m)^keys:.*\n( .*\n)*`)

func TestTokenForAnotherSitesVaultIsRenewedThoughNoMirrorIsRead(t *testing.T) {
	vault, keys := inVault(t)
	east := rig.Start(t, rig.Options{Configure: keys})
	token := vault.Token("weir", "1h", false)
	section := fmt.Sprintf("keys:\n  kms: hashivault://weir\n  vault: {address: %q, token_file: %q}\n", vault.Address, fileWith(t, token))
	config := filepath.Join(east.Dir, "for-west.yaml")
	east.Must(os.WriteFile(config, keysSection.ReplaceAllLiteral(must(os.ReadFile(east.ConfigFile())), []byte(section)), 0o600))
	rig.Start(t, rig.Options{Configure: func(c *node.Config) { c.Sites = node.Sites{"east": config} }})
	weirtest.Eventually(t, "the token to be renewed", func() bool {
		return vault.Write("auth/token/lookup", map[string]any{"token": token}).Data["last_renewal"] != nil
	})
}
