package bench

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirproxy/weir/internal/node"
	"github.com/weirproxy/weir/internal/weirtest"
	"github.com/weirproxy/weir/internal/wire"
)

func startScript(t *testing.T, script string) (*peerChild, error) {
	weirtest.Need(t, "sh")
	in := &installation{dir: t.TempDir(), prefix: "run-", config: new(node.Config), upstream: wire.Endpoint{Seeds: []string{"a:1", "b:2"}}}
	in.config.Gateway.TLS.Cert, in.config.Gateway.TLS.Key = "cert.pem", "key.pem"
	path := filepath.Join(in.dir, "script")
	check(t, os.WriteFile(path, []byte(script), 0o600))
	name, command := splitPeer("other=sh  " + path + " $HOME;x")
	return in.startPeer(t.Context(), name, command)
}

func TestAPeerIsToldWhatTheContractSaysAndIsStopped(t *testing.T) {
	p, err := startScript(t, `told="$1 $WEIR_BENCH_UPSTREAM $WEIR_BENCH_CERT $WEIR_BENCH_KEY $WEIR_BENCH_TOPIC [$(ls -A "$WEIR_BENCH_DIR" 2>&1)]"
echo "{\"bootstrap\":\"127.0.0.1:7\",\"pid\":$$,\"version\":\"$told\",\"encrypts\":true}"
exec sleep 600`)
	check(t, err)
	if want := (Peer{"other", "$HOME;x a:1,b:2 cert.pem key.pem run-1 []", true}); p.Peer != want || p.bootstrap != "127.0.0.1:7" || p.proxyPID != p.pid() {
		t.Errorf("got %+v, want %+v", p, want)
	}
	if p.stop(); syscall.Kill(p.proxyPID, 0) == nil {
		t.Error("it still runs")
	}
}

func TestAPeerThatBreaksTheContractIsNamedWithItsLog(t *testing.T) {
	for script, want := range map[string]string{
		`printf 'no \033[2J java\n' >&2`:                     "ended before it was ready; its log ends:\n  no ",
		`echo hello; exec sleep 600`:                         "is not the JSON",
		`echo '{"pid":1}'; exec sleep 600`:                   `needs "bootstrap"`,
		`echo '{"bootstrap":"127.0.0.1:7"}'; exec sleep 600`: `and "pid"`,
	} {
		if _, err := startScript(t, script); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\033") {
			t.Errorf("%s: got %q, want %q", script, err, want)
		}
	}
}
