package main

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/weirproxy/weir/adapters/embedded"
	"github.com/weirproxy/weir/adapters/kafka"
	"github.com/weirproxy/weir/internal/client"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/journal"
	"github.com/weirproxy/weir/internal/login"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
	"github.com/weirproxy/weir/keymgmt"
	signing "github.com/weirproxy/weir/keymgmt/run"
	"github.com/weirproxy/weir/policies"
)

// A console runs commands against a control service, in a folder that holds admin.yaml.
type console struct {
	t        *testing.T
	cluster  *kafka.Cluster
	observed control.Observations
	stdin    string
}

func newConsole(t *testing.T) *console {
	ctx, c := t.Context(), &console{t: t}
	t.Chdir(t.TempDir())
	t.Setenv("WEIR_PROFILE", "admin.yaml")
	broker, err := embedded.Start(embedded.Options{})
	c.check(err)
	t.Cleanup(broker.Close)
	c.cluster, err = kafka.Connect(ctx, wire.Endpoint{Seeds: broker.Addrs()})
	c.check(err)
	t.Cleanup(c.cluster.Close)

	c.check(keymgmt.CreateKeystore("keystore", ""))
	provider, err := keymgmt.OpenKeystore("keystore", "")
	c.check(err)
	keys, err := keymgmt.Open(ctx, keymgmt.Config{Provider: provider, Log: embedded.NewLog()})
	c.check(err)
	j, err := journal.Open(ctx, journal.Config{Log: embedded.NewLog(), Keys: keys})
	c.check(err)
	lease, err := journal.Acquire(ctx, journal.LeaseConfig{Log: embedded.NewLog(), Keys: keys, Journal: j, Replica: "only"})
	c.check(err)
	var running sync.WaitGroup
	running.Go(func() { lease.Keep(ctx) })
	t.Cleanup(running.Wait)

	c.check(policies.WriteStarter("policy"))
	policy, err := policies.Load(ctx, policies.Config{Dir: "policy", Catalog: j.State})
	c.check(err)
	logins, err := login.New(login.Config{Catalog: j.State, Decoy: keys.Secret("decoy")})
	c.check(err)
	service := control.New(control.Config{Journal: j, Lease: lease, Policy: policy, Cluster: c.cluster, Keys: keys, Logins: logins, Observed: &c.observed})
	credentials, err := login.NewCredentials("the first password")
	c.check(err)
	c.check(service.Bootstrap(ctx, "admin", credentials))
	server := httptest.NewTLSServer(service.Handler())
	t.Cleanup(server.Close)
	c.check(os.WriteFile("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	c.check((&client.Profile{Control: server.URL, CA: "ca.pem", User: "admin", Password: "the first password"}).Save("admin.yaml"))
	return c
}

func (c *console) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// expect runs a command, and matches its stdout followed by its stderr.
func (c *console) expect(command string, status int, pattern string) (stdout []byte) {
	c.t.Helper()
	var out, diagnostics bytes.Buffer
	got := run(c.t.Context(), strings.Split(command, " "), strings.NewReader(c.stdin), &out, &diagnostics)
	if all := out.String() + diagnostics.String(); got != status || !regexp.MustCompile("(?s)"+pattern).MatchString(all) {
		c.t.Errorf("weir %s: got status %d and\n%s\nwant %d and %s", command, got, all, status, pattern)
	}
	return out.Bytes()
}

func TestNewUsersProfileLogsInAndItsSourceKeyIsEnrolled(t *testing.T) {
	c := newConsole(t)
	c.expect("user create feed --write-profile feed.yaml --source-key", 0, `new password +[A-Z2-7]{26}\nprofile +feed.yaml\nsource key +feed.source.pem\n$`)
	var feed api.UserDetail
	c.check(json.Unmarshal(c.expect("user show feed --profile feed.yaml --json", 0, ""), &feed))
	private, err := os.ReadFile("feed.source.pem")
	c.check(err)
	key, err := signing.LoadKey(private, "")
	c.check(err)
	if len(feed.Keys) != 1 || feed.Keys[0].Fingerprint != key.Public().Fingerprint() {
		t.Errorf("enrolled %+v, and wrote %v", feed.Keys, key)
	}
	for _, name := range []string{"feed.yaml", "feed.source.pem"} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}

	c.expect("user create feed --write-profile again.yaml --source-key", 1, "exists already")
	if left, _ := filepath.Glob("again*"); left != nil {
		t.Errorf("a refused user left %q", left)
	}
	c.expect("user create other --write-profile feed.yaml", 1, "cannot save the profile")
	c.expect("user create other --source-key", 2, "--write-profile")
	c.expect("user create other --password-stdin --no-password", 2, "")
	c.expect("user create other --password-stdin", 1, "held no password")
	c.stdin = "a chosen password\n"
	c.expect("user password feed --password-stdin --profile feed.yaml --json", 0, `^\{"revision":3\}\n`)
	c.expect("user list --profile feed.yaml", 1, "invalid credentials\nhint: check the profile")
	c.expect("user list", 0, `^NAME +ROLES +PASSWORD +KEYS\nadmin +admin +yes +0\nfeed +- +yes +1\n$`)
}

func TestLiveTopicIsAdoptedObservedAndSealedFromTheCommandLine(t *testing.T) {
	c := newConsole(t)
	_, err := c.cluster.CreateTopic(t.Context(), kafka.Topic{Name: "orders.eu", Partitions: 2})
	c.check(err)
	c.expect("stream attach orders.*", 2, "owner")
	c.expect("stream attach orders.* --owner admin --observe --dry-run", 0, "^would attach orders.eu\n$")
	c.expect("stream attach orders.* --owner admin --observe", 0, "^attached orders.eu\n$")

	c.observed.Note(record.Event{Kind: record.WouldDeny, User: "o'neil $(x)", Right: record.Read, Object: record.Stream.Named("orders.eu")})
	c.observed.Note(record.Event{Kind: record.WouldDeny, User: "eve", Right: record.Use, Object: record.Group.Named("g\nweir user drop admin")})
	c.expect("policy suggest", 0, regexp.QuoteMeta(`weir user create 'o'\''neil $(x)' --no-password
weir grant read stream:orders.eu --to 'user:o'\''neil $(x)'
# not granted: `)+"[^\n]*\n$")
	c.expect("policy suggest --apply", 0, "# applied")
	c.expect("grant list --on stream:orders.eu", 0, `stream:orders.eu +user:o'neil \$\(x\) +read +admin`)
	c.expect("grant import --dry-run", 0, "^# nothing to grant\n$")

	c.expect("stream alter orders.eu --observe --enforce", 2, "")
	c.expect("stream alter orders.eu --enforce --seal record", 1, "^warning: .*planted.*needs confirming\nhint: .*--yes\n$")
	c.expect("stream alter orders.eu --enforce --seal record --yes", 0, `seal +record.*unprotected +from the start until offsets \[0 0\].*warning: `)
	c.expect("stream list", 0, `orders.eu +admin +record +optional +enforced\n$`)
	c.expect("stream create ticks --seal batch --compacted", 1, "a block hides them\nhint: ")
	c.expect("stream create ticks --config cleanup.policy=compact,delete --json", 0, `"compacted":true`)

	c.expect("role create traders", 0, "role +traders")
	c.expect("grant read,write stream:ticks --to role:traders", 0, "^(granted [a-z]+ on stream:ticks to role:traders\n){4}$")
	c.expect("revoke write stream:ticks --from role:traders", 0, "^(revoked [^\n]*\n){3}$")
	c.expect("grant read stream:ticks", 2, "to")
	c.expect("user alter admin --add-role traders --default-roles admin", 0, "roles +admin, traders\ndefault roles +admin\n")
	c.expect("user alter admin --default-roles=", 0, "traders\nhas password")
	c.expect("role show traders", 0, "members +admin\ngrants +read on stream:ticks\n$")
	c.expect("stream drop ticks", 0, "^dropped stream ticks\n$")
	c.expect("stream show ticks", 1, `^weir: there is no stream "ticks"\nhint: `)
}

func TestRefusalsSayWhatToDoInTheCommandsOwnWords(t *testing.T) {
	c := newConsole(t)
	c.expect("user create ann --write-profile ann.yaml", 0, "")
	c.expect("role create r --profile ann.yaml", 1, `^weir: denied create .*\nhint: "weir policy explain`)
	c.expect("stream create s --profile ann.yaml", 1, `^weir: denied create .*\nhint: "weir policy explain`)
	c.expect("sink show s", 1, `^weir: there is no sink "s"\nhint: "weir sink list"`)
}

func TestAuditExportReplacesNoFileAndLeavesNoneIfRefused(t *testing.T) {
	c := newConsole(t)
	c.expect("audit export admin.yaml", 1, "^weir: cannot write admin.yaml: ")
	c.expect("user create ann --write-profile ann.yaml", 0, "")
	c.expect("audit export audit.jsonl --profile ann.yaml", 1, "")
	if _, err := os.Stat("audit.jsonl"); err == nil {
		t.Error("a refused export left its file")
	}
}

func TestReportsPassOnNoControlCharacter(t *testing.T) {
	var r report
	r.row("a\x1b[2J\n", "b\tc\u009b\u202eé")
	var out strings.Builder
	if err := r.writeTo(&out); err != nil || out.String() != `a\x1b[2J\n  b\tc\u009b\u202eé`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
