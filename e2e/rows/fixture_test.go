package rows

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/payload/schema/schematest"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/weirtest/rig"
)

// A shop is a gateway with a Schema Registry and one stream. Its owner reads and
// writes everything, and its reader is the one whom the rules call "mine".
type shop struct {
	*rig.Rig
	t             *testing.T
	registry      *schematest.Registry
	topic         string
	owner, reader *rig.User
}

// openShop reads $ in rules as "input.record.".
func openShop(t *testing.T, settings api.Settings, rules string) *shop {
	t.Parallel()
	s := &shop{t: t, registry: schematest.New(t)}
	s.Rig = rig.Start(t, rig.Options{
		Policy:    "package weir\n" + `mine if input.principal.name == "reader"` + "\n" + strings.ReplaceAll(rules, "$", "input.record."),
		Configure: func(c *node.Config) { c.Schemas.URL = s.registry.URL },
	})
	s.topic = s.Stream("orders", settings)
	s.owner, s.reader = s.User("owner", "read,write stream:"+s.topic), s.User("reader", "read stream:"+s.topic)
	return s
}

func formats(p api.PayloadSettings) api.Settings { return api.Settings{PayloadSettings: p} }

func (s *shop) send(records ...*kgo.Record) error {
	return s.owner.Client(kgo.DefaultProduceTopic(s.topic)).ProduceSync(s.Context(), records...).FirstErr()
}

func (s *shop) expect(got []string, want ...string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// confluent runs testdata/serde.py as a user, and returns the lines that it prints.
func (s *shop) confluent(u *rig.User, action string, schemas []string, input ...string) []string {
	s.t.Helper()
	args := []string{"testdata/serde.py", action, s.topic}
	for _, schema := range schemas {
		args = append(args, filepath.Join("testdata", schema))
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(s.Context(), python(s.t), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(input, "\n")), &stderr
	cmd.Env = append(os.Environ(), "WEIR_REGISTRY="+s.registry.URL, "WEIR_BOOTSTRAP="+s.Bootstrap, "WEIR_CA="+s.CA,
		"WEIR_USER="+u.Name, "WEIR_PASSWORD="+u.Profile.Password.Reveal())
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s as %s: %v\n%s", action, u.Name, err, &stderr)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// python has confluent-kafka, in the cache that the examples keep their dependencies in.
func python(t *testing.T) string {
	t.Helper()
	weirtest.Need(t, "python3")
	venv, err := install()
	if err != nil {
		t.Fatalf("cannot install confluent-kafka: %v\n%s", err, venv)
	}
	return filepath.Join(venv, "bin", "python")
}

var install = sync.OnceValues(func() (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("bash", "-c", `source examples/lib.sh; installed "$root/e2e/rows/testdata/requirements.txt" with_pip`)
	cmd.Dir, cmd.Stderr = weirtest.Root(), &stderr
	out, err := cmd.Output()
	if err != nil {
		out = stderr.Bytes()
	}
	return strings.TrimSpace(string(out)), err
})
