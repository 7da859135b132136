package cookbook

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// One gateway has all the recipes' rules, which also shows that they leave each other alone.
func TestEveryRecipeDoesWhatThePageSays(t *testing.T) {
	recipes := readPage(t)
	k := newKitchen(t, recipes)
	k.follow(t, recipes[0])
	for _, r := range recipes[1:] {
		t.Run(r.title, func(t *testing.T) {
			t.Parallel()
			k.follow(t, r)
		})
	}
}

// A kitchen is an installation's folder, and an admin's shell in it.
type kitchen struct {
	bash, dir string
	env       []string
}

func newKitchen(t *testing.T, recipes []recipe) *kitchen {
	k := &kitchen{bash: weirtest.Need(t, "bash")}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	// The recipes' topics have fixed names, which a shared cluster may hold already.
	broker, err := embedded.Start(embedded.Options{Brokers: 1})
	must(err)
	t.Cleanup(broker.Close)
	r := rig.Start(t, rig.Options{Brokers: broker.Addrs(), Configure: func(c *node.Config) {
		k.dir = filepath.Dir(c.Policy.Dir)
		for _, r := range recipes {
			for name, text := range r.files {
				must(os.MkdirAll(filepath.Dir(filepath.Join(k.dir, name)), 0o700))
				must(os.WriteFile(filepath.Join(k.dir, name), []byte(text), 0o600))
			}
		}
	}})
	bin := t.TempDir()
	must(os.Symlink(rig.Binary(t), filepath.Join(bin, "weir")))
	k.env = slices.Concat(r.Admin.Weir().Env, []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")})
	return k
}

func (k *kitchen) follow(t *testing.T, r recipe) {
	for _, s := range r.steps {
		var stdout, stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), k.bash, "-o", "pipefail", "-ec", s.command)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = k.dir, k.env, &stdout, &stderr
		err := cmd.Run()
		output := stdout.String()
		if err != nil {
			output += stderr.String()
		}
		if (err != nil) != s.fails() || s.output != "" && !s.shows(output) {
			t.Fatalf("$ %s%s(%v), but the page shows:\n%s", s.command, output, err, s.output)
		}
	}
}
